//! Whether new things have stopped turning up.
//!
//! The share of a sample that is one of a kind estimates how often the next request will bring
//! something new (Good, 1953). Where that share is next to nothing the set is closed, and
//! anything outside it is an anomaly. Every list here has the items of one witness together.

use std::hash::Hash;

use ahash::{HashMap, HashSet};

/// The attacks that the detector passes for each one that it flags. Most tampering holds no payload.
const HIDDEN_PER_FLAGGED: u32 = 5;
/// One witness in this many may be a stray in any traffic.
const STRAY_ONE_IN: u32 = 3000;
/// How many times as common the rarest honest thing is as the commonest attack.
const GAP: u32 = 20;

/// A client, or one request where clients are unknown.
#[derive(Clone, Copy, Debug)]
pub struct Witness {
    pub id: u64,
    /// A client counts once, and so does each copy of a request from nobody in particular.
    pub weight: u32,
    pub copies: u32,
    pub is_client: bool,
}

/// How many witnesses may have shown something rare, in a set that is still held closed.
#[derive(Clone, Copy, Debug)]
pub struct Tolerance {
    /// Those that any traffic has. With known clients it is at least one, so that no client can
    /// open a set alone.
    pub strays: u32,
    /// Attacks that the detector passed. They are reckoned from those that it flagged.
    pub hidden: u32,
}

impl Tolerance {
    pub fn new(witnesses: impl Iterator<Item = Witness> + Clone, flagged: u32) -> Self {
        let count = support(witnesses.clone());
        let has_clients = witnesses.into_iter().any(|witness| witness.is_client);
        let hidden = flagged.saturating_mul(HIDDEN_PER_FLAGGED).min(count / 10);
        Self { strays: (count / STRAY_ONE_IN).max(has_clients.into()), hidden }
    }

    /// The support up to which things are strays, or `None` if there are too many of those.
    /// `strays` counts the witnesses of things with at most some support.
    fn cut(
        self,
        mut supports: Vec<u32>,
        strays: impl Fn(u32) -> u32,
        is_small: bool,
    ) -> Option<u32> {
        supports.sort_unstable();
        supports.dedup();
        // Attacks lie below a gap. The rare things of honest traffic shade into the common ones.
        let gaps = supports.windows(2).rev().filter(|pair| pair[1] / GAP >= pair[0]);
        let mut cuts = gaps.map(|pair| pair[0]).filter(|&cut| cut <= self.hidden / 2);
        let allowed = self.strays + if is_small { self.hidden } else { 0 };
        let below_gap = cuts.find(|&cut| strays(cut) <= self.strays + self.hidden);
        below_gap.or_else(|| (strays(1) <= allowed).then_some(1))
    }
}

/// The number of distinct witnesses.
pub fn support(witnesses: impl Iterator<Item = Witness>) -> u32 {
    let mut count = Count::default();
    witnesses.for_each(|witness| count.add(witness));
    count.total
}

/// The number of requests, counting only a few from each client, and next to none from a
/// handful of clients.
pub fn evidence(witnesses: impl Iterator<Item = Witness> + Clone) -> u32 {
    const PER_CLIENT: u32 = 10;
    if let few @ ..5 = support(witnesses.clone()) {
        return few;
    }
    let (mut total, mut last, mut room) = (0_u32, None, 0);
    for witness in witnesses {
        if last.replace(witness.id) != Some(witness.id) {
            room = if witness.is_client { PER_CLIENT } else { witness.copies };
        }
        let taken = witness.copies.min(room);
        (total, room) = (total.saturating_add(taken), room - taken);
    }
    total
}

/// The share of items that only one witness showed.
pub fn novelty<K: Hash + Eq>(items: &[(Witness, K)]) -> f64 {
    let supports = supports(items);
    let copies = |(witness, _): &(Witness, K)| f64::from(witness.copies);
    let lone = items.iter().filter(|(_, thing)| supports[thing] == 1);
    lone.map(copies).sum::<f64>().abs() / items.iter().map(copies).sum::<f64>().max(1.0)
}

/// The things of a closed set, without its strays.
pub fn settled<K: Hash + Eq>(items: &[(Witness, K)], tolerance: Tolerance) -> Option<HashSet<&K>> {
    let supports = supports(items);
    let strays =
        |cut| support(items.iter().filter(|(_, thing)| supports[thing] <= cut).map(|item| item.0));
    let cut = tolerance.cut(supports.values().copied().collect(), strays, false)?;
    Some(supports.iter().filter(|(_, support)| **support > cut).map(|(thing, _)| *thing).collect())
}

/// As [`settled`], for things that are bits. Also gives the bits that more than one witness showed.
pub fn settled_bits(
    items: impl Iterator<Item = (Witness, u64)> + Clone,
    tolerance: Tolerance,
) -> (Option<u64>, u64) {
    let mut counts = [Count::default(); 64];
    for (witness, mut bits) in items.clone() {
        while bits != 0 {
            counts[bits.trailing_zeros() as usize].add(witness);
            bits &= bits - 1;
        }
    }
    let above =
        |cut| (0..64).filter(|&bit| counts[bit].total > cut).fold(0, |bits, bit| bits | 1 << bit);
    let strays = |cut| {
        let common: u64 = above(cut);
        support(items.clone().filter(|(_, bits)| bits & !common != 0).map(|item| item.0))
    };
    let supports = counts.iter().map(|count| count.total).filter(|&total| total > 0).collect();
    (tolerance.cut(supports, strays, true).map(above), above(1))
}

pub fn supports<K: Hash + Eq>(items: &[(Witness, K)]) -> HashMap<&K, u32> {
    let mut counts = HashMap::<&K, Count>::default();
    items.iter().for_each(|(witness, thing)| counts.entry(thing).or_default().add(*witness));
    counts.into_iter().map(|(thing, count)| (thing, count.total)).collect()
}

#[derive(Clone, Copy, Default)]
struct Count {
    total: u32,
    last: Option<u64>,
}

impl Count {
    fn add(&mut self, witness: Witness) {
        if self.last.replace(witness.id) != Some(witness.id) {
            self.total = self.total.saturating_add(witness.weight);
        }
    }
}
