//! Starts the firewall, and reloads or drains it on a signal.

use std::fmt::Display;
use std::io;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use bartizan_alerts::Alerter;
use bartizan_proxy::{Listener, ListenerKind, Proxy, Resource};
use bartizan_store::{Changes, Store};
use tokio::runtime::LocalRuntime;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::timeout;
use tracing::{info, warn};

use crate::admin::Admin;
use crate::firewall::Firewall;
use crate::metrics::Metrics;
use crate::reload::{Reloader, make_folders};
use crate::settings::Settings;
use crate::state::State;
use crate::watching::Watching;
use crate::{AdminHandle, Dashboard, Setup, SetupError, background, listeners, logging};

/// Every worker wakes for each new connection, and this many already serve a very busy site.
const MOST_THREADS_BY_DEFAULT: usize = 8;

/// A firewall that is serving.
pub struct Server {
    runtime: LocalRuntime,
    state: Arc<State>,
    proxy: Proxy,
    reloader: Reloader,
    changes: Changes,
    signals: Signals,
}

impl Server {
    /// Starts serving. A listener in `open` is used in place of the address that it was bound for.
    pub fn start(
        setup: Setup,
        open: &[Listener],
        dashboard: fn(AdminHandle) -> io::Result<Dashboard>,
    ) -> Result<Self, SetupError> {
        let (config, metrics, runtime) =
            (&setup.config, Metrics::new(), bartizan_proxy::runtime()?);
        let handle = runtime.handle().clone();
        let _inside = handle.enter();
        let mut settings = Settings::build(&setup, &metrics, None)?;
        make_folders(config, &settings)?;
        settings.open_access_log(config, &metrics)?;
        let store = Store::new(config.database.as_deref(), &config.data_dir())?;
        let listeners = listeners::open(config, open)?;
        settings.note_addresses(&listeners);
        // Each connection takes up to three files, and shells start with a limit of 1,024.
        _ = rlimit::increase_nofile_limit(u64::MAX);

        logging::start(config.log_format, metrics.lines_dropped.clone())?;
        let alert_failures = metrics.alert_failures.clone();
        let alerter = Alerter::start(settings.channels.clone(), Some(store.clone()), move |it| {
            alert_failures.inc();
            warn!("{it}");
        });
        let watching = Watching::prepare(&mut settings, &store, &alerter)?;
        let state = Arc::new(State::new(settings, metrics, store, alerter));
        let dashboard = dashboard(AdminHandle::new(&state, config.data_dir()));
        let dashboard = dashboard.inspect_err(|error| warn!("there is no dashboard: {error}")).ok();

        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let threads = config.threads.map_or(cores.min(MOST_THREADS_BY_DEFAULT), NonZeroUsize::get);
        let (mut changes, signals) = (state.store.changes(), Signals::new()?);
        let reloader = Reloader::new(Arc::clone(&state), setup);
        runtime.block_on(reloader.catch_up(&mut changes))?;
        let admin = Admin { dashboard, runtime: handle.clone() };
        let firewall = Firewall { state: Arc::clone(&state), admin };
        let proxy =
            Proxy::start(firewall, listeners.clone(), threads, state.metrics.usage.clone())?;
        reloader.put_in_force(watching, &[], &listeners);
        logging::flush();
        Ok(Self { runtime, state, proxy, reloader, changes, signals })
    }

    /// The address of the first listener of this kind.
    pub fn address(&self, kind: ListenerKind) -> Option<SocketAddr> {
        self.proxy.listeners().iter().find(|it| it.kind == kind).map(|it| it.address)
    }

    /// Serves until SIGTERM or SIGINT, then drains. On SIGHUP it takes what `reload` returns.
    pub fn run<E: Display>(self, mut reload: impl FnMut() -> Result<Setup, E>) {
        let Self { runtime, state, proxy, reloader, changes, mut signals } = self;
        let serve = async {
            while signals.next().await == Order::Reload {
                reloader.reload(reload(), &proxy);
            }
            reloader.stop_watching();
            let second_signal = async { while signals.next().await == Order::Reload {} };
            tokio::select! {
                () = drain(&state, &proxy) => {}
                () = second_signal => {}
            }
            background::finish(&state).await;
        };
        runtime.block_on(async {
            tokio::select! {
                () = serve => {}
                () = reloader.follow(changes) => {}
                () = reloader.follow_rule_files() => {}
                () = reloader.share_profile() => {}
                () = reloader.publish_deployment() => {}
                () = background::run(&state) => {}
            }
            _ = timeout(Duration::from_secs(1), state.store.close()).await;
        });
        state.settings.load().access_log.iter().for_each(|log| log.writer.flush());
        logging::flush();
        runtime.shutdown_background();
    }
}

async fn drain(state: &State, proxy: &Proxy) {
    state.is_draining.store(true, Ordering::Relaxed);
    info!("shutting down once the open requests finish");
    if timeout(state.settings.load().limits.timeouts.drain, proxy.drain()).await.is_err() {
        warn!(
            "{} connections were cut off",
            state.metrics.usage[Resource::Connections as usize].get()
        );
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
        // A write past a limit on the size of files then fails, and does not end the process.
        drop(signal(SignalKind::from_raw(libc::SIGXFSZ))?);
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
