//! Takes events from requests without making them wait, and writes them in batches.

use std::collections::HashMap;
use std::mem;
use std::net::IpAddr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use bartizan_event::{Detail, Reason, subscriber};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use crate::batch::{Batch, FloodKey};
use crate::tallies::MINUTE;
use crate::{Difference, Error, Event, Outcome, Result, Retention, Store, Time, Usage, new_id};

/// Past this many from one client in a minute, events are only counted.
pub const EVENTS_A_MINUTE: u32 = 1200;
/// Events that may wait for the database. The second half is kept for clients with few waiting.
const QUEUE_LIMIT: usize = 4000;
/// A client with fewer events than this in the queue may use its second half.
const FEW: u32 = 20;
/// Clients whose rate is followed in one minute, and floods that are counted by client.
const CLIENTS: usize = 14_000;
const FLOODS: usize = 1000;

/// The pause between batches, so that a flood does not cost one commit for each event.
const BATCH_DELAY: Duration = Duration::from_millis(50);
/// How long the count of requests waits for an event to be written with.
const TRAFFIC_DELAY: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_secs(1);

/// A bounded queue between the requests and the database.
#[derive(Default)]
pub struct Recorder {
    queue: Mutex<Queue>,
    /// A batch stays here until it is known to be written.
    writing: tokio::sync::Mutex<Option<Batch>>,
    has_traffic: Notify,
    has_events: Notify,
}

/// One site's count of requests, from [`Recorder::counter`].
#[derive(Clone, Default)]
pub struct RequestCounter(Arc<AtomicU64>);

/// What [`Recorder::run`] reports.
pub enum Progress {
    /// A batch was stored.
    Written {
        /// Whether one of its events is a block.
        has_blocks: bool,
    },
    /// A write failed, and will be retried.
    Failed(Error),
}

/// A client, and whether the event is a near miss. Near misses are limited apart from blocks, so
/// that they cannot crowd them out.
type RateKey = (Option<IpAddr>, bool);

#[derive(Default)]
struct Queue {
    batch: Batch,
    /// By site.
    counters: HashMap<String, RequestCounter>,
    in_batch: HashMap<RateKey, u32>,
    minute: Time,
    in_minute: HashMap<RateKey, u32>,
    writer: Option<String>,
    batches: i64,
}

impl Recorder {
    /// A site's counter. Keep it, so that counting a request takes no lock.
    pub fn counter(&self, site: &str) -> RequestCounter {
        self.lock().counters.entry(site.to_owned()).or_default().clone()
    }

    /// Counts one request, whatever its verdict.
    pub fn count_request(&self, counter: &RequestCounter) {
        if counter.0.fetch_add(1, Relaxed) == 0 {
            self.has_traffic.notify_one();
        }
    }

    /// Queues an event. Returns false if it is past a limit, and so is only counted.
    pub fn record(&self, event: Event) -> bool {
        let is_kept = self.lock().add(event);
        self.has_events.notify_one();
        is_kept
    }

    /// Queues a ban, for other processes and later starts.
    pub fn ban(&self, client: IpAddr, until: Time) {
        let mut queue = self.lock();
        if queue.batch.bans.len() < QUEUE_LIMIT {
            queue.batch.bans.insert(client, until);
        }
        self.has_events.notify_one();
    }

    /// Queues a hold, so that it can be listed and outlives a restart.
    pub fn hold(&self, client: IpAddr, cause: &'static str, until: Time) {
        let holds = &mut self.lock().batch.holds;
        if holds.len() < QUEUE_LIMIT {
            holds.insert(subscriber(client), (cause, until));
        }
    }

    /// Counts a request that a rule or an exclusion has applied to. `id` is any text that names it.
    pub fn hit(&self, id: &Arc<str>, site: &Arc<str>) {
        let (key, hit) =
            ((id.clone(), site.clone()), Usage { hits: 1, last_hit: Some(Time::now()) });
        self.lock().batch.hits.entry(key).and_modify(|it| *it = it.and(hit)).or_insert(hit);
        self.has_traffic.notify_one();
    }

    /// Counts a request that the candidate model has judged too. `has_passed` is the verdict of
    /// the model in force.
    pub fn compared(&self, candidate: &str, has_passed: bool, difference: Option<Difference>) {
        self.lock().batch.trial_of(candidate).add(has_passed, difference);
        self.has_traffic.notify_one();
    }

    /// Counts a request that the candidate model had no chance to judge.
    pub fn skipped(&self, candidate: &str) {
        self.lock().batch.trial_of(candidate).skipped += 1;
    }

