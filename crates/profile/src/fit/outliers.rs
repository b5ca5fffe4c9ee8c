//! Drops the values that look tampered with, where neither the detector nor a client's address
//! tells of an attack.
//!
//! Honest traffic has as many gross outliers as a log with 2% of attacks, so being odd is not
//! enough. Tampering takes a usual request and changes one value, while an honest request that is
//! odd is seldom a copy of another, and is often odd in several values.

use std::collections::BTreeMap;

use ahash::HashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::closure::{self, Sender};
use super::group::Group;
use crate::read::shape::{DIGIT, NUMBER, Shape};

/// With less evidence than this, no value is called an outlier.
const FEWEST: u32 = 15;
/// An outlier is this many times as long as the usual long value.
const LONGER: u32 = 5;
/// A value sent once is outside an enumeration only if that has at most this many values, each
/// sent at least this often.
const SMALL_SET: (usize, u32) = (8, 3);
/// Among more parameters than this, some value is odd by chance.
const FEW_PARAMETERS: usize = 16;
/// Such an endpoint needs this many values of a parameter before its outliers are dropped.
const MANY_VALUES: usize = 100;
/// Being a near copy of another request is no sign of tampering if more than this many are alike.
const FEW_COPIES: usize = 3;

/// One parameter's values.
#[derive(Default)]
pub(super) struct Column<'a> {
    pub name: &'a [u8],
    pub shapes: Vec<(Sender, Shape)>,
    /// The request that each came in.
    pub requests: Vec<usize>,
    /// The requests that had it, and those that had it again.
    pub present: Vec<Sender>,
    pub repeated: Vec<Sender>,
}

#[derive(Clone, Copy, PartialEq)]
enum Outlier {
    /// Of another type or order of size, and whether only one sender sent it.
    Extreme { is_lone: bool },
    /// Like the others, but outside their small set.
    Unlisted,
}

/// The share of a site's requests with parameters that may be tampered with. One request in fifty
/// is a large share of them where most requests have none.
pub(super) fn suspect_share(site: &Group<'_>) -> f32 {
    let with_values = site.normal().filter(|record| !record.observation.values.is_empty());
    let with_values: f32 = with_values.map(|record| record.copies as f32).sum();
    (site.requests() as f32 / 50.0 / with_values).min(0.2)
}

pub(super) fn drop_tampered(columns: &mut BTreeMap<u64, Column<'_>>, requests: usize, share: f32) {
    let found: Vec<_> = columns.values().map(|column| outliers(&column.shapes, share)).collect();
    let hash = |key: u64, shape: &Shape| xxh3_64_with_seed(&shape.fingerprint.to_le_bytes(), key);
    let (mut counts, mut sums) = (vec![0; requests], vec![0_u64; requests]);
    for ((&key, column), found) in columns.iter().zip(&found) {
        for ((&request, (_, shape)), outlier) in
            column.requests.iter().zip(&column.shapes).zip(found)
        {
            counts[request] += u32::from(outlier.is_some());
            sums[request] = sums[request].wrapping_add(hash(key, shape));
        }
    }
    let width = columns.len();
    for ((&key, column), found) in columns.iter_mut().zip(found) {
        if found.iter().all(Option::is_none) {
            continue;
        }
        // A hash of the request's other values.
        let rest =
            |at: usize| sums[column.requests[at]].wrapping_sub(hash(key, &column.shapes[at].1));
        let mut originals = HashMap::<u64, usize>::default();
        for at in (0..found.len()).filter(|&at| found[at].is_none()) {
            *originals.entry(rest(at)).or_default() += 1;
        }
        let odd = found.iter().flatten().count();
        let needs_no_original = width <= FEW_PARAMETERS
            || found.len() >= MANY_VALUES && odd <= 1 + found.len() / (25 * width);
        let is_tampered = |at: usize| {
            let originals = originals.get(&rest(at));
            counts[column.requests[at]] == 1
                && found[at].is_some_and(|outlier| match outlier {
                    Outlier::Extreme { is_lone } => {
                        originals.is_some() || is_lone && needs_no_original
                    }
                    Outlier::Unlisted => originals.is_some_and(|&count| count <= FEW_COPIES),
                })
        };
        let kept = (0..found.len()).filter(|&at| !is_tampered(at));
        (column.requests, column.shapes) =
            kept.map(|at| (column.requests[at], column.shapes[at])).unzip();
    }
}

