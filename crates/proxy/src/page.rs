//! Answers that Bartizan gives itself.

use std::borrow::Cow;
use std::time::SystemTime;

use crate::http::{Downstream, Framing, Head, Header, Reply};
use crate::objection::Objection;

pub const TEXT: &str = "text/plain; charset=utf-8";
pub const HTML: &str = "text/html; charset=utf-8";

pub struct Page {
    pub status: u16,
    headers: Vec<(Cow<'static, str>, String)>,
    body: Vec<u8>,
}

impl Page {
    pub fn new(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..Self::empty(status) }.with("Content-Type", content_type)
    }

    pub fn empty(status: u16) -> Self {
        Self { status, headers: Vec::new(), body: Vec::new() }
    }

    /// Gives the event's id, and not the class or field, which would guide an attacker.
    pub fn refusal(objection: &Objection, id: &str, head: Option<&Head<'_>>) -> Self {
        let Objection { status, ref message, .. } = *objection;
        let accept = head.and_then(|head| head.header("accept")).unwrap_or_default();
        let accepts = |kind: &[u8]| memchr::memmem::find(accept, kind).is_some();
        let page = if accepts(b"text/html") {
            let title = if status == 403 { "Request blocked" } else { reason(status) };
            let html = format!(include_str!("refusal.html"), title = title, why = message, id = id);
            Self::new(status, HTML, html)
        } else if accepts(b"json") {
            let json = serde_json::json!({ "status": status, "message": message, "event": id });
            Self::new(status, "application/json", json.to_string())
        } else {
            Self::new(status, TEXT, format!("{}: {message}. Event {id}\n", reason(status)))
        };
        let page = page.with("X-Bartizan-Event", id);
        match objection.retry_after {
            Some(time) => page.with("Retry-After", time.as_millis().div_ceil(1000).to_string()),
            None => page,
        }
    }

    pub fn with(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// A client that is no longer there needs no answer, so this cannot fail.
    pub async fn send(self, method: &str, client: &mut impl Downstream) {
        let length = self.body.len();
        let page = self
            .with("Date", httpdate::fmt_http_date(SystemTime::now()))
            .with("Cache-Control", "no-store")
            .with("Content-Length", length.to_string());
        let has_body = length > 0 && method != "HEAD";
        let reply = Reply {
            status: page.status,
            reason: reason(page.status),
            headers: page
                .headers
                .iter()
                .map(|(n, value)| Header::new(n, value.as_bytes()))
                .collect(),
            framing: if has_body { Framing::Length(length as u64) } else { Framing::Empty },
            keep_alive: true,
        };
        if client.begin(&reply).is_ok()
            && (!has_body || client.write(page.body.into()).await.is_ok())
        {
            _ = client.end().await;
        }
    }
}

impl From<http::Response<Vec<u8>>> for Page {
    fn from(response: http::Response<Vec<u8>>) -> Self {
        let (head, body) = response.into_parts();
        let headers = head.headers.iter().filter(|(name, _)| *name != http::header::CONTENT_LENGTH);
        let owned = |(name, value): (&http::HeaderName, &http::HeaderValue)| {
            Some((name.to_string().into(), value.to_str().ok()?.to_owned()))
        };
        Self { status: head.status.as_u16(), headers: headers.filter_map(owned).collect(), body }
    }
}

impl From<&bartizan_watch::Copy> for Page {
    fn from(copy: &bartizan_watch::Copy) -> Self {
        // `send` says that itself.
        let headers = copy.headers.iter().filter(|(name, _)| name != "cache-control");
        let headers = headers.map(|(name, value)| (name.clone().into(), value.clone())).collect();
        Self { status: 200, headers, body: copy.body.clone() }
    }
}

fn reason(status: u16) -> &'static str {
    http::StatusCode::from_u16(status).ok().and_then(|code| code.canonical_reason()).unwrap_or("")
}
