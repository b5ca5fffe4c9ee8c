//! What is stored about one request. Its text has had secrets masked before it gets here.

use std::net::{IpAddr, Ipv6Addr};

use bartizan_policy::{Finding, Flagged, Proposal, WITHHELD, route_template};
use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};
use sqlx::Row;
use sqlx::any::AnyRow;

use crate::sql::Sql;
use crate::{Error, Result, Time};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Event {
    pub id: String,
    pub time: Time,
    pub outcome: Outcome,
    /// `attack`, `near_miss`, `flood`, or why else the request met an objection.
    pub reason: String,
    pub client: Option<IpAddr>,
    pub site: String,
    pub method: String,
    pub path: String,
    /// Ours for a blocked request, and the application's for one that passed.
    pub status: Option<u16>,
    /// The class of the finding, or else the reason.
    pub kind: String,
    pub score: f32,
    /// Empty where no field decided.
    pub field: String,
    /// The span that decided, or else the objection in words.
    pub evidence: String,
    pub context: Context,
    /// More than one for a flood.
    pub requests: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    #[default]
    Blocked,
    /// It would have been blocked, but for monitor mode.
    Monitored,
    /// It passed in any mode, as a near miss does.
    Noted,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Context {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub before: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub after: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub decoding: Vec<String>,
    /// The request's other findings, by field and class.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub also: Vec<(String, String)>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub body_unseen: bool,
}

pub fn new_id() -> String {
    format!("{:016x}", fastrand::u64(..))
}

impl Outcome {
    pub const ALL: [Self; 3] = [Self::Blocked, Self::Monitored, Self::Noted];

    pub fn as_str(self) -> &'static str {
        ["blocked", "monitored", "noted"][self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|outcome| outcome.as_str() == name)
    }
}

impl Event {
    pub fn with_finding(mut self, finding: Finding) -> Self {
        let Finding { class, score, field, evidence, context } = finding;
        let others = context.flagged.into_iter().filter(|it| (&it.0, it.1) != (&field, class));
        self.context.also = others.map(|(field, class)| (field, class.to_string())).collect();
        self.context.decoding = context.decoding.into_iter().map(str::to_owned).collect();
        (self.context.before, self.context.after) = (context.before, context.after);
        Self { kind: class.to_string(), score, field, evidence, ..self }
    }

