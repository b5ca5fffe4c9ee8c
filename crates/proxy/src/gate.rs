//! Denials, rate limits and bans: what is refused for who sends it and not for what it holds.

use std::net::{IpAddr, Ipv6Addr};
use std::num::{NonZeroU32, NonZeroUsize};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use bartizan_policy::config::Ban;
use bartizan_policy::{Client, Route};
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

    /// Counts a blocked attack towards a ban.
    pub fn strike(&self, route: &Route<'_>, ban: Ban, now: Instant) {
        let Some(client) = accountable(route.client).filter(|_| !route.is_allowed()) else {
            return;
        };
        let mut attacks = self.attacks.lock();
        let recent = attacks.pop(&client).filter(|&(since, _)| now < since + ban.within.0);
        let (since, count) = recent.unwrap_or((now, 0));
        if count + 1 < ban.attacks.get() {
            attacks.put(client, (since, count + 1));
        } else {
            self.banned_until.lock().put(client, now + ban.duration.0);
        }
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

/// A proxy is never held to account for its clients. One IPv6 subscriber has a whole /64.
fn accountable(client: Client) -> Option<IpAddr> {
    match client {
        Client::At(IpAddr::V6(v6)) => Some(Ipv6Addr::from_bits(v6.to_bits() >> 64 << 64).into()),
        Client::At(v4) => Some(v4),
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
