//! Where a candidate model's verdicts differ from those of the model in force.

use bartizan_event::{Finding, mask};
use serde::{Deserialize, Serialize};

use crate::connection::Connection;
use crate::event::json;
use crate::sql::{insert_all, known};
use crate::{ModelName, Result, Store, Time, new_id};

/// The differences that are kept. All are counted.
const KEPT: usize = 1000;

/// The counts of a candidate model that runs in shadow.
#[derive(Clone, Debug, Serialize)]
pub struct Trial {
    /// The candidate.
    pub model: ModelName,
    /// When the trial began.
    pub since: Time,
    /// Requests that both models judged.
    pub compared: u64,
    /// Requests too large for the shadow, or that came faster than it could follow.
    pub skipped: u64,
    /// Requests that only the candidate flagged.
    pub would_block: u64,
    /// Requests that only the model in force flagged.
    pub would_pass: u64,
    /// Requests that the model in force let pass.
    pub passed: u64,
    /// When the operator ended it.
    pub ended: Option<Time>,
}

/// What the candidate would do, unlike the model in force.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// Only the candidate flagged the request.
    WouldBlock,
    /// Only the model in force flagged it.
    WouldPass,
}

/// A request, with the finding of the one model that flagged it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Difference {
    /// Which model flagged it.
    pub change: Change,
    /// The request's method.
    pub method: String,
    /// Its path, with secrets masked.
    pub path: String,
    /// The finding's class.
    pub class: String,
    /// The finding's score.
    pub score: f32,
    /// The field that was flagged.
    pub field: String,
    /// The span that decided, with secrets masked.
    pub evidence: String,
}

impl Change {
    /// The change as it is shown to people.
    pub fn words(self) -> &'static str {
        ["would block", "would pass"][self as usize]
    }
}

impl Difference {
    /// `finding` is that of the one model that flagged the request.
    pub fn new(change: Change, finding: Finding, method: &str, target: &[u8]) -> Self {
        Self {
            change,
            method: method.chars().take(24).collect(),
            path: mask::loggable_path(target),
            class: finding.class.to_string(),
            score: finding.score,
            field: finding.field,
            evidence: finding.evidence,
        }
    }
}

impl Store {
    /// The trial that is running, if there is one.
    pub async fn trial(&self) -> Result<Option<Trial>> {
        Ok(self.latest_trial().await?.filter(|trial| trial.ended.is_none()))
    }

    /// The trial that is running, or that was ended and can be resumed.
    pub async fn latest_trial(&self) -> Result<Option<Trial>> {
        const TRIAL: &str = "SELECT id, name, time, ended,
            compared, skipped, would_block, would_pass, passed
            FROM trial JOIN models ON models.id = model ORDER BY time DESC";
        type Row = (String, String, i64, i64, i64, i64, i64, i64, i64);
        let row: Option<Row> = sqlx::query_as(TRIAL).fetch_optional(self.pool().await?).await?;
        Ok(row.map(
            |(id, name, since, ended, compared, skipped, would_block, would_pass, passed)| {
                let [compared, skipped, would_block, would_pass, passed] =
                    [compared, skipped, would_block, would_pass, passed].map(i64::cast_unsigned);
                let (model, since, ended) = (ModelName { id, name }, Time(since), known(ended));
                Trial { model, since, compared, skipped, would_block, would_pass, passed, ended }
            },
        ))
    }

    /// The latest requests on which the two models of the running trial differed, the newest first.
    pub async fn differences(&self) -> Result<Vec<(Time, Difference)>> {
        const ALL: &str = "SELECT time, difference FROM differences
            WHERE EXISTS (SELECT 1 FROM trial WHERE ended = 0) ORDER BY time DESC";
        let rows = sqlx::query_as(ALL);
        let read = |(time, text): (i64, String)| Ok((Time(time), serde_json::from_str(&text)?));
        rows.fetch_all(self.pool().await?).await?.into_iter().map(read).collect()
    }
}

/// What one process has to add to the trial.
#[derive(Default)]
pub(crate) struct TrialUpdate {
    pub model: String,
    pub skipped: i64,
    compared: i64,
    passed: i64,
    changes: [i64; 2],
    differences: Vec<(Time, Difference)>,
}

impl TrialUpdate {
    pub fn of(model: &str) -> Self {
        Self { model: model.to_owned(), ..Self::default() }
    }

    pub fn add(&mut self, has_passed: bool, difference: Option<Difference>) {
        self.compared += 1;
        self.passed += i64::from(has_passed);
        if let Some(difference) = difference {
            self.changes[difference.change as usize] += 1;
            if self.differences.len() < KEPT {
                self.differences.push((Time::now(), difference));
            }
        }
    }

    pub async fn write(&self, connection: &mut Connection) -> Result<()> {
        const COUNT: &str = "UPDATE trial SET compared = compared + $1, skipped = skipped + $2,
            would_block = would_block + $3, would_pass = would_pass + $4, passed = passed + $5
            WHERE model = $6 AND ended = 0";
        const TRIM: &str = "DELETE FROM differences
            WHERE id NOT IN (SELECT id FROM differences ORDER BY time DESC LIMIT $1)";
        let count = sqlx::query(COUNT).bind(self.compared).bind(self.skipped);
        let count = count.bind(self.changes[0]).bind(self.changes[1]);
        let count = count.bind(self.passed).bind(&self.model);
        let is_running = count.execute(&mut *connection).await?.rows_affected() > 0;
        if is_running && !self.differences.is_empty() {
            insert_all(
                connection,
                ("INSERT INTO differences", ""),
                &self.differences,
                |row, it| {
                    row.text(&new_id()).push(",").bind(it.0.0).push(",").text(&json(&it.1));
                },
            )
            .await?;
            sqlx::query(TRIM).bind(KEPT as i64).execute(connection).await?;
        }
        Ok(())
    }
}
