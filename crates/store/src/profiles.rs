//! The profile in force, and the sample of live traffic that it may be fitted to.

use sqlx::{query, query_as};

use crate::models::digest;
use crate::sql::storable;
use crate::{Result, Store, Time, Topic, new_id};

pub struct StoredProfile {
    pub origin: ProfileOrigin,
    pub file: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ProfileOrigin {
    /// `None` if it was learned from live traffic.
    pub file_name: Option<String>,
    pub time: Time,
    /// When the operator last asked to relearn. Learning goes on from then.
    pub relearned: Option<Time>,
}

/// A changed sample, and what follows from it.
pub struct Fit {
    /// A file that was put in force since then wins over the fit.
    pub begun: Time,
    /// Of the sample that it was made from.
    pub revision: Option<String>,
    pub sample: Vec<u8>,
    /// `None` keeps the profile in force.
    pub profile: Option<Vec<u8>>,
    /// The site that the operator asked to relearn.
    pub relearned: Option<String>,
}

impl Store {
    pub async fn profile(&self) -> Result<Option<StoredProfile>> {
        let row = query_as("SELECT name, time, relearned, file FROM profile");
        let read = |(name, time, relearned, file): (String, i64, i64, Vec<u8>)| {
            let file_name = (!name.is_empty()).then_some(name);
            let relearned = (relearned > 0).then_some(Time(relearned));
            StoredProfile { origin: ProfileOrigin { file_name, time: Time(time), relearned }, file }
        };
        Ok(row.fetch_optional(self.pool().await?).await?.map(read))
    }

    /// Puts a file in force, unless it is the last that was offered: a restart undoes no relearning.
    pub async fn offer_profile(&self, name: &str, file: &[u8]) -> Result<()> {
        const OFFER: &str = "INSERT INTO profile VALUES (1, $1, $2, $3, 0, $4) ON CONFLICT (slot)
            DO UPDATE SET offered = excluded.offered, name = excluded.name, time = excluded.time,
            relearned = 0, file = excluded.file WHERE profile.offered <> excluded.offered";
        let mut change = self.begin().await?;
        let offer = query(OFFER).bind(digest(file)).bind(storable(name)).bind(Time::now().0);
        if offer.bind(file).execute(&mut *change).await?.rows_affected() == 0 {
            return Ok(());
        }
        for statement in ["DELETE FROM sample", "DELETE FROM releases"] {
            query(statement).execute(&mut *change).await?;
        }
        self.publish(change, &[Topic::PROFILE, Topic::ENFORCEMENT]).await
    }

    /// Its revision, and its content.
    pub async fn sample(&self) -> Result<Option<(String, Vec<u8>)>> {
        let row = query_as("SELECT revision, file FROM sample");
        Ok(row.fetch_optional(self.pool().await?).await?)
    }

    /// False, with nothing changed, if someone else has changed the sample since that revision.
    pub async fn save_fit(&self, fit: Fit) -> Result<bool> {
        const FIRST: &str = "INSERT INTO sample VALUES (1, $1, $2) ON CONFLICT (slot) DO NOTHING";
        const NEXT: &str = "UPDATE sample SET revision = $1, file = $2 WHERE revision = $3";
        const PROFILE: &str = "INSERT INTO profile VALUES (1, '', '', $1, 0, $2) ON CONFLICT (slot)
            DO UPDATE SET name = '', time = excluded.time, file = excluded.file";
        let (mut change, now) = (self.begin().await?, Time::now().0);
        let save = match fit.revision {
            None => query(FIRST).bind(new_id()).bind(fit.sample),
            Some(revision) => query(NEXT).bind(new_id()).bind(fit.sample).bind(revision),
        };
        if save.execute(&mut *change).await?.rows_affected() == 0 {
            return Ok(false);
        }
        let newer_file = query("SELECT 1 FROM profile WHERE name <> '' AND time > $1");
        if newer_file.bind(fit.begun.0).fetch_optional(&mut *change).await?.is_some() {
            return Ok(true);
        }
        let mut topics = Vec::new();
        if let Some(profile) = fit.profile {
            query(PROFILE).bind(now).bind(profile).execute(&mut *change).await?;
            topics.push(Topic::PROFILE);
        }
        if let Some(site) = fit.relearned {
            query("UPDATE profile SET relearned = $1").bind(now).execute(&mut *change).await?;
            let settle = query("DELETE FROM releases WHERE site = $1").bind(storable(&site));
            settle.execute(&mut *change).await?;
            topics.push(Topic::ENFORCEMENT);
        }
        self.publish(change, &topics).await.map(|()| true)
    }

    /// Forgets the profile, the sample, and which endpoints were enforced.
    pub async fn reset_profile(&self) -> Result<()> {
        let mut change = self.begin().await?;
        for statement in [
            "DELETE FROM sample",
            "DELETE FROM profile",
            "DELETE FROM enforced",
            "DELETE FROM releases",
        ] {
            query(statement).execute(&mut *change).await?;
        }
        self.publish(change, &[Topic::PROFILE, Topic::ENFORCEMENT]).await
    }
}
