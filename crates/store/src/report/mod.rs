//! After a trial in monitor mode: the would-be blocks, grouped into proposed exclusions.

mod counts;

use std::cmp::Reverse;

use bartizan_policy::{Proposal, Site};
use futures_util::TryStreamExt;
use serde::Serialize;

use crate::{Event, Result, Store, Time};
use counts::{Clients, Count, merge_routes};

/// A client with findings in more groups than this is probing the site.
const PROBING: u32 = 3;
/// It takes this many clients who did nothing else to suggest a false alarm.
const WITNESSES: usize = 3;

/// What a report reads and shows.
pub struct Scope<'a> {
    pub since: Time,
    /// How many of the latest events are read.
    pub latest: u32,
    pub most_groups: usize,
    /// What their file excludes is left out, as is what the stored exclusions cover.
    pub sites: &'a [Site],
}

pub struct Report {
    /// First what a limit or a denial would refuse, then likely false alarms, then by clients.
    pub groups: Vec<Group>,
    /// How many would-be blocks were read.
    pub requests: u64,
    /// How many of them are excluded by now.
    pub excluded: u64,
    /// Groups past [`Scope::most_groups`].
    pub left_out: usize,
}

#[derive(Debug, Serialize)]
pub struct Group {
    pub site: String,
    /// `None` for a limit, a denial, or a path that no one route holds.
    #[serde(flatten)]
    pub rule: Option<Proposal>,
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
    pub example: Event,
}

impl Store {
    pub async fn report(&self, scope: Scope<'_>) -> Result<Report> {
        const COUNTS: &str = "SELECT site, rule, CAST(sum(requests) AS BIGINT),
                count(CASE WHEN status BETWEEN 1 AND 399 THEN 1 END),
                count(CASE WHEN status >= 400 THEN 1 END), max(id), string_agg(network, ' '),
                count(nullif(field, ''))
            FROM (
                SELECT site, coalesce(nullif(proposal, ''), kind) AS rule,
                    requests, status, id, network, field
                FROM events WHERE outcome = 'monitored' AND time >= $1 ORDER BY time DESC LIMIT $2
            ) AS latest GROUP BY site, rule";
        let stored = self.exclusions().await?;
        let stored =
            Vec::from_iter(stored.iter().filter_map(|it| Some((it, it.rule.exclusion().ok()?))));
        let is_excluded = |site: &str, rule: &Proposal| {
            let configured = scope.sites.iter().find(|known| *known.name == *site);
            rule.findings().all(|finding| {
                configured.is_some_and(|site| site.file_excludes(&finding))
                    || stored
                        .iter()
                        .any(|(it, rule)| it.holds_on(site) && rule.would_cover(&finding))
            })
        };

        let mut report = Report { groups: Vec::new(), requests: 0, excluded: 0, left_out: 0 };
        let (mut clients, mut counts) = (Clients::default(), Vec::new());
        let query = sqlx::query_as(COUNTS).bind(scope.since.0).bind(i64::from(scope.latest));
        let mut rows = query.fetch(self.pool().await?);
        while let Some(row) = rows.try_next().await? {
            let count = Count::read(row, &mut clients);
            report.requests += count.requests;
            match count.rule() {
                Some(rule) if is_excluded(&count.site, &rule) => report.excluded += count.requests,
                Some(rule) => counts.push(count.widening_to(&rule.wider())),
                None => counts.push(count),
            }
        }
        drop(rows);

        let ranked = ranked(merge_routes(counts), clients.len());
        report.left_out = ranked.len().saturating_sub(scope.most_groups);
        for (count, ordinary_clients) in ranked.into_iter().take(scope.most_groups) {
            // It may have been pruned since it was counted.
            let Some(example) = self.event(&count.example).await? else { continue };
            report.groups.push(Group {
                rule: count.rule(),
                likely_false_alarm: is_likely_false_alarm(&count, ordinary_clients),
                clients: count.clients.len(),
                site: count.site,
                requests: count.requests,
                accepted: count.accepted,
                rejected: count.rejected,
                ordinary_clients,
                example,
            });
        }
        Ok(report)
    }
}

/// Each count with the number of its clients that are not probing.
fn ranked(counts: Vec<Count>, clients: usize) -> Vec<(Count, usize)> {
    let mut groups_of = vec![0; clients];
    for &client in counts.iter().flat_map(|count| &count.clients) {
        groups_of[client] += 1;
    }
    let mut ranked = Vec::from_iter(counts.into_iter().map(|count| {
        let ordinary = count.clients.iter().filter(|&&client| groups_of[client] <= PROBING).count();
        (count, ordinary)
    }));
    ranked.sort_by_cached_key(|(it, ordinary)| {
        Reverse((it.is_by_setting, is_likely_false_alarm(it, *ordinary), *ordinary, it.requests))
    });
    ranked
}

fn is_likely_false_alarm(count: &Count, ordinary_clients: usize) -> bool {
    count.has_rule()
        && ordinary_clients >= WITNESSES
        && 2 * ordinary_clients > count.clients.len()
        && count.accepted >= (4 * count.rejected).max(1)
}
