//! Whether a value would break out of its place in a query or a command line.
//!
//! This is weak evidence: `5 or 6` is a sentence too. It counts only in a field that has never held
//! the characters that the break-out needs, which a site's profile knows. The parsers need no model,
//! so the answer holds for every architecture and after any training.

use std::sync::LazyLock;

use super::lexicon;
use super::syntax::{Injection, Kind, shell, sql};
use super::vocabulary::Vocabulary;
use crate::Class;

static LEXICON: LazyLock<Vocabulary> =
    LazyLock::new(|| Vocabulary::new(lexicon::roles().into_iter().collect()));

/// These end a phrase such as `10 or more`, and name no column.
const COMPARATIVES: &str = "more less so fewer over under up above below older newer later earlier \
    higher lower larger smaller bigger better longer shorter greater similar";
/// Commands that a sentence may go on with.
const ENGLISH: &str = "at cat copy cut date file find free head host last less link mail make more \
    net paste service set sleep sort start tail test time top touch type who yes";

/// The kind of injection that `value` reads as, in a field where `is_new` tells the characters that
/// it has never held. Letters count as one character, and so do digits.
///
/// ```
/// use bartizan_detect::{Class, cascade::breakout};
///
/// let only_digits = |byte: u8| !byte.is_ascii_digit();
/// assert_eq!(breakout(b"42 or 1", &only_digits), Some(Class::Sqli));
/// assert_eq!(breakout(b"12,13", &only_digits), None);
/// ```
pub fn breakout(value: &[u8], is_new: &dyn Fn(u8) -> bool) -> Option<Class> {
    let holds_new = |marks: &[u8]| marks.iter().any(|&mark| is_new(mark) && value.contains(&mark));
    let quotes = || [None, Some(b'\''), Some(b'"')].into_iter();
    let mut queries = quotes().filter_map(|quote| sql::read(value, quote, &LEXICON).0);
    if queries.any(|query| changes_query(value, &query, is_new)) {
        return Some(Class::Sqli);
    }
    // A command counts even before a syntax error, since the application may complete the line.
    let mut commands = Vec::new();
    if holds_new(b";|&\n`$(") {
        quotes().for_each(|quote| _ = shell::read(value, quote, &LEXICON, &mut commands));
    }
    commands.iter().any(|command| runs_program(value, command, is_new)).then_some(Class::Cmdi)
}

fn changes_query(value: &[u8], query: &Injection, is_new: &dyn Fn(u8) -> bool) -> bool {
    let has = |features: u32| query.signature.features & features != 0;
    let last_word = value.rsplit(|&byte| byte == b' ').next().unwrap_or_default();
    // `42#top` comes from a broken link.
    let is_cut_off = has(sql::FINAL_COMMENT) && !value.contains(&b'#');
    let is_query = (has(sql::SELECT) && (has(sql::SET_OPERATION) || value.contains(&b'*')))
        || (has(sql::SELECT | sql::CLAUSE) && value.contains(&b'('));
    match query.signature.kind {
        Kind::SqlAfterQuote => query.is_telling() && is_new(value[query.bytes.start]),
        // Only a field of sentences quotes words, as in `the "or" key`.
        Kind::SqlInQuotation => {
            let is_prose = !is_new(b' ') && !has(sql::CONDITION | sql::FINAL_COMMENT);
            query.is_telling() && is_new(value[query.bytes.start]) && !is_prose
        }
        // No name holds a query, even where the field is a column's name.
        _ if is_query => is_new(b'a') || is_new(b' ') || (is_new(b'(') && value.contains(&b'(')),
        _ if !is_new(b'a') => false,
        Kind::SqlAfterNumber if query.is_telling() => {
            has(sql::CONSTANT_OPERAND | sql::CONDITION | sql::FINAL_COMMENT)
                || !is_one_of(last_word, COMPARATIVES)
        }
        Kind::SqlAfterNumber => {
            // `~` compares only strings, and often separates a list of numbers.
            let compares_numbers = value.iter().any(|byte| b"=<>".contains(byte));
            (has(sql::COMPARISON) && compares_numbers && !is_query_string(value))
                || has(sql::CALL)
                || is_cut_off
                || (value.contains(&b'*') && !has(sql::ONLY_CONSTANTS))
        }
        // `page=2` and `terms and conditions` start with a name, and are no injection.
        _ => {
            is_cut_off
                || has(sql::CONSTANT_OPERAND
                    | sql::CONDITION
                    | sql::SELECT
                    | sql::CALL
                    | sql::STACKED)
        }
    }
}

/// `42&id=7` comes from a link that was encoded twice.
fn is_query_string(value: &[u8]) -> bool {
    let is_plain = |word: &[u8]| word.iter().all(u8::is_ascii_alphanumeric);
    let is_pair = |pair: &[u8]| {
        pair.first().is_some_and(u8::is_ascii_alphabetic)
            && pair.splitn(2, |&byte| byte == b'=').all(is_plain)
    };
    let mut parts = value.split(|&byte| byte == b'&');
    parts.next().is_some_and(is_plain) && parts.all(is_pair)
}

