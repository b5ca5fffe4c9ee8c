//! How often each rule and each exclusion has applied.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::Serialize;

use crate::connection::Connection;
use crate::models::digest;
use crate::sql::insert_all;
use crate::{Result, Store, Time};

/// New hits, by the rule's id and the site's name.
pub(crate) type NewHits = BTreeMap<(Arc<str>, Arc<str>), Usage>;

/// The hits of all rules and exclusions.
pub struct Hits(HashMap<String, Vec<(String, Usage)>>);

/// The hits of one rule or exclusion.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Usage {
    /// The requests that it has applied to.
    pub hits: u64,
    /// The time of the latest.
    pub last_hit: Option<Time>,
}

impl Hits {
    /// Those of what [`Recorder::hit`](crate::Recorder::hit) knows by `id`, on one site or on all.
    pub fn of(&self, id: &str, site: Option<&str>) -> Usage {
        let all = self.0.get(&digest(id.as_bytes())).into_iter().flatten();
        let meant = all.filter(|(name, _)| site.is_none_or(|site| site == name));
        meant.fold(Usage::default(), |sum, &(_, usage)| sum.and(usage))
    }
}

impl Usage {
    pub(crate) fn and(self, other: Self) -> Self {
        Self { hits: self.hits + other.hits, last_hit: self.last_hit.max(other.last_hit) }
    }
}

impl Store {
    /// They never expire.
    pub async fn hits(&self) -> Result<Hits> {
        let rows = sqlx::query_as("SELECT id, site, requests, time FROM hits");
        let rows: Vec<(String, String, i64, i64)> = rows.fetch_all(self.pool().await?).await?;
        let mut all = HashMap::<_, Vec<_>>::new();
        for (id, site, hits, time) in rows {
            let usage = Usage { hits: hits.cast_unsigned(), last_hit: Some(Time(time)) };
            all.entry(id).or_default().push((site, usage));
        }
        Ok(Hits(all))
    }
}

pub(crate) async fn add(connection: &mut Connection, hits: &NewHits) -> Result<()> {
    const ADD: (&str, &str) = (
        "INSERT INTO hits",
        "ON CONFLICT (id, site)
            DO UPDATE SET requests = hits.requests + excluded.requests, time = excluded.time",
    );
    insert_all(connection, ADD, &Vec::from_iter(hits), |row, ((id, site), usage)| {
        row.text(&digest(id.as_bytes())).push(",").text(site).push(",");
        row.bind(usage.hits.cast_signed()).push(",").bind(usage.last_hit.unwrap_or_default().0);
    })
    .await
}
