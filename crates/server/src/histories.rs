//! What else the clients of a site in monitor mode have sent, by which the review ranks their events.
//!
//! Every client has a count in memory, under a hash. Only those that get flagged reach the database.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bartizan_event::subscriber;
use bartizan_profile::client_key;
use bartizan_store::Store;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

const SLOTS: usize = 1 << 15;
/// A slot's low bits are a count, and the rest are of the client's hash.
const COUNT: u64 = 0xffff;
/// So many flagged clients are followed, each until this long after it was last flagged.
const MOST_FOLLOWED: usize = 10_000;
const FOLLOWED_FOR: Duration = Duration::from_hours(1);
/// The least and the most time between two writes, while any client is followed.
const PAUSES: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(1)];

pub struct Histories {
    ordinary: Box<[AtomicU64]>,
    /// Each client's flagged requests that are not stored yet, and when it sent the last.
    followed: Mutex<BTreeMap<IpAddr, (u32, Instant)>>,
    has_flagged: Notify,
}

impl Default for Histories {
    fn default() -> Self {
        let (followed, has_flagged) = Default::default();
        Self { ordinary: (0..SLOTS).map(|_| AtomicU64::new(0)).collect(), followed, has_flagged }
    }
}

impl Histories {
    /// Of two clients that share a slot, the busier comes to hold it. A race loses one request.
    pub fn count_ordinary(&self, client: IpAddr) {
        let (slot, tag) = self.slot(client);
        let old = slot.load(Relaxed);
        match (old & !COUNT == tag, old & COUNT) {
            (true, COUNT) => {}
            (true, _) => slot.store(old + 1, Relaxed),
            (false, 0) => slot.store(tag + 1, Relaxed),
            (false, _) => slot.store(old - 1, Relaxed),
        }
    }

    pub fn count_flagged(&self, client: IpAddr) {
        let (mut followed, client, now) =
            (self.followed.lock(), subscriber(client), Instant::now());
        if followed.len() < MOST_FOLLOWED || followed.contains_key(&client) {
            let (flagged, last) = followed.entry(client).or_insert((0, now));
            (*flagged, *last) = (*flagged + 1, now);
            self.has_flagged.notify_one();
        }
    }

    /// Never returns.
    pub async fn run(&self, store: &Store) {
        loop {
            let is_idle = self.followed.lock().is_empty();
            if is_idle {
                self.has_flagged.notified().await;
            } else {
                _ = timeout(PAUSES[1], self.has_flagged.notified()).await;
            }
            self.flush(store).await;
            sleep(PAUSES[0]).await;
        }
    }

    /// The counts are only a hint, so those that cannot be written are dropped.
    pub async fn flush(&self, store: &Store) {
        let mut counts = Vec::new();
        self.followed.lock().retain(|&client, (flagged, last)| {
            let (slot, tag) = self.slot(client);
            let own =
                slot.fetch_update(Relaxed, Relaxed, |old| (old & !COUNT == tag).then_some(tag));
            let new = [own.map_or(0, |old| (old & COUNT) as u32), std::mem::take(flagged)];
            counts.extend((new != [0, 0]).then_some((client, new)));
            last.elapsed() < FOLLOWED_FOR
        });
        if !counts.is_empty() {
            _ = store.add_histories(&counts).await;
        }
    }

    fn slot(&self, client: IpAddr) -> (&AtomicU64, u64) {
        let key = client_key(client);
        (&self.ordinary[key as usize % SLOTS], key & !COUNT)
    }
}
