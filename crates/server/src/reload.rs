//! Puts new settings in force, from a reload or from the database. It runs on the main thread.

use std::cell::RefCell;
use std::fmt::Display;
use std::fs::{self, DirBuilder};
use std::num::NonZeroUsize;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bartizan_alerts::{Notice, Severity};
use bartizan_config::{Config, LogFormat, Stamp};
use bartizan_proxy::{Listener, ListenerKind, Proxy};
use bartizan_store::Error::{OtherKind, OtherVersion, Unreachable};
use bartizan_store::{Changes, Topic};
use tokio::sync::Notify;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use crate::deployment::Deployment;
use crate::dynamic_config::DynamicConfig;
use crate::listeners::{self, ADMIN_ADDRESS_FILE};
use crate::settings::Settings;
use crate::state::State;
use crate::watching::Watching;
use crate::{Error, Setup, SetupError, acme, models};

const RETRY: Duration = Duration::from_secs(1);
/// The time between two looks at the files of rules.
const FILE_CHECKS: Duration = Duration::from_secs(1);
/// How long a start waits for the database before it serves without it.
const START_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Reloader {
    state: Arc<State>,
    setup: RefCell<Setup>,
    dynamic: RefCell<DynamicConfig>,
    watching: RefCell<Watching>,
    /// Notified when the database may lack the configured profile.
    unshared: Notify,
    /// Notified when the database may lack the deployment.
    unpublished: Notify,
    fixed: Fixed,
}

/// The settings that a reload cannot change.
type Fixed = (Option<NonZeroUsize>, LogFormat, Option<String>, PathBuf);

impl Reloader {
    pub fn new(state: Arc<State>, setup: Setup) -> Self {
        let fixed = fixed(&setup.config);
        let (dynamic, watching, unshared, unpublished) = Default::default();
        Self { state, setup: setup.into(), dynamic, watching, unshared, unpublished, fixed }
    }

