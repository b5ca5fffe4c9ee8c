//! One connection to either kind of database, on which no statement can wait for ever.
//!
//! It stands in for sqlx's `AnyConnection`, which has no deadline and always sends a start-up
//! parameter that PgBouncer refuses.

use std::fmt::Write;
use std::io::ErrorKind::ConnectionRefused;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryStreamExt;
use futures_util::stream::BoxStream;
use sqlx::any::{AnyQueryResult, AnyRow};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{Any, ConnectOptions, Either, Execute, Executor};
use sqlx_core::any::{AnyConnectionBackend, AnyValueKind};
use sqlx_core::try_stream;
use tokio::time::{Instant, sleep, timeout};

use crate::postgres::Server;

/// A commit survives the death of the process without waiting for the disk.
const SQLITE_SETTINGS: &str = "PRAGMA synchronous = NORMAL; PRAGMA journal_mode = WAL;
    PRAGMA journal_size_limit = 16000000; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -1000";

/// How long a PostgreSQL that is starting up is waited for.
const STARTUP_WAIT: Duration = Duration::from_secs(2);

/// Starts the six hexadecimal digits of a character that the database cannot hold.
const ESCAPE: char = '\u{1a}';

/// The results of a statement: its rows, and then a count.
pub(crate) type Results<'e> = BoxStream<'e, sqlx::Result<Either<AnyQueryResult, AnyRow>>>;

/// How long the database may take.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Timeouts {
    /// PostgreSQL cancels a statement after this long, whether it runs or waits for a lock.
    pub statement: Duration,
    /// PostgreSQL ends a transaction whose client is silent for this long, which frees its locks.
    /// It is the shorter, so that those who wait for the locks do not fail.
    pub idle: Duration,
}

impl Timeouts {
    pub const USUAL: Self =
        Self { statement: Duration::from_secs(10), idle: Duration::from_secs(5) };
    /// For statements that read a whole table.
    pub const LONG: Self = Self { statement: Duration::from_mins(5), idle: Duration::from_mins(1) };

    /// Our own limit on the wait for an answer, for when the server's cannot reach us.
    fn deadline(self) -> Duration {
        self.statement + Duration::from_secs(2)
    }
}

#[derive(Debug)]
pub(crate) struct Connection {
    backend: Box<dyn AnyConnectionBackend>,
    pub is_sqlite: bool,
    pub timeouts: Timeouts,
    /// The last character that the database's encoding is known to hold, if that is not Unicode.
    last_character: Option<char>,
}

impl Connection {
    pub async fn sqlite(file: &Path) -> sqlx::Result<Self> {
        let options = SqliteConnectOptions::new().filename(file).disable_statement_logging();
        let mut this = Self::new(Box::new(options.connect().await?), true);
        this.execute(SQLITE_SETTINGS).await?;
        Ok(this)
    }

    pub async fn postgres(server: &Server) -> sqlx::Result<Self> {
        let start = Instant::now();
        let is_starting = |error: &sqlx::Error| match error {
            sqlx::Error::Io(cause) => cause.kind() == ConnectionRefused,
            sqlx::Error::Database(error) => error.is_transient_in_connect_phase(),
            _ => false,
        };
        let backend = loop {
            match within(server.connect_timeout, server.options.connect()).await {
                Err(error) if is_starting(&error) && start.elapsed() < STARTUP_WAIT => {}
                outcome => break outcome?,
            }
            sleep(STARTUP_WAIT / 10).await;
        };
        let mut this = Self::new(Box::new(backend), false);
        let encoding = this.fetch_one("SHOW server_encoding").await?;
        this.last_character = match sqlx::Row::try_get::<String, _>(&encoding, 0)?.as_str() {
            "UTF8" | "SQL_ASCII" => None,
            "LATIN1" => Some('\u{ff}'),
            _ => Some('\u{7f}'),
        };
        Ok(this)
    }

    fn new(backend: Box<dyn AnyConnectionBackend>, is_sqlite: bool) -> Self {
        Self { backend, is_sqlite, timeouts: Timeouts::USUAL, last_character: None }
    }

