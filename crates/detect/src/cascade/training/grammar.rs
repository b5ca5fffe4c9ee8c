//! Expands the grammars in `grammar/`, which supply the attacks that public data lacks and
//! harmless text that looks like them.
//!
//! A `[rule]` lists one alternative a line, with an optional weight such as `3× `. Attacks use all
//! of ASCII, so the notation uses none of it:
//!
//! | | |
//! | --- | --- |
//! | `‹a¦b›` | one of these |
//! | `«rule»` | that rule, or one of the built-in ones in [`BUILT_IN`] |
//! | `«$rule»` | the same each time within one text |
//! | `«~rule»` | cut up with the quoting that a shell ignores |
//! | `«@role»` | a word from the lexicon |
//! | `⏎` `␍` `␉` `␣` `␢` `␀` | line feed, carriage return, tab, space, nothing, and other controls |
//! | `※` | starts a comment line |

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use bartizan_ml::Rng;

use crate::cascade::lexicon::{self, ROLE_NAMES};

const SOURCES: [&str; 9] = [
    include_str!("grammar/common.txt"),
    include_str!("grammar/query-attacks.txt"),
    include_str!("grammar/browser-attacks.txt"),
    include_str!("grammar/server-attacks.txt"),
    include_str!("grammar/working-shell.txt"),
    include_str!("grammar/working-queries.txt"),
    include_str!("grammar/exploits.txt"),
    include_str!("grammar/harmless-code.txt"),
    include_str!("grammar/harmless-data.txt"),
];

/// Recursive rules stop here.
const MAX_DEPTH: usize = 18;

/// The rules that code expands, which have the first numbers. `it` is only ever remembered.
#[rustfmt::skip]
const BUILT_IN: [&str; 14] = [
    "it", "letter", "digit", "hex", "token", "punctuation", "symbol-soup", "noise", "digits", "byte", "word",
    "Word", "words", "sentence",
];

/// A part of an alternative. Rules are named by number.
enum Piece {
    Text(String),
    Choice(Vec<Vec<Piece>>),
    Rule(usize),
    Remembered(usize),
    Cut(usize),
}

impl Piece {
    /// Parses `pattern` up to its end, or that of the choice that it is in.
    fn parse(
        pattern: &mut std::str::Chars<'_>,
        numbers: &HashMap<String, usize>,
    ) -> (Vec<Self>, Option<char>) {
        let mut pieces = Vec::new();
        loop {
            let character = match pattern.next() {
                end @ (None | Some('¦' | '›')) => return (pieces, end),
                Some('«') => {
                    let name = String::from_iter(pattern.take_while(|&next| next != '»'));
                    let number = numbers.get(name.trim_start_matches(['$', '~']));
                    let number =
                        *number.unwrap_or_else(|| panic!("the grammar has no rule {name}"));
                    pieces.push(match name.as_bytes()[0] {
                        b'$' => Self::Remembered(number),
                        b'~' => Self::Cut(number),
                        _ => Self::Rule(number),
                    });
                    continue;
                }
                Some('‹') => {
                    let mut choices = Vec::new();
                    loop {
                        let (choice, end) = Self::parse(pattern, numbers);
                        choices.push(choice);
                        if end.expect("the choices are closed") == '›' {
                            break;
                        }
                    }
                    pieces.push(Self::Choice(choices));
                    continue;
                }
                Some('␢') => continue,
                Some('⏎') => '\n',
                Some('␣') => ' ',
                Some(control @ '␀'..='␟') => char::from(control as u8),
                Some(character) => character,
            };
            match pieces.last_mut() {
                Some(Self::Text(text)) => text.push(character),
                _ => pieces.push(Self::Text(character.into())),
            }
        }
    }

    fn refers_to(&self, rules: &[usize]) -> bool {
        match self {
            Self::Rule(rule) => rules.contains(rule),
            Self::Choice(choices) => choices.iter().flatten().any(|piece| piece.refers_to(rules)),
            _ => false,
        }
    }
}

/// The generators of attacks, and of harmless text that looks like them, that a cascade trains on.
pub struct Grammar<'a> {
    /// An alternative stands as many times as its weight. Those of a built-in rule are empty.
    rules: Vec<Vec<Arc<[Piece]>>>,
    numbers: HashMap<String, usize>,
    /// Real harmless sentences, to draw words from.
    sentences: Vec<&'a str>,
}

