//! Starts the workers, and reloads or drains them on a signal.

use std::io;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use arc_swap::ArcSwap;
use bartizan_alerts::Alerter;
use bartizan_policy::config::{Timeouts, Upstream};
use bartizan_store::{Changes, Recorder, Store};
use tokio::runtime::{Handle, LocalRuntime};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::watch;
use tokio::time::timeout;

use crate::control::{Control, make_folders};
use crate::gate::Gate;
use crate::journal::Journal;
use crate::listeners::{self, Door, Listener};
use crate::metrics::Metrics;
use crate::profiles::{Anomalies, Lessons};
use crate::settings::Settings;
use crate::watching::Watching;
use crate::{Console, Dashboard, Setup, SetupError, upkeep, worker};

type Maker = fn(Console) -> io::Result<Dashboard>;

/// Every worker wakes for each new connection, and this many already serve a very busy site.
const MOST_THREADS_BY_DEFAULT: usize = 8;

/// A firewall that is serving.
pub struct Server {
    runtime: LocalRuntime,
    control: Control,
    changes: Changes,
    signals: Signals,
}

/// What all threads share.
pub(crate) struct Shared {
    pub settings: ArcSwap<Settings>,
    pub journal: Journal,
    pub metrics: Metrics,
    pub gate: Gate,
    pub anomalies: Anomalies,
    pub lessons: Lessons,
    pub recorder: Arc<Recorder>,
    pub store: Store,
    pub alerter: Alerter,
    /// It runs on the main thread, so that no page of it holds up a worker.
    pub dashboard: OnceLock<(Dashboard, Handle)>,
    pub draining: AtomicBool,
}

impl Server {
    pub fn start(setup: Setup, dashboard: Maker) -> Result<Self, SetupError> {
        let data_dir = setup.config.data_dir();
        let server = Self::start_with(setup, &[], dashboard)?;
        server.control.shared.journal.info(format_args!(
            "data in {0}; to sign in, run: bartizan dashboard --data-dir {0}",
            data_dir.display()
        ));
        Ok(server)
    }

    /// Starts before a small built-in site, in place of any upstream.
    pub fn start_demo(mut setup: Setup, dashboard: Maker) -> Result<Self, SetupError> {
        let open = listeners::open_demo(&setup.config)?;
        let (host, port) = (open[0].address.ip().to_string(), open[0].address.port());
        setup.config.upstream =
            Some(Upstream { is_tls: false, host, port, ca: None, tls_name: None });
        Self::start_with(setup, &open, dashboard)
    }

    /// The first address at which clients arrive.
    pub fn address(&self) -> SocketAddr {
        self.control.listeners.borrow()[0].address
    }

    pub fn admin_address(&self) -> Option<SocketAddr> {
        let listeners = self.control.listeners.borrow();
        listeners.iter().find(|it| it.door == Door::Admin).map(|it| it.address)
    }

    /// Serves until SIGTERM or SIGINT, then drains. On SIGHUP it takes what `reload` returns.
    pub fn run(self, mut reload: impl FnMut() -> Result<Setup, String>) {
        let Self { runtime, control, changes, mut signals } = self;
        let serve = async {
            while signals.next().await == Order::Reload {
                control.reload(reload());
            }
            let impatience = async { while signals.next().await == Order::Reload {} };
            tokio::select! {
                () = control.drain() => {}
                () = impatience => {}
            }
            upkeep::finish(&control.shared).await;
        };
        runtime.block_on(async {
            tokio::select! {
                () = serve => {}
                () = control.follow(changes) => {}
                () = control.share_profile() => {}
                () = upkeep::run(&control) => {}
            }
            _ = timeout(Duration::from_secs(1), control.shared.store.close()).await;
        });
        control.shared.journal.flush();
        runtime.shutdown_background();
    }

    fn start_with(setup: Setup, open: &[Listener], dashboard: Maker) -> Result<Self, SetupError> {
        let (config, metrics, runtime) = (&setup.config, Metrics::new(), worker::runtime()?);
        let handle = runtime.handle().clone();
        let _inside = handle.enter();
        let settings = Settings::build(&setup, &metrics, None)?;
        make_folders(config, &settings)?;
        let store = Store::new(config.database.as_deref(), &config.data_dir())?;
        let listeners = listeners::open(config, open)?;
        // Each connection takes up to three files, and shells start with a limit of 1,024.
        _ = rlimit::increase_nofile_limit(u64::MAX);

        let journal = Journal::start(config.log_format, metrics.lines_dropped.clone())?;
        let log = journal.clone();
        let alerter =
            Alerter::start(settings.channels.clone(), Some(store.clone()), move |it| log.warn(it));
        let shared = Arc::new(Shared {
            settings: ArcSwap::from_pointee(settings),
            journal,
            metrics,
            gate: Gate::new(),
            anomalies: Anomalies::default(),
            lessons: Lessons::default(),
            recorder: Arc::default(),
            store,
            alerter,
            dashboard: OnceLock::new(),
            draining: AtomicBool::new(false),
        });
        let mut settings = Settings::clone(&shared.settings.load());
        let watching = Watching::prepare(&mut settings, &shared)?;
        shared.settings.store(Arc::new(settings));
        match dashboard(Console::new(&shared, config.data_dir())) {
            Ok(made) => _ = shared.dashboard.set((made, handle.clone())),
            Err(error) => shared.journal.warn(format_args!("there is no dashboard: {error}")),
        }

        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let threads = config.threads.map_or(cores.min(MOST_THREADS_BY_DEFAULT), NonZeroUsize::get);
        let (sender, receiver) = watch::channel(listeners.clone());
        let (mut changes, signals) = (shared.store.changes(), Signals::new()?);
        let control = Control::new(Arc::clone(&shared), sender, setup);
        runtime.block_on(control.catch_up(&mut changes))?;
        for _ in 0..threads {
            worker::spawn(Arc::clone(&shared), receiver.clone())?;
        }
        control.put_in_force(watching, &[], &listeners);
        shared.journal.flush();
        Ok(Self { runtime, control, changes, signals })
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
    fn new() -> io::Result<Self> {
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
