//! The main thread's part: it puts new settings in force, from a reload or from the database.

use std::cell::RefCell;
use std::fs::{self, DirBuilder};
use std::num::NonZeroUsize;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use bartizan_alerts::{Notice, Severity};
use bartizan_policy::Config;
use bartizan_policy::config::LogFormat;
use bartizan_store::{Changes, Error, Topic};
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

use crate::listeners::{self, ADMIN_ADDRESS_FILE, Door, Listener};
use crate::profiles::RETRY;
use crate::server::Shared;
use crate::settings::Settings;
use crate::steering::{Steering, remarks};
use crate::watching::Watching;
use crate::{Setup, SetupError};

/// How long a start waits for the database before it serves without it.
const PATIENCE: Duration = Duration::from_secs(3);

pub struct Control {
    pub shared: Arc<Shared>,
    pub listeners: watch::Sender<Vec<Listener>>,
    pub setup: RefCell<Setup>,
    steering: RefCell<Steering>,
    watching: RefCell<Watching>,
    /// Rung when the database may lack the configured profile.
    unshared: Notify,
    fixed: Fixed,
}

/// The settings that a reload cannot change.
type Fixed = (Option<NonZeroUsize>, LogFormat, Option<String>, PathBuf);

impl Control {
    pub fn new(shared: Arc<Shared>, listeners: watch::Sender<Vec<Listener>>, setup: Setup) -> Self {
        let fixed = fixed(&setup.config);
        let (steering, watching, unshared) = Default::default();
        Self { shared, listeners, setup: setup.into(), steering, watching, unshared, fixed }
    }

    /// Reads the shared state before the first request. Only the wrong database stops the start.
    pub async fn catch_up(&self, changes: &mut Changes) -> Result<(), SetupError> {
        let first = async {
            self.offer_profile().await?;
            self.take_change(changes).await
        };
        match timeout(PATIENCE, first).await.unwrap_or(Err(Error::Unreachable)) {
            Ok(()) => {}
            Err(error @ (Error::OtherKind | Error::OtherVersion { .. })) => {
                return Err(error.into());
            }
            Err(error) => {
                changes.forget();
                self.unshared.notify_one();
                self.shared.journal.warn(format_args!(
                    "serving without stored exclusions and models for now: {error}"
                ));
            }
        }
        Ok(())
    }

    /// While the database is out of reach, what was last read stays in force.
    pub async fn follow(&self, mut changes: Changes) {
        loop {
            if self.take_change(&mut changes).await.is_err() {
                changes.forget();
                sleep(RETRY).await;
            }
        }
    }

    /// Never returns.
    pub async fn share_profile(&self) {
        loop {
            self.unshared.notified().await;
            while self.offer_profile().await.is_err() {
                sleep(RETRY).await;
            }
        }
    }

    async fn offer_profile(&self) -> Result<(), Error> {
        let Some(file) = self.setup.borrow().profile.clone() else { return Ok(()) };
        self.shared.store.offer_profile(&file.name, &file.bytes).await
    }

    async fn take_change(&self, changes: &mut Changes) -> Result<(), Error> {
        let topics = changes.next().await?;
        let known = self.steering.borrow().clone();
        let steering = known.updated(&topics, &self.shared).await?;
        if steering.profiles.profile.is_none() {
            self.unshared.notify_one();
        }
        if topics != [Topic::BANS] && topics != [Topic::ENFORCEMENT] {
            let settings = Settings::clone(&self.shared.settings.load());
            let settings = steering.applied(settings, &mut self.setup.borrow_mut(), &self.shared);
            self.shared.settings.store(Arc::new(settings));
        }
        self.steering.replace(steering);
        Ok(())
    }

    pub fn reload(&self, setup: Result<Setup, String>) {
        let Shared { journal, metrics, alerter, .. } = &*self.shared;
        match setup.and_then(|setup| self.replace(setup).map_err(|error| error.to_string())) {
            Ok(()) => {
                metrics.count_reload("ok");
                journal.info("reloaded");
            }
            Err(error) => {
                metrics.count_reload("failed");
                journal.warn(format_args!("reload failed, so nothing has changed: {error}"));
                let title = "A reload failed, so the old settings stay in force";
                let notice = Notice::new("reload_failed", Severity::Warning, title);
                let notice = error.lines().fold(notice, Notice::line);
                alerter.raise(notice.once(error, Duration::from_mins(1)));
            }
        }
    }