    /// Writes what arrives, and keeps the store within bounds. It sleeps while there is no traffic.
    pub async fn run(
        &self,
        store: &Store,
        retention: impl Fn() -> Retention,
        mut report: impl FnMut(Progress),
    ) {
        let (mut unpruned, mut pruned_at) = (0, None::<Instant>);
        loop {
            tokio::select! {
                () = self.has_events.notified() => {}
                () = self.has_traffic.notified() => {
                    _ = timeout(TRAFFIC_DELAY, self.has_events.notified()).await;
                }
            }
            let (events, has_blocks) = loop {
                match self.flush(store).await {
                    Ok(written) => break written,
                    Err(error) => report(Progress::Failed(error)),
                }
                sleep(RETRY).await;
            };
            report(Progress::Written { has_blocks });

            unpruned += events as u64;
            let retention = retention();
            if unpruned > (retention.most / 50).min(8000)
                || pruned_at.is_none_or(|at| at.elapsed() > 10 * MINUTE)
            {
                if let Err(error) = store.prune(retention).await {
                    report(Progress::Failed(error));
                }
                (unpruned, pruned_at) = (0, Some(Instant::now()));
            }
            if events < QUEUE_LIMIT / 8 {
                sleep(BATCH_DELAY).await;
            }
        }
    }

    /// The events that wait to be written.
    pub fn waiting_events(&self) -> Vec<Event> {
        self.lock().batch.events.clone()
    }

    /// Writes all that is waiting. Returns the number of events, and whether any was a block.
    pub async fn flush(&self, store: &Store) -> Result<(usize, bool)> {
        let mut writing = self.writing.lock().await;
        let (mut events, mut has_blocks) = (0, false);
        for _ in 0..=usize::from(writing.is_some()) {
            let batch = writing.get_or_insert_with(|| self.take());
            store.write(batch).await?;
            events += batch.events.len();
            has_blocks |= batch.all_events().any(|event| event.outcome == Outcome::Blocked);
            *writing = None;
        }
        Ok((events, has_blocks))
    }

    fn take(&self) -> Batch {
        let mut queue = self.lock();
        queue.in_batch = HashMap::new();
        queue.batches += 1;
        let counted = |(site, counter): (&String, &RequestCounter)| {
            (Time::now(), site.clone(), counter.0.swap(0, Relaxed))
        };
        Batch {
            writer: queue.writer.get_or_insert_with(new_id).clone(),
            number: queue.batches,
            traffic: queue.counters.iter().map(counted).collect(),
            ..mem::take(&mut queue.batch)
        }
    }

    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Queue {
    fn add(&mut self, event: Event) -> bool {
        let minute = event.time.floor(MINUTE);
        if minute > self.minute {
            (self.minute, self.in_minute) = (minute, HashMap::new());
        }
        if self.in_minute.len() >= CLIENTS {
            self.in_minute.retain(|_, sent| *sent > FEW);
            if self.in_minute.len() >= CLIENTS / 2 {
                self.in_minute.clear();
            }
        }
        let sender = (event.client.map(subscriber), event.outcome == Outcome::Noted);
        let sent = self.in_minute.entry(sender).or_default();
        *sent = sent.saturating_add(1);
        let is_few = self.in_batch.get(&sender).is_none_or(|&waiting| waiting < FEW);
        let room = if is_few && !sender.1 { QUEUE_LIMIT } else { QUEUE_LIMIT / 2 };
        if *sent <= EVENTS_A_MINUTE && self.batch.events.len() < room {
            *self.in_batch.entry(sender).or_default() += 1;
            self.batch.events.push(event);
            return true;
        }

        let floods = &mut self.batch.floods;
        let mut key = (sender.0, minute, event.outcome, event.site.clone());
        if !floods.contains_key(&key) {
            match floods.len() / FLOODS {
                0 => {}
                1 => key.0 = None,
                _ => (key.0, key.1) = (None, minute.floor(24 * 60 * MINUTE)),
            }
        }
        floods.entry(key).or_insert_with_key(|key| flood(key, event)).requests += 1;
        false
    }
}

/// The event that counts a flood. Its id is a hash of the key, so that later batches and other
/// replicas add to the same row.
fn flood((client, minute, outcome, site): &FloodKey, first: Event) -> Event {
    let id = crate::models::digest(format!("{client:?} {minute} {outcome:?} {site}").as_bytes());
    let detail = Detail::Message("more requests than are stored one by one".into());
    Event {
        id,
        time: first.time,
        client: client.and(first.client),
        site: first.site,
        requests: 0,
        ..Event::new(*outcome, Reason::Flood, detail)
    }
}
