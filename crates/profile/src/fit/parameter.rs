//! The rule for one parameter. The more evidence there is, the finer the things that it insists on.

use super::novelty::{self, Tolerance, Witness};
use super::ready;
use crate::knob;
use crate::parameter::Parameter;
use crate::read::shape::{DIGIT, KINDS, LETTER, NON_ASCII, Shape, Traits};

const MOST_CHOICES: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Value,
    /// The wildcards of a route.
    Id,
    Slug,
}

pub fn fit(
    name: String,
    shapes: &[(Witness, Shape)],
    tolerance: Tolerance,
    kind: Kind,
) -> Parameter {
    let witnesses = shapes.iter().map(|(witness, _)| *witness);
    let count = novelty::support(witnesses.clone());
    let tolerance = Tolerance {
        hidden: tolerance.hidden.min(count / 10),
        ..Tolerance::new(witnesses.clone(), 0)
    };
    let filled: Vec<_> = shapes.iter().filter(|(_, shape)| shape.length > 0).copied().collect();
    let evidence = novelty::evidence(filled.iter().map(|(witness, _)| *witness));
    let evidence = if kind == Kind::Slug { evidence / knob("SLUG", 4.0) as u32 } else { evidence };
    let (seen_characters, traits) = traits(&filled, evidence, tolerance);
    let (seen_lengths, lengths) = lengths(shapes, evidence, tolerance, seen_characters);
    let choices =
        (kind == Kind::Value).then(|| choices(&filled, evidence, tolerance, seen_characters));
    Parameter {
        name,
        presence: 1.0,
        is_required: false,
        is_single: false,
        seen_lengths,
        seen_characters,
        lengths,
        traits,
        choices: choices.flatten().unwrap_or_default(),
    }
}

/// The characters that were seen, and the traits that pass.
fn traits(
    shapes: &[(Witness, Shape)],
    evidence: u32,
    tolerance: Tolerance,
) -> (u64, Option<Traits>) {
    let settle = |needed: f64, of: &dyn Fn(&Traits) -> u64| {
        let bits = shapes.iter().map(|(witness, shape)| (*witness, of(&shape.traits)));
        (f64::from(evidence) >= needed).then(|| novelty::settled_bits(bits, tolerance).0).flatten()
    };
    let bits = shapes.iter().map(|(witness, shape)| (*witness, shape.traits.characters));
    let (exact, shared) = novelty::settled_bits(bits, tolerance);
    let seen = exact.unwrap_or(shared);
    let is_number = seen & (LETTER | NON_ASCII) == 0;
    let kinds_of = |traits: &Traits| {
        (0..)
            .zip(KINDS)
            .filter(|(_, kind)| traits.characters & kind != 0)
            .fold(0, |bits, (at, _)| bits | 1 << at)
    };
    let widen = |bits: u64| {
        (0..).zip(KINDS).filter(|(at, _)| bits >> at & 1 == 1).fold(0, |all, (_, kind)| all | kind)
    };
    let by_kind = || {
        let kinds = widen(settle(
            if is_number { knob("NUMBER", 15.0) } else { knob("KINDS", 100.0) },
            &kinds_of,
        )?);
        // Fractions and signs are rare in many a number, and digits in many a word.
        let unsure = if f64::from(evidence) < knob("SURE", 100.0) && is_number {
            crate::read::shape::marks(b".-")
        } else {
            0
        };
        Some(kinds | DIGIT | unsure)
    };
    let is_exact = f64::from(evidence) >= knob("CHARS", 500.0);
    let Some(characters) = exact.filter(|_| is_exact).or_else(by_kind) else { return (seen, None) };
    let repeats = settle(knob("REPEATS", 700.0), &|traits| traits.repeats).unwrap_or(u64::MAX);
    let pairs = settle(knob("PAIRS", 700.0), &|traits| traits.pairs).unwrap_or(u64::MAX);
    (seen, Some(Traits { characters, repeats, pairs }))
}