    /// Does all that can fail before it changes anything.
    fn replace(&self, mut setup: Setup) -> Result<(), SetupError> {
        let (shared, running) = (&self.shared, self.listeners.borrow().clone());
        let mut settings = Settings::build(&setup, &shared.metrics, Some(&shared.settings.load()))?;
        let watching = Watching::prepare(&mut settings, shared)?;
        make_folders(&setup.config, &settings)?;
        let listeners = listeners::open(&setup.config, &running)?;

        if setup.config.alerts != self.setup.borrow().config.alerts {
            shared.alerter.switch_to(settings.channels.clone());
        }
        let settings = self.steering.borrow().applied(settings, &mut setup, shared);
        let old = shared.settings.swap(Arc::new(settings));
        if listeners.len() != running.len()
            || listeners.iter().zip(&running).any(|(a, b)| !a.is_same(b))
        {
            self.listeners.send_replace(listeners.clone());
        }
        if self.fixed != fixed(&setup.config) {
            let keys = "`threads`, `log_format`, `database` and `data_dir`";
            shared.journal.warn(format_args!("{keys} change only at the next start"));
        }
        self.setup.replace(setup);
        self.unshared.notify_one();
        let new = listeners.into_iter().filter(|new| !running.iter().any(|old| old.is_same(new)));
        self.put_in_force(watching, &old.describe(), &new.collect::<Vec<_>>());
        Ok(())
    }

    /// Starts renewing certificates and watching pages, and says what is new.
    pub fn put_in_force(
        &self,
        watching: Watching,
        old_sites: &[String],
        new_listeners: &[Listener],
    ) {
        let (journal, settings) = (&self.shared.journal, self.shared.settings.load());
        if let Some(renewal) = &settings.renewal {
            renewal.start(journal.clone());
        }
        self.watching.replace(watching.start(&self.shared));
        let setup = self.setup.borrow();
        match (self.steering.borrow().has_promoted(), &setup.config.model) {
            (false, _) => remarks(&setup.detector).for_each(|remark| journal.warn(remark)),
            (true, None) => {}
            (true, Some(configured)) => journal.warn(format_args!(
                "{} is not in force, since another model was promoted: `bartizan model reset` \
                 goes back to it",
                configured.display()
            )),
        }
        if let Some(admin) = new_listeners.iter().find(|listener| listener.door == Door::Admin) {
            // Without it, `bartizan dashboard` asks for the address.
            _ = fs::write(
                setup.config.data_dir().join(ADMIN_ADDRESS_FILE),
                admin.address.to_string(),
            );
        }
        let sites = settings.describe().into_iter().filter(|line| !old_sites.contains(line));
        sites
            .chain(new_listeners.iter().map(Listener::announcement))
            .for_each(|line| journal.info(line));
    }

    pub async fn drain(&self) {
        let Shared { journal, metrics, draining, .. } = &*self.shared;
        draining.store(true, Ordering::Relaxed);
        self.listeners
            .send_modify(|all| all.retain(|l| !matches!(l.door, Door::Http | Door::Https)));
        journal.info("shutting down once the open requests finish");
        let finished = async {
            loop {
                sleep(Duration::from_millis(50)).await;
                if metrics.connections.get() == 0 {
                    break;
                }
            }
        };
        if timeout(self.shared.connection_limits().0.drain.0, finished).await.is_err() {
            journal.warn(format_args!("{} connections were cut off", metrics.connections.get()));
        }
    }
}

fn fixed(config: &Config) -> Fixed {
    (config.threads, config.log_format, config.database.clone(), config.data_dir())
}

/// They hold request bodies and private keys, so only we may read them.
pub fn make_folders(config: &Config, settings: &Settings) -> Result<(), SetupError> {
    let spool = settings.sites.iter().any(|site| site.backend.is_some());
    let needed = [("spool", spool), ("acme", settings.renewal.is_some())];
    for (name, _) in needed.into_iter().filter(|&(_, is_needed)| is_needed) {
        let path = config.data_dir().join(name);
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&path);
        let writable = made.and_then(|()| tempfile::tempfile_in(&path));
        match writable {
            // A full disk refuses large bodies, and no other request.
            Err(cause) if cause.kind() == std::io::ErrorKind::StorageFull => {}
            other => _ = other.map_err(|cause| SetupError::DataDir { path, cause })?,
        }
    }
    Ok(())
}
