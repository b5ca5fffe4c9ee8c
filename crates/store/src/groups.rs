//! Counts the events of monitor mode, and what else their clients sent, for the review.

use std::net::IpAddr;

use bartizan_event::{EventGroup, Time};
use futures_util::TryStreamExt;

use crate::event::network;
use crate::sql::{Sql, insert_all};
use crate::{Result, Store};

/// A client with more flagged requests than this is read apart from the others.
const BUSY: &str = "(SELECT network FROM histories WHERE flagged > 300)";

impl Store {
    /// Gives `each` the would-be blocks, grouped by client, as they are read. It reads the `latest` of
    /// three kinds apart, so that none crowds out another: the findings of most clients, those of busy
    /// ones such as scanners, and the events without one. The first kind says how far back all reach.
    pub async fn monitored_groups(
        &self,
        mut since: Time,
        latest: u32,
        mut each: impl FnMut(EventGroup),
    ) -> Result<()> {
        const COUNTS: &str = "SELECT site, rule, CAST(sum(requests) AS BIGINT),
                count(CASE WHEN status BETWEEN 1 AND 399 THEN 1 END),
                count(CASE WHEN status >= 400 THEN 1 END), max(id), network, count(*), min(time)
            FROM (
                SELECT site, coalesce(nullif(proposal, ''), kind) AS rule,
                    requests, status, id, network, time
                FROM events WHERE outcome = 'monitored' AND time >= ";
        let kinds = [
            (true, [" AND field <> '' AND network NOT IN ", BUSY]),
            (true, [" AND field <> '' AND network IN ", BUSY]),
            (false, [" AND field = ''", ""]),
        ];
        for (at, (has_findings, kind)) in kinds.into_iter().enumerate() {
            let mut sql = Sql::new(COUNTS);
            sql.bind(since.0).push(kind[0]).push(kind[1]).push(" ORDER BY time DESC LIMIT ");
            sql.bind(i64::from(latest)).push(") AS latest GROUP BY site, rule, network");
            let (mut rows, mut read, mut oldest) =
                (sql.query().fetch(self.pool().await?), 0, i64::MAX);
            while let Some(row) = rows.try_next().await? {
                let (site, key, requests, accepted, rejected, example, clients, events, time) =
                    sqlx::FromRow::from_row(&row)?;
                let [requests, accepted, rejected, events] =
                    [requests, accepted, rejected, events].map(i64::cast_unsigned);
                (read, oldest) = (read + events, oldest.min(time));
                each(EventGroup {
                    site,
                    key,
                    requests,
                    accepted,
                    rejected,
                    clients,
                    has_findings,
                    example,
                });
            }
            if at == 0 && read == u64::from(latest) {
                since = Time(oldest);
            }
        }
        Ok(())
    }

    /// Adds to the counts of ordinary and of flagged requests, for clients that have been flagged.
    pub async fn add_histories(&self, counts: &[(IpAddr, [u32; 2])]) -> Result<()> {
        const ADD: (&str, &str) = (
            "INSERT INTO histories",
            "ON CONFLICT (network) DO UPDATE SET time = excluded.time,
            ordinary = histories.ordinary + excluded.ordinary, flagged = histories.flagged + excluded.flagged",
        );
        let (mut change, now) = (self.begin().await?, Time::now());
        insert_all(&mut change, ADD, counts, |row, &(client, [ordinary, flagged])| {
            row.text(&network(Some(client))).push(",").bind(now.0).push(",");
            row.bind(i64::from(ordinary)).push(",").bind(i64::from(flagged));
        })
        .await?;
        Ok(change.commit().await?)
    }

    /// Those counts, by client as [`EventGroup`] names it.
    pub async fn histories(&self) -> Result<Vec<(String, [u64; 2])>> {
        let rows = sqlx::query_as("SELECT network, ordinary, flagged FROM histories");
        let read =
            |(client, ordinary, flagged)| (client, [ordinary, flagged].map(i64::cast_unsigned));
        Ok(rows.fetch_all(self.pool().await?).await?.into_iter().map(read).collect())
    }
}
