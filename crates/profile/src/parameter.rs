//! What one parameter's values were like, and how a new one differs, in plain words.

use bartizan_event::mask;
use serde::{Deserialize, Serialize};

use crate::deviation::{AttackKind, Feature};
use crate::read::shape::{
    self, ALL_PUNCTUATION, CLASSES, CONTROL, CharStats, DIGIT, LETTER, NON_ASCII, PUNCTUATION,
    SENSITIVE, SPACE,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Parameter {
    pub name: String,
    /// The [key](crate::read::name::key) of the name that is sent, if `name` is not that text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<u64>,
    /// The share of requests that had it.
    pub presence: f32,
    pub is_required: bool,
    /// Whether no request had it twice.
    pub is_single: bool,
    /// The shortest and longest values seen, and the characters in them.
    pub seen_lengths: (u16, u16),
    pub seen_characters: u64,
    /// What passes. It is wider than what was seen, by as much as the evidence leaves in doubt.
    pub lengths: (u32, u32),
    /// How many digits pass, where that is less than other values may have.
    #[serde(default)]
    pub most_digits: Option<u32>,
    /// `None` lets anything pass.
    pub traits: Option<CharStats>,
    /// Whether its few values all had something else than letters, as `1920x1080` and `v2` do.
    pub is_never_a_word: bool,
    /// The sorted fingerprints of an enumeration's values; empty for any other parameter.
    pub choices: Vec<u16>,
    /// How many values the rule rests on. Profiles of the first release do not say.
    #[serde(default)]
    pub evidence: Option<u32>,
    /// Whether enough values were seen to say that it holds names or numbers, and no prose.
    #[serde(default)]
    pub is_compact: bool,
}

/// How a value departs from the rule.
pub(crate) struct Violation {
    pub feature: Feature,
    pub likely: AttackKind,
    /// What follows the parameter's name in a sentence.
    pub words: String,
}

impl Parameter {
    #[inline]
    pub fn accepts(&self, value: &[u8]) -> bool {
        let value = shape::without_null(value);
        let fits = self.has_length_of(value) && !self.is_long_number(value);
        if self.choices.is_empty() || value.is_empty() {
            fits && self.new_traits(value) == CharStats::default()
                && !self.is_unexpected_word(value)
        } else {
            fits && self.choices.contains(&shape::fingerprint(value))
        }
    }

    /// The plainest reason why `value` is not accepted.
    #[cold]
    pub fn violation(&self, value: &[u8]) -> Violation {
        if self.is_password() {
            let words = "is unlike those that were learned".to_owned();
            return Violation { feature: Feature::Type, likely: AttackKind::Tampering, words };
        }
        let (is_null, value) = (!value.is_empty(), shape::without_null(value));
        let new = self.new_traits(value);
        let is_strange = new.characters != 0 || !self.choices.is_empty();
        let unseen =
            if is_strange { CharStats::of(value).characters & !self.seen_characters } else { 0 };
        let (feature, this) = if unseen != 0 {
            let feature = match unseen {
                _ if unseen & SENSITIVE != 0 => Feature::SensitiveCharacters,
                _ if unseen & (CONTROL | shape::marks(b"%")) != 0 => Feature::Encoding,
                _ => Feature::Type,
            };
            (feature, format!("has {}", new_characters(unseen)))
        } else if !self.has_length_of(value) {
            let this = match value.len() {
                0 if is_null => "stands for no value".to_owned(),
                0 => "is empty".to_owned(),
                length => format!("is {length} long"),
            };
            (Feature::Length, this)
        } else if self.is_long_number(value) {
            (Feature::Length, format!("is a number of {} digits, as none was", value.len()))
        } else if !self.choices.is_empty() {
            (Feature::Type, "is another".to_owned())
        } else if self.is_unexpected_word(value) {
            (Feature::Type, "has only letters".to_owned())
        } else if new.repeats != 0 {
            (Feature::Type, format!("has {} more than once", new_characters(new.repeats)))
        } else {
            let pair = new.pairs.trailing_zeros() as usize % 64;
            let this = match (pair / 8, pair % 8) {
                (0, first) => format!("starts with {}", CLASSES[first]),
                (last, 0) => format!("ends with {}", CLASSES[last]),
                (before, after) => format!("has {} after {}", CLASSES[after], CLASSES[before]),
            };
            (Feature::Type, format!("{this}, as none did"))
        };
        let is_huge = value.len() > 256.max(10 * usize::from(self.seen_lengths.1));
        Violation {
            feature,
            likely: AttackKind::of_value(value, unseen, is_huge),
            words: format!("was always {}; this {this}", self.describe()),
        }
    }

    /// Whether a character that it never held is news. Only the start of a long value is observed,
    /// so nothing is known of such a parameter.
    #[inline]
    pub fn is_guarded(&self) -> bool {
        (self.is_compact || self.traits.is_some())
            && usize::from(self.seen_lengths.1) <= shape::PREFIX
    }

    /// Whether it [is guarded](Self::is_guarded), and `value` has a character that it never held.
    #[inline]
    pub fn is_breached_by(&self, value: &[u8]) -> bool {
        self.is_guarded() && self.unseen(value) != 0 && !self.is_password()
    }

    /// Any character is usual in a password, and an event must not tell which it has.
    #[cold]
    pub fn is_password(&self) -> bool {
        mask::names_a_password(self.name.as_bytes())
    }

    /// The characters of `value` that it never held. The letters of all scripts count as one.
    #[inline]
    pub fn unseen(&self, value: &[u8]) -> u64 {
        const LETTERS: u64 = LETTER | NON_ASCII;
        let letters = if self.seen_characters & LETTERS == 0 { 0 } else { LETTERS };
        shape::characters(shape::without_null(value)) & !(self.seen_characters | letters)
    }

    pub fn is_judged(&self) -> bool {
        self.traits.is_some()
            || self.is_never_a_word
            || !self.choices.is_empty()
            || self.lengths != (0, u32::MAX)
    }

    /// Such as "2 to 4 digits".
    pub fn describe(&self) -> String {
        let count = match self.seen_lengths {
            (_, 0) if self.is_password() => return "a password, which is not learned".to_owned(),
            (_, 0) => return "empty".to_owned(),
            (shortest, longest) if shortest == longest => longest.to_string(),
            (0, longest) => format!("up to {longest}"),
            (shortest, longest) => format!("{shortest} to {longest}"),
        };
        let plural = if self.seen_lengths.1 == 1 { "" } else { "s" };
        let form = match self.seen_characters {
            DIGIT => format!("{count} digit{plural}"),
            LETTER => format!("{count} letter{plural}"),
            seen => format!("{count} character{plural} ({})", characters(seen)),
        };
        match self.choices.len() {
            0 => form,
            1 => format!("the same value of {form}"),
            choices => format!("one of {choices} values of {form}"),
        }
    }

    fn is_unexpected_word(&self, value: &[u8]) -> bool {
        self.is_never_a_word && !value.is_empty() && value.iter().all(u8::is_ascii_alphabetic)
    }

    fn has_length_of(&self, value: &[u8]) -> bool {
        (self.lengths.0 as usize..=self.lengths.1 as usize).contains(&value.len())
    }

    fn is_long_number(&self, value: &[u8]) -> bool {
        self.most_digits.is_some_and(|most| value.len() > most as usize)
            && value.iter().all(u8::is_ascii_digit)
    }

    fn new_traits(&self, value: &[u8]) -> CharStats {
        self.traits.map_or_else(CharStats::default, |normal| {
            let own = if normal.pairs & normal.repeats == u64::MAX {
                let characters = shape::characters(&value[..value.len().min(shape::PREFIX)]);
                CharStats { characters, ..CharStats::default() }
            } else {
                CharStats::of(value)
            };
            CharStats {
                characters: own.characters & !normal.characters,
                repeats: own.repeats & !normal.repeats,
                pairs: own.pairs & !normal.pairs,
            }
        })
    }
}

/// Sets of characters that have a name.
pub(crate) const NAMED_CHARACTERS: [(u64, &str); 5] = [
    (LETTER, "letters"),
    (NON_ASCII, "characters outside ASCII"),
    (DIGIT, "digits"),
    (SPACE, "spaces"),
    (CONTROL, "control characters"),
];

/// Such as `letters and .-`, to stand in brackets.
fn characters(bits: u64) -> String {
    list_characters(bits, |marks| marks)
}

/// Such as `letters and the character "-"`, to end a sentence.
pub(crate) fn new_characters(bits: u64) -> String {
    list_characters(bits, |marks| {
        format!("the character{} \"{marks}\"", if marks.len() == 1 { "" } else { "s" })
    })
}

pub(crate) fn punctuation(bits: u64) -> impl Iterator<Item = char> {
    let marks = (0..).zip(PUNCTUATION).filter(move |(bit, _)| bits >> bit & 1 == 1);
    marks.map(|(_, &mark)| char::from(mark))
}

fn list_characters(bits: u64, write_marks: fn(String) -> String) -> String {
    let named = NAMED_CHARACTERS.iter().filter(|(bit, _)| bits & bit != 0);
    let mut parts: Vec<String> = named.map(|(_, name)| (*name).into()).collect();
    match (bits & ALL_PUNCTUATION).count_ones() {
        0 => {}
        1..=8 => parts.push(write_marks(punctuation(bits).collect())),
        _ => parts.push("punctuation".into()),
    }
    match parts.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => parts.concat(),
    }
}
