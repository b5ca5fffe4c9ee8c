//! Shares processor time among the clients whose requests are being inspected.
//!
//! Nearly every inspection takes microseconds and runs on the event loop. A costly one is charged
//! to its client, whose next ones then wait for a thread of a small pool, one at a time.

use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tokio::sync::{Mutex, Semaphore};

use crate::http::RequestBody;
use crate::{Error, budget};

/// Text up to this size may be inspected on the event loop. The worst takes about 15 ms.
const INLINE: usize = 16 << 10;
/// Text up to this size stays on the event loop even when that is strained.
const SMALL: usize = 1 << 10;
/// A shorter inspection is not charged.
const FREE: Duration = Duration::from_micros(500);
/// A client that has used more than one part in this many of a core is a heavy one.
const CLIENT_SHARE: u32 = 50;
/// Costly inspections may take one part in this many of an event loop.
const LOOP_SHARE: u32 = 10;
/// How far ahead of its share an event loop may get. Real traffic has costly requests too, and
/// moving the ones after them to other threads would cost more than inspecting them.
const LOOP_BURST: Duration = Duration::from_millis(100);
/// How far ahead of its share a client may get, and the furthest that is held against it.
const CLIENT_BURST: Duration = Duration::from_millis(500);
const LONGEST_DEBT: Duration = Duration::from_secs(30);
/// Clients are hashed into this many slots, so the table never grows.
const SLOTS: usize = 1 << 14;

static SCHEDULER: LazyLock<Scheduler> = LazyLock::new(|| Scheduler {
    light: Semaphore::new(2 * cores()),
    heavy: Semaphore::new(cores()),
    slots: (0..SLOTS).map(|_| Slot::default()).collect(),
    hasher: RandomState::new(),
    epoch: Instant::now(),
});

thread_local! {
    /// Until when this event loop has used up its share.
    static STRAINED_UNTIL: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

struct Scheduler {
    /// Threads for ordinary clients, which so never wait behind heavy ones.
    light: Semaphore,
    heavy: Semaphore,
    slots: Box<[Slot]>,
    hasher: RandomState,
    epoch: Instant,
}

#[derive(Default)]
struct Slot {
    /// When the client's share will have paid for its work, in microseconds after the epoch.
    paid_at: AtomicU64,
    turn: Mutex<()>,
}

/// One client's share of the processor.
#[derive(Clone, Copy)]
pub struct Share(&'static Slot);

/// The most threads that inspections occupy.
pub fn threads() -> usize {
    3 * cores()
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

impl Share {
    /// An unknown or local address may stand for many clients, so each connection counts as one.
    pub fn of(client: Option<IpAddr>) -> Self {
        let key = client
            .filter(|&it| !bartizan_request::is_private(it))
            .ok_or_else(budget::connection_id);
        Self(&SCHEDULER.slots[SCHEDULER.hasher.hash_one(key) as usize % SLOTS])
    }

    /// Whether this much uncompressed text may be inspected on the event loop.
    pub fn allows_inline(self, bytes: usize) -> bool {
        let now = SCHEDULER.epoch.elapsed();
        let is_strained = STRAINED_UNTIL.get() > now + LOOP_BURST;
        bytes <= (if is_strained { SMALL } else { INLINE }) && !self.is_heavy(now)
    }

    pub fn run_inline<T>(self, work: impl FnOnce() -> T) -> T {
        let (done, cost) = self.charged(work);
        if cost > FREE {
            STRAINED_UNTIL
                .set(STRAINED_UNTIL.get().max(SCHEDULER.epoch.elapsed()) + cost * LOOP_SHARE);
        }
        done
    }

    /// Runs `work` on another thread when its turn comes, unless the client leaves first.
    pub async fn run_queued<T: Send + 'static>(
        self,
        client: &mut impl RequestBody,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Error> {
        let wait = async {
            let turn = self.0.turn.lock().await;
            let is_heavy = self.is_heavy(SCHEDULER.epoch.elapsed());
            (turn, if is_heavy { &SCHEDULER.heavy } else { &SCHEDULER.light }.acquire().await)
        };
        let permits = tokio::select! {
            biased;
            permits = wait => permits,
            () = client.left() => return Err(Error::Abandoned),
        };
        let job = tokio::task::spawn_blocking(move || {
            let _permits = permits;
            self.charged(work).0
        });
        job.await.map_err(|panic| Error::Internal(panic.into()))
    }

    fn is_heavy(self, now: Duration) -> bool {
        self.paid_at() > now + CLIENT_BURST
    }

    fn paid_at(self) -> Duration {
        Duration::from_micros(self.0.paid_at.load(Relaxed))
    }

    fn charged<T>(self, work: impl FnOnce() -> T) -> (T, Duration) {
        let start = Instant::now();
        let (done, cost) = (work(), start.elapsed());
        if cost > FREE {
            let now = SCHEDULER.epoch.elapsed();
            let paid_at = (self.paid_at().max(now) + cost * CLIENT_SHARE).min(now + LONGEST_DEBT);
            self.0.paid_at.store(paid_at.as_micros() as u64, Relaxed);
        }
        (done, cost)
    }
}