    pub async fn close(self) {
        _ = within(self.timeouts.deadline(), self.backend.close()).await;
    }
}

/// The parts of sqlx's `Executor` that follow from `fetch_many`. Nothing prepares a statement.
macro_rules! rest_of_executor {
    ($own:lifetime) => {
        type Database = sqlx::Any;

        fn fetch_optional<'e, 'q: 'e, E: 'q + sqlx::Execute<'q, sqlx::Any>>(
            self,
            query: E,
        ) -> futures_util::future::BoxFuture<'e, sqlx::Result<Option<sqlx::any::AnyRow>>>
        where
            $own: 'e,
        {
            let rows = self.fetch_all(query);
            Box::pin(async { Ok(rows.await?.into_iter().next()) })
        }

        fn prepare_with<'e>(
            self,
            _: sqlx::SqlStr,
            _: &'e [sqlx::any::AnyTypeInfo],
        ) -> futures_util::future::BoxFuture<'e, sqlx::Result<sqlx::any::AnyStatement>>
        where
            $own: 'e,
        {
            let why = "behind PgBouncer, a prepared statement would not outlive its transaction";
            Box::pin(async { Err(sqlx::Error::InvalidArgument(why.into())) })
        }
    };
}
pub(crate) use rest_of_executor;

impl<'c> Executor<'c> for &'c mut Connection {
    rest_of_executor!('c);

    fn fetch_many<'e, 'q: 'e, E: 'q + Execute<'q, Any>>(self, mut query: E) -> Results<'e>
    where
        'c: 'e,
    {
        Box::pin(try_stream! {
            let (deadline, last_character) = (self.timeouts.deadline(), self.last_character);
            let mut arguments = query.take_arguments().map_err(sqlx::Error::Encode)?;
            if let (Some(last), Some(arguments)) = (last_character, &mut arguments) {
                arguments.values.0.iter_mut().for_each(|it| rewrite(it, |text| escape(text, last)));
            }
            let mut results = self.backend.fetch_many(query.sql(), self.is_sqlite, arguments);
            while let Some(mut result) = within(deadline, results.try_next()).await? {
                if let (Some(_), Either::Right(row)) = (last_character, &mut result) {
                    row.values.iter_mut().for_each(|value| rewrite(&mut value.kind, unescape));
                }
                r#yield!(result);
            }
            Ok(())
        })
    }
}

/// The outcome of `work`, or a timeout as sqlx reports one.
pub(crate) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = sqlx::Result<T>>,
) -> sqlx::Result<T> {
    timeout(limit, work).await.unwrap_or(Err(sqlx::Error::PoolTimedOut))
}

fn rewrite(value: &mut AnyValueKind, change: impl Fn(&str) -> String) {
    let changed = match value {
        AnyValueKind::Text(text) => change(text),
        AnyValueKind::TextSlice(text) => change(text),
        _ => return,
    };
    *value = AnyValueKind::Text(Arc::new(changed));
}

/// Clients choose the text of events, and one character that the database refused would fail their
/// whole batch on every try.
fn escape(text: &str, last: char) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character > last || character == ESCAPE {
            _ = write!(escaped, "{ESCAPE}{:06x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

fn unescape(text: &str) -> String {
    let mut parts = text.split(ESCAPE);
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let code = part.get(..6).and_then(|digits| u32::from_str_radix(digits, 16).ok());
        let (character, length) = code.and_then(char::from_u32).map_or((ESCAPE, 0), |it| (it, 6));
        plain.push(character);
        plain.push_str(&part[length..]);
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_comes_back_from_a_narrow_encoding() {
        let mut rng = fastrand::Rng::with_seed(1);
        let parts = ["a", "é", "中", "🦀", "\u{1a}", "004e2d"];
        for _ in 0..500 {
            let text = String::from_iter((0..6).map(|_| rng.choice(parts).unwrap()));
            let escaped = escape(&text, '\u{ff}');
            assert!(escaped.chars().all(|character| character <= '\u{ff}'));
            assert_eq!(unescape(&escaped), text);
        }
    }
}
