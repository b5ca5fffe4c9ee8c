//! Counts, bars and rankings of any filter. Unlike the tallies, they read every event that it
//! could match, so limit its time by [`Store::reach`] where the answer must be quick.

use bartizan_event::{Reason, millis};
use serde::Serialize;
use sqlx::FromRow;
use sqlx::any::AnyRow;

use crate::search::TESTED_AT_ONCE;
use crate::sql::Sql;
use crate::{Bar, Event, Filter, Period, Result, Store, Subject, Time};

/// How many events match a filter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Count {
    /// The stored events.
    pub events: u64,
    /// The requests that they stand for, which is more if one is a flood.
    pub requests: u64,
}

impl Count {
    /// That of these events.
    pub fn of(events: &[Event]) -> Self {
        Self { events: events.len() as u64, requests: events.iter().map(|it| it.requests).sum() }
    }
}

impl Store {
    /// All that a search would find.
    pub async fn count(&self, filter: &Filter) -> Result<Count> {
        if filter.test.is_some() {
            return self.count_one_by_one(filter).await;
        }
        // An index alone can count events. Only floods stand for more requests, and they are few.
        let events = self.aggregate("SELECT count(*)", filter).await?;
        let flood = Reason::Flood.as_str();
        if filter.endpoint.is_some() || filter.kind.as_ref().is_some_and(|kind| kind != flood) {
            return Ok(Count { events, requests: events });
        }
        let floods = Filter { kind: Some(flood.into()), ..filter.clone() };
        let more = self.aggregate("SELECT CAST(coalesce(sum(requests - 1), 0) AS BIGINT)", &floods);
        Ok(Count { events, requests: events + more.await? })
    }

    /// The filter's events in a period that begins at `start`, as bars without a count of all requests.
    pub async fn timeline(&self, filter: &Filter, start: Time, period: Period) -> Result<Vec<Bar>> {
        let mut sql = Sql::new("SELECT min(time), outcome, CAST(sum(requests) AS BIGINT)");
        Filter { since: filter.since.max(Some(start)), ..filter.clone() }.write(&mut sql);
        sql.push(" GROUP BY (time - ").bind(start.0).push(") / ").bind(millis(period.step));
        sql.push(", outcome");
        Ok(period.fill(start, self.rows(sql).await?))
    }

    /// What [`top`](Self::top) gives, for the filter's events.
    pub async fn ranking(
        &self,
        filter: &Filter,
        subject: Subject,
        most: u32,
    ) -> Result<Vec<(String, u64)>> {
        let column = ["kind", "network", "endpoint"][subject as usize];
        let mut sql = Sql::new("SELECT ");
        filter.write(sql.push(column).push(" || '', CAST(sum(requests) AS BIGINT)"));
        sql.push(" AND outcome <> 'noted' AND ").push(column).push(" <> '' GROUP BY 1");
        self.ranked(sql, most).await
    }

    /// Finishes a query of names and their counts.
    pub(crate) async fn ranked(&self, mut sql: Sql, most: u32) -> Result<Vec<(String, u64)>> {
        sql.push(" ORDER BY 2 DESC, 1 LIMIT ").bind(i64::from(most));
        let rows: Vec<(String, i64)> = self.rows(sql).await?;
        Ok(rows.into_iter().map(|(name, count)| (name, count.cast_unsigned())).collect())
    }

    pub(crate) async fn rows<T: for<'r> FromRow<'r, AnyRow>>(&self, sql: Sql) -> Result<Vec<T>> {
        let rows = sql.query().fetch_all(self.pool().await?.with_long_timeouts()).await?;
        Ok(rows.iter().map(T::from_row).collect::<sqlx::Result<_>>()?)
    }

    async fn aggregate(&self, select: &'static str, filter: &Filter) -> Result<u64> {
        let mut sql = Sql::new(select);
        filter.write(&mut sql);
        Ok(self.rows::<(i64,)>(sql).await?.pop().unwrap_or_default().0.cast_unsigned())
    }

    async fn count_one_by_one(&self, filter: &Filter) -> Result<Count> {
        let (mut count, mut from) = (Count::default(), None);
        loop {
            let found = self.search(filter, from.as_ref(), TESTED_AT_ONCE).await?;
            let Count { events, requests } = Count::of(&found.events);
            count = Count { events: count.events + events, requests: count.requests + requests };
            from = found.next;
            if from.is_none() {
                return Ok(count);
            }
        }
    }
}
