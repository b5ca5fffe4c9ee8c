//! What the admin address serves: probes and metrics itself, and the rest through the dashboard.

use std::net::IpAddr;

use crate::client::Peer;
use crate::http::{Downstream, Head};
use crate::intake::Pace;
use crate::page::{Page, TEXT};
use crate::server::Shared;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const LARGEST_BODY: usize = 64 << 10;
const OTHER_NAME: &str = "Open this address as localhost or by its number, or add the name that \
                          you used to `admin_hosts`.\n";

pub async fn page(
    shared: &Shared,
    peer: &Peer,
    head: &Head<'_>,
    client: &mut impl Downstream,
) -> Page {
    let is_ours = is_own_name(head.host, &shared.settings.load().admin_hosts);
    match head.target.split(|&byte| byte == b'?').next().unwrap_or_default() {
        b"/healthz" | b"/readyz" | b"/metrics" if !matches!(head.method, "GET" | "HEAD") => {
            Page::empty(405).with("Allow", "GET, HEAD")
        }
        b"/healthz" => Page::new(200, TEXT, "ok\n"),
        b"/readyz" if shared.is_draining() => Page::new(503, TEXT, "shutting down\n"),
        b"/readyz" => Page::new(200, TEXT, "ready\n"),
        // Prometheus on another machine may know us by any name.
        b"/metrics" if is_ours || !peer.address.is_loopback() => {
            Page::new(200, OPEN_METRICS, shared.metrics.encode())
        }
        _ if !is_ours => Page::new(403, TEXT, OTHER_NAME),
        _ => dashboard(shared, head, client).await.unwrap_or_else(Page::empty),
    }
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

/// An error is the status to answer with.
async fn dashboard(
    shared: &Shared,
    head: &Head<'_>,
    client: &mut impl Downstream,
) -> Result<Page, u16> {
    let (dashboard, runtime) = shared.dashboard.get().ok_or(503_u16)?;
    let (mut body, mut pace) = (Vec::new(), Pace::new(shared.connection_limits().0.client.0));
    while head.has_body()
        && let Some(piece) = pace.read(client).await.map_err(|objection| objection.status)?
    {
        body.extend_from_slice(&piece);
        if body.len() > LARGEST_BODY {
            return Err(413);
        }
    }
    let request = http::Request::builder().method(head.method).uri(&*head.target);
    let request = head.headers.iter().fold(request, |request, h| request.header(h.name, h.value));
    let answer = runtime.spawn(dashboard(request.body(body).map_err(|_| 400_u16)?));
    answer.await.map(Page::from).map_err(|_| 500)
}
