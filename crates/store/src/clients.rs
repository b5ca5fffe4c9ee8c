//! The clients that are banned, challenged or allowed.

use std::net::IpAddr;

use bartizan_event::{new_id, subscriber};
use serde::Serialize;

use crate::batch::Batch;
use crate::event::network;
use crate::sql::{filled, storable};
use crate::{Result, Store, Subnet, Time, Topic};

/// A time during which a client is challenged.
#[derive(Clone, Debug, Serialize)]
pub struct StoredHold {
    /// Its address, or the first of its /64.
    pub client: IpAddr,
    /// `scanning`, `trap` or `guessing`.
    pub cause: String,
    /// When it ends.
    pub until: Time,
}

/// Clients that the operator has exempted, as `allow` in the configuration does.
#[derive(Clone, Debug, Serialize)]
pub struct Allowed {
    /// One client, or a network.
    pub client: Subnet,
    /// Since when.
    pub time: Time,
    /// The operator's own words.
    pub note: Option<String>,
}

impl Store {
    /// Bans a client in every process. A longer ban that it has stays.
    pub async fn add_ban(&self, client: IpAddr, until: Time) -> Result<()> {
        let bans = [(subscriber(client), until)].into();
        self.write(&Batch { writer: new_id(), bans, ..Batch::default() }).await
    }

    /// The clients that are refused now, each with the end of its ban, the latest first.
    pub async fn bans(&self) -> Result<Vec<(IpAddr, Time)>> {
        const CURRENT: &str =
            "SELECT client, expires FROM bans WHERE expires > $1 ORDER BY expires DESC LIMIT 50000";
        let rows = sqlx::query_as(CURRENT).bind(Time::now().0).fetch_all(self.pool().await?);
        Ok(rows.await?.into_iter().filter_map(client_and_time).collect())
    }

    /// When the client's ban ends, if it is banned now.
    pub async fn ban_of(&self, client: IpAddr) -> Result<Option<Time>> {
        let end = sqlx::query_scalar("SELECT expires FROM bans WHERE client = $1 AND expires > $2");
        let end = end.bind(network(Some(client))).bind(Time::now().0);
        Ok(end.fetch_optional(self.pool().await?).await?.map(Time))
    }

    /// The holds that are running, the latest end first.
    pub async fn holds(&self) -> Result<Vec<StoredHold>> {
        self.read_holds(None).await
    }

    /// The client's hold, if one is running.
    pub async fn hold_of(&self, client: IpAddr) -> Result<Option<StoredHold>> {
        Ok(self.read_holds(Some(client)).await?.pop())
    }

    /// Ends the bans and holds of these clients in every process.
    pub async fn lift(&self, clients: &[IpAddr]) -> Result<()> {
        const NOTE: &str =
            "INSERT INTO lifts VALUES ($1, $2) ON CONFLICT (client) DO UPDATE SET time = $2";
        let mut change = self.begin().await?;
        for client in clients.iter().map(|&client| network(Some(client))) {
            for end in ["DELETE FROM holds WHERE client = $1", "DELETE FROM bans WHERE client = $1"]
            {
                sqlx::query(end).bind(&client).execute(&mut *change).await?;
            }
            sqlx::query(NOTE).bind(client).bind(Time::now().0).execute(&mut *change).await?;
        }
        self.publish(change, &[Topic::BANS]).await
    }

    /// The recent calls of [`lift`](Self::lift). Each process holds clients by its own counts, so it
    /// must be told to forget them.
    pub async fn lifts(&self) -> Result<Vec<(IpAddr, Time)>> {
        let rows = sqlx::query_as("SELECT client, time FROM lifts").fetch_all(self.pool().await?);
        Ok(rows.await?.into_iter().filter_map(client_and_time).collect())
    }

    /// The newest first.
    pub async fn allowed(&self) -> Result<Vec<Allowed>> {
        let rows = sqlx::query_as("SELECT network, time, note FROM allowed ORDER BY time DESC");
        let read = |(network, time, note): (String, i64, String)| {
            Some(Allowed { client: network.parse().ok()?, time: Time(time), note: filled(note) })
        };
        Ok(rows.fetch_all(self.pool().await?).await?.into_iter().filter_map(read).collect())
    }

    /// Exempts clients in every process. Returns false if they were allowed already.
    pub async fn allow(&self, clients: Subnet, note: &str) -> Result<bool> {
        const ADD: &str = "INSERT INTO allowed VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        let mut change = self.begin().await?;
        let add = sqlx::query(ADD).bind(clients.to_string()).bind(Time::now().0);
        let added = add.bind(storable(note.trim())).execute(&mut *change).await?.rows_affected();
        self.publish(change, &[Topic::OVERRIDES]).await.map(|()| added == 1)
    }

    /// Takes [`allow`](Self::allow) back. Returns the entry's note, if there was an entry.
    pub async fn disallow(&self, clients: Subnet) -> Result<Option<String>> {
        let mut change = self.begin().await?;
        let remove = sqlx::query_scalar("DELETE FROM allowed WHERE network = $1 RETURNING note");
        let note = remove.bind(clients.to_string()).fetch_optional(&mut *change).await?;
        self.publish(change, &[Topic::OVERRIDES]).await.map(|()| note)
    }

    async fn read_holds(&self, client: Option<IpAddr>) -> Result<Vec<StoredHold>> {
        const CURRENT: &str = "SELECT client, cause, expires FROM holds
            WHERE expires > $1 AND $2 IN ('', client) ORDER BY expires DESC LIMIT 50000";
        let rows = sqlx::query_as(CURRENT).bind(Time::now().0).bind(network(client));
        let read = |(client, cause, end): (String, String, i64)| {
            Some(StoredHold { client: client.parse().ok()?, cause, until: Time(end) })
        };
        Ok(rows.fetch_all(self.pool().await?).await?.into_iter().filter_map(read).collect())
    }
}

fn client_and_time((client, time): (String, i64)) -> Option<(IpAddr, Time)> {
    Some((client.parse().ok()?, Time(time)))
}
