//! An event as a row of the `events` table.

use std::net::IpAddr;

use bartizan_event::{Class, Context, Detail, Event, Finding, Outcome, Reason, Time, subscriber};
use serde::{Deserialize, Serialize};
use sqlx::Row;
use sqlx::any::AnyRow;

use crate::Result;
use crate::sql::Sql;

pub(crate) const COLUMNS: &str = "id, time, outcome, reason, client, site, method, path, status, \
    kind, score, field, evidence, context, requests, endpoint, proposal";

/// The JSON in the `context` column.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredContext {
    #[serde(skip_serializing_if = "String::is_empty")]
    before: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    after: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    decoding: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    also: Vec<(String, Class)>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    body_unseen: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    rule: Option<String>,
}

/// Writes a value for every column of the table.
pub(crate) fn write(row: &mut Sql, event: &Event) {
    let (finding, body_unseen) = (event.finding(), !event.body_seen);
    let Context { before, after, decoding, .. } =
        finding.map(|it| *it.context.clone()).unwrap_or_default();
    let also = finding.into_iter().flat_map(Finding::others).cloned().collect();
    let context = json(&StoredContext {
        before,
        after,
        decoding,
        also,
        body_unseen,
        rule: event.rule.clone(),
    });
    let client = event.client.map(|client| client.to_string()).unwrap_or_default();
    row.text(&event.id).push(",").bind(event.time.0).push(",");
    for text in [event.outcome.as_str(), event.reason.as_str(), &client, &event.site, &event.method]
    {
        row.text(text).push(",");
    }
    row.text(&event.path).push(",").bind(i64::from(event.status.unwrap_or(0))).push(",");
    row.text(event.kind()).push(",").bind(finding.map_or(0.0, |it| f64::from(it.score))).push(",");
    for text in [finding.map_or("", |it| &it.field), event.evidence(), &context] {
        row.text(text).push(",");
    }
    row.bind(event.requests.cast_signed()).push(",").text(&network(event.client)).push(",");
    row.text(&event.endpoint).push(",").text(&event.proposal);
}

/// Reads [`COLUMNS`].
pub(crate) fn read(row: &AnyRow) -> Result<Event> {
    let text = |at: usize| row.try_get::<String, _>(at);
    let number = |at: usize| row.try_get::<i64, _>(at);
    let StoredContext { before, after, decoding, also, body_unseen, rule } =
        serde_json::from_str(&text(13)?)?;
    let detail = match text(9)?.parse() {
        Ok(class) => Detail::Finding(Finding {
            class,
            score: row.try_get::<f64, _>(10)? as f32,
            field: text(11)?,
            evidence: text(12)?,
            context: Box::new(Context { before, after, decoding, flagged: also }),
        }),
        Err(_) => Detail::Message(text(12)?),
    };
    Ok(Event {
        id: text(0)?,
        time: Time(number(1)?),
        outcome: Outcome::named(&text(2)?).unwrap_or(Outcome::Noted),
        reason: bartizan_values::parse(&text(3)?).unwrap_or(Reason::Internal),
        detail,
        rule,
        client: text(4)?.parse().ok(),
        site: text(5)?,
        method: text(6)?,
        path: text(7)?,
        status: status(number(8)?),
        body_seen: !body_unseen,
        requests: number(14)?.cast_unsigned(),
        endpoint: text(15)?,
        proposal: text(16)?,
    })
}

/// Zero stands for no answer.
pub(crate) fn status(stored: impl TryInto<u16>) -> Option<u16> {
    stored.try_into().ok().filter(|&status| status != 0)
}

pub(crate) fn network(client: Option<IpAddr>) -> String {
    client.map(|client| subscriber(client).to_string()).unwrap_or_default()
}

pub(crate) fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("its keys are texts")
}