    /// Reads the shared state before the first request. Only the wrong database stops the start.
    pub async fn catch_up(&self, changes: &mut Changes) -> Result<(), SetupError> {
        let first = async {
            self.offer_profile().await?;
            self.take_change(changes).await
        };
        match timeout(START_TIMEOUT, first).await.unwrap_or(Err(Unreachable.into())) {
            Ok(()) => {}
            Err(Error::Store(error @ (OtherKind | OtherVersion { .. }))) => {
                return Err(error.into());
            }
            Err(error) => {
                changes.forget();
                self.unshared.notify_one();
                warn!("serving without stored exclusions and models for now: {error}");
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

    /// For a shutdown, after which the pages behind this server would only be found unreachable.
    pub fn stop_watching(&self) {
        self.watching.take();
    }

    /// Reads the files of rules again when they change. Never returns.
    pub async fn follow_rule_files(&self) {
        let (mut seen, mut failed) = (Stamp::default(), None);
        loop {
            sleep(FILE_CHECKS).await;
            let sources = self.setup.borrow().config.rule_sources();
            let before = std::mem::replace(&mut seen, sources.stamp());
            // A file that changed since the last look may be half written.
            let is_ready = seen == before && failed.as_ref() != Some(&seen);
            if !is_ready || seen == self.setup.borrow().config.rule_files.stamp {
                continue;
            }
            let Ok((files, sources)) = spawn_blocking(move || (sources.read(), sources)).await
            else {
                continue;
            };
            match files {
                // A reload came in between.
                _ if sources != self.setup.borrow().config.rule_sources() => {}
                Ok(mut files) => {
                    files.keep_broken_from(&self.setup.borrow().config.rule_files);
                    self.setup.borrow_mut().config.rule_files = files;
                    self.relist_rules();
                    self.apply(&self.dynamic.borrow());
                    self.describe_rule_files();
                }
                Err(error) => {
                    failed = Some(seen.clone());
                    self.report_failure(error.to_string());
                }
            }
        }
    }

    fn relist_rules(&self) {
        let mut settings = Settings::clone(&self.state.settings.load());
        Arc::make_mut(&mut settings.deployment).rules =
            Deployment::of(&self.setup.borrow().config).rules;
        self.state.settings.store(Arc::new(settings));
        self.unpublished.notify_one();
    }

    fn describe_rule_files(&self) {
        let files = &self.setup.borrow().config.rule_files;
        files.skipped.iter().for_each(|line| warn!("{line}"));
        files.describe().for_each(|line| info!("{line}"));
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

    /// Never returns.
    pub async fn publish_deployment(&self) {
        let deployment = || Arc::clone(&self.state.settings.load().deployment);
        loop {
            self.unpublished.notified().await;
            while deployment().publish(&self.state.store).await.is_err() {
                sleep(RETRY).await;
            }
        }
    }

    async fn offer_profile(&self) -> Result<(), Error> {
        let Some(file) = self.setup.borrow().profile.clone() else { return Ok(()) };
        Ok(self.state.store.offer_profile(&file.name, &file.bytes).await?)
    }

    async fn take_change(&self, changes: &mut Changes) -> Result<(), Error> {
        let topics = changes.next().await?;
        let known = self.dynamic.borrow().clone();
        let dynamic = known.updated(&topics, &self.state).await?;
        if dynamic.profiles.profile.is_none() {
            self.unshared.notify_one();
        }
        if !topics.iter().all(|it| [Topic::BANS, Topic::ENFORCEMENT, Topic::ACME].contains(it)) {
            self.apply(&dynamic);
        }
        dynamic.announce(&self.dynamic.borrow());
        self.dynamic.replace(dynamic);
        Ok(())
    }

    /// Builds the policy anew, and keeps the other settings.
    fn apply(&self, dynamic: &DynamicConfig) {
        let settings = Settings::clone(&self.state.settings.load());
        let settings = dynamic.applied(settings, &self.setup.borrow(), &self.state);
        self.state.settings.store(Arc::new(settings));
    }

    /// A reload that fails changes nothing.
    pub fn reload(&self, setup: Result<Setup, impl Display>, proxy: &Proxy) {
        let error = match setup.map(|setup| self.replace(setup, proxy)) {
            Ok(Ok(())) => {
                self.state.metrics.count_reload("ok");
                return info!("reloaded");
            }
            Ok(Err(error)) => error.to_string(),
            Err(error) => format!("{error:#}"),
        };
        self.report_failure(error);
    }

    fn report_failure(&self, error: String) {
        self.state.metrics.count_reload("failed");
        warn!("reload failed, so nothing has changed: {error}");
        let title = "A reload failed, so the old settings stay in force";
        let notice = Notice::new("reload_failed", Severity::Warning, title);
        let notice = error.lines().fold(notice, Notice::line);
        self.state.alerter.raise(notice.once(error, Duration::from_mins(1)));
    }

    /// Does all that can fail before it changes anything.
    fn replace(&self, mut setup: Setup, proxy: &Proxy) -> Result<(), SetupError> {
        setup.config.rule_files.keep_broken_from(&self.setup.borrow().config.rule_files);
        let (state, running) = (&self.state, proxy.listeners());
        let mut settings = Settings::build(&setup, &state.metrics, Some(&state.settings.load()))?;
        let watching = Watching::prepare(&mut settings, &state.store, &state.alerter)?;
        make_folders(&setup.config, &settings)?;
        settings.open_access_log(&setup.config, &state.metrics)?;
        let listeners = listeners::open(&setup.config, &running)?;
        settings.note_addresses(&listeners);

        if setup.config.alerts != self.setup.borrow().config.alerts {
            state.alerter.switch_to(settings.channels.clone());
        }
        let settings = self.dynamic.borrow().applied(settings, &setup, state);
        let old = state.settings.swap(Arc::new(settings));
        proxy.listen(&listeners);
        if self.fixed != fixed(&setup.config) {
            let keys = "`threads`, `log_format`, `database` and `data_dir`";
            warn!("{keys} change only at the next start");
        }
        self.setup.replace(setup);
        self.unshared.notify_one();
        let new = listeners.into_iter().filter(|new| !running.contains(new));
        self.put_in_force(watching, &old.describe(), &new.collect::<Vec<_>>());
        Ok(())
    }

    /// Starts renewing certificates, checking upstreams and watching pages, and says what is new.
    pub fn put_in_force(
        &self,
        watching: Watching,
        old_sites: &[String],
        new_listeners: &[Listener],
    ) {
        let settings = self.state.settings.load();
        self.unpublished.notify_one();
        acme::start(settings.renewal.as_deref(), &self.state);
        settings
            .sites
            .iter()
            .flat_map(|site| &site.upstreams)
            .for_each(|group| group.start_checks());
        self.watching.replace(watching.start(&self.state.metrics));
        let setup = self.setup.borrow();
        match (self.dynamic.borrow().has_promoted(), &setup.config.model) {
            (false, _) => models::warnings(&setup.detector).for_each(|it| warn!("{it}")),
            (true, None) => {}
            (true, Some(configured)) => warn!(
                "{} is not in force, since another model was promoted: `bartizan model reset` \
                 goes back to it",
                configured.display()
            ),
        }
        if let Some(admin) =
            new_listeners.iter().find(|listener| listener.kind == ListenerKind::Admin)
        {
            // Without it, `bartizan dashboard` asks for the address.
            _ = fs::write(
                setup.config.data_dir().join(ADMIN_ADDRESS_FILE),
                admin.address.to_string(),
            );
        }
        self.describe_rule_files();
        let sites = settings.describe().into_iter().filter(|line| !old_sites.contains(line));
        sites
            .chain(new_listeners.iter().map(listeners::announcement))
            .for_each(|line| info!("{line}"));
    }
}

fn fixed(config: &Config) -> Fixed {
    (config.threads, config.log_format, config.database.clone(), config.data_dir())
}

/// They hold request bodies and private keys, so only we may read them.
pub fn make_folders(config: &Config, settings: &Settings) -> Result<(), SetupError> {
    let spool = settings.sites.iter().any(|site| site.upstreams.is_some());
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
