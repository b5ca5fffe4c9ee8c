//! What the admin address serves.

use crate::http::Head;
use crate::page::{Page, TEXT};
use crate::server::Shared;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub fn page(shared: &Shared, head: &Head<'_>) -> Page {
    match head.target.split(|&byte| byte == b'?').next().unwrap_or_default() {
        _ if !matches!(head.method, "GET" | "HEAD") => Page::empty(405).with("Allow", "GET, HEAD"),
        b"/healthz" => Page::new(200, TEXT, "ok\n"),
        b"/readyz" if shared.is_draining() => Page::new(503, TEXT, "shutting down\n"),
        b"/readyz" => Page::new(200, TEXT, "ready\n"),
        b"/metrics" => Page::new(200, OPEN_METRICS, shared.metrics.encode()),
        _ => Page::new(404, TEXT, "This address serves /healthz, /readyz and /metrics.\n"),
    }
}