    pub fn action(&self) -> &'static str {
        if self.outcome == Outcome::Blocked { "blocked" } else { "passed" }
    }

    pub fn class(&self) -> Option<&str> {
        (!self.field.is_empty()).then_some(&self.kind)
    }

    /// The method and the route: `GET /posts/{id}`.
    pub fn endpoint(&self) -> String {
        endpoint(&self.method, &self.path)
    }

    /// The narrowest exclusion for its findings. [`check`](Self::check) tells whether it would do.
    pub fn proposal(&self) -> Result<Proposal> {
        let mut findings = self.findings();
        let first = findings.next().ok_or_else(|| {
            Error::refused(format!(
                "no field decided this event ({}), so no exclusion applies",
                self.kind
            ))
        })?;
        let mut proposal = Proposal::narrowest(&first);
        findings.for_each(|other| proposal.include(other.field, other.class));
        Ok(proposal)
    }

    /// Refuses a rule that would drop none of its findings, and says why.
    pub fn check(&self, rule: &Proposal) -> Result<()> {
        let outcome = self.findings().map(|finding| rule.check(&finding)).reduce(|a, b| b.or(a));
        outcome.unwrap_or(Ok(())).map_err(Error::Refused)
    }

    /// All that was kept of the field's text. An anomaly's evidence is our own sentence.
    pub fn excerpt(&self) -> Option<String> {
        let Context { before, after, .. } = &self.context;
        let is_kept =
            self.class().is_some_and(|class| class != "anomaly") && self.evidence != WITHHELD;
        is_kept.then(|| format!("{before}{}{after}", self.evidence))
    }

    /// The one that decided comes first.
    pub fn findings(&self) -> impl Iterator<Item = Flagged<'_>> {
        let Self { method, path, .. } = self;
        let others = self.context.also.iter().map(|(field, class)| (field, class.as_str()));
        let all = self.class().map(|class| (&self.field, class)).into_iter().chain(others);
        all.map(move |(field, class)| Flagged { method, path, field, class })
    }

    pub(crate) const COLUMNS: &str = "id, time, outcome, reason, client, site, method, path, \
        status, kind, score, field, evidence, context, requests";

    /// Writes a value for every column of the table.
    pub(crate) fn write(&self, row: &mut Sql) {
        let client = self.client.map(|client| client.to_string()).unwrap_or_default();
        row.text(&self.id).push(",").bind(self.time.0).push(",");
        for text in [self.outcome.as_str(), &self.reason, &client, &self.site, &self.method] {
            row.text(text).push(",");
        }
        row.text(&self.path).push(",").bind(i64::from(self.status.unwrap_or(0))).push(",");
        row.text(&self.kind).push(",").bind(f64::from(self.score)).push(",");
        for text in [&self.field, &self.evidence, &json(&self.context)] {
            row.text(text).push(",");
        }
        row.bind(self.requests.cast_signed()).push(",").text(&network(self.client)).push(",");
        // Only the report on monitor mode groups by it.
        let proposal = (self.outcome == Outcome::Monitored).then(|| self.proposal().ok());
        let proposal = proposal.flatten().filter(|rule| self.check(rule).is_ok());
        row.text(&self.endpoint()).push(",").text(&proposal.as_ref().map(json).unwrap_or_default());
    }

    /// Reads [`COLUMNS`](Self::COLUMNS).
    pub(crate) fn read(row: &AnyRow) -> Result<Self> {
        let text = |at: usize| row.try_get::<String, _>(at);
        let number = |at: usize| row.try_get::<i64, _>(at);
        Ok(Self {
            id: text(0)?,
            time: Time(number(1)?),
            outcome: Outcome::named(&text(2)?).unwrap_or(Outcome::Noted),
            reason: text(3)?,
            client: text(4)?.parse().ok(),
            site: text(5)?,
            method: text(6)?,
            path: text(7)?,
            status: u16::try_from(number(8)?).ok().filter(|&status| status != 0),
            kind: text(9)?,
            score: row.try_get::<f64, _>(10)? as f32,
            field: text(11)?,
            evidence: text(12)?,
            context: serde_json::from_str(&text(13)?)?,
            requests: number(14)?.cast_unsigned(),
        })
    }
}

/// The form of `events --json` and of the admin API.
impl Serialize for Event {
    fn serialize<S: Serializer>(&self, out: S) -> std::result::Result<S::Ok, S::Error> {
        let mut map = out.serialize_map(None)?;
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
        map.serialize_entry("class", &self.class())?;
        map.serialize_entry("score", &self.class().map(|_| self.score))?;
        map.serialize_entry("field", &self.class().map(|_| &self.field))?;
        map.serialize_entry("evidence", &self.evidence)?;
        map.serialize_entry("decoding", &self.context.decoding)?;
        map.serialize_entry("count", &self.requests)?;
        map.end()
    }
}

/// One IPv6 subscriber has a whole /64.
pub fn subscriber(client: IpAddr) -> IpAddr {
    match client.to_canonical() {
        IpAddr::V6(v6) if !v6.is_loopback() => Ipv6Addr::from_bits(v6.to_bits() >> 64 << 64).into(),
        other => other,
    }
}

pub(crate) fn endpoint(method: &str, path: &str) -> String {
    match method {
        "" => String::new(),
        _ => format!("{} {}", method.to_ascii_uppercase(), route_template(path)),
    }
}

pub(crate) fn network(client: Option<IpAddr>) -> String {
    client.map(|client| subscriber(client).to_string()).unwrap_or_default()
}

pub(crate) fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("its keys are texts")
}
