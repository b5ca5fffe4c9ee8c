//! Denials, rate limits and bans: what is refused for who sends it and not for what it holds.

use std::net::IpAddr;
use std::num::{NonZeroU32, NonZeroUsize};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use bartizan_policy::config::Ban;
use bartizan_policy::{Client, Route};
use bartizan_store::{Time, subscriber};
use lru::LruCache;

use crate::objection::Objection;

/// Entries in each table. The one unused for longest makes room.
const ENTRIES: NonZeroUsize = NonZeroUsize::new(50_000).unwrap();

/// It outlives reloads.
pub struct Gate {
    /// For each rule and client, when its allowance will be whole again.
    allowances: Table<(u64, IpAddr), Instant>,
    /// When each client's count of attacks began, and the count.
    attacks: Table<IpAddr, (Instant, u32)>,
    banned_until: Table<IpAddr, Instant>,
}

impl Gate {
    pub fn new() -> Self {
        Self { allowances: Table::new(), attacks: Table::new(), banned_until: Table::new() }
    }

    pub fn check(&self, route: &Route<'_>, ban: Option<Ban>, now: Instant) -> Option<Objection> {
        if route.is_allowed() {
            return None;
        }
        if route.is_denied() {
            return Some(Objection::denied());
        }
        let client = accountable(route.client)?;
        let until = ban.and_then(|_| self.banned_until.lock().get(&client).copied());
        if let Some(until) = until.filter(|&until| until > now) {
            return Some(Objection::banned(until - now));
        }
        let mut limits = route.rate_limits();
        let wait = limits.find_map(|to| self.spend((to.key, client), to.requests, to.per.0, now));
        wait.map(Objection::rate_limited)
    }

    /// Counts a blocked attack towards a ban. Returns the client if that bans it.
    pub fn strike(&self, route: &Route<'_>, ban: Ban, now: Instant) -> Option<IpAddr> {
        let client = accountable(route.client).filter(|_| !route.is_allowed())?;
        let mut attacks = self.attacks.lock();
        let recent = attacks.pop(&client).filter(|&(since, _)| now < since + ban.within.0);
        let (since, count) = recent.unwrap_or((now, 0));
        if count + 1 < ban.attacks.get() {
            attacks.put(client, (since, count + 1));
            return None;
        }
        self.banned_until.lock().put(client, now + ban.duration.0);
        Some(client)
    }

    /// Follows a change in the stored bans. One of ours that is not stored yet stays.
    pub fn adopt(&self, old: &[(IpAddr, Time)], new: &[(IpAddr, Time)]) {
        let (mut table, now, clock) = (self.banned_until.lock(), Instant::now(), Time::now());
        old.iter().for_each(|(client, _)| _ = table.pop(client));
        new.iter().for_each(|&(client, end)| _ = table.put(client, now + end.since(clock)));
    }

    /// The generic cell rate algorithm: a burst of `requests`, refilled evenly. Returns the wait.
    fn spend(
        &self,
        key: (u64, IpAddr),
        requests: NonZeroU32,
        per: Duration,
        now: Instant,
    ) -> Option<Duration> {
        let mut allowances = self.allowances.lock();
        let whole_at = allowances.get_or_insert_mut(key, || now);
        let next = now.max(*whole_at) + per / requests.get();
        if next > now + per {
            return Some(next - (now + per));
        }
        *whole_at = next;
        None
    }
}

/// A proxy is never held to account for its clients.
fn accountable(client: Client) -> Option<IpAddr> {
    match client {
        Client::At(address) => Some(subscriber(address)),
        Client::Behind(_) | Client::Unknown => None,
    }
}

struct Table<K, V>(Mutex<LruCache<K, V>>);

impl<K: std::hash::Hash + Eq, V> Table<K, V> {
    fn new() -> Self {
        Self(Mutex::new(LruCache::sparse(ENTRIES)))
    }

    fn lock(&self) -> MutexGuard<'_, LruCache<K, V>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_allowance_refills_evenly_and_the_table_stays_bounded() {
        let (gate, start, second) = (Gate::new(), Instant::now(), Duration::from_secs(1));
        let spend = |client: u32, after: u32| {
            let key = (0, IpAddr::from(client.to_be_bytes()));
            gate.spend(key, NonZeroU32::new(2).unwrap(), 60 * second, start + after * second)
        };
        assert_eq!([spend(0, 0), spend(0, 0), spend(0, 10)], [None, None, Some(20 * second)]);
        assert_eq!([spend(0, 30), spend(0, 30)], [None, Some(30 * second)]);
        (1..60_000).for_each(|client| assert_eq!(spend(client, 0), None));
        assert_eq!(gate.allowances.lock().len(), ENTRIES.get());
    }
}
