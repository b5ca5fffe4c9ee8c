//! Learning from live traffic. Each replica gathers what it has seen since its last fit, and merges
//! that into the one sample in the database.

use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bartizan_event::Time;
use bartizan_profile::{Learner, Observation, Profile};
use bartizan_store::{Fit, Revision, Store};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};
use tracing::warn;

use super::sampler::{PERIOD, Sampler};

pub(super) type Result<T> = std::result::Result<T, crate::Error>;

/// Observations that may wait, and how long they do. Past that, requests are not learned from.
const QUEUE: usize = 2048;
const GATHER: Duration = Duration::from_millis(200);
/// The pause between two fits doubles from the first to the longest.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_mins(10);
/// The pause ends early once there are so many new requests, and one for so many that were fitted.
const FEWEST_NEW: u64 = 20;
const NEW_ONE_IN: u64 = 8;
/// Saving for the review writes the whole sample, so it is held to so many bytes a second.
const SAVING_RATE: f64 = 50e3;

#[derive(Default)]
pub struct LiveLearner {
    pub sampler: Sampler,
    queue: Mutex<Vec<Observation>>,
    arrived: Notify,
    restarted: Notify,
    wanted: Notify,
    /// The requests that were ever offered to the sample at its last fit, and those gathered since.
    fitted: AtomicU64,
    unfitted: AtomicU64,
    unsaved: Arc<Mutex<Learner>>,
    /// Held while saving, so that nothing is merged twice.
    turn: tokio::sync::Mutex<()>,
}

impl LiveLearner {
    pub fn offer(&self, observation: Observation) {
        if observation.is_refused() {
            return;
        }
        self.sampler.charge(&observation);
        let mut queue = self.queue.lock();
        if queue.is_empty() {
            self.arrived.notify_one();
        }
        if queue.len() < QUEUE {
            queue.push(observation);
        }
    }

    /// Drops what is not saved, since it may be from before a release.
    pub fn restart(&self) {
        take(&mut *self.unsaved.lock());
        self.hurry();
    }

    /// Fits soon, and often for a while.
    pub fn hurry(&self) {
        self.restarted.notify_one();
    }

    /// Stores the sample soon, because the review will read it.
    pub fn save_soon(&self) {
        self.wanted.notify_one();
    }

    /// Drops a site's anomalous requests from what is not saved.
    pub fn dismiss(&self, site: &str, current: &Profile) {
        self.unsaved.lock().dismiss(site, current);
    }

    /// Never returns. Nothing is fitted for as long as nothing is offered.
    pub async fn run(&self, store: &Store, is_on: impl Fn() -> bool) {
        let has_news = Notify::new();
        let gathering = async {
            loop {
                self.arrived.notified().await;
                sleep(GATHER).await;
                _ = self.gather().await;
                has_news.notify_one();
            }
        };
        let fitting = async {
            let (mut pause, mut least_pause) = (FIRST_PAUSE, FIRST_PAUSE);
            loop {
                has_news.notified().await;
                let growth = async {
                    sleep(least_pause).await;
                    while !self.has_grown() {
                        has_news.notified().await;
                    }
                };
                tokio::select! {
                    () = sleep(pause.max(least_pause)) => pause = LONGEST_PAUSE.min(2 * pause),
                    () = growth => {}
                    () = self.restarted.notified() => pause = FIRST_PAUSE,
                }
                let start = Instant::now();
                least_pause = match self.save(store, &is_on, true).await {
                    // A large sample is slow to fit, also just after a start.
                    Ok(_) => (20 * start.elapsed()).clamp(FIRST_PAUSE, LONGEST_PAUSE),
                    Err(error) => {
                        warn!("cannot learn for now: {error}");
                        has_news.notify_one();
                        pause
                    }
                };
            }
        };
        let saving = async {
            loop {
                self.wanted.notified().await;
                sleep(2 * GATHER).await;
                let start = Instant::now();
                let written = self.save(store, &is_on, false).await.unwrap_or(0);
                let pause = Duration::from_secs_f64(written as f64 / SAVING_RATE);
                sleep(pause.max(30 * start.elapsed())).await;
            }
        };
        let refilling = async {
            loop {
                sleep(PERIOD).await;
                self.sampler.refill();
            }
        };
        tokio::join!(gathering, fitting, saving, refilling);
    }

    /// For a process that is about to end.
    pub async fn flush(&self, store: &Store, is_on: bool) -> Result<()> {
        if !self.queue.lock().is_empty() {
            self.gather().await?;
        }
        self.save(store, || is_on, false).await.map(drop)
    }

    fn has_grown(&self) -> bool {
        self.unfitted.load(Relaxed) >= FEWEST_NEW.max(self.fitted.load(Relaxed) / NEW_ONE_IN)
    }

    async fn gather(&self) -> Result<()> {
        let (batch, unsaved) = (take(&mut *self.queue.lock()), Arc::clone(&self.unsaved));
        let count = batch.len() as u64;
        spawn_blocking(move || batch.into_iter().for_each(|one| unsaved.lock().add(one))).await?;
        self.unfitted.fetch_add(count, Relaxed);
        Ok(())
    }

    /// Returns how many bytes it wrote.
    async fn save(&self, store: &Store, is_on: impl Fn() -> bool, fits: bool) -> Result<usize> {
        let _turn = self.turn.lock().await;
        let unfitted = if fits { self.unfitted.swap(0, Relaxed) } else { 0 };
        let new = Arc::new(take(&mut *self.unsaved.lock()));
        // Once learning has ended, a last fit would replace the profile that ended it.
        if !is_on() || offered(&new) + unfitted == 0 {
            return Ok(0);
        }
        let merged = Arc::clone(&new);
        let merge = move |sample: &mut Learner| sample.merge(Learner::clone(&merged));
        let saved = revise(store, merge, fits, Revision::Traffic).await.inspect_err(|_| {
            self.unfitted.fetch_add(unfitted, Relaxed);
            self.unsaved.lock().merge(Arc::unwrap_or_clone(new));
        })?;
        if fits {
            self.fitted.store(saved.requests, Relaxed);
        }
        Ok(saved.bytes)
    }
}

fn offered(sample: &Learner) -> u64 {
    sample.tally().learned + sample.tally().flagged
}

/// The size of a sample that was stored.
pub(super) struct Saved {
    bytes: usize,
    /// All that it was ever offered.
    requests: u64,
}

/// Tries again if another process changed the sample meanwhile.
pub(super) async fn revise(
    store: &Store,
    change: impl Fn(&mut Learner) + Clone + Send + 'static,
    fits: bool,
    cause: Revision,
) -> Result<Saved> {
    let begun = Time::now();
    loop {
        let (revision, bytes) = store.sample().await?.unzip();
        let (change, cause) = (change.clone(), cause.clone());
        let fit = spawn_blocking(move || -> Result<(Fit, u64)> {
            let sample = bytes.map(|bytes| Learner::from_bytes(&bytes)).transpose();
            let mut sample = sample?.unwrap_or_default();
            change(&mut sample);
            let profile = fits.then(|| sample.profile().to_bytes());
            Ok((
                Fit { begun, revision, sample: sample.to_bytes(), profile, cause },
                offered(&sample),
            ))
        });
        let (fit, requests) = fit.await??;
        let saved = Saved { bytes: fit.sample.len(), requests };
        if store.save_fit(fit).await? {
            return Ok(saved);
        }
    }
}
