//! What is recorded about one request: in the log, the metrics and the database.

use std::net::{IpAddr, Ipv6Addr};

use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};

use crate::mask::WITHHELD;
use crate::{Class, Finding, Time};

/// A request that was refused, flagged or not answered. It holds no query, header or body, and its
/// text has secrets masked.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    /// The block page shows it to the client.
    pub id: String,
    /// When the request was decided.
    pub time: Time,
    /// What became of the request.
    pub outcome: Outcome,
    /// Why there is an event.
    pub reason: Reason,
    /// The finding or the message behind the reason.
    pub detail: Detail,
    /// The name of the denial, rate limit or virtual patch that matched, if it has one.
    pub rule: Option<String>,
    /// `None` where the request named no client.
    pub client: Option<IpAddr>,
    /// The configured site's name.
    pub site: String,
    /// Empty if the request line could not be read.
    pub method: String,
    /// Without the query.
    pub path: String,
    /// Ours for a blocked request, and the application's for one that passed.
    pub status: Option<u16>,
    /// False when a proxy asked about a request without showing its body.
    pub body_seen: bool,
    /// More than one for a flood.
    pub requests: u64,
    /// The method and the route, such as `GET /posts/{id}`. Searches and rankings use it.
    pub endpoint: String,
    /// In monitor mode, the exclusion that would let it pass, as JSON, or else its rule's name. The
    /// review groups by it.
    pub proposal: String,
}

/// What explains an [`Event`].
#[derive(Clone, Debug, PartialEq)]
pub enum Detail {
    /// A field decided.
    Finding(Finding),
    /// No field decided, and this says what did.
    Message(String),
}

/// What became of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// It was refused.
    Blocked,
    /// It would have been blocked, but for monitor mode.
    Monitored,
    /// It passed in any mode, as a near miss does.
    Noted,
    /// We or the application failed, or the client left. Such events are logged and not stored.
    Failed,
}

/// Why there is an [`Event`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    /// The detector flagged a field.
    Attack,
    /// The request departed from the site's profile.
    Anomaly,
    /// A field scored close to the threshold, and passed.
    NearMiss,
    /// The request was past a limit of size or nesting.
    OverLimit,
    /// A denial matched.
    Denied,
    /// The client was banned.
    Banned,
    /// The client was past a rate limit.
    RateLimited,
    /// The client was challenged, because it had been scanning.
    Scanning,
    /// The client was challenged, because passwords were being guessed.
    Guessing,
    /// A rule challenged the client.
    Challenged,
    /// The request was not valid HTTP, or could be read in several ways.
    Malformed,
    /// The client sent too slowly.
    Timeout,
    /// No site has this host and path.
    UnknownSite,
    /// The client left before its request was whole, as when an upload is cancelled.
    Abandoned,
    /// The application did not answer.
    Upstream,
    /// Bartizan itself failed.
    Internal,
    /// More requests than are stored one by one.
    Flood,
}

/// The stored events that share a site and a proposal.
pub struct EventGroup {
    /// The configured site's name.
    pub site: String,
    /// Their [proposal](Event::proposal), or else their [kind](Event::kind).
    pub key: String,
    /// False for limits and denials.
    pub has_findings: bool,
    /// In no order.
    pub events: Vec<GroupedEvent>,
}

/// What an [`EventGroup`] holds of an event.
pub struct GroupedEvent {
    /// As [`Event::id`].
    pub id: String,
    /// Its client's address, or that client's /64.
    pub client: String,
    /// What else its client sent.
    pub history: History,
    /// As [`Event::requests`].
    pub requests: u64,
    /// As [`Event::status`].
    pub status: Option<u16>,
}

/// What one client has sent to the sites that are in monitor mode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct History {
    /// Requests that nothing flagged, and that the application accepted.
    pub ordinary: u64,
    /// Requests in which a field was flagged.
    pub flagged: u64,
}

impl Reason {
    /// The name in logs, JSON and metrics.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Attack => "attack",
            Self::Anomaly => "anomaly",
            Self::NearMiss => "near_miss",
            Self::OverLimit => "over_limit",
            Self::Denied => "denied",
            Self::Banned => "banned",
            Self::RateLimited => "rate_limited",
            Self::Scanning => "scanning",
            Self::Guessing => "guessing",
            Self::Challenged => "challenged",
            Self::Malformed => "malformed",
            Self::Timeout => "timeout",
            Self::UnknownSite => "unknown_site",
            Self::Abandoned => "abandoned",
            Self::Upstream => "upstream",
            Self::Internal => "internal",
            Self::Flood => "flood",
        }
    }
}

