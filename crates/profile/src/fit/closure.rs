//! Decides whether a set of paths, names or values is closed: whether new ones have stopped coming.
//!
//! The share of items that were seen only once estimates how often the next request will bring
//! something new (Good-Turing). Where that share is next to nothing the set is closed, and
//! anything outside it is an anomaly. Every list here has the items of one sender together.

use std::hash::Hash;

use ahash::{HashMap, HashSet};

/// The attacks that the detector passes for each one that it flags. Most tampering holds no payload.
const UNDETECTED_PER_FLAGGED: u32 = 5;
/// In any traffic, one sender in this many may send something that nobody else does.
const NOISE_ONE_IN: u32 = 3000;
/// Rare items count as attacks only if the next commoner item is this many times as common.
const GAP: u32 = 20;
/// Below such a gap, so many clients teach nothing together, if they sent it in less than one
/// request in [`RARE_ONE_IN`].
pub const FEW_CLIENTS: u32 = 3;
const RARE_ONE_IN: u32 = 100;

/// A client, or one request where clients are unknown.
#[derive(Clone, Copy, Debug)]
pub struct Sender {
    pub id: u64,
    /// 1 for a client. Where clients are unknown, the number of copies of the request.
    pub weight: u32,
    pub copies: u32,
    pub is_client: bool,
}

/// How many senders may have shown something rare, in a set that is still held closed.
#[derive(Clone, Copy, Debug)]
pub struct Tolerance {
    /// The noise that any traffic has. With known clients it is at least one, so that no client can
    /// open a set alone.
    pub noise: u32,
    /// Attacks that the detector passed. They are reckoned from those that it flagged.
    pub undetected: u32,
    /// The requests in which [a few clients](FEW_CLIENTS) may have shown it.
    pub rare_requests: u32,
}

impl Tolerance {
    pub fn new(senders: impl Iterator<Item = Sender> + Clone, flagged: u32) -> Self {
        let count = support(senders.clone());
        let has_clients = senders.clone().any(|sender| sender.is_client);
        let undetected = flagged.saturating_mul(UNDETECTED_PER_FLAGGED).min(count / 10);
        let rare_requests = if has_clients { copies(senders) / RARE_ONE_IN } else { 0 };
        Self { noise: (count / NOISE_ONE_IN).max(has_clients.into()), undetected, rare_requests }
    }

    /// The support up to which items are dropped as noise, or `None` if too many would be, so that
    /// the set is open. `rare(n)` gives the senders of items with a support of at most `n`.
    fn cut<S: Iterator<Item = Sender>>(
        self,
        mut supports: Vec<u32>,
        rare: impl Fn(u32) -> S,
        is_small: bool,
    ) -> Option<u32> {
        supports.sort_unstable();
        supports.dedup();
        // Attacks are far rarer than any honest item, while honest supports have no such gap.
        let gaps = supports.windows(2).rev().filter(|pair| pair[1] / GAP >= pair[0]);
        let is_attack = |&cut: &u32| {
            cut <= self.undetected / 2 && support(rare(cut)) <= self.noise + self.undetected
                || cut <= FEW_CLIENTS
                    && copies(rare(cut)) <= self.rare_requests
                    && support(rare(cut)) <= FEW_CLIENTS
        };
        let allowed = self.noise + if is_small { self.undetected } else { 0 };
        let below_gap = gaps.map(|pair| pair[0]).find(is_attack);
        below_gap.or_else(|| (support(rare(1)) <= allowed).then_some(1))
    }
}

fn copies(senders: impl Iterator<Item = Sender>) -> u32 {
    senders.fold(0, |sum, sender| sum.saturating_add(sender.copies))
}

/// The number of distinct senders.
pub fn support(senders: impl Iterator<Item = Sender>) -> u32 {
    let mut count = Count::default();
    senders.for_each(|sender| count.add(sender));
    count.total
}

/// How much a rule can rely on: the number of requests, counting at most ten from each client.
/// With fewer than five clients, each counts once.
pub fn evidence(senders: impl Iterator<Item = Sender> + Clone) -> u32 {
    const PER_CLIENT: u32 = 10;
    if let few @ ..5 = support(senders.clone()) {
        return few;
    }
    let (mut total, mut last, mut room) = (0_u32, None, 0);
    for sender in senders {
        if last.replace(sender.id) != Some(sender.id) {
            room = if sender.is_client { PER_CLIENT } else { sender.copies };
        }
        let taken = sender.copies.min(room);
        (total, room) = (total.saturating_add(taken), room - taken);
    }
    total
}

/// The share of items that only one sender showed.
pub fn singleton_share<K: Hash + Eq>(items: &[(Sender, K)]) -> f64 {
    let supports = supports(items);
    let copies = |(sender, _): &(Sender, K)| f64::from(sender.copies);
    let lone = items.iter().filter(|(_, item)| supports[item] == 1);
    lone.map(copies).sum::<f64>().abs() / items.iter().map(copies).sum::<f64>().max(1.0)
}

/// The items of a closed set without its noise, or `None` if the set is open.
pub fn closed_set<K: Hash + Eq>(
    items: &[(Sender, K)],
    tolerance: Tolerance,
) -> Option<HashSet<&K>> {
    let supports = supports(items);
    let rare = |cut| {
        let supports = &supports;
        items.iter().filter(move |(_, item)| supports[item] <= cut).map(|item| item.0)
    };
    let cut = tolerance.cut(supports.values().copied().collect(), rare, false)?;
    Some(supports.iter().filter(|(_, support)| **support > cut).map(|(item, _)| *item).collect())
}

/// As [`closed_set`], for items that are bits. Also gives the bits that more than one sender showed.
pub fn closed_bits(
    items: impl Iterator<Item = (Sender, u64)> + Clone,
    tolerance: Tolerance,
) -> (Option<u64>, u64) {
    let mut counts = [Count::default(); 64];
    for (sender, mut bits) in items.clone() {
        while bits != 0 {
            counts[bits.trailing_zeros() as usize].add(sender);
            bits &= bits - 1;
        }
    }
    let above =
        |cut| (0..64).filter(|&bit| counts[bit].total > cut).fold(0, |bits, bit| bits | 1 << bit);
    let rare = |cut| {
        let common: u64 = above(cut);
        items.clone().filter(move |(_, bits)| bits & !common != 0).map(|item| item.0)
    };
    let supports = counts.iter().map(|count| count.total).filter(|&total| total > 0).collect();
    (tolerance.cut(supports, rare, true).map(above), above(1))
}

pub fn supports<K: Hash + Eq>(items: &[(Sender, K)]) -> HashMap<&K, u32> {
    let mut counts = HashMap::<&K, Count>::default();
    items.iter().for_each(|(sender, item)| counts.entry(item).or_default().add(*sender));
    counts.into_iter().map(|(item, count)| (item, count.total)).collect()
}

#[derive(Clone, Copy, Default)]
struct Count {
    total: u32,
    last: Option<u64>,
}

impl Count {
    fn add(&mut self, sender: Sender) {
        if self.last.replace(sender.id) != Some(sender.id) {
            self.total = self.total.saturating_add(sender.weight);
        }
    }
}
