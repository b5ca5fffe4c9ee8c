//! The pages of the `[watch]` table: their watcher, and their shield.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use bartizan_alerts::Alerter;
use bartizan_event::printable;
use bartizan_pages::PageModel;
use bartizan_proxy::Page;
use bartizan_proxy::http::{Head, Header, Reply};
use bartizan_store::Store;
use bartizan_watch::{Exchange, Guard, History, Ledger, PageUrl, Report, Watcher};
use prometheus_client::registry::Registry;
use tokio::task::JoinSet;
use tracing::{info, warn};

use crate::SetupError;
use crate::metrics::Metrics;
use crate::settings::Settings;

const LONGEST_LINE: usize = 2500;

#[derive(Default)]
pub struct Watching {
    /// `None` without the table.
    watcher: Option<Arc<Watcher>>,
    /// Without the table: where to mark the pages of an earlier one as removed.
    unwatched: Option<History>,
    /// Dropping it stops the watcher.
    task: JoinSet<()>,
}

impl Watching {
    /// Gives `settings` their shield. Nothing is fetched before [`start`](Self::start).
    pub fn prepare(
        settings: &mut Settings,
        store: &Store,
        alerter: &Alerter,
    ) -> Result<Self, SetupError> {
        let Some(watch) = settings.watch.as_deref() else {
            return Ok(Self { unwatched: Some(History::new(store.clone())), ..Self::default() });
        };
        let upstreams =
            watch.shield.iter().filter_map(|url| Some((url.clone(), upstream(settings, url)?)));
        let watch = bartizan_watch::Settings { upstreams: upstreams.collect(), ..watch.clone() };
        let ledger = Ledger::new(store.clone(), alerter.clone(), PageModel::embedded(), &watch);
        let watcher = Watcher::new(watch, ledger.on_new_state(log_state))?;
        let warn = move |error| warn!("the shield goes on from memory: {error}");
        settings.shield = Some(Arc::new(watcher.shield(warn)));
        settings.watcher = Some(Arc::clone(&watcher));
        Ok(Self { watcher: Some(watcher), ..Self::default() })
    }

    pub fn start(mut self, metrics: &Metrics) -> Self {
        if let Some(history) = self.unwatched.take() {
            // If the database is down, the next start or reload does it.
            self.task.spawn(async move { _ = history.keep_only(&HashSet::new()).await });
        }
        let registry = self.watcher.take().map(|watcher| {
            let mut registry = Registry::with_prefix("bartizan");
            watcher.register(&mut registry);
            self.task.spawn(watcher.run(log_errors()));
            Arc::new(registry)
        });
        metrics.of_pages.store(registry);
        self
    }
}

/// The application that serves a shielded page, if the watcher can ask it directly. It cannot
/// over a Unix socket, or with roots of the application's own.
fn upstream(settings: &Settings, url: &PageUrl) -> Option<PageUrl> {
    let client = bartizan_policy::Client::Unknown;
    let route =
        settings.policy.route("GET", url.authority().as_bytes(), url.path().as_bytes(), client);
    let address = &settings.sites[route.site.index].backends().first()?.address;
    (address.socket.is_none() && address.ca.is_none() && address.tls_name.is_none())
        .then(|| address.to_string().parse().ok())?
}

fn log_state(Report { url, state, reason, .. }: Report) {
    let why = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
    let line = printable(&format!("{url} is {}{why}", state.as_str()), LONGEST_LINE);
    if state.is_good() { info!("{line}") } else { warn!("{line}") }
}

/// Logs each error once, until a check succeeds.
fn log_errors() -> impl Fn(bartizan_watch::Result<Report>) + Send + Sync {
    let told = Mutex::new(HashSet::new());
    move |checked| {
        let Ok(mut told) = told.lock() else { return };
        let Err(error) = checked else { return told.clear() };
        let line = printable(&format!("cannot watch: {error}"), LONGEST_LINE);
        if told.insert(line.clone()) {
            warn!("{line}");
        }
    }
}

/// The last good copy of a shielded page, if the application's answer is defaced.
pub async fn good_copy(
    guard: &Arc<Guard>,
    head: &Head<'_>,
    reply: &Reply<'_>,
    body: &[u8],
) -> Option<Page> {
    let exchange = Exchange {
        request: &pairs(&head.headers),
        has_query: head.target.contains(&b'?'),
        status: reply.status,
        response: &pairs(&reply.headers),
        body,
    };
    let copy = guard.check(exchange).await?;
    // The proxy says that of every page that it sends itself.
    let headers = copy.headers.iter().filter(|(name, _)| name != "cache-control");
    let page = Page::empty(200).with_body(copy.body.clone());
    Some(headers.fold(page, |page, (name, value)| page.with(name.clone(), value)))
}

fn pairs<'a>(headers: &[Header<'a>]) -> Vec<(&'a [u8], &'a [u8])> {
    headers.iter().map(|header| (header.name.as_bytes(), header.value)).collect()
}
