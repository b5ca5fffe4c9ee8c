//! Counts by site, by minute and by hour, so that no chart or ranking reads the events themselves.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use crate::connection::Connection;
use crate::event::network;
use crate::sql::{Sql, insert_all, storable};
use crate::{Event, Outcome, Result, Store, Time};
use bartizan_event::millis;

pub(crate) const MINUTE: Duration = Duration::from_secs(60);
pub(crate) const HOUR: Duration = Duration::from_secs(3600);

/// Names the tallies of all requests and of each outcome.
const TRAFFIC: &str = "traffic";

/// What blocks, and would-be blocks, are ranked by.
#[derive(Clone, Copy, Debug)]
pub enum Subject {
    /// The attack's class, or the reason where no field decided.
    Class,
    /// The client's address, or its /64.
    Client,
    /// The method and the route.
    Endpoint,
}

/// The latest `bars` steps of time, the unfinished one included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period {
    /// The length of one bar.
    pub step: Duration,
    /// The number of bars.
    pub bars: u32,
}

/// The requests of one step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Bar {
    /// When the step begins.
    pub start: Time,
    /// All requests, flagged or not.
    pub requests: u64,
    /// Those that were blocked.
    pub blocked: u64,
    /// Those that only monitor mode let pass.
    pub monitored: u64,
    /// Near misses and anomalies that passed.
    pub noted: u64,
}

impl Subject {
    fn as_str(self) -> &'static str {
        ["class", "client", "endpoint"][self as usize]
    }
}

impl Period {
    /// The last hour, by minute.
    pub const HOUR: Self = Self { step: MINUTE, bars: 60 };
    /// The last day, by hour.
    pub const DAY: Self = Self { step: HOUR, bars: 24 };
    /// The last week, in steps of four hours.
    pub const WEEK: Self = Self { step: Duration::from_hours(4), bars: 42 };
    /// The last 30 days, by day.
    pub const MONTH: Self = Self { step: Duration::from_hours(24), bars: 30 };

    /// The last `count` minutes.
    pub fn minutes(count: u32) -> Self {
        Self { step: MINUTE, bars: count }
    }

    /// When the first bar begins.
    pub fn start(self) -> Time {
        Time::now().floor(self.step) - self.step * (self.bars - 1)
    }

    fn span(self) -> i64 {
        millis(if self.step < HOUR { MINUTE } else { HOUR })
    }

    /// Sorts counts by time and outcome into bars.
    pub(crate) fn fill(self, start: Time, counts: Vec<(i64, String, i64)>) -> Vec<Bar> {
        let empty = |at| Bar { start: start + self.step * at, ..Bar::default() };
        let mut bars: Vec<_> = (0..self.bars).map(empty).collect();
        for (time, name, count) in counts {
            let Some(bar) = bars.get_mut(((time - start.0) / millis(self.step)) as usize) else {
                continue;
            };
            *match Outcome::named(&name) {
                Some(Outcome::Blocked) => &mut bar.blocked,
                Some(Outcome::Monitored) => &mut bar.monitored,
                Some(Outcome::Noted) => &mut bar.noted,
                _ => &mut bar.requests,
            } += count.cast_unsigned();
        }
        bars
    }
}

impl Bar {
    /// One bar that spans all of these.
    pub fn sum(bars: &[Self]) -> Self {
        let of = |part: fn(&Self) -> u64| bars.iter().map(part).sum();
        Self {
            start: bars.first().map(|bar| bar.start).unwrap_or_default(),
            requests: of(|bar| bar.requests),
            blocked: of(|bar| bar.blocked),
            monitored: of(|bar| bar.monitored),
            noted: of(|bar| bar.noted),
        }
    }
}

impl Store {
    /// A bar for each step of the period, the oldest first, for one site or for all. What version 1
    /// of the database counted for several sites is under the empty name.
    pub async fn traffic(&self, period: Period, site: Option<&str>) -> Result<Vec<Bar>> {
        let (start, mut sql) = (period.start(), Sql::new("SELECT start, name, requests"));
        write_tallies(&mut sql, TRAFFIC, period.span(), start, site);
        Ok(period.fill(start, self.rows(sql).await?))
    }

    /// The whole period as one bar.
    pub async fn total(&self, period: Period) -> Result<Bar> {
        Ok(Bar::sum(&self.traffic(period, None).await?))
    }

    /// Whether any request has been counted, for as long as counts are kept.
    pub async fn has_traffic(&self) -> Result<bool> {
        let any = sqlx::query("SELECT span FROM tallies LIMIT 1");
        Ok(any.fetch_optional(self.pool().await?).await?.is_some())
    }

    /// The `most` classes, clients or endpoints with the most blocks and would-be blocks, each with
    /// its count, for one site or for all.
    pub async fn top(
        &self,
        subject: Subject,
        period: Period,
        site: Option<&str>,
        most: u32,
    ) -> Result<Vec<(String, u64)>> {
        let mut sql = Sql::new("SELECT name, CAST(sum(requests) AS BIGINT)");
        write_tallies(&mut sql, subject.as_str(), period.span(), period.start(), site);
        sql.push(" GROUP BY name");
        self.ranked(sql, most).await
    }
}

fn write_tallies(sql: &mut Sql, subject: &str, span: i64, start: Time, site: Option<&str>) {
    sql.push(" FROM tallies WHERE span = ").bind(span).push(" AND subject = ").text(subject);
    sql.push(" AND start >= ").bind(start.0);
    if let Some(site) = site {
        sql.push(" AND site = ").text(site);
    }
}

pub(crate) async fn add(
    connection: &mut Connection,
    events: &[&Event],
    traffic: &[(Time, String, u64)],
) -> Result<()> {
    const ADD: (&str, &str) = (
        "INSERT INTO tallies",
        "ON CONFLICT (span, subject, start, site, name)
            DO UPDATE SET requests = tallies.requests + excluded.requests",
    );
    let (mut counts, minutes_from) = (BTreeMap::<_, u64>::new(), Time::now() - 2 * HOUR);
    let mut count = |subject, time: Time, site: &str, name: &str, requests: u64| {
        let spans = [HOUR].into_iter().chain((time > minutes_from).then_some(MINUTE));
        for span in spans.filter(|_| !name.is_empty() && requests > 0) {
            let key = (millis(span), subject, time.floor(span).0, storable(site), storable(name));
            *counts.entry(key).or_default() += requests;
        }
    };
    for (time, site, requests) in traffic {
        count(TRAFFIC, *time, site, "all", *requests);
    }
    for event in events {
        let mut count =
            |subject, name: &str| count(subject, event.time, &event.site, name, event.requests);
        count(TRAFFIC, event.outcome.as_str());
        if event.outcome != Outcome::Noted {
            count(Subject::Class.as_str(), event.kind());
            count(Subject::Client.as_str(), &network(event.client));
            count(Subject::Endpoint.as_str(), &event.endpoint);
        }
    }
    insert_all(connection, ADD, &Vec::from_iter(counts), |row, (key, requests)| {
        let (span, subject, start, site, name) = key;
        row.bind(*span).push(",").text(subject).push(",").bind(*start).push(",");
        row.text(site).push(",").text(name).push(",").bind(requests.cast_signed());
    })
    .await
}
