//! Brings a database to this release's tables. sqlx's own migrator takes no lock on SQLite, where
//! several processes may start at once.

use sqlx::Executor;

use crate::pool::{Access, Database};
use crate::{Error, Result};

/// A database's version is the number of these that it has had. Add to the list; never edit one.
const MIGRATIONS: &[&str] =
    &[include_str!("../migrations/1.sql"), include_str!("../migrations/2.sql")];

/// Every table that holds data, for moving a database whole.
pub(crate) const TABLES: &[&str] = &[
    "events",
    "tallies",
    "writers",
    "claims",
    "exclusions",
    "feedback",
    "models",
    "promotions",
    "trial",
    "differences",
    "bans",
    "holds",
    "lifts",
    "allowed",
    "modes",
    "deployment",
    "hits",
    "shared_keys",
    "pages",
    "page_versions",
    "page_files",
    "profile",
    "sample",
    "enforced",
    "releases",
    "histories",
    "outbox",
    "acme",
];

const VERSION: &str = "SELECT coalesce(max(version), 0) FROM bartizan_versions";

pub(crate) async fn migrate(database: Database<'_>) -> Result<()> {
    let known = MIGRATIONS.len() as i64;
    let mut first_look = database.begin(Access::Statement).await?;
    let found = sqlx::query_scalar::<_, i64>(VERSION).fetch_one(&mut *first_look).await;
    if found.is_ok_and(|found| found == known) {
        return Ok(first_look.commit().await?);
    }
    drop(first_look);

    let mut change = database.with_long_timeouts().begin(Access::Write).await?;
    if !database.is_sqlite() {
        change.execute("SELECT pg_advisory_xact_lock(8480)").await?;
    }
    change.execute("CREATE TABLE IF NOT EXISTS bartizan_versions (version BIGINT)").await?;
    let found: i64 = sqlx::query_scalar(VERSION).fetch_one(&mut *change).await?;
    if found > known {
        return Err(Error::OtherVersion { found, known });
    }
    for (version, script) in (1_i64..).zip(MIGRATIONS).filter(|&(version, _)| version > found) {
        change.execute(*script).await.map_err(|error| {
            // A table that exists already is SQLITE_ERROR, or PostgreSQL's duplicate_table.
            let code = error.as_database_error().and_then(|error| error.code());
            let is_taken = version == 1 && matches!(code.as_deref(), Some("1" | "42P07"));
            if is_taken { Error::OtherKind } else { error.into() }
        })?;
        let record = sqlx::query("INSERT INTO bartizan_versions VALUES ($1)").bind(version);
        record.execute(&mut *change).await?;
    }
    Ok(change.commit().await?)
}
