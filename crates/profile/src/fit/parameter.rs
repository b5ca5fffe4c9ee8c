//! The rule for one parameter. The more evidence there is, the stricter the rule.

use super::closure::{self, Sender, Tolerance};
use super::group::READY;
use crate::parameter::Parameter;
use crate::read::shape::{CharStats, DIGIT, KINDS, LETTER, NON_ASCII, NUMBER, SPACE, Shape, marks};

// The evidence that each kind of rule takes. Less makes false alarms on real sites.
const FOR_SIZE: u32 = 2;
pub const FOR_LENGTH: u32 = 8;
pub const FOR_NUMBER: u32 = 15;
const FOR_CLOSE_LENGTH: u32 = 30;
pub const FOR_KINDS: u32 = 100;
pub const FOR_EXACT: u32 = 500;
pub const FOR_ORDER: u32 = 700;
/// For an enumeration: so much, and so much more for each value. Versions and sizes, which have
/// digits, gain new values more often than words do.
const FOR_WORDS: (u32, u32) = (50, 10);
const FOR_CODES: (u32, u32) = (100, 30);

/// Values that are longer than this are documents, which have any length.
const LONGEST_FIELD: u16 = 16_000;
const MOST_CHOICES: usize = 64;
const RAREST_CHOICE: u32 = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Value,
    /// The wildcards of a route.
    Id,
    Slug,
}

/// `undetected` is how many of the values may be attacks that the detector passed.
pub fn fit(name: String, shapes: &[(Sender, Shape)], undetected: u32, kind: Kind) -> Parameter {
    let senders = shapes.iter().map(|(sender, _)| *sender);
    let count = closure::support(senders.clone());
    let undetected = undetected.min(count / 10);
    let filled: Vec<_> = shapes.iter().filter(|(_, shape)| shape.length > 0).copied().collect();
    let evidence = closure::evidence(filled.iter().map(|(sender, _)| *sender));
    let values = Values {
        filled,
        evidence: if kind == Kind::Slug { evidence / 4 } else { evidence },
        tolerance: Tolerance { undetected, ..Tolerance::new(senders, 0) },
    };
    let (exact, shared) =
        closure::closed_bits(values.bits(|traits| traits.characters), values.tolerance);
    let seen = exact.unwrap_or(shared);
    let (seen_lengths, lengths) =
        values.exact_lengths(shapes, seen).unwrap_or_else(|| values.loose_lengths());
    Parameter {
        name,
        key: None,
        presence: 1.0,
        is_required: false,
        is_single: false,
        seen_lengths: values.usual_lengths(seen_lengths, seen),
        seen_characters: seen,
        lengths,
        most_digits: values.most_digits(seen_lengths.1).filter(|&most| most < lengths.1),
        traits: values.traits(exact, seen),
        is_never_a_word: kind == Kind::Value && values.is_never_a_word(),
        choices: values.choices(seen).filter(|_| kind == Kind::Value).unwrap_or_default(),
        evidence: Some(values.evidence),
        is_compact: values.evidence >= READY && seen & SPACE == 0,
    }
}

/// The lengths that were seen, and those that pass.
type Lengths = ((u16, u16), (u32, u32));

struct Values {
    /// Those that were not empty.
    filled: Vec<(Sender, Shape)>,
    evidence: u32,
    tolerance: Tolerance,
}

impl Values {
    fn traits(&self, exact: Option<u64>, seen: u64) -> Option<CharStats> {
        let characters = exact.filter(|_| self.evidence >= FOR_EXACT);
        let characters = characters.or_else(|| self.kinds(seen))?;
        let finest = |of: fn(&CharStats) -> u64| self.closed_set(FOR_ORDER, of).unwrap_or(u64::MAX);
        Some(CharStats {
            characters,
            repeats: finest(|one| one.repeats),
            pairs: finest(|one| one.pairs),
        })
    }

    /// Every character of the kinds that were seen.
    fn kinds(&self, seen: u64) -> Option<u64> {
        let is_number = seen & !NUMBER == 0;
        let needed = if is_number { FOR_NUMBER } else { FOR_KINDS };
        let kinds = || KINDS.into_iter().map(|kind| (kind, kind & kind.wrapping_neg()));
        let firsts = self.closed_set(needed, |traits| {
            kinds().filter(|(kind, _)| traits.characters & kind != 0).map(|(_, first)| first).sum()
        })?;
        let whole: u64 =
            kinds().filter(|(_, first)| firsts & first != 0).map(|(kind, _)| kind).sum();
        // Fractions, signs and lists are rare in many a number, and digits in many a word.
        Some(whole | DIGIT | marks(b",") | if self.evidence < FOR_KINDS { marks(b".-") } else { 0 })
    }

    fn is_never_a_word(&self) -> bool {
        let fingerprints = self.each(|shape| shape.fingerprint);
        let is_few = closure::supports(&fingerprints).len() * 8 <= self.filled.len();
        let is_word = |traits: &CharStats| if traits.is_word() { 1 } else { 2 };
        is_few && self.closed_set(FOR_NUMBER, is_word) == Some(2)
    }

    fn exact_lengths(&self, all: &[(Sender, Shape)], seen: u64) -> Option<Lengths> {
        let lengths: Vec<_> = all.iter().map(|(sender, shape)| (*sender, shape.length)).collect();
        let known = closure::closed_set(&lengths, self.tolerance)
            .filter(|known| known.len() <= 4 && self.evidence >= FOR_EXACT)?;
        let (low, high) = (**known.iter().min()?, **known.iter().max()?);
        // Counters and totals gain a digit.
        let spare = u32::from(seen == DIGIT && low != high);
        let shortest = if low == high { low } else { low.min(1) };
        Some(((low, high), (shortest.into(), u32::from(high) + spare)))
    }