/// How each of a parameter's values stands out, if it does and few others do so too.
fn outliers(shapes: &[(Sender, Shape)], share: f32) -> Vec<Option<Outlier>> {
    let mut found = vec![None; shapes.len()];
    let filled = || shapes.iter().filter(|(_, shape)| shape.length > 0);
    let senders = || filled().map(|(sender, _)| *sender);
    if closure::evidence(senders()) < FEWEST {
        return found;
    }
    // The share, and about two standard deviations. A client may send usual values and odd ones.
    let room = |count: u32| {
        let expected = count as f32 * share;
        1 + expected as u32 + (4.0 * expected).sqrt() as u32
    };
    let copies = |sender: Sender| sender.copies;
    let sender_room = room(closure::support(senders()));
    let request_room = room(senders().map(copies).fold(0, u32::saturating_add));
    let fingerprints: Vec<_> =
        filled().map(|(sender, shape)| (*sender, shape.fingerprint)).collect();
    let supports = closure::supports(&fingerprints);
    let support = |at: usize| supports[&shapes[at].1.fingerprint];
    let mut usual: Vec<usize> = (0..shapes.len()).filter(|&at| shapes[at].1.length > 0).collect();
    let mut set_aside = |usual: &mut Vec<usize>,
                         is_odd: &dyn Fn(usize) -> bool,
                         outlier: &dyn Fn(bool) -> Option<Outlier>| {
        let odd = || usual.iter().copied().filter(|&at| is_odd(at));
        let marks = || odd().map(|at| (at, outlier(support(at) == 1)));
        let odd_senders = || odd().map(|at| shapes[at].0);
        let are_few = closure::support(odd_senders()) <= sender_room
            || odd_senders().map(copies).fold(0, u32::saturating_add) <= request_room;
        if are_few && marks().all(|(_, mark)| mark.is_some()) {
            marks().for_each(|(at, mark)| found[at] = mark);
            usual.retain(|&at| !is_odd(at));
        }
    };

    let mut lengths: Vec<_> = filled().map(|(_, shape)| u32::from(shape.length)).collect();
    let place = lengths.len().saturating_sub(1 + request_room as usize).max(lengths.len() / 2);
    let long = *lengths.select_nth_unstable(place).1;
    let is_too_long = |at: usize| u32::from(shapes[at].1.length) >= LONGER * long;
    set_aside(&mut usual, &is_too_long, &|is_lone| Some(Outlier::Extreme { is_lone }));
    // A word that comes again, such as `auto` among sizes, is one of the parameter's own.
    let if_lone = |is_lone: bool| is_lone.then_some(Outlier::Extreme { is_lone });
    // So is a form of number that several clients share, such as the flat `12B`.
    let of_clients =
        filled().filter(|(sender, shape)| sender.is_client && shape.traits.characters & DIGIT != 0);
    let forms: Vec<_> =
        of_clients.map(|(sender, shape)| (*sender, shape.traits.characters)).collect();
    let forms = closure::supports(&forms);
    let is_no_number = |at: usize| {
        let characters = shapes[at].1.traits.characters;
        characters & !NUMBER != 0
            && forms.get(&characters).is_none_or(|&it| it <= closure::FEW_CLIENTS)
    };
    set_aside(&mut usual, &is_no_number, &if_lone);
    set_aside(&mut usual, &|at| shapes[at].1.traits.is_word(), &if_lone);
    let common = supports.values().filter(|&&support| support > 1).count();
    if common <= SMALL_SET.0 && usual.iter().all(|&at| !(2..SMALL_SET.1).contains(&support(at))) {
        set_aside(&mut usual, &|at| support(at) == 1, &|_| Some(Outlier::Unlisted));
    }
    found
}
