//! The exclusions that the operator made with a click or a command.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::event::json;
use crate::sql::{filled, storable};
use crate::{Error, Event, Result, Store, Time, Topic, new_id};

const CHANGED: Error = Error::Stale("this exclusion has been changed since you saw it");

/// An exclusion in the database. The store keeps its rule as JSON, and does not read it.
#[derive(Clone, Debug, Serialize)]
pub struct StoredExclusion<Rule> {
    /// Eight hexadecimal digits.
    pub id: String,
    /// When it was made.
    pub time: Time,
    /// `None` for every site.
    pub site: Option<String>,
    /// What it excludes.
    #[serde(flatten)]
    pub rule: Rule,
    /// The event that it was made for.
    pub event: Option<String>,
    /// That event's request and evidence. It outlives the event.
    pub example: Option<String>,
    /// The operator's own words.
    pub note: Option<String>,
    /// Grows with each change, so that an action can name the one that it means.
    pub revision: i64,
    /// A removed one can be restored for a week.
    #[serde(skip)]
    pub is_removed: bool,
}

/// The parts of an exclusion that the operator writes.
pub struct ExclusionDraft<'a, Rule> {
    /// `None` for every site.
    pub site: Option<&'a str>,
    /// What it excludes.
    pub rule: &'a Rule,
    /// Empty for none.
    pub note: &'a str,
}

impl Store {
    /// Those that are not removed, the newest first.
    pub async fn exclusions<R: DeserializeOwned>(&self) -> Result<Vec<StoredExclusion<R>>> {
        self.read_exclusions(None).await
    }

    /// The one with this id, even if it is removed.
    pub async fn exclusion<R: DeserializeOwned>(&self, id: &str) -> Result<StoredExclusion<R>> {
        let found = self.read_exclusions(Some(id)).await?.pop();
        found.ok_or_else(|| Error::refused(format!("no exclusion has the id {id:?}")))
    }

    /// Puts a rule in force everywhere. The same rule is stored only once, and then stays as it is.
    pub async fn add_exclusion<R: Serialize + DeserializeOwned>(
        &self,
        draft: ExclusionDraft<'_, R>,
        event: Option<&Event>,
    ) -> Result<StoredExclusion<R>> {
        const ADD: &str = "INSERT INTO exclusions VALUES ($1, $2, $3, $4, $5, $6, $7, 1, 0)
            ON CONFLICT (site, rule) DO UPDATE SET time = $2, event = $5, example = $6, note = $7,
            revision = exclusions.revision + 1, removed = 0 WHERE exclusions.removed <> 0";
        const ID: &str = "SELECT id FROM exclusions WHERE site = $1 AND rule = $2";
        let [site, rule, note] = draft.columns();
        let example = event.map(|it| format!("{} {}: {}", it.method, it.path, it.evidence()));
        let mut change = self.begin().await?;
        let add = sqlx::query(ADD).bind(new_id()[..8].to_owned()).bind(Time::now().0);
        let add = add.bind(&site).bind(&rule).bind(event.map_or("", |event| &event.id));
        add.bind(storable(&example.unwrap_or_default())).bind(note).execute(&mut *change).await?;
        let id: String =
            sqlx::query_scalar(ID).bind(site).bind(rule).fetch_one(&mut *change).await?;
        self.publish(change, &[Topic::EXCLUSIONS]).await?;
        self.exclusion(&id).await
    }

    /// Takes a rule out of force everywhere, or puts it back. With a `revision`, an exclusion that
    /// has changed since is refused, unless it is as wanted already.
    pub async fn set_exclusion_removed<R: DeserializeOwned>(
        &self,
        id: &str,
        revision: Option<i64>,
        is_removed: bool,
    ) -> Result<StoredExclusion<R>> {
        const SET: &str = "UPDATE exclusions SET removed = $1, revision = revision + 1
            WHERE id = $2 AND $3 IN (revision, 0) AND (removed = 0) <> ($1 = 0)";
        let mut change = self.begin().await?;
        let set = sqlx::query(SET).bind(if is_removed { Time::now().0 } else { 0 });
        set.bind(storable(id)).bind(revision.unwrap_or(0)).execute(&mut *change).await?;
        self.publish(change, &[Topic::EXCLUSIONS]).await?;
        Some(self.exclusion(id).await?).filter(|now| now.is_removed == is_removed).ok_or(CHANGED)
    }