    /// Narrows `lengths` to the values that had only the `usual` characters, so that both describe
    /// the same values.
    fn usual_lengths(&self, (low, high): (u16, u16), usual: u64) -> (u16, u16) {
        let shapes = self.filled.iter().map(|(_, shape)| shape);
        let own = shapes.filter(|it| it.traits.characters & !usual == 0 && it.length <= high);
        (low, own.map(|shape| shape.length).max().map_or(high, |longest| longest.max(low)))
    }

    fn loose_lengths(&self) -> Lengths {
        // Each sender's longest, from the longest.
        let by_sender = self.filled.chunk_by(|a, b| a.0.id == b.0.id);
        let longest = by_sender.filter_map(|own| {
            own.iter().map(|(sender, shape)| (shape.length, sender.weight)).max()
        });
        let mut longest: Vec<_> = longest.collect();
        longest.sort_unstable_by(|a, b| b.cmp(a));
        let after = |skipped: u32| {
            let mut passed = 0;
            let reached = longest.iter().find(|(_, weight)| {
                passed += weight;
                passed > skipped
            });
            reached.or(longest.last()).map_or(0, |(length, _)| u32::from(*length))
        };
        let bound = 2 * after(self.tolerance.noise + self.tolerance.undetected / 2);
        let kept = self
            .filled
            .iter()
            .map(|(_, shape)| shape.length)
            .filter(|&length| u32::from(length) <= bound);
        let seen = (kept.clone().min().unwrap_or(0), kept.max().unwrap_or(0));
        if self.evidence < FOR_SIZE || seen.1 > LONGEST_FIELD {
            return (seen, (0, u32::MAX));
        }
        if self.evidence < FOR_LENGTH {
            // A few values bound the length only if they are about equally long, and not tiny.
            let agree = seen.1 >= 4 && 2 * seen.1 <= 3 * seen.0;
            return (seen, (0, if agree { 9 * u32::from(seen.1) } else { u32::MAX }));
        }
        let count: u32 = longest.iter().map(|(_, weight)| weight).sum();
        let (high, short) = (u32::from(seen.1), after(count * 9 / 10));
        // Where lengths vary widely, as those of titles and links do, the longest is yet to come.
        let above_longest = match self.evidence {
            _ if high > 4 * after(count / 2) => 5 * high,
            ..FOR_CLOSE_LENGTH => 4 * high,
            _ => high * 11 / 5,
        };
        // Even where lengths hardly vary, a value may be up to nine times the short ones.
        (seen, (0, (above_longest + 3).max(9 * short)))
    }

    /// Bounds numbers apart from other values, since a count stays short even if a long word such
    /// as `unlimited` may come in its place.
    fn most_digits(&self, longest_value: u16) -> Option<u32> {
        let is_number =
            |shape: &Shape| shape.traits.characters == DIGIT && shape.length <= longest_value;
        let numbers = self.filled.iter().filter(|(_, shape)| is_number(shape));
        let longest = numbers.clone().map(|(_, shape)| u32::from(shape.length)).max()?;
        let evidence = closure::evidence(numbers.map(|(sender, _)| *sender));
        (evidence >= FOR_SIZE).then(|| (3 * longest + 3).max(9))
    }

    fn choices(&self, seen: u64) -> Option<Vec<u16>> {
        let fingerprints = self.each(|shape| shape.fingerprint);
        let known = closure::closed_set(&fingerprints, self.tolerance)
            .filter(|known| known.len() <= MOST_CHOICES)?;
        let (base, each) = if seen & DIGIT == 0 { FOR_WORDS } else { FOR_CODES };
        // A list of many numbers is a range with gaps, and a token or a sentence will be replaced.
        let is_range = seen & (LETTER | NON_ASCII) == 0 && known.len() > 12;
        let mut own = self
            .filled
            .iter()
            .map(|(_, shape)| shape)
            .filter(|shape| known.contains(&shape.fingerprint));
        let supports = closure::supports(&fingerprints);
        let rarest = known.iter().map(|print| supports[print]).min()?;
        let is_proven =
            self.evidence >= base + each * known.len() as u32 && rarest >= RAREST_CHOICE;
        if !is_proven || is_range || own.any(|shape| shape.is_token || shape.length > 40) {
            return None;
        }
        let mut choices: Vec<u16> = known.into_iter().copied().collect();
        choices.sort_unstable();
        Some(choices)
    }

    fn closed_set(&self, needed: u32, of: impl Fn(&CharStats) -> u64 + Clone) -> Option<u64> {
        (self.evidence >= needed).then(|| closure::closed_bits(self.bits(of), self.tolerance).0)?
    }

    fn bits(
        &self,
        of: impl Fn(&CharStats) -> u64 + Clone,
    ) -> impl Iterator<Item = (Sender, u64)> + Clone {
        self.filled.iter().map(move |(sender, shape)| (*sender, of(&shape.traits)))
    }

    fn each<T>(&self, of: impl Fn(&Shape) -> T) -> Vec<(Sender, T)> {
        self.filled.iter().map(|(sender, shape)| (*sender, of(shape))).collect()
    }
}
