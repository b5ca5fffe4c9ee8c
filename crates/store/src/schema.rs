//! Brings a database to this release's tables. sqlx's own migrator takes no lock on SQLite, where
//! several processes may start at once.

use sqlx::{AnyPool, Executor};

use crate::{Error, Result};

/// A database's version is the number of these that it has had. Add to the list; never edit one.
const MIGRATIONS: &[&str] = &[include_str!("../migrations/1.sql")];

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
    "pages",
    "page_versions",
    "page_files",
    "profile",
    "sample",
    "enforced",
    "releases",
];

const VERSION: &str = "SELECT coalesce(max(version), 0) FROM bartizan_versions";

pub(crate) async fn migrate(pool: &AnyPool, is_sqlite: bool) -> Result<()> {
    let known = MIGRATIONS.len() as i64;
    let mut connection = pool.acquire().await?;
    let found = sqlx::query_scalar::<_, i64>(VERSION).fetch_one(&mut *connection).await;
    drop(connection);
    if found.is_ok_and(|found| found == known) {
        return Ok(());
    }

    let mut change = pool.begin_with(if is_sqlite { "BEGIN IMMEDIATE" } else { "BEGIN" }).await?;
    if !is_sqlite {
        change.execute("SELECT pg_advisory_xact_lock(8480)").await?;
    }
    change.execute("CREATE TABLE IF NOT EXISTS bartizan_versions (version BIGINT)").await?;
    let found: i64 = sqlx::query_scalar(VERSION).fetch_one(&mut *change).await?;
    if found > known {
        return Err(Error::OtherVersion { found, known });
    }
    for (version, script) in (1_i64..).zip(MIGRATIONS).filter(|&(version, _)| version > found) {
        change.execute(*script).await.map_err(|error| {
            let is_taken = version == 1 && error.to_string().contains("already exists");
            if is_taken { Error::OtherKind } else { error.into() }
        })?;
        let record = sqlx::query("INSERT INTO bartizan_versions VALUES ($1)").bind(version);
        record.execute(&mut *change).await?;
    }
    Ok(change.commit().await?)
}
