//! Starts the workers, and reloads or drains them on a signal.

use std::fs::DirBuilder;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::os::unix::fs::DirBuilderExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use arc_swap::ArcSwap;
use bartizan_policy::config::{LogFormat, Timeouts, Upstream};
use tokio::runtime::LocalRuntime;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::gate::Gate;
use crate::journal::Journal;
use crate::listeners::{self, Door, Listener};
use crate::metrics::Metrics;
use crate::settings::Settings;
use crate::{Setup, SetupError, worker};

/// Every worker wakes for each new connection, and this many already serve a very busy site.
const MOST_THREADS_BY_DEFAULT: usize = 8;

/// A firewall that is serving.
pub struct Server {
    runtime: LocalRuntime,
    control: Control,
    signals: Signals,
}

/// What all threads share.
pub(crate) struct Shared {
    pub settings: ArcSwap<Settings>,
    pub journal: Journal,
    pub metrics: Metrics,
    pub gate: Gate,
    draining: AtomicBool,
}

impl Server {
    pub fn start(setup: &Setup) -> Result<Self, SetupError> {
        Self::start_with(setup, &[])
    }

    /// Starts before a small built-in site, in place of any upstream.
    pub fn start_demo(mut setup: Setup) -> Result<Self, SetupError> {
        let open = listeners::open_demo(&setup.config)?;
        let (host, port) = (open[0].address.ip().to_string(), open[0].address.port());
        setup.config.upstream =
            Some(Upstream { is_tls: false, host, port, ca: None, tls_name: None });
        Self::start_with(&setup, &open)
    }

    /// The first address at which clients arrive.
    pub fn address(&self) -> SocketAddr {
        self.control.listeners.borrow()[0].address
    }

    /// Serves until SIGTERM or SIGINT, then drains. On SIGHUP it takes what `reload` returns.
    pub fn run(self, mut reload: impl FnMut() -> Result<Setup, String>) {
        let Self { runtime, control, mut signals } = self;
        runtime.block_on(async {
            while signals.next().await == Order::Reload {
                control.reload(reload());
            }
            let impatience = async { while signals.next().await == Order::Reload {} };
            tokio::select! {
                () = control.drain() => {}
                () = impatience => {}
            }
        });
        control.shared.journal.flush();
        runtime.shutdown_background();
    }

    fn start_with(setup: &Setup, open: &[Listener]) -> Result<Self, SetupError> {
        let (config, metrics, runtime) = (&setup.config, Metrics::new(), worker::runtime()?);
        let settings = Settings::build(setup, &metrics, None)?;
        make_folders(setup, &settings)?;
        let listeners = listeners::open(config, open)?;
        // Each connection takes up to three files, and shells start with a limit of 1,024.
        _ = rlimit::increase_nofile_limit(u64::MAX);

        let shared = Arc::new(Shared {
            settings: ArcSwap::from_pointee(settings),
            journal: Journal::start(config.log_format, metrics.lines_dropped.clone())?,
            metrics,
            gate: Gate::new(),
            draining: AtomicBool::new(false),
        });
        let (sender, receiver) = watch::channel(listeners.clone());
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        for _ in 0..config.threads.map_or(cores.min(MOST_THREADS_BY_DEFAULT), NonZeroUsize::get) {
            worker::spawn(Arc::clone(&shared), receiver.clone())?;
        }
        let control =
            Control { shared, listeners: sender, fixed: (config.threads, config.log_format) };
        let signals = runtime.block_on(async {
            Signals::new().inspect(|_| control.put_in_force(setup, &[], &listeners))
        })?;
        control.shared.journal.flush();
        Ok(Self { runtime, control, signals })
    }
}

impl Shared {
    pub fn is_draining(&self) -> bool {
        self.draining.load(Ordering::Relaxed)
    }

    /// What holds before a request's site is known: the timeouts, and the longest head.
    pub fn connection_limits(&self) -> (Timeouts, usize) {
        let settings = self.settings.load();
        (settings.timeouts, settings.longest_head)
    }
}

struct Control {
    shared: Arc<Shared>,
    listeners: watch::Sender<Vec<Listener>>,
    /// The settings that a reload cannot change.
    fixed: (Option<NonZeroUsize>, LogFormat),
}

impl Control {
    fn reload(&self, setup: Result<Setup, String>) {
        let Shared { journal, metrics, .. } = &*self.shared;
        match setup.and_then(|setup| self.replace(&setup).map_err(|error| error.to_string())) {
            Ok(()) => {
                metrics.count_reload("ok");
                journal.info("reloaded");
            }
            Err(error) => {
                metrics.count_reload("failed");
                journal.warn(format_args!("reload failed, so nothing has changed: {error}"));
            }
        }
    }

    /// Does all that can fail before it changes anything.
    fn replace(&self, setup: &Setup) -> Result<(), SetupError> {
        let (shared, running) = (&self.shared, self.listeners.borrow().clone());
        let settings = Settings::build(setup, &shared.metrics, Some(&shared.settings.load()))?;
        make_folders(setup, &settings)?;
        let listeners = listeners::open(&setup.config, &running)?;

        let old = shared.settings.swap(Arc::new(settings));
        if listeners.len() != running.len()
            || listeners.iter().zip(&running).any(|(a, b)| !a.is_same(b))
        {
            self.listeners.send_replace(listeners.clone());
        }
        if self.fixed != (setup.config.threads, setup.config.log_format) {
            shared.journal.warn("`threads` and `log_format` change only at the next start");
        }
        let new = listeners.into_iter().filter(|new| !running.iter().any(|old| old.is_same(new)));
        self.put_in_force(setup, &old.describe(), &new.collect::<Vec<_>>());
        Ok(())
    }

    /// Starts renewing certificates, and says what is new.
    fn put_in_force(&self, setup: &Setup, old_sites: &[String], new_listeners: &[Listener]) {
        let (journal, settings) = (&self.shared.journal, self.shared.settings.load());
        if let Some(renewal) = &settings.renewal {
            renewal.start(journal.clone());
        }
        if let Some(warning) = setup.detector.warning() {
            journal.warn(warning);
        }
        let sites = settings.describe().into_iter().filter(|line| !old_sites.contains(line));
        sites
            .chain(new_listeners.iter().map(Listener::announcement))
            .for_each(|line| journal.info(line));
    }

    async fn drain(&self) {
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

/// They hold request bodies and private keys, so only we may read them.
fn make_folders(setup: &Setup, settings: &Settings) -> Result<(), SetupError> {
    let spool = settings.sites.iter().any(|site| site.backend.is_some());
    let needed = [("spool", spool), ("acme", settings.renewal.is_some())];
    for (name, _) in needed.into_iter().filter(|&(_, is_needed)| is_needed) {
        let path = setup.data_dir().join(name);
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&path);
        let writable = made.and_then(|()| tempfile::tempfile_in(&path));
        writable.map_err(|cause| SetupError::DataDir { path, cause })?;
    }
    Ok(())
}

#[derive(PartialEq, Eq)]
enum Order {
    Reload,
    Stop,
}

struct Signals {
    hang_up: Signal,
    terminate: Signal,
    interrupt: Signal,
}

impl Signals {
    fn new() -> std::io::Result<Self> {
        Ok(Self {
            hang_up: signal(SignalKind::hangup())?,
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
        })
    }

    async fn next(&mut self) -> Order {
        tokio::select! {
            _ = self.hang_up.recv() => Order::Reload,
            _ = self.terminate.recv() => Order::Stop,
            _ = self.interrupt.recv() => Order::Stop,
        }
    }
}
