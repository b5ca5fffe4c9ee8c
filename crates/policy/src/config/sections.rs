//! The file's tables.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use toml::Spanned;

use super::{Bytes, List, Mode, Period, Preset, Sensitivity, Upstream};
use crate::pattern::{HostPattern, RoutePattern};
use crate::{Denial, Exclusion, RateLimit};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SiteSection {
    name: Option<String>,
    #[serde(alias = "host")]
    pub hosts: List<HostPattern>,
    pub path: Option<SitePath>,
    pub upstream: Option<Upstream>,
    pub mode: Option<Mode>,
    pub sensitivity: Option<Sensitivity>,
    pub https_only: Option<bool>,
    pub limits: SiteLimits,
    #[serde(alias = "preset")]
    pub presets: List<Preset>,
    pub exclude: Vec<Spanned<Exclusion>>,
    pub deny: Vec<Spanned<Denial>>,
    pub rate_limit: Vec<RateLimit>,
}

impl SiteSection {
    pub fn name(&self) -> String {
        let host = self.hosts.first().map_or("", |host| &host.0);
        match (&self.name, &self.path) {
            (Some(name), _) => name.clone(),
            (None, Some(path)) => format!("{host}{}", path.text),
            (None, None) if host.is_empty() => "default".to_owned(),
            (None, None) => host.to_owned(),
        }
    }

    /// The empty name stands for any host.
    pub fn host_names(&self) -> impl Iterator<Item = &str> {
        self.hosts.iter().map(|host| host.0.as_str()).chain(self.hosts.is_empty().then_some(""))
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct SitePath {
    text: String,
    pub pattern: RoutePattern,
}

impl TryFrom<String> for SitePath {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Ok(Self { pattern: text.clone().try_into()?, text })
    }
}

/// How large one request to a site may be.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The request line and the headers.
    pub head: u64,
    pub body: u64,
    pub extraction: bartizan_request::Limits,
}

impl Default for Limits {
    fn default() -> Self {
        Self { head: 256 << 10, body: 4 << 30, extraction: bartizan_request::Limits::default() }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SiteLimits {
    head: Option<Bytes>,
    body: Option<Bytes>,
    decompressed: Option<Bytes>,
    nesting: Option<usize>,
}

impl SiteLimits {
    pub fn over(&self, mut limits: Limits) -> Limits {
        let set = |limit: &mut u64, own: Option<Bytes>| *limit = own.map_or(*limit, |own| own.0);
        set(&mut limits.head, self.head);
        set(&mut limits.body, self.body);
        set(&mut limits.extraction.decompressed_bytes, self.decompressed);
        limits.extraction.nesting = self.nesting.unwrap_or(limits.extraction.nesting);
        limits
    }
}

/// What all requests together may use.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServerLimits {
    /// Disk for bodies that await their verdict.
    pub spool: Bytes,
    pub connections: u32,
}

impl Default for ServerLimits {
    fn default() -> Self {
        Self { spool: Bytes(8 << 30), connections: 20_000 }
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Timeouts {
    /// For a whole request head, and for each pause in a client's sending or reading.
    pub client: Period,
    /// Between a connection's requests.
    pub keep_alive: Period,
    pub connect: Period,
    /// For the application to begin its answer.
    pub response: Period,
    /// For silence within an answer or a WebSocket.
    pub stream: Period,
    /// For requests to finish at shutdown.
    pub drain: Period,
}

impl Default for Timeouts {
    fn default() -> Self {
        let [client, keep_alive, connect, response, stream, drain] =
            [30, 75, 5, 300, 3600, 30].map(|seconds| Period(Duration::from_secs(seconds)));
        Self { client, keep_alive, connect, response, stream, drain }
    }
}

/// Refuses a client for `duration` once `attacks` of its requests are blocked `within` a time.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ban {
    pub attacks: NonZeroU32,
    pub within: Period,
    pub duration: Period,
}

/// PEM files: a chain that starts with the site's certificate, and its private key.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Certificate {
    pub cert: PathBuf,
    pub key: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Acme {
    pub domains: List<String>,
    pub email: Option<String>,
    /// Let's Encrypt's, if none is given.
    pub directory: Option<String>,
    /// The root that the directory's own certificate chains to, in place of the system's.
    pub ca: Option<PathBuf>,
}