/// The lengths that were seen, and those that pass.
fn lengths(
    shapes: &[(Witness, Shape)],
    evidence: u32,
    tolerance: Tolerance,
    characters: u64,
) -> ((u16, u16), (u32, u32)) {
    let lengths: Vec<_> = shapes.iter().map(|(witness, shape)| (*witness, shape.length)).collect();
    let range = |lengths: &mut dyn Iterator<Item = u16>| {
        lengths.fold(None, |range, one| {
            Some(range.map_or((one, one), |(low, high): (u16, u16)| (low.min(one), high.max(one))))
        })
    };
    if f64::from(evidence) >= knob("TIGHT", 500.0)
        && let Some(known) = novelty::settled(&lengths, tolerance).filter(|known| known.len() <= 4)
        && let Some((low, high)) = range(&mut known.into_iter().copied())
    {
        // Counters and totals gain a digit.
        let spare = u32::from(characters == DIGIT && low != high);
        return (
            (low, high),
            (if low == high { low.into() } else { u32::from(low.min(1)) }, u32::from(high) + spare),
        );
    }
    let by_witness = lengths.chunk_by(|a, b| a.0.id == b.0.id);
    let mut longest: Vec<_> = by_witness
        .map(|own| (own.iter().map(|one| one.1).max().unwrap_or(0), own[0].0.weight))
        .collect();
    longest.sort_unstable_by(|a, b| b.cmp(a));
    let past = |mut strays: u32| {
        let reached = longest
            .iter()
            .find(|(_, weight)| strays.checked_sub(*weight).map(|left| strays = left).is_none());
        reached.map_or(0, |(length, _)| u32::from(*length))
    };
    let typical = past(tolerance.strays + tolerance.hidden / 2);
    let kept = lengths
        .iter()
        .map(|(_, length)| *length)
        .filter(|&length| u32::from(length) <= 2 * typical);
    let seen = range(&mut kept.into_iter()).unwrap_or_default();
    let (high, middle) =
        (f64::from(seen.1), f64::from(past(novelty::support(lengths.iter().map(|one| one.0)) / 2)));
    if evidence < knob("LENGTH", 15.0) as u32 || seen.1 > 8192 {
        return (seen, (0, u32::MAX));
    }
    let _ = ready;
    let limit = match characters & (LETTER | NON_ASCII) {
        0 => (high * knob("NSLACK", 1.5) + knob("NADD", 3.0)).max(middle * knob("NMID", 5.0)),
        _ => (high * knob("SLACK", 2.0) + knob("ADD", 4.0)).max(middle * knob("MID", 6.0)),
    };
    (seen, (0, limit as u32))
}

fn choices(
    shapes: &[(Witness, Shape)],
    evidence: u32,
    tolerance: Tolerance,
    characters: u64,
) -> Option<Vec<u16>> {
    let prints: Vec<_> =
        shapes.iter().map(|(witness, shape)| (*witness, shape.fingerprint)).collect();
    let known = novelty::settled(&prints, tolerance).filter(|known| known.len() <= MOST_CHOICES)?;
    let mut own =
        shapes.iter().map(|(_, shape)| shape).filter(|shape| known.contains(&shape.fingerprint));
    let is_word = characters & DIGIT == 0;
    let is_flag = own.clone().all(|shape| shape.length == 1);
    let (base, each) = if is_word {
        (knob("WORD", 30.0), knob("WORD_PER", 10.0))
    } else if is_flag {
        (knob("FLAG", 30.0), knob("FLAG_PER", 10.0))
    } else {
        (knob("ENUM", 100.0), knob("ENUM_PER", 30.0))
    };
    // A list of many numbers is a range with gaps, and a token or a sentence will be replaced.
    let is_range = !(!is_word && characters & LETTER == 0 && known.len() > 12);
    let supports = novelty::supports(&prints);
    let rarest = known.iter().map(|print| supports[print]).min()?;
    if f64::from(evidence) < base + each * known.len() as f64
        || !is_range
        || f64::from(rarest) < knob("RAREST", 3.0)
        || own.any(|shape| shape.is_token || shape.length > 40)
    {
        return None;
    }
    let mut choices: Vec<u16> = known.into_iter().copied().collect();
    choices.sort_unstable();
    Some(choices)
}