    /// Replaces an exclusion's site, rule and note. With a `revision`, one that has changed since is
    /// refused, unless it is as wanted already.
    pub async fn edit_exclusion<R: Serialize + DeserializeOwned>(
        &self,
        id: &str,
        revision: Option<i64>,
        draft: ExclusionDraft<'_, R>,
    ) -> Result<StoredExclusion<R>> {
        const MAKE_ROOM: &str = "DELETE FROM exclusions
            WHERE site = $1 AND rule = $2 AND id <> $3 AND removed <> 0";
        const TWIN: &str = "SELECT id FROM exclusions WHERE site = $1 AND rule = $2 AND id <> $3";
        const EDIT: &str = "UPDATE exclusions
            SET site = $1, rule = $2, note = $4, revision = revision + 1
            WHERE id = $3 AND $5 IN (revision, 0) AND removed = 0
            AND (site <> $1 OR rule <> $2 OR note <> $4)";
        let wanted @ [site, rule, note] = &draft.columns();
        let query = |statement| sqlx::query(statement).bind(site).bind(rule).bind(storable(id));
        let mut change = self.begin().await?;
        query(MAKE_ROOM).execute(&mut *change).await?;
        if query(TWIN).fetch_optional(&mut *change).await?.is_some() {
            return Err(Error::refused("another exclusion is the same already: remove this one"));
        }
        query(EDIT).bind(note).bind(revision.unwrap_or(0)).execute(&mut *change).await?;
        self.publish(change, &[Topic::EXCLUSIONS]).await?;
        let now = self.exclusion(id).await?;
        (!now.is_removed && now.draft().columns() == *wanted).then_some(now).ok_or(CHANGED)
    }

    async fn read_exclusions<R: DeserializeOwned>(
        &self,
        id: Option<&str>,
    ) -> Result<Vec<StoredExclusion<R>>> {
        const READ: &str = "SELECT id, time, site, rule, event, example, note, revision, removed
            FROM exclusions WHERE CASE $1 WHEN 0 THEN removed = 0 ELSE id = $2 END ORDER BY time DESC";
        type Row = (String, i64, String, String, String, String, String, i64, i64);
        let read = |(id, time, site, rule, event, example, note, revision, removed): Row| {
            let [site, event, example, note] = [site, event, example, note].map(filled);
            let (time, rule, is_removed) = (Time(time), serde_json::from_str(&rule)?, removed != 0);
            Ok(StoredExclusion { id, time, site, rule, event, example, note, revision, is_removed })
        };
        let rows = sqlx::query_as(READ).bind(i64::from(id.is_some()));
        let rows = rows.bind(storable(id.unwrap_or_default()));
        rows.fetch_all(self.pool().await?).await?.into_iter().map(read).collect()
    }
}

impl<R> StoredExclusion<R> {
    /// What the operator wrote of it.
    pub fn draft(&self) -> ExclusionDraft<'_, R> {
        let note = self.note.as_deref().unwrap_or_default();
        ExclusionDraft { site: self.site.as_deref(), rule: &self.rule, note }
    }
}

impl<'a, R: Serialize> ExclusionDraft<'a, R> {
    /// With another rule, and with whichever of the site and the note is given. The empty name
    /// stands for every site.
    pub fn replacing(self, rule: &'a R, site: Option<&'a str>, note: Option<&'a str>) -> Self {
        let site = site.or(self.site).filter(|site| !site.is_empty());
        Self { site, rule, note: note.unwrap_or(self.note) }
    }

    fn columns(&self) -> [String; 3] {
        [storable(self.site.unwrap_or_default()), json(self.rule), storable(self.note.trim())]
    }
}
