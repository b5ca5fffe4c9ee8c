//! Counts the events of monitor mode, and what else their clients sent, for the review.

use std::net::IpAddr;

use bartizan_event::{EventGroup, GroupedEvent, History, Time};
use futures_util::TryStreamExt;

use crate::event::{network, status};
use crate::sql::{Sql, insert_all};
use crate::{Result, Store};

/// A client with more flagged requests than this is read apart from the others. The index
/// `busy_histories` has the same condition.
const BUSY: &str = "(SELECT network FROM histories WHERE flagged > 300)";

impl Store {
    /// Gives `each` the would-be blocks in groups, as they are read. It reads the `latest` of three kinds
    /// apart, so that none crowds out another: the findings of most clients, those of busy ones such as
    /// scanners, and the events without one. The first kind says how far back all reach.
    pub async fn monitored_groups(
        &self,
        mut since: Time,
        latest: u32,
        mut each: impl FnMut(EventGroup),
    ) -> Result<()> {
        // A group's events come as one text, since fetching a value costs more than finding it.
        const GROUPS: &str = "SELECT site, rule, min(latest.time), string_agg(
                network || ' ' || id || ' ' || requests || ' ' || status || ' '
                    || coalesce(ordinary, 0) || ' ' || coalesce(flagged, 0), ',')
            FROM (
                SELECT site, coalesce(nullif(proposal, ''), kind) AS rule,
                    requests, status, id, network, time
                FROM events WHERE outcome = 'monitored' AND time >= ";
        const GROUPED: &str = ") AS latest LEFT JOIN histories USING (network)
            GROUP BY site, rule ORDER BY site, rule";
        let kinds = [
            (true, [" AND field <> '' AND network NOT IN ", BUSY]),
            (true, [" AND field <> '' AND network IN ", BUSY]),
            (false, [" AND field = ''", ""]),
        ];
        for (at, (has_findings, kind)) in kinds.into_iter().enumerate() {
            let mut sql = Sql::new(GROUPS);
            sql.bind(since.0).push(kind[0]).push(kind[1]).push(" ORDER BY time DESC LIMIT ");
            sql.bind(i64::from(latest)).push(GROUPED);
            let (mut rows, mut read, mut oldest) =
                (sql.query().fetch(self.pool().await?), 0, i64::MAX);
            while let Some(row) = rows.try_next().await? {
                let (site, key, time, events): (_, _, i64, String) = sqlx::FromRow::from_row(&row)?;
                let events = Vec::from_iter(events.split(',').filter_map(grouped_event));
                (read, oldest) = (read + events.len() as u64, oldest.min(time));
                each(EventGroup { site, key, has_findings, events });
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
}

/// Reads one event's part of the text in [`Store::monitored_groups`].
fn grouped_event(text: &str) -> Option<GroupedEvent> {
    let mut parts = text.split(' ');
    let (client, id) = (parts.next()?.to_owned(), parts.next()?.to_owned());
    let mut number = || parts.next()?.parse::<u64>().ok();
    let (requests, status) = (number()?, status(number()?));
    let history = History { ordinary: number()?, flagged: number()? };
    Some(GroupedEvent { id, client, history, requests, status })
}
