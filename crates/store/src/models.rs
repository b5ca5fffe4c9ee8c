//! The candidate model, and the promoted ones in the order in which they can be rolled back.

use serde::Serialize;

use crate::pool::Transaction;
use crate::sql::{known, storable};
use crate::{Error, Result, Store, Time, Topic};

/// How many promotions can be rolled back, and how many of those that were can be restored.
const HISTORY: i64 = 10;

/// Identifies a stored model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ModelName {
    /// The start of the file's SHA-256.
    pub id: String,
    /// What the operator called it, usually its file's name.
    pub name: String,
}

/// One change of the model in force.
#[derive(Clone, Debug, Serialize)]
pub struct Promotion {
    /// Names it. Later ones have higher numbers.
    pub number: i64,
    /// When it took effect.
    pub time: Time,
    /// `None` where the operator went back to the model that `serve` is configured with.
    pub model: Option<ModelName>,
    /// When it was rolled back, if it was.
    pub rolled_back: Option<Time>,
}

impl Store {
    /// The latest promotions, the newest first.
    pub async fn promotions(&self) -> Result<Vec<Promotion>> {
        const ALL: &str =
            "SELECT turn, time, model, coalesce(name, ''), rolled_back FROM promotions
            LEFT JOIN models ON models.id = model ORDER BY turn DESC";
        let read = |(number, time, id, name, rolled_back): (i64, i64, String, String, i64)| {
            let model = (!id.is_empty()).then_some(ModelName { id, name });
            Promotion { number, time: Time(time), model, rolled_back: known(rolled_back) }
        };
        Ok(sqlx::query_as(ALL).fetch_all(self.pool().await?).await?.into_iter().map(read).collect())
    }

    /// The newest promotion that was not rolled back.
    pub async fn promotion_in_force(&self) -> Result<Option<Promotion>> {
        Ok(self.promotions().await?.into_iter().find(|it| it.rolled_back.is_none()))
    }

    /// The model that takes the place of the configured one, if any does.
    pub async fn promoted(&self) -> Result<Option<ModelName>> {
        Ok(self.promotion_in_force().await?.and_then(|promotion| promotion.model))
    }

    /// The content of a stored model's file.
    pub async fn model_file(&self, id: &str) -> Result<Vec<u8>> {
        let file = sqlx::query_scalar("SELECT file FROM models WHERE id = $1").bind(id);
        Ok(file.fetch_one(self.pool().await?).await?)
    }

    /// Runs a model in shadow, in place of any other candidate.
    pub async fn start_trial(&self, name: &str, file: &[u8]) -> Result<ModelName> {
        const START: &str = "INSERT INTO trial VALUES ($1, $2, 0, 0, 0, 0, 0, 0)";
        let mut change = self.begin().await?;
        for statement in ["DELETE FROM trial", "DELETE FROM differences"] {
            sqlx::query(statement).execute(&mut *change).await?;
        }
        let model = add_model(&mut change, name, file).await?;
        sqlx::query(START).bind(&model.id).bind(Time::now().0).execute(&mut *change).await?;
        self.publish_models(change).await.map(|()| model)
    }

    /// Ends the trial that began at `since`, or resumes it. Its counts stay until another begins.
    pub async fn set_trial_ended(&self, since: Time, is_ended: bool) -> Result<()> {
        let mut change = self.begin().await?;
        let set = sqlx::query("UPDATE trial SET ended = $1 WHERE time = $2");
        let set = set.bind(if is_ended { Time::now().0 } else { 0 }).bind(since.0);
        if set.execute(&mut *change).await?.rows_affected() == 0 {
            return Err(Error::Stale("that trial is over, and another may have begun"));
        }
        self.publish_models(change).await
    }

