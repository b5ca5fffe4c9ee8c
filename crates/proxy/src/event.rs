//! What is recorded about a request that met an objection.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::SystemTime;

use bartizan_policy::loggable_path;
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
    /// Monitor mode let it through.
    Passed,
    /// The fault was ours or the application's.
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
    Attack { class: &'static str, score: f32, field: String, evidence: String },
    Other { detail: String },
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
            Some(found) => Self::Attack {
                class: found.class.as_str(),
                score: found.score,
                field: found.field,
                evidence: found.evidence,
            },
            None => Self::Other { detail: objection.cause.unwrap_or(objection.message) },
        }
    }
}

pub fn new_id() -> String {
    format!("{:016x}", fastrand::u64(..))
}

fn rfc3339<S: Serializer>(time: &SystemTime, out: S) -> Result<S::Ok, S::Error> {
    out.collect_str(&humantime::format_rfc3339_millis(*time))
}
