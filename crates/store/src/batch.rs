//! What one process writes in one transaction.

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;

use crate::hits::{self, NewHits};
use crate::sql::insert_all;
use crate::trial::TrialUpdate;
use crate::{Event, Outcome, Result, Store, Time, Topic, new_id, tallies};

/// A client, a minute, an outcome and a site.
pub(crate) type FloodKey = (Option<IpAddr>, Time, Outcome, String);

#[derive(Default)]
pub(crate) struct Batch {
    /// With `number`, an idempotency key: a batch is retried when the answer to its commit is lost.
    pub writer: String,
    pub number: i64,
    /// Counts of all requests, each with its site.
    pub traffic: Vec<(Time, String, u64)>,
    pub hits: NewHits,
    pub events: Vec<Event>,
    pub floods: HashMap<FloodKey, Event>,
    pub bans: BTreeMap<IpAddr, Time>,
    /// With their causes.
    pub holds: BTreeMap<IpAddr, (&'static str, Time)>,
    pub trial: Option<TrialUpdate>,
}

impl Batch {
    pub fn all_events(&self) -> impl Iterator<Item = &Event> {
        self.events.iter().chain(self.floods.values())
    }

    pub fn trial_of(&mut self, candidate: &str) -> &mut TrialUpdate {
        self.trial.take_if(|update| update.model != candidate);
        self.trial.get_or_insert_with(|| TrialUpdate::of(candidate))
    }
}

impl Store {
    /// Stores past events, with each site's counts of all requests, at once and with no limit on
    /// their rate.
    pub async fn import(
        &self,
        events: Vec<Event>,
        traffic: Vec<(Time, String, u64)>,
    ) -> Result<()> {
        self.write(&Batch { writer: new_id(), events, traffic, ..Batch::default() }).await
    }

    /// Writing the same batch again changes nothing.
    pub(crate) async fn write(&self, batch: &Batch) -> Result<()> {
        const ADVANCE: &str = "INSERT INTO writers VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE
            SET batch = excluded.batch, time = excluded.time WHERE writers.batch < excluded.batch";
        const EVENTS: (&str, &str) = (
            "INSERT INTO events",
            "ON CONFLICT (id) DO UPDATE SET requests = events.requests + excluded.requests",
        );
        const BANS: (&str, &str) = (
            "INSERT INTO bans",
            "ON CONFLICT (client) DO UPDATE SET expires = excluded.expires
                WHERE bans.expires < excluded.expires",
        );
        const HOLDS: (&str, &str) = (
            "INSERT INTO holds",
            "ON CONFLICT (client) DO UPDATE SET cause = excluded.cause, expires = excluded.expires
                WHERE holds.expires < excluded.expires",
        );

        let mut change = self.begin().await?;
        let advance = sqlx::query(ADVANCE).bind(&batch.writer).bind(batch.number);
        if advance.bind(Time::now().0).execute(&mut *change).await?.rows_affected() == 0 {
            return Ok(change.commit().await?);
        }
        // Replicas take the rows that they share in one order, so they cannot deadlock.
        let mut events: Vec<&Event> = batch.all_events().collect();
        events[batch.events.len()..].sort_by_key(|flood| &flood.id);
        insert_all(&mut change, EVENTS, &events, |row, event| crate::event::write(row, event))
            .await?;
        tallies::add(&mut change, &events, &batch.traffic).await?;
        hits::add(&mut change, &batch.hits).await?;
        insert_all(&mut change, HOLDS, &Vec::from_iter(&batch.holds), |row, (client, hold)| {
            row.text(&client.to_string()).push(",").text(hold.0).push(",").bind(hold.1.0);
        })
        .await?;
        if let Some(trial) = &batch.trial {
            trial.write(&mut change).await?;
        }
        if batch.bans.is_empty() {
            return Ok(change.commit().await?);
        }
        let bans = Vec::from_iter(batch.bans.iter().map(|(client, end)| (*client, *end)));
        insert_all(&mut change, BANS, &bans, |row, (client, end)| {
            row.text(&client.to_string()).push(",").bind(end.0);
        })
        .await?;
        self.publish(change, &[Topic::BANS]).await
    }
}

#[cfg(test)]
mod tests {
    use bartizan_event::{Detail, Reason};

    use super::*;
    use crate::{Filter, Period};

    #[tokio::test]
    async fn a_batch_delivered_twice_counts_once() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::new(None, folder.path()).unwrap();
        let event = Event::new(Outcome::Blocked, Reason::Denied, Detail::Message("no".into()));
        let traffic = vec![(event.time, String::new(), 5)];
        let batch = Batch { events: vec![event.clone()], traffic, ..Batch::default() };
        store.write(&batch).await.unwrap();
        store.write(&batch).await.unwrap();

        assert_eq!(store.search(&Filter::default(), None, 9).await.unwrap().events, [event]);
        let total = store.total(Period::DAY).await.unwrap();
        assert_eq!((total.requests, total.blocked), (5, 1));
    }

    #[tokio::test]
    async fn a_full_database_is_named() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::new(None, folder.path()).unwrap();
        let limit = sqlx::query("PRAGMA max_page_count = 1");
        limit.execute(store.pool().await.unwrap()).await.unwrap();
        let detail = Detail::Message("long ".repeat(9999));
        let event = Event::new(Outcome::Blocked, Reason::Denied, detail);
        assert_eq!(store.import(vec![event], vec![]).await.unwrap_err().cause(), "full");
    }
}
