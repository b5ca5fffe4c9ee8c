//! What is recorded about a request that met an objection.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::SystemTime;

use bartizan_policy::{Finding, loggable_path};
use bartizan_store::Outcome;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use crate::http::Head;
use crate::objection::Objection;

/// It holds no query, header or body, and its text has secrets masked.
#[derive(Debug, Serialize)]
pub struct Event {
    #[serde(serialize_with = "rfc3339")]
    pub time: SystemTime,
    pub id: String,
    pub action: Action,
    pub reason: &'static str,
    pub client: Option<IpAddr>,
    pub site: Arc<str>,
    #[serde(flatten)]
    pub request: Option<RequestLine>,
    /// The status with which we refused it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    #[serde(flatten)]
    pub detail: Detail,
    /// False when a proxy asked about a request without showing its body.
    pub body_seen: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "&str")]
pub enum Action {
    Blocked,
    /// Monitor mode let it through, or it was a near miss.
    Passed,
    /// We or the application failed, or the client left.
    Failed,
}

#[derive(Debug, Serialize)]
pub struct RequestLine {
    pub method: String,
    pub path: String,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Detail {
    #[serde(serialize_with = "finding")]
    Attack(Finding),
    Other {
        detail: String,
    },
}

impl Event {
    pub fn to_stored(&self, outcome: Outcome) -> bartizan_store::Event {
        let line = self.request.as_ref();
        let stored = bartizan_store::Event {
            id: self.id.clone(),
            time: self.time.into(),
            outcome,
            reason: self.reason.to_owned(),
            client: self.client,
            site: self.site.to_string(),
            method: line.map(|line| line.method.clone()).unwrap_or_default(),
            path: line.map(|line| line.path.clone()).unwrap_or_default(),
            status: self.status,
            context: bartizan_store::Context { body_unseen: !self.body_seen, ..Default::default() },
            requests: 1,
            ..Default::default()
        };
        match &self.detail {
            Detail::Attack(finding) => stored.with_finding(finding.clone()),
            Detail::Other { detail } => bartizan_store::Event {
                kind: self.reason.to_owned(),
                evidence: detail.clone(),
                ..stored
            },
        }
    }
}

impl From<Action> for &str {
    fn from(action: Action) -> Self {
        match action {
            Action::Blocked => "blocked",
            Action::Passed => "passed",
            Action::Failed => "failed",
        }
    }
}

impl From<&Head<'_>> for RequestLine {
    fn from(head: &Head<'_>) -> Self {
        Self { method: head.method.chars().take(24).collect(), path: loggable_path(&head.target) }
    }
}

impl From<Objection> for Detail {
    fn from(objection: Objection) -> Self {
        match objection.finding {
            Some(found) => Self::Attack(*found),
            None => Self::Other { detail: objection.cause.unwrap_or(objection.message) },
        }
    }
}

fn finding<S: Serializer>(found: &Finding, out: S) -> Result<S::Ok, S::Error> {
    let mut map = out.serialize_map(None)?;
    map.serialize_entry("class", found.class.as_str())?;
    map.serialize_entry("score", &found.score)?;
    map.serialize_entry("field", &found.field)?;
    map.serialize_entry("evidence", &found.evidence)?;
    map.end()
}

fn rfc3339<S: Serializer>(time: &SystemTime, out: S) -> Result<S::Ok, S::Error> {
    out.collect_str(&humantime::format_rfc3339_millis(*time))
}
