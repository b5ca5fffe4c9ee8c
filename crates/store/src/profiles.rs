//! The profile in force, and the sample of live traffic that it may be fitted to.

use sqlx::{query, query_as};

use crate::models::digest;
use crate::sql::storable;
use crate::{Result, Store, Time, Topic, new_id};

/// The profile in force.
pub struct StoredProfile {
    /// Where it came from.
    pub origin: ProfileOrigin,
    /// The content of its file.
    pub file: Vec<u8>,
}

/// Where a profile came from.
#[derive(Clone, Debug, PartialEq)]
pub struct ProfileOrigin {
    /// `None` if it was learned from live traffic.
    pub file_name: Option<String>,
    /// When it was put in force.
    pub time: Time,
    /// When the operator last asked to relearn, or to forget something.
    pub relearned: Option<Time>,
}

/// An updated sample of live traffic, and the profile that was fitted to it.
pub struct Fit {
    /// When fitting began. A profile file that was put in force since then wins over the fit.
    pub begun: Time,
    /// The revision of the stored sample that this one was made from.
    pub revision: Option<String>,
    /// The content of the updated sample.
    pub sample: Vec<u8>,
    /// `None` keeps the profile in force.
    pub profile: Option<Vec<u8>>,
    /// Why the sample changed.
    pub cause: Revision,
}

/// Why a sample changed.
#[derive(Clone, PartialEq)]
pub enum Revision {
    /// It took more requests.
    Traffic,
    /// The operator took something out of it. Replicas drop what they have not saved.
    Corrected,
    /// The operator asked to relearn this site. That ends its proposal as well.
    Relearned(String),
}

impl Store {
    /// The profile in force, if there is one.
    pub async fn profile(&self) -> Result<Option<StoredProfile>> {
        let row = query_as("SELECT name, time, relearned, file FROM profile");
        let read = |(name, time, relearned, file): (String, i64, i64, Vec<u8>)| {
            let file_name = (!name.is_empty()).then_some(name);
            let relearned = (relearned > 0).then_some(Time(relearned));
            StoredProfile { origin: ProfileOrigin { file_name, time: Time(time), relearned }, file }
        };
        Ok(row.fetch_optional(self.pool().await?).await?.map(read))
    }

    /// Puts a profile file in force, unless it is the same file as last time. So a restart with the
    /// same `--profile` does not undo relearning.
    pub async fn offer_profile(&self, name: &str, file: &[u8]) -> Result<()> {
        const OFFER: &str = "INSERT INTO profile VALUES (1, $1, $2, $3, 0, $4) ON CONFLICT (slot)
            DO UPDATE SET offered = excluded.offered, name = excluded.name, time = excluded.time,
            relearned = 0, file = excluded.file WHERE profile.offered <> excluded.offered";
        let mut change = self.begin().await?;
        let offer = query(OFFER).bind(digest(file)).bind(storable(name)).bind(Time::now().0);
        if offer.bind(file).execute(&mut *change).await?.rows_affected() == 0 {
            return Ok(change.commit().await?);
        }
        for statement in ["DELETE FROM sample", "DELETE FROM releases"] {
            query(statement).execute(&mut *change).await?;
        }
        self.publish(change, &[Topic::PROFILE, Topic::ENFORCEMENT]).await
    }

    /// Changes the profile that came from a file. The change lasts until another file is offered.
    pub async fn amend_profile(&self, file: Vec<u8>) -> Result<()> {
        let mut change = self.begin().await?;
        let amend = query("UPDATE profile SET time = $1, file = $2 WHERE name <> ''");
        amend.bind(Time::now().0).bind(file).execute(&mut *change).await?;
        self.publish(change, &[Topic::PROFILE]).await
    }

    /// The revision and the content of the sample of live traffic.
    pub async fn sample(&self) -> Result<Option<(String, Vec<u8>)>> {
        let row = query_as("SELECT revision, file FROM sample");
        Ok(row.fetch_optional(self.pool().await?).await?)
    }

    /// Stores a fit. Returns false, and changes nothing, if another process has changed the sample
    /// since the fit's revision.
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
        if fit.cause != Revision::Traffic {
            query("UPDATE profile SET relearned = $1").bind(now).execute(&mut *change).await?;
        }
        if let Revision::Relearned(site) = fit.cause {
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
