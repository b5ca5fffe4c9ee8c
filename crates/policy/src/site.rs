//! The settings of a [`Policy`](crate::Policy).

use std::sync::Arc;

use crate::pattern::{HostPattern, RoutePattern};
use crate::{Checks, ClientData, Clients, Exclusion, Flagged, Mode, Rule, Sensitivity};

/// Every site, and what holds for them all.
#[derive(Debug)]
pub struct Settings {
    /// Never empty. The first takes the requests that no other does.
    pub sites: Vec<Site>,
    /// Clients that are exempt from denials, rate limits, bans and challenges.
    pub allow: Clients,
    /// The rules of every site.
    pub rules: Vec<Arc<Rule>>,
    /// The lists and databases by which rules name clients.
    pub client_data: ClientData,
}

/// An exclusion from the database, with the name of its site, or none for every site.
pub type SiteExclusion = (Option<String>, Arc<Exclusion>);

/// One site's settings.
#[derive(Debug, Default)]
pub struct Site {
    /// Its place in [`Settings::sites`].
    pub index: usize,
    /// As events and metrics name it.
    pub name: Arc<str>,
    /// Empty for any host.
    pub hosts: Vec<HostPattern>,
    /// What its paths start with.
    pub path: RoutePattern,
    /// Whether attacks are blocked or only recorded.
    pub mode: Mode,
    /// How high a score must be to count.
    pub sensitivity: Sensitivity,
    /// Whether scanning and guessing are looked for.
    pub behaviour: Checks,
    /// How large a request may be.
    pub limits: Limits,
    /// Those of the configuration file and its presets.
    pub exclusions: Vec<Arc<Exclusion>>,
    /// Those of the database.
    pub stored_exclusions: Vec<Arc<Exclusion>>,
    /// Its own, besides [those of every site](Settings::rules).
    pub rules: Vec<Arc<Rule>>,
}

impl Default for Settings {
    fn default() -> Self {
        let (allow, rules, client_data) = Default::default();
        Self {
            sites: vec![Site { name: "default".into(), ..Site::default() }],
            allow,
            rules,
            client_data,
        }
    }
}

impl Settings {
    /// Gives each site the stored exclusions that hold on it.
    pub fn with_stored(mut self, stored: &[SiteExclusion]) -> Self {
        for site in &mut self.sites {
            site.stored_exclusions = holding_on(&site.name, stored).cloned().collect();
        }
        self
    }
}

pub(crate) fn holding_on<'a>(
    site: &str,
    stored: &'a [SiteExclusion],
) -> impl Iterator<Item = &'a Arc<Exclusion>> {
    let own = stored.iter().filter(move |(name, _)| name.as_deref().is_none_or(|it| it == site));
    own.map(|(_, rule)| rule)
}

impl Site {
    /// Whether the file, with its presets, now drops a past finding.
    pub fn file_excludes(&self, past: &Flagged<'_>) -> bool {
        self.exclusions.iter().any(|rule| rule.would_cover(past))
    }

    /// Whether any of the file's exclusions was [written in](Exclusion::written_in) this place.
    pub fn has_exclusions_from(&self, origin: &str) -> bool {
        self.exclusions.iter().any(|rule| *rule.origin == *origin)
    }

    pub(crate) fn is_stricter_than(&self, other: &Self) -> bool {
        let rank = |site: &Self| (site.mode == Mode::Block, site.sensitivity as u8);
        rank(self) > rank(other)
    }
}

/// How large one request to a site may be.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The request line and the headers.
    pub head: u64,
    /// The body as it is sent.
    pub body: u64,
    /// The body once it is decompressed and parsed.
    pub extraction: bartizan_request::Limits,
}

impl Default for Limits {
    fn default() -> Self {
        Self { head: 256 << 10, body: 4 << 30, extraction: bartizan_request::Limits::default() }
    }
}