impl<'a> Grammar<'a> {
    /// The words in its texts come from `sentences`, or are made up if there are none.
    pub fn new(sentences: Vec<&'a str>) -> Self {
        let mut rules: BTreeMap<String, Vec<_>> = ROLE_NAMES
            .iter()
            .map(|role| (format!("@{role}"), lexicon::words(role).collect()))
            .collect();
        let mut rule = "";
        for line in SOURCES.iter().flat_map(|source| source.lines()) {
            let heading = line.strip_prefix('[').and_then(|line| line.strip_suffix(']'));
            if let Some(name) = heading
                .filter(|name| name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-'))
            {
                assert!(!rules.contains_key(name), "the grammar has two rules {name}");
                rule = name;
            } else if !line.is_empty() && !line.starts_with('※') {
                let weighted = line
                    .split_once("× ")
                    .and_then(|(weight, rest)| Some((rest, weight.parse().ok()?)));
                let (alternative, weight) = weighted.unwrap_or((line, 1));
                rules
                    .entry(rule.to_owned())
                    .or_default()
                    .extend(std::iter::repeat_n(alternative, weight));
            }
        }
        let names = BUILT_IN.map(str::to_owned).into_iter().chain(rules.keys().cloned());
        let numbers: HashMap<_, _> = names.zip(0..).collect();
        let parse = |pattern: &&str| {
            let (pieces, end) = Piece::parse(&mut pattern.chars(), &numbers);
            assert!(end.is_none(), "a choice is not opened in {pattern}");
            pieces.into()
        };
        let parsed = rules.values().map(|patterns| patterns.iter().map(parse).collect());
        let rules = BUILT_IN.map(|_| Vec::new()).into_iter().chain(parsed).collect();
        Self { rules, numbers, sentences }
    }

    /// Drops every alternative that refers to one of `rules`.
    pub fn without(mut self, rules: &[&str]) -> Self {
        let rules =
            Vec::from_iter(rules.iter().filter_map(|&rule| self.numbers.get(rule).copied()));
        for alternatives in &mut self.rules {
            alternatives.retain(|pieces| !pieces.iter().any(|piece| piece.refers_to(&rules)));
        }
        self
    }

    /// Expands `rule` until the text has made use of the rule `part`, which it must be able to reach.
    pub fn text_using(&self, rule: &str, part: &str, rng: &mut Rng) -> String {
        loop {
            let mut expansion = Expansion {
                grammar: self,
                rng,
                remembered: Vec::new(),
                sought: Some(self.numbers[part]),
            };
            let mut text = String::new();
            expansion.rule(self.numbers[rule], 0, &mut text);
            if expansion.sought.is_none() {
                return text;
            }
        }
    }

    /// Expands `rule`, which must exist.
    pub fn text(&self, rule: &str, rng: &mut Rng) -> String {
        self.around(rule, "", rng)
    }

    /// Expands `rule` with `it` in the place of `«$it»`.
    pub(super) fn around(&self, rule: &str, it: &str, rng: &mut Rng) -> String {
        let mut expansion =
            Expansion { grammar: self, rng, remembered: vec![(0, it.to_owned())], sought: None };
        let mut text = String::new();
        expansion.rule(self.numbers[rule], 0, &mut text);
        text
    }
}

struct Expansion<'a> {
    grammar: &'a Grammar<'a>,
    rng: &'a mut Rng,
    remembered: Vec<(usize, String)>,
    /// A rule that has not been used yet.
    sought: Option<usize>,
}

