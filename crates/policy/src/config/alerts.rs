//! Where alerts go, and how long events are kept.

use std::time::Duration;

use serde::Deserialize;

use super::{List, Period};

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Alerts {
    /// URLs that are sent JSON.
    #[serde(alias = "webhooks")]
    pub webhook: List<String>,
    /// URLs of Slack's incoming webhooks.
    pub slack: List<String>,
    /// `udp://HOST:PORT`, `tcp://HOST:PORT`, or the path of a local socket.
    pub syslog: List<String>,
    pub email: Option<Email>,
    /// Whether routine blocks are summed up once a day.
    pub digest: bool,
    /// Fewer blocks than this in five minutes are never unusual.
    pub least_blocks: u64,
}

impl Default for Alerts {
    fn default() -> Self {
        let (webhook, slack, syslog) = Default::default();
        Self { webhook, slack, syslog, email: None, digest: true, least_blocks: 100 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Email {
    /// `smtps://HOST`, or `smtp://HOST:PORT`.
    pub server: String,
    pub username: Option<String>,
    pub password: Option<String>,
    pub from: String,
    pub to: List<String>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    pub keep: Period,
    pub most: u64,
}

impl Default for Retention {
    fn default() -> Self {
        Self { keep: Period(Duration::from_hours(30 * 24)), most: 1_000_000 }
    }
}