fn runs_program(value: &[u8], command: &Injection, is_new: &dyn Fn(u8) -> bool) -> bool {
    let (before, text) = (&value[..command.bytes.start], &value[command.bytes.clone()]);
    let has = |features: u32| command.signature.features & features != 0;
    match command.signature.kind {
        Kind::KnownCommand => is_new(b' ') || !is_prose(before, text),
        // `$10` is a price.
        Kind::ComputedCommand => has(shell::COMPOUND) || !matches!(text, [b'$', b'0'..=b'9', ..]),
        // Backquotes may be apostrophes, and brackets or `>` those of a sentence.
        _ => {
            has(shell::SUBSTITUTED | shell::COMPOUND | shell::IN_BIN | shell::RELATIVE)
                || has(shell::OPTION | shell::FIELD_SEPARATOR)
        }
    }
}

/// As in `dog & cat` or `thanks; more to follow`.
fn is_prose(before: &[u8], command: &[u8]) -> bool {
    let words = Vec::from_iter(command.trim_ascii_end().split(|&byte| byte == b' '));
    before.ends_with(b" ")
        && is_one_of(words[0], ENGLISH)
        && (before.ends_with(b" & ") || words.len() > 2)
        && words.iter().all(|word| word.iter().all(u8::is_ascii_alphanumeric))
}

fn is_one_of(word: &[u8], list: &str) -> bool {
    list.split(' ').any(|listed| listed.as_bytes().eq_ignore_ascii_case(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In a field that has held the characters of `usual`.
    fn reads_as(usual: &str, value: &str) -> Option<Class> {
        let kind = |byte: u8| match byte {
            b'0'..=b'9' => b'0',
            b'a'..=b'z' | b'A'..=b'Z' => b'a',
            other => other,
        };
        breakout(value.as_bytes(), &|byte| usual.bytes().all(|held| kind(held) != kind(byte)))
    }

    #[test]
    fn working_injections_break_out() {
        for (usual, value) in [
            ("42", "42 or 1"),
            ("42", "42or-1"),
            ("42", "42/**/OR/**/id"),
            ("42", "7) or (true"),
            ("42", "5 notnull"),
            ("42", "1||1"),
            ("42", "(select max(id) from items)"),
            ("42", "1' or '1"),
            ("ann", "ann'--"),
            ("ann lee", "x'='"),
            ("ann lee", "it''s' or name like'%"),
            ("name", "(case when 1 then id end)"),
        ] {
            assert_eq!(reads_as(usual, value), Some(Class::Sqli), "{value}");
        }
        for (usual, value) in [
            ("42", "42;w"),
            ("a.pdf", "a.pdf|who"),
            ("a.pdf", "a`date`.pdf"),
            ("a.pdf", "a$(x).pdf"),
            ("a b", "a b&&u=1 d\\at'e'"),
            ("a b", "a\n/???/b??/i[d]"),
            ("42", "1;a=i;b=d;$a$b"),
            ("42", "1;if :;then frob;fi"),
        ] {
            assert_eq!(reads_as(usual, value), Some(Class::Cmdi), "{value}");
        }
    }

    #[test]
    fn values_that_are_merely_odd_do_not() {
        let odd = "undefined¦12,13¦7)¦Tom's plan (2).pdf¦Q&A.pdf¦10 or more¦2 adults and 1 child¦12 in¦\
            3-5¦1/2¦101~102¦42#top¦42&id=7¦42;jsessionid=9f¦42?a=1¦page=2¦>5¦12;13¦5'-6'¦5' or 6' ladder¦\
            Kids' and parents' guide¦12\" or larger¦Dog & Cat.pdf¦R&D - cat.pdf¦\
            Tom`s and Ann`s¦${price}¦a|{id}¦5|$10¦[object Object]¦42\n¦Terms and conditions (2).pdf¦42<br>";
        for value in odd.split('¦') {
            for usual in ["42", "a-1.pdf", "ann lee"] {
                assert_eq!(reads_as(usual, value), None, "{value} for {usual}");
            }
        }
        for prose in ["dog & cat", r#""black" or "white""#, r#"the "or" key"#, "tea; finally"] {
            assert_eq!(reads_as("ann lee", prose), None, "{prose}");
        }
        assert_eq!(reads_as("id|name", "name|date"), None);
        assert_eq!(reads_as("O'Neil", "x'--"), None);
    }

    #[test]
    fn any_bytes_are_safe() {
        let mut rng = bartizan_ml::Rng::with_seed(1);
        let parts = Vec::from_iter("' \" ` \\ / * ! - # ; & $ ( ) { < > = 1 e or cat é".split(' '));
        for _ in 0..20_000 {
            let value =
                String::from_iter((0..rng.usize(..9)).map(|_| parts[rng.usize(..parts.len())]));
            assert_eq!(breakout(value.as_bytes(), &|_| false), None, "{value}");
            breakout(value.as_bytes(), &|_| true);
        }
    }
}
