//! Keeps the store within its bounds.

use std::time::Duration;

use bartizan_values::Period;
use serde::Deserialize;

use crate::tallies::{HOUR, MINUTE};
use crate::{Result, Store, Time};
use bartizan_event::millis;

/// Rows deleted by one statement, so that other writers never wait long.
const AT_ONCE: i64 = 500;
/// A client with no more events than this loses them only in the order of age.
const FAIR_SHARE: i64 = 100;

/// How many events are kept: the `[events]` table.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    /// For how long.
    pub keep: Period,
    /// How many at most.
    pub most: u64,
}

impl Default for Retention {
    fn default() -> Self {
        Self { keep: Period(Duration::from_hours(30 * 24)), most: 1_000_000 }
    }
}

impl Store {
    /// Deletes what has expired, and the events past the limit on their number.
    pub async fn prune(&self, retention: Retention) -> Result<()> {
        const EXPIRED: &str =
            "DELETE FROM events WHERE id IN (SELECT id FROM events WHERE time < $1 LIMIT $2)";
        // The busiest of all sites together stay, and a few of each site.
        const RARE_NAMES: &str = "DELETE FROM tallies WHERE (span, subject, start, site, name) IN (
            SELECT span, subject, start, site, name FROM (
                SELECT span, subject, start, site, name, row_number() OVER (
                    PARTITION BY span, subject, start ORDER BY requests DESC
                ) AS place, row_number() OVER (
                    PARTITION BY span, subject, start, site ORDER BY requests DESC
                ) AS place_in_site FROM tallies WHERE (span, subject, start) IN (
                    SELECT span, subject, start FROM tallies WHERE subject IN ('client', 'endpoint')
                    GROUP BY span, subject, start HAVING count(*) > 40
                )
            ) AS ranked WHERE place > 40 AND place_in_site > 10)";

        let (pool, now) = (self.pool().await?, Time::now());
        let oldest = (now - retention.keep.0).0;
        let expire = || sqlx::query(EXPIRED).bind(oldest).bind(AT_ONCE).execute(pool);
        while expire().await?.rows_affected() == AT_ONCE as u64 {}

        let old_tallies = "DELETE FROM tallies WHERE span = $1 AND start < $2";
        for (span, end) in [(MINUTE, (now - 2 * HOUR).0), (HOUR, oldest - millis(HOUR))] {
            sqlx::query(old_tallies).bind(millis(span)).bind(end).execute(pool).await?;
        }
        self.expire_incidents(oldest).await?;
        sqlx::query(RARE_NAMES).execute(pool.with_long_timeouts()).await?;
        for (statement, end) in [
            ("DELETE FROM writers WHERE time < $1", (now - 7 * 24 * HOUR).0),
            ("DELETE FROM outbox WHERE expires < $1", (now - 7 * 24 * HOUR).0),
            ("DELETE FROM claims WHERE expires < $1", now.0),
            ("DELETE FROM bans WHERE expires < $1", now.0),
            ("DELETE FROM holds WHERE expires < $1", now.0),
            ("DELETE FROM lifts WHERE time < $1", (now - HOUR).0),
            ("DELETE FROM exclusions WHERE removed BETWEEN 1 AND $1", (now - 7 * 24 * HOUR).0),
            ("DELETE FROM histories WHERE time < $1", oldest),
            ("DELETE FROM differences WHERE time < $1", oldest),
        ] {
            sqlx::query(statement).bind(end).execute(pool).await?;
        }

        let stored = sqlx::query_scalar("SELECT count(*) FROM events");
        let stored: i64 = stored.fetch_one(pool.with_long_timeouts()).await?;
        match stored - retention.most.try_into().unwrap_or(i64::MAX) {
            ..=0 => Ok(()),
            excess => self.evict(excess).await,
        }
    }

    /// Takes from the clients that have the most, so that a flood pushes out only its own events.
    async fn evict(&self, mut excess: i64) -> Result<()> {
        const BUSIEST: &str =
            "SELECT network, count(*) FROM events GROUP BY network ORDER BY 2 DESC LIMIT 1000";
        const OF_CLIENT: &str = "DELETE FROM events WHERE id IN (
            SELECT id FROM events WHERE network = $2 ORDER BY time LIMIT $1)";
        const OF_ANYONE: &str =
            "DELETE FROM events WHERE id IN (SELECT id FROM events ORDER BY time LIMIT $1)";

        let pool = self.pool().await?;
        let busiest: Vec<(String, i64)> =
            sqlx::query_as(BUSIEST).fetch_all(pool.with_long_timeouts()).await?;
        let level = level(&Vec::from_iter(busiest.iter().map(|(_, count)| *count)), excess);
        for (network, count) in busiest.into_iter().filter(|(_, count)| *count > level) {
            for rows in portions(count - level) {
                sqlx::query(OF_CLIENT).bind(rows).bind(&network).execute(pool).await?;
            }
            excess -= count - level;
        }
        for rows in portions(excess) {
            sqlx::query(OF_ANYONE).bind(rows).execute(pool).await?;
        }
        Ok(())
    }
}

/// The highest number to which cutting each of `counts`, largest first, frees `excess` rows.
fn level(counts: &[i64], excess: i64) -> i64 {
    let mut sum = 0;
    let levels = counts.iter().zip(1..).map(|(count, clients)| {
        sum += count;
        (sum - excess).div_euclid(clients)
    });
    levels.fold(FAIR_SHARE, i64::max)
}

fn portions(rows: i64) -> impl Iterator<Item = i64> {
    (0..rows).step_by(AT_ONCE as usize).map(move |done| AT_ONCE.min(rows - done))
}
