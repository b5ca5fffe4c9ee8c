//! The pages of the `[watch]` table: their watcher, and their shield.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use bartizan_pages::PageModel;
use bartizan_policy::printable;
use bartizan_watch::{Ledger, Report, Shield, Watcher};
use prometheus_client::registry::Registry;
use tokio::task::JoinSet;

use crate::SetupError;
use crate::journal::Journal;
use crate::server::Shared;
use crate::settings::Settings;

const LONGEST_LINE: usize = 2500;

/// All of it is empty without the table.
#[derive(Default)]
pub struct Watching {
    watcher: Option<Arc<Watcher>>,
    /// Dropping it stops the watcher.
    task: JoinSet<()>,
}

impl Watching {
    /// Gives `settings` their shield. Nothing is fetched before [`start`](Self::start).
    pub fn prepare(settings: &mut Settings, shared: &Shared) -> Result<Self, SetupError> {
        let Some(watch) = settings.watch.as_deref() else { return Ok(Self::default()) };
        let (store, alerter) = (shared.store.clone(), shared.alerter.clone());
        let ledger = Ledger::new(store, alerter, PageModel::embedded(), watch);
        let journal = shared.journal.clone();
        let warn =
            move |error| journal.warn(format_args!("the shield goes on from memory: {error}"));
        settings.shield = Some(Arc::new(Shield::new(watch, &ledger, warn)));
        Ok(Self { watcher: Some(Watcher::new(watch.clone(), ledger)?), task: JoinSet::new() })
    }

    pub fn start(mut self, shared: &Shared) -> Self {
        let registry = self.watcher.take().map(|watcher| {
            let mut registry = Registry::with_prefix("bartizan");
            watcher.register(&mut registry);
            self.task.spawn(watcher.run(tell(shared.journal.clone())));
            Arc::new(registry)
        });
        shared.metrics.of_pages.store(registry);
        self
    }
}

/// Logs a page as it enters a state, and each error once until a check succeeds.
fn tell(journal: Journal) -> impl Fn(bartizan_watch::Result<Report>) + Send + Sync {
    let told = Mutex::new(HashSet::new());
    move |checked| {
        let Ok(mut told) = told.lock() else { return };
        match checked {
            Ok(Report { url, state, reason, time, since, .. }) => {
                told.clear();
                if time == since {
                    let why = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
                    let line =
                        printable(&format!("{url} is {}{why}", state.as_str()), LONGEST_LINE);
                    if state.is_good() { journal.info(line) } else { journal.warn(line) }
                }
            }
            Err(error) => {
                let line = printable(&format!("cannot watch: {error}"), LONGEST_LINE);
                if told.insert(line.clone()) {
                    journal.warn(line);
                }
            }
        }
    }
}