impl Outcome {
    /// Those that the database holds.
    pub const STORED: [Self; 3] = [Self::Blocked, Self::Monitored, Self::Noted];

    /// The name in JSON and in the database.
    pub fn as_str(self) -> &'static str {
        ["blocked", "monitored", "noted", "failed"][self as usize]
    }

    /// The reverse of [`as_str`](Self::as_str), for stored outcomes.
    pub fn named(name: &str) -> Option<Self> {
        Self::STORED.into_iter().find(|outcome| outcome.as_str() == name)
    }
}

impl Event {
    /// One request, now, of which nothing else is known yet.
    pub fn new(outcome: Outcome, reason: Reason, detail: Detail) -> Self {
        let (site, method, path, endpoint, proposal) = Default::default();
        Self {
            id: new_id(),
            time: Time::now(),
            outcome,
            reason,
            rule: None,
            detail,
            client: None,
            site,
            method,
            path,
            status: None,
            body_seen: true,
            requests: 1,
            endpoint,
            proposal,
        }
    }

    /// `blocked`, `passed` or `failed`.
    pub fn action(&self) -> &'static str {
        ["blocked", "passed", "passed", "failed"][self.outcome as usize]
    }

    /// `None` where no field decided.
    pub fn finding(&self) -> Option<&Finding> {
        match &self.detail {
            Detail::Finding(finding) => Some(finding),
            Detail::Message(_) => None,
        }
    }

    /// The name of the finding's class, or else of the reason.
    pub fn kind(&self) -> &'static str {
        self.finding().map_or(self.reason.as_str(), |finding| finding.class.as_str())
    }

    /// The span that decided, or else the message.
    pub fn evidence(&self) -> &str {
        match &self.detail {
            Detail::Finding(Finding { evidence, .. }) | Detail::Message(evidence) => evidence,
        }
    }

    /// All that was kept of the field's text. The evidence of an anomaly or an exploit is a
    /// sentence about the request.
    pub fn excerpt(&self) -> Option<String> {
        let Finding { class, evidence, context, .. } = self.finding()?;
        let is_kept = !matches!(class, Class::Anomaly | Class::Exploit) && evidence != WITHHELD;
        is_kept.then(|| format!("{}{evidence}{}", context.before, context.after))
    }
}

/// The form of `events --json` and of the admin API.
impl Serialize for Event {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let (mut map, finding) = (out.serialize_map(None)?, self.finding());
        map.serialize_entry("id", &self.id)?;
        map.serialize_entry("time", &self.time)?;
        map.serialize_entry("client", &self.client)?;
        map.serialize_entry("action", self.action())?;
        map.serialize_entry("outcome", &self.outcome)?;
        map.serialize_entry("reason", &self.reason)?;
        map.serialize_entry("site", &self.site)?;
        map.serialize_entry("method", &self.method)?;
        map.serialize_entry("path", &self.path)?;
        map.serialize_entry("status", &self.status)?;
        map.serialize_entry("class", &finding.map(|it| it.class))?;
        map.serialize_entry("score", &finding.map(|it| it.score))?;
        map.serialize_entry("field", &finding.map(|it| &it.field))?;
        map.serialize_entry("evidence", self.evidence())?;
        map.serialize_entry("rule", &self.rule)?;
        map.serialize_entry("decoding", finding.map_or(&[][..], |it| &it.context.decoding))?;
        map.serialize_entry("count", &self.requests)?;
        map.end()
    }
}

/// Sixteen random hexadecimal digits.
pub fn new_id() -> String {
    format!("{:016x}", fastrand::u64(..))
}

/// The address under which a client is counted. One IPv6 subscriber has a whole /64.
pub fn subscriber(client: IpAddr) -> IpAddr {
    match client.to_canonical() {
        IpAddr::V6(v6) if !v6.is_loopback() => Ipv6Addr::from_bits(v6.to_bits() >> 64 << 64).into(),
        other => other,
    }
}
