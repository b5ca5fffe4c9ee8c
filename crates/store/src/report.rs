//! After a trial in monitor mode: the would-be blocks, grouped into proposed exclusions.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use bartizan_policy::Proposal;
use serde::Serialize;
use sqlx::Row;

use crate::{Event, Result, Store, Time};

/// A cookie or header that is flagged on this many routes gets one exclusion for them all.
const MANY_ROUTES: usize = 3;
/// A client with findings in more groups than this is probing the site.
const PROBING: usize = 3;
/// It takes this many clients who did nothing else to suggest a false alarm.
const WITNESSES: usize = 3;

pub struct Report {
    /// Likely false alarms first, then by the number of clients.
    pub groups: Vec<Group>,
    /// How many would-be blocks were read.
    pub requests: u64,
}

#[derive(Debug, Serialize)]
pub struct Group {
    pub site: String,
    #[serde(flatten)]
    pub rule: Proposal,
    pub requests: u64,
    pub clients: usize,
    /// Those of the clients that were not also flagged all over the site.
    pub ordinary_clients: usize,
    /// Requests that the application answered with a status under 400.
    pub accepted: u64,
    /// Requests that it answered with any other.
    pub rejected: u64,
    /// A hint from who sent the requests. Only the operator knows.
    pub likely_false_alarm: bool,
    pub example: Option<Event>,
}

#[derive(Default)]
struct Count {
    requests: i64,
    accepted: i64,
    rejected: i64,
    clients: HashSet<String>,
    example: String,
}

impl Store {
    /// Reads the `latest` would-be blocks since a time, and leaves out those already excluded.
    pub async fn report(&self, since: Time, latest: u32, most_groups: usize) -> Result<Report> {
        const COUNTS: &str = "SELECT site, proposal, network, count(*),
                count(CASE WHEN status BETWEEN 1 AND 399 THEN 1 END),
                count(CASE WHEN status >= 400 THEN 1 END), max(id)
            FROM (
                SELECT site, proposal, network, status, id FROM events
                WHERE outcome = 'monitored' AND time >= $1 ORDER BY time DESC LIMIT $2
            ) AS latest WHERE proposal <> '' GROUP BY site, proposal, network";
        let rows = sqlx::query(COUNTS).bind(since.0).bind(i64::from(latest));
        let mut counts = BTreeMap::<(String, Proposal), Count>::new();
        for row in rows.fetch_all(self.pool().await?).await? {
            let rule = serde_json::from_str(&row.try_get::<String, _>(1)?)?;
            counts.entry((row.try_get(0)?, rule)).or_default().add(Count {
                clients: [row.try_get(2)?].into(),
                requests: row.try_get(3)?,
                accepted: row.try_get(4)?,
                rejected: row.try_get(5)?,
                example: row.try_get(6)?,
            });
        }
        let requests = counts.values().map(|count| count.requests.cast_unsigned()).sum();
        let groups = ranked(merge_routes(counts));

        let in_force = self.exclusions().await?;
        let mut open = Vec::new();
        for (mut group, example) in groups {
            if open.len() == most_groups {
                break;
            }
            group.example = self.event(&example).await?;
            let is_settled = in_force.iter().any(|stored| {
                (stored.rule.routes.is_empty() || !group.rule.routes.is_empty())
                    && group.example.as_ref().is_some_and(|example| stored.covers(example))
            });
            open.extend((!is_settled).then_some(group));
        }
        Ok(Report { groups: open, requests })
    }
}

impl Count {
    fn add(&mut self, other: Self) {
        self.requests += other.requests;
        self.accepted += other.accepted;
        self.rejected += other.rejected;
        self.clients.extend(other.clients);
        self.example = other.example;
    }
}

type Counts = BTreeMap<(String, Proposal), Count>;

fn merge_routes(counts: Counts) -> Counts {
    let widened = |(site, rule): &(String, Proposal)| (site.clone(), rule.clone().on_every_route());
    let mut routes = BTreeMap::<_, usize>::new();
    for key in counts.keys().filter(|(_, rule)| rule.travels()) {
        *routes.entry(widened(key)).or_default() += 1;
    }
    let mut merged = Counts::new();
    for (key, count) in counts {
        let wide =
            key.1.travels().then(|| widened(&key)).filter(|wide| routes[wide] >= MANY_ROUTES);
        merged.entry(wide.unwrap_or(key)).or_default().add(count);
    }
    merged
}

/// Each group with the id of an example.
fn ranked(counts: Counts) -> Vec<(Group, String)> {
    let mut spread = HashMap::<String, usize>::new();
    for client in counts.values().flat_map(|count| &count.clients) {
        *spread.entry(client.clone()).or_default() += 1;
    }
    let group = |((site, rule), count): ((String, Proposal), Count)| {
        let ordinary_clients = count.clients.iter().filter(|c| spread[*c] <= PROBING).count();
        let group = Group {
            site,
            rule,
            requests: count.requests.cast_unsigned(),
            clients: count.clients.len(),
            ordinary_clients,
            accepted: count.accepted.cast_unsigned(),
            rejected: count.rejected.cast_unsigned(),
            likely_false_alarm: ordinary_clients >= WITNESSES
                && 2 * ordinary_clients > count.clients.len()
                && count.accepted >= (4 * count.rejected).max(1),
            example: None,
        };
        (group, count.example)
    };
    let mut groups: Vec<_> = counts.into_iter().map(group).collect();
    groups
        .sort_by_key(|(it, _)| Reverse((it.likely_false_alarm, it.ordinary_clients, it.requests)));
    groups
}
