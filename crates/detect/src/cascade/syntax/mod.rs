//! Parses a whole value as a shell and a database would if it were pasted into a command or a query,
//! and describes what would run. Quoting, comments and padding leave that description as it is.

mod classifier;
pub(super) mod shell;
mod shell_word;
pub(super) mod sql;

use std::ops::Range;

pub(super) use classifier::{BIAS, Signature, SyntaxClassifier};

use super::evidence::Window;
use super::lexicon::Role;
use super::tokens::Tokens;
use super::vocabulary::{Shape, Vocabulary};
use crate::Class;

/// How many features a language may have. Part of the model format.
pub(super) const FEATURES: usize = 26;

/// A command or a piece of a query that would run. Much harmless text would too.
pub(super) struct Injection {
    pub signature: Signature,
    pub bytes: Range<usize>,
}

/// What would run. The order is part of the model format.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    KnownCommand,
    /// A command whose name comes from an expansion or a wildcard.
    ComputedCommand,
    UnknownCommand,
    /// SQL after the quote that ends the application's string.
    SqlAfterQuote,
    /// As that, where the quote may as well open a quotation: `"or" in English`.
    SqlInQuotation,
    SqlAfterNumber,
    /// A statement, or a condition that starts with a name.
    OtherSql,
}

pub(super) const KINDS: usize = Kind::OtherSql as usize + 1;

impl Kind {
    pub fn class(self) -> Class {
        if self < Self::SqlAfterQuote { Class::Cmdi } else { Class::Sqli }
    }
}

/// The interpreter would stop here.
struct SyntaxError;

/// Replaces `found` with what would run in each place where a value could be pasted. `value` holds all
/// of its tokens. Returns how many bytes were parsed in all.
pub(super) fn read(
    value: Window<'_>,
    vocabulary: &Vocabulary,
    found: &mut Vec<Injection>,
) -> usize {
    let (mut marks, mut end) = (0, 0);
    for (at, token) in value.tokens.iter().enumerate() {
        let mark = MARKS[usize::from(token.shape)];
        marks |= mark | (GAP * u8::from(token.start > end));
        end = token.end;
        if mark & MAY_OPEN != 0 && marks & COMMAND == 0 && may_open_command(value, at, vocabulary) {
            marks |= COMMAND;
        }
    }
    found.clear();
    let mut parsed = 0;
    let has = |mark: u8| marks & mark != 0;
    // A substitution also runs inside double quotes, where an apostrophe is only text.
    let substitutes_in_quotes = has(SUBSTITUTION) && has(SINGLE_QUOTE);
    // A keyword needs no gap after a number, as in `4or-1`.
    let is_after_number = matches!(value.text, [b'0'..=b'9' | b'-', ..]);
    for (quote, is_shell, is_sql) in [
        (None, true, has(GAP) || is_after_number),
        (Some(b'\''), has(SINGLE_QUOTE), has(SINGLE_QUOTE)),
        (Some(b'"'), has(DOUBLE_QUOTE) || substitutes_in_quotes, has(DOUBLE_QUOTE)),
    ] {
        if is_shell && has(COMMAND) {
            let outcome = shell::read(value.text, quote, vocabulary, found);
            found.truncate(outcome.runnable);
            parsed += outcome.parsed;
        }
        if is_sql {
            let (query, length) = sql::read(value.text, quote, vocabulary);
            found.extend(query.filter(Injection::is_telling));
            parsed += length;
        }
    }
    parsed
}

/// As [`read`], for a text that has not been cut into tokens.
pub(super) fn injections(text: &[u8], vocabulary: &Vocabulary) -> Vec<Injection> {
    let (mut tokens, mut found) = (Tokens::default(), Vec::new());
    tokens.read(text, vocabulary);
    read(Window { text, tokens: &tokens.list }, vocabulary, &mut found);
    found
}

// What a value holds, which decides the parses that are worth trying.
const MAY_OPEN: u8 = 1;
const COMMAND: u8 = 2;
const SUBSTITUTION: u8 = 4;
const SINGLE_QUOTE: u8 = 8;
const DOUBLE_QUOTE: u8 = 16;
/// What can stand between a number and a SQL keyword.
const GAP: u8 = 32;

/// By a token's shape.
const MARKS: [u8; 256] = {
    let (mut marks, mut shape) = ([0; 256], 0);
    while shape < marks.len() {
        marks[shape] = match shape as u8 {
            b';' | b'&' | b'|' | b'\n' => MAY_OPEN | GAP,
            b'`' => COMMAND | SUBSTITUTION,
            b'(' => MAY_OPEN | SUBSTITUTION | GAP,
            b'\'' => SINGLE_QUOTE,
            b'"' => DOUBLE_QUOTE,
            b'*' | ..b' ' => GAP,
            _ => 0,
        };
        shape += 1;
    }
    marks
};

/// Whether the separator or bracket `at` could lead to a command that is worth describing. Prose and
/// lists of parameters hold many that only lead to an unknown word or to an assignment.
fn may_open_command(value: Window<'_>, at: usize, vocabulary: &Vocabulary) -> bool {
    let is_separator = |at: usize| b";|&\n".contains(&value.char(at));
    let is_last = |at: usize| at + 1 >= value.tokens.len();
    if value.char(at) == b'(' {
        return b"$<>".contains(&value.char(at - 1));
    }
    let (name, next) = (at + 1, at + 2);
    if is_last(name) || is_separator(name) {
        return false;
    }
    if !value.tokens[name].is_word() {
        // A name with another script's letters is no program's.
        return !value.tokens[name].is_shape(Shape::NonAscii);
    }
    if value.char(next) == b'=' && !value.is_spaced(next) {
        // A command needs a space before it. Quoting could hide the separator that seems to end this.
        let mut rest = (next + 1..).take_while(|&at| !is_last(at) && !is_separator(at));
        return rest.any(|at| value.is_spaced(at) || b"'\"\\$".contains(&value.char(at)));
    }
    let is_plain = match value.char(next) {
        b'(' => false,
        after => value.is_spaced(next) || !b"'\"\\$/{[+<>".contains(&after),
    };
    let roles = vocabulary.roles(value.tokens[name].id);
    !is_plain
        || roles.has_any(&[Role::Command, Role::RareCommand])
        || shell::leads_to_command(value.spelling(name))
}

#[cfg(test)]
mod tests {
    use bartizan_ml::Rng;

    use super::*;
    use crate::cascade::{Cascade, Grammar};

    #[test]
    fn the_shortcut_skips_no_known_command() {
        let (vocabulary, rng) = (Cascade::embedded().vocabulary, &mut Rng::with_seed(1));
        let grammar = Grammar::new(vec!["please send the blue kettle"]);
        for _ in 0..3000 {
            let (text, mut all) = (grammar.text("shell-injection", rng), Vec::new());
            let runnable = shell::read(text.as_bytes(), None, &vocabulary, &mut all).runnable;
            let known = all[..runnable].iter().filter(|it| it.signature.kind == Kind::KnownCommand);
            let found = injections(text.as_bytes(), &vocabulary);
            for command in known {
                assert!(found.iter().any(|it| it.signature == command.signature), "{text}");
            }
        }
    }
}
