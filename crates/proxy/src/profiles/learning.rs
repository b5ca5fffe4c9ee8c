//! Learning from live traffic. Each replica gathers what it has seen since its last fit, and merges
//! that into the one sample in the database.

use std::mem::take;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bartizan_profile::{Learner, Observation};
use bartizan_store::{Fit, Result, Store, Time};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use super::{aside, lock, refused};
use crate::server::Shared;

/// Observations that may wait, and how long they do. Past that, requests are not learned from.
const QUEUE: usize = 2048;
const GATHER: Duration = Duration::from_millis(200);
/// The pause between two fits doubles from the first to the longest.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_mins(10);

#[derive(Default)]
pub struct Lessons {
    queue: Mutex<Vec<Observation>>,
    arrived: Notify,
    restarted: Notify,
    unsaved: Arc<Mutex<Learner>>,
    /// Held while saving, so that nothing is merged twice.
    turn: tokio::sync::Mutex<()>,
}

impl Lessons {
    pub fn offer(&self, observation: Observation) {
        let mut queue = lock(&self.queue);
        if queue.is_empty() {
            self.arrived.notify_one();
        }
        if queue.len() < QUEUE {
            queue.push(observation);
        }
    }

    /// Drops what is not saved, since it may be from before a release.
    pub fn restart(&self) {
        take(&mut *lock(&self.unsaved));
        self.restarted.notify_one();
    }

    /// Never returns. It sleeps for as long as nothing is offered.
    pub async fn run(&self, shared: &Shared) {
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
            let mut pause = FIRST_PAUSE;
            loop {
                has_news.notified().await;
                tokio::select! {
                    () = sleep(pause) => {}
                    () = self.restarted.notified() => pause = FIRST_PAUSE / 2,
                }
                let start = Instant::now();
                match self.save(shared, true).await {
                    // A large sample is slow to fit, also just after a start.
                    Ok(()) => pause = pause.max(5 * start.elapsed()),
                    Err(error) => {
                        shared.journal.warn(format_args!("cannot learn for now: {error}"));
                        has_news.notify_one();
                    }
                }
                pause = LONGEST_PAUSE.min(2 * pause);
            }
        };
        tokio::join!(gathering, fitting);
    }

    /// For a process that is about to end.
    pub async fn flush(&self, shared: &Shared) -> Result<()> {
        if !lock(&self.queue).is_empty() {
            self.gather().await?;
        }
        self.save(shared, false).await
    }

    async fn gather(&self) -> Result<()> {
        let (batch, unsaved) = (take(&mut *lock(&self.queue)), Arc::clone(&self.unsaved));
        aside(move || batch.into_iter().for_each(|one| lock(&unsaved).add(one))).await
    }

    async fn save(&self, shared: &Shared, fits: bool) -> Result<()> {
        let _turn = self.turn.lock().await;
        let new = Arc::new(take(&mut *lock(&self.unsaved)));
        // Once learning has ended, a last fit would replace the profile that ended it.
        if !shared.settings.load().learns || new.tally().learned + new.tally().flagged == 0 {
            return Ok(());
        }
        let merged = Arc::clone(&new);
        let merge = move |sample: &mut Learner| sample.merge(Learner::clone(&merged));
        let saved = revise(&shared.store, merge, fits, None).await;
        saved.inspect_err(|_| lock(&self.unsaved).merge(Arc::unwrap_or_clone(new)))
    }
}

/// Forgets what was learned of a site, and has every replica learn it from its traffic.
pub async fn relearn(store: &Store, site: &str) -> Result<()> {
    let name = site.to_owned();
    revise(store, move |sample| sample.forget(&name), true, Some(site)).await
}

/// Tries again if another process changed the sample meanwhile.
async fn revise(
    store: &Store,
    change: impl Fn(&mut Learner) + Clone + Send + 'static,
    fits: bool,
    relearned: Option<&str>,
) -> Result<()> {
    let begun = Time::now();
    loop {
        let (revision, bytes) = store.sample().await?.unzip();
        let (change, relearned) = (change.clone(), relearned.map(str::to_owned));
        let fit = aside(move || -> Result<Fit> {
            let sample = bytes.map(|bytes| Learner::from_bytes(&bytes)).transpose();
            let mut sample = sample.map_err(refused)?.unwrap_or_default();
            change(&mut sample);
            let profile = fits.then(|| sample.profile().to_bytes());
            Ok(Fit { begun, revision, sample: sample.to_bytes(), profile, relearned })
        });
        if store.save_fit(fit.await??).await? {
            return Ok(());
        }
    }
}
