//! What the admin address serves: probes and metrics itself, and the rest through the dashboard.

mod handle;

use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::Ordering;

use bartizan_proxy::http::{Head, RequestBody};
use bartizan_proxy::{Listener, ListenerKind, MinimumRate, Page, Peer, Proxy};
use bartizan_request::target::split_query;
use bartizan_watch::Watcher;
use futures_util::future::BoxFuture;
use prometheus_client::registry::Registry;
use tokio::runtime::Handle;

pub use handle::AdminHandle;

use crate::SetupError;
use crate::state::State;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const LARGEST_BODY: usize = 64 << 10;
const OTHER_NAME: &str = "Open this address as localhost or by its number, or add the name that \
                          you used to `admin_hosts`.\n";

/// Answers what the admin address does not answer itself. The request's `Host` has been checked.
pub type Dashboard = Box<
    dyn Fn(http::Request<Vec<u8>>) -> BoxFuture<'static, http::Response<Vec<u8>>> + Send + Sync,
>;

pub struct Admin {
    pub dashboard: Option<Dashboard>,
    /// The main thread's. The dashboard runs there, so that no page of it holds up a worker.
    pub runtime: Handle,
}

impl Admin {
    pub async fn page(
        &self,
        state: &State,
        peer: &Peer,
        head: &Head<'_>,
        client: &mut impl RequestBody,
    ) -> Page {
        let is_ours = is_own_name(head.host, &state.settings.load().admin_hosts);
        let is_draining = state.is_draining.load(Ordering::Relaxed);
        // Prometheus on another machine may know us by any name.
        let metrics = || (is_ours || !peer.address.is_loopback()).then(|| encode_metrics(state));
        match probe(head, is_draining, metrics) {
            Some(page) => page,
            None if !is_ours => Page::new(403, Page::TEXT, OTHER_NAME),
            None => self.dashboard(state, head, client).await.unwrap_or_else(Page::empty),
        }
    }

    /// An error is the status to answer with.
    async fn dashboard(
        &self,
        state: &State,
        head: &Head<'_>,
        client: &mut impl RequestBody,
    ) -> Result<Page, u16> {
        let dashboard = self.dashboard.as_ref().ok_or(503_u16)?;
        let mut rate = MinimumRate::new(state.settings.load().limits.timeouts.client);
        let mut body = Vec::new();
        while head.has_body()
            && let Some(piece) = rate.read(client).await.map_err(|error| error.status())?
        {
            body.extend_from_slice(&piece);
            if body.len() > LARGEST_BODY {
                return Err(413);
            }
        }
        let request = http::Request::builder().method(head.method).uri(&*head.target);
        let request =
            head.headers.iter().fold(request, |request, h| request.header(h.name, h.value));
        let answer = self.runtime.spawn(dashboard(request.body(body).map_err(|_| 400_u16)?));
        answer.await.map(Page::from).map_err(|_| 500)
    }
}

/// The probes and a watcher's metrics, for a process that only watches pages.
pub fn serve_metrics(
    address: SocketAddr,
    watcher: &Watcher,
) -> Result<(Proxy, SocketAddr), SetupError> {
    let mut registry = Registry::with_prefix("bartizan");
    watcher.register(&mut registry);
    let page = move |_: &Peer, head: &Head<'_>| {
        let mut text = String::new();
        let metrics =
            || prometheus_client::encoding::text::encode(&mut text, &registry).ok().map(|()| text);
        probe(head, false, metrics).unwrap_or(Page::empty(404))
    };
    let listener = Listener::bind(ListenerKind::Admin, address, false)?;
    let address = listener.address;
    Ok((bartizan_proxy::serve_pages(listener, Box::new(page))?, address))
}

fn encode_metrics(state: &State) -> String {
    let settings = state.settings.load();
    state.metrics.encode(settings.sites.iter().map(|site| (&*site.name, site.backends())))
}

fn probe(
    head: &Head<'_>,
    is_draining: bool,
    metrics: impl FnOnce() -> Option<String>,
) -> Option<Page> {
    Some(match split_query(&head.target).0 {
        b"/healthz" | b"/readyz" | b"/metrics" if !matches!(head.method, "GET" | "HEAD") => {
            Page::empty(405).with("Allow", "GET, HEAD")
        }
        b"/healthz" => Page::new(200, Page::TEXT, "ok\n"),
        b"/readyz" if is_draining => Page::new(503, Page::TEXT, "shutting down\n"),
        b"/readyz" => Page::new(200, Page::TEXT, "ready\n"),
        b"/metrics" => Page::new(200, OPEN_METRICS, metrics()?),
        _ => return None,
    })
}

/// A web page can point a name of its own at us (DNS rebinding), but not a number or `localhost`.
fn is_own_name(host: &[u8], configured: &[String]) -> bool {
    http::uri::Authority::try_from(host).is_ok_and(|authority| {
        let name = authority.host();
        let mut known = configured.iter().map(String::as_str).chain(["localhost"]);
        name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || known.any(|known| name.eq_ignore_ascii_case(known))
    })
}