    /// Puts a model in force, or with `None` the configured one. Its own trial is then over.
    /// Returns the promotion's number, or `None` if the model was in force already.
    pub async fn promote(&self, model: Option<(&str, &[u8])>) -> Result<Option<i64>> {
        const PROMOTE: &str = "INSERT INTO promotions
            SELECT (SELECT coalesce(max(turn), 0) + 1 FROM promotions), $1, $2, 0
            WHERE $2 <> coalesce(
                (SELECT model FROM promotions WHERE rolled_back = 0 ORDER BY turn DESC LIMIT 1), ''
            ) RETURNING turn";
        const FORGET: &str = "DELETE FROM promotions WHERE turn IN (SELECT turn FROM (
            SELECT turn, row_number() OVER (PARTITION BY rolled_back = 0 ORDER BY turn DESC) AS place
            FROM promotions) AS ranked WHERE place > $1)";
        let mut change = self.begin().await?;
        let id = match model {
            Some((name, file)) => add_model(&mut change, name, file).await?.id,
            None => String::new(),
        };
        let promote = sqlx::query_scalar(PROMOTE).bind(Time::now().0).bind(&id);
        let number = promote.fetch_optional(&mut *change).await?;
        sqlx::query(FORGET).bind(HISTORY).execute(&mut *change).await?;
        sqlx::query("DELETE FROM trial WHERE model = $1").bind(id).execute(&mut *change).await?;
        if number.is_some() {
            restart_trial(&mut change).await?;
        }
        self.publish_models(change).await.map(|()| number)
    }

    /// Rolls a promotion back, or restores it. It is refused if a later one is in force, unless it
    /// is as wanted already.
    pub async fn set_rolled_back(&self, number: i64, is_rolled_back: bool) -> Result<()> {
        const SET: &str = "UPDATE promotions SET rolled_back = $1
            WHERE turn = $2 AND (rolled_back = 0) <> ($1 = 0)
            AND NOT EXISTS (SELECT 1 FROM promotions WHERE turn > $2 AND rolled_back = 0)";
        let mut change = self.begin().await?;
        let set = sqlx::query(SET).bind(if is_rolled_back { Time::now().0 } else { 0 });
        if set.bind(number).execute(&mut *change).await?.rows_affected() == 1 {
            restart_trial(&mut change).await?;
        }
        self.publish_models(change).await?;
        match self.promotions().await?.into_iter().find(|it| it.number == number) {
            Some(now) if now.rolled_back.is_some() == is_rolled_back => Ok(()),
            Some(_) => Err(Error::Stale("a later promotion is in force")),
            None => Err(Error::refused(format!("no promotion has the number {number}"))),
        }
    }

    async fn publish_models(&self, mut change: Transaction<'_>) -> Result<()> {
        const UNUSED: &str = "DELETE FROM models
            WHERE id NOT IN (SELECT model FROM promotions UNION SELECT model FROM trial)";
        sqlx::query(UNUSED).execute(&mut *change).await?;
        self.publish(change, &[Topic::MODELS]).await
    }
}

/// A trial compares with the model in force, so its counts start again when that changes.
async fn restart_trial(change: &mut Transaction<'_>) -> Result<()> {
    const RESTART: &str = "UPDATE trial
        SET time = $1, compared = 0, skipped = 0, would_block = 0, would_pass = 0, passed = 0";
    sqlx::query(RESTART).bind(Time::now().0).execute(&mut **change).await?;
    sqlx::query("DELETE FROM differences").execute(&mut **change).await?;
    Ok(())
}

async fn add_model(change: &mut Transaction<'_>, name: &str, file: &[u8]) -> Result<ModelName> {
    const ADD: &str = "INSERT INTO models VALUES ($1, $2, $3)
        ON CONFLICT (id) DO UPDATE SET name = excluded.name";
    let model = ModelName { id: digest(file), name: storable(name) };
    sqlx::query(ADD).bind(&model.id).bind(&model.name).bind(file).execute(&mut **change).await?;
    Ok(model)
}

impl ModelName {
    /// Whether it names the model in this file.
    pub fn is_of(&self, file: &[u8]) -> bool {
        self.id == digest(file)
    }
}

pub(crate) fn digest(bytes: &[u8]) -> String {
    let hash = ring::digest::digest(&ring::digest::SHA256, bytes);
    hash.as_ref()[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

impl std::fmt::Display for ModelName {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} ({:.8})", self.name, self.id)
    }
}