impl Expansion<'_> {
    fn rule(&mut self, rule: usize, depth: usize, out: &mut String) {
        self.sought.take_if(|sought| *sought == rule);
        match BUILT_IN.get(rule) {
            Some(name) => self.built_in(name, out),
            None if depth > MAX_DEPTH => out.push('1'),
            None => {
                let alternatives = &self.grammar.rules[rule];
                let alternative = &alternatives[self.rng.usize(..alternatives.len())];
                self.pieces(alternative, depth + 1, out);
            }
        }
    }

    fn pieces(&mut self, pieces: &[Piece], depth: usize, out: &mut String) {
        for piece in pieces {
            match *piece {
                Piece::Text(ref text) => out.push_str(text),
                Piece::Choice(ref choices) => {
                    let choice = &choices[self.rng.usize(..choices.len())];
                    self.pieces(choice, depth, out);
                }
                Piece::Rule(rule) => self.rule(rule, depth, out),
                Piece::Remembered(rule) => self.remembered(rule, out),
                Piece::Cut(rule) => self.cut(rule, depth, out),
            }
        }
    }

    fn remembered(&mut self, rule: usize, out: &mut String) {
        if let Some((_, text)) = self.remembered.iter().find(|(known, _)| *known == rule) {
            return out.push_str(text);
        }
        let start = out.len();
        self.rule(rule, 0, out);
        self.remembered.push((rule, out[start..].to_owned()));
    }

    fn cut(&mut self, rule: usize, depth: usize, out: &mut String) {
        let start = out.len();
        self.rule(rule, depth, out);
        let word = out.split_off(start);
        let cut = self.rng.usize(1..word.len());
        let (before, after) = word.split_at(cut);
        let (letter, rest) = after.split_at(1);
        let quoting = [
            ("'", "'"),
            ("\"", "\""),
            ("\\", ""),
            ("''", ""),
            ("\"\"", ""),
            ("$@", ""),
            ("^", ""),
            ("$()", ""),
            ("${u}", ""),
        ];
        let (open, close) = quoting[self.rng.usize(..quoting.len())];
        out.extend([before, open, letter, close, rest]);
    }

    fn built_in(&mut self, name: &str, out: &mut String) {
        let mut several = |lengths: std::ops::Range<usize>, one: fn(&mut Rng) -> char| {
            out.extend((0..self.rng.usize(lengths)).map(|_| one(self.rng)));
        };
        match name {
            "letter" => several(1..2, Rng::lowercase),
            "digit" => several(1..2, |rng| rng.digit(10)),
            "hex" => several(4..13, |rng| rng.digit(16)),
            "token" => several(6..24, Rng::alphanumeric),
            "punctuation" => several(1..2, |rng| {
                rng.choice(br##"!@#$%^&*()-_=+[]{};:'",.<>/?\|`~!@#$*"##)
                    .map_or('!', |&mark| mark.into())
            }),
            "symbol-soup" => several(8..33, |rng| rng.char('!'..='~')),
            "noise" => several(4..90, |rng| rng.char('\0'..='\u{ff}')),
            "digits" => out.push_str(&self.rng.u32(10..20_000).to_string()),
            "byte" => out.push_str(&self.rng.u8(..).to_string()),
            "word" => out.push_str(&self.word()),
            "Word" => {
                let word = self.word();
                out.extend([&word[..1].to_uppercase(), &word[1..]]);
            }
            "words" => {
                let sentence = self.sentence();
                let words: Vec<_> = sentence.split(' ').collect();
                let start = self.rng.usize(..words.len().div_ceil(2));
                out.push_str(
                    &words[start..words.len().min(start + self.rng.usize(2..7))].join(" "),
                );
            }
            "sentence" => out.push_str(&self.sentence()),
            _ => unreachable!("{name} is not remembered"),
        }
    }

    fn sentence(&mut self) -> String {
        match self.rng.choice(&self.grammar.sentences) {
            Some(&sentence) => sentence.to_owned(),
            None => (0..8).map(|_| self.made_up_word()).collect::<Vec<_>>().join(" "),
        }
    }

    /// Lower-case ASCII, so that it also serves as an identifier.
    fn word(&mut self) -> String {
        let sentence = self.rng.choice(&self.grammar.sentences).copied().unwrap_or_default();
        let is_plain =
            |word: &&str| word.len() > 3 && word.bytes().all(|byte| byte.is_ascii_alphabetic());
        let word = sentence.split_ascii_whitespace().filter(is_plain).nth(self.rng.usize(..3));
        word.map_or_else(|| self.made_up_word(), str::to_ascii_lowercase)
    }

    fn made_up_word(&mut self) -> String {
        (0..self.rng.usize(3..9)).map(|_| self.rng.lowercase()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_expands_and_leaves_no_notation() {
        let grammar = Grammar::new(vec!["these are some plain words"]);
        let mut rng = Rng::with_seed(1);
        for name in grammar.numbers.keys().filter(|name| **name != "it") {
            let text = grammar.around(name, "text", &mut rng);
            assert!(!text.contains(['‹', '›']), "{name}: {text}");
        }
        assert_eq!(grammar.around("own-link", "HOST", &mut rng).matches("//HOST").count(), 1);
    }
}
