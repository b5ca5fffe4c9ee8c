//! Tells every process when shared state has changed.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::{Notify, watch};

use crate::pool::Transaction;
use crate::{Result, Store};

/// How often PostgreSQL is polled. With SQLite, a watched file signals each change.
const POLL: Duration = Duration::from_millis(500);

/// A part of the shared state that is read again as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Topic(&'static str);

impl Topic {
    /// The stored exclusions.
    pub const EXCLUSIONS: Self = Self("exclusions");
    /// The promoted model and the candidate.
    pub const MODELS: Self = Self("models");
    /// The banned clients, and those that were let in again.
    pub const BANS: Self = Self("bans");
    /// The modes that sites were switched to, and the allowed clients.
    pub const OVERRIDES: Self = Self("overrides");
    /// The profile in force.
    pub const PROFILE: Self = Self("profile");
    /// The enforced endpoints, and the proposals to relearn.
    pub const ENFORCEMENT: Self = Self("enforcement");
    /// Certificates from ACME, and the challenges under way.
    pub const ACME: Self = Self("acme");
    pub(crate) const ALL: [Self; 7] = [
        Self::EXCLUSIONS,
        Self::MODELS,
        Self::BANS,
        Self::OVERRIDES,
        Self::PROFILE,
        Self::ENFORCEMENT,
        Self::ACME,
    ];
}

/// Follows the revisions of the topics.
pub struct Changes {
    store: Store,
    seen: Option<HashMap<String, i64>>,
    signalled: Arc<Notify>,
    watcher: Option<RecommendedWatcher>,
    replacements: watch::Receiver<u64>,
}

impl Store {
    /// Starts following changes to the shared state.
    pub fn changes(&self) -> Changes {
        let (store, replacements) = (self.clone(), self.replacements());
        Changes { store, seen: None, signalled: Arc::default(), watcher: None, replacements }
    }

    /// Commits a change to a topic, and tells every process.
    pub(crate) async fn publish(
        &self,
        mut change: Transaction<'_>,
        topics: &[Topic],
    ) -> Result<()> {
        const REVISE: &str = "INSERT INTO revisions VALUES ($1, 1)
            ON CONFLICT (topic) DO UPDATE SET revision = revisions.revision + 1";
        for topic in topics {
            sqlx::query(REVISE).bind(topic.0).execute(&mut *change).await?;
        }
        change.commit().await?;
        if let Some(file) = self.file() {
            // Without the file nobody is watching it.
            _ = fs::OpenOptions::new().write(true).truncate(true).open(signal_file(file));
        }
        Ok(())
    }
}

impl Changes {
    /// The topics that have changed. The first call returns all of them at once, as does the one
    /// after an error or [`forget`](Self::forget). With SQLite, waiting costs no CPU.
    pub async fn next(&mut self) -> Result<Vec<Topic>> {
        let mut seen = self.seen.take();
        loop {
            match (&seen, &self.watcher) {
                (None, _) => {}
                (Some(_), Some(_)) => tokio::select! {
                    () = self.signalled.notified() => {}
                    _ = self.replacements.changed() => self.replacements.mark_changed(),
                },
                (Some(_), None) => tokio::time::sleep(POLL).await,
            }
            let pool = self.store.pool().await?;
            // Another file's revisions say nothing of what differs.
            if self.replacements.borrow_and_update().has_changed() {
                (seen, self.watcher) = (None, None);
            }
            if let Some(path) = self.store.file().map(signal_file)
                && (self.watcher.is_none() || !path.exists())
            {
                self.watcher = watch_file(&path, Arc::clone(&self.signalled)).ok();
            }
            let rows = sqlx::query_as("SELECT topic, revision FROM revisions").fetch_all(pool);
            let now: HashMap<String, i64> = rows.await?.into_iter().collect();
            let differs = |topic: &Topic| {
                seen.as_ref().is_none_or(|old| old.get(topic.0) != now.get(topic.0))
            };
            let changed: Vec<_> = Topic::ALL.into_iter().filter(differs).collect();
            if !changed.is_empty() {
                self.seen = Some(now);
                return Ok(changed);
            }
        }
    }

    /// Makes the next call return every topic. Call it after failing to read a changed one.
    pub fn forget(&mut self) {
        self.seen = None;
    }
}

/// An empty file beside SQLite's, touched with each change.
fn signal_file(database: &Path) -> PathBuf {
    database.with_added_extension("changed")
}

fn watch_file(path: &Path, signalled: Arc<Notify>) -> notify::Result<RecommendedWatcher> {
    fs::OpenOptions::new().append(true).create(true).open(path)?;
    let mut watcher = notify::recommended_watcher(move |_| signalled.notify_one())?;
    watcher.watch(path, RecursiveMode::NonRecursive)?;
    Ok(watcher)
}
