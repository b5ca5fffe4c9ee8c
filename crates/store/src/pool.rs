//! A small pool of connections, and transactions on them.
//!
//! A connection comes back only when its work has succeeded. After an error, a timeout or a
//! cancellation it is dropped, which closes it and so rolls back. sqlx's pool would ping it first,
//! with no deadline, and reports every failure to open a connection as a timeout.

use std::mem;
use std::ops::{Deref, DerefMut};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use futures_util::{FutureExt, TryStreamExt};
use sqlx::{Any, AssertSqlSafe, Execute, Executor};
use sqlx_core::try_stream;
use tokio::sync::{Semaphore, SemaphorePermit, watch};

use crate::connection::{Connection, Results, Timeouts, rest_of_executor, within};
use crate::postgres::Server;

const CONNECTIONS: usize = 3;

/// Where the database is.
pub(crate) enum Location {
    Sqlite(PathBuf),
    Postgres(Box<Server>),
}

pub(crate) struct Pool {
    pub location: Location,
    /// Counts the times that SQLite's file was found deleted or replaced.
    pub generation: watch::Sender<u64>,
    idle: Mutex<Vec<Connection>>,
    permits: Semaphore,
}

/// Runs each statement on any connection of the pool.
#[derive(Clone, Copy)]
pub(crate) struct Database<'p> {
    pool: &'p Pool,
    timeouts: Timeouts,
}

/// What a transaction is for.
#[derive(Clone, Copy)]
pub(crate) enum Access {
    /// One statement. SQLite needs no transaction for it, but PostgreSQL's timeouts do, and
    /// PgBouncer could otherwise send the parsing and the execution to different servers.
    Statement,
    /// Several reads that see the same state.
    Snapshot,
    /// SQLite takes the write lock at once, since upgrading a read lock fails if another writer
    /// came first.
    Write,
}

/// A connection with an open transaction. Dropping it rolls back.
pub(crate) struct Transaction<'p> {
    connection: Connection,
    pool: &'p Pool,
    generation: u64,
    needs_commit: bool,
    _permit: SemaphorePermit<'p>,
}

impl Pool {
    pub fn new(location: Location) -> Self {
        let (generation, idle) = Default::default();
        Self { location, generation, idle, permits: Semaphore::new(CONNECTIONS) }
    }

    pub fn database(&self) -> Database<'_> {
        Database { pool: self, timeouts: Timeouts::USUAL }
    }

    pub async fn close_idle(&self) {
        let idle = mem::take(&mut *self.idle());
        for connection in idle {
            connection.close().await;
        }
    }

    async fn connect(&self) -> sqlx::Result<Connection> {
        match &self.location {
            Location::Sqlite(file) => Connection::sqlite(file).await,
            Location::Postgres(server) => Connection::postgres(server).await,
        }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<'p> Database<'p> {
    /// The same, for statements that read a whole table.
    pub fn with_long_timeouts(self) -> Self {
        Self { timeouts: Timeouts::LONG, ..self }
    }

    pub fn is_sqlite(self) -> bool {
        matches!(self.pool.location, Location::Sqlite(_))
    }

    pub async fn begin(self, access: Access) -> sqlx::Result<Transaction<'p>> {
        let pool = self.pool;
        let permit = pool.permits.acquire().map(|it| it.map_err(|_| sqlx::Error::PoolClosed));
        let _permit = within(Timeouts::USUAL.statement * 2, permit).await?;
        let (generation, opening) = (*pool.generation.borrow(), self.opening(access));
        loop {
            let idle = pool.idle().pop();
            let is_reused = idle.is_some();
            let mut connection = match idle {
                Some(connection) => connection,
                None => pool.connect().await?,
            };
            connection.timeouts = Timeouts::USUAL;
            if let Some(statement) = opening.clone()
                && let Err(error) = connection.execute(AssertSqlSafe(statement)).await
            {
                if self.is_sqlite() || !is_reused {
                    return Err(error);
                }
                // The server has restarted or the network has changed, for the others too.
                pool.idle().clear();
                if matches!(error, sqlx::Error::PoolTimedOut) {
                    return Err(error);
                }
                continue;
            }
            connection.timeouts = self.timeouts;
            let needs_commit = opening.is_some();
            return Ok(Transaction { connection, pool, generation, needs_commit, _permit });
        }
    }

    /// The timeouts are set for each transaction, since behind PgBouncer there is no session.
    fn opening(self, access: Access) -> Option<String> {
        let begin = match (self.is_sqlite(), access) {
            (true, Access::Statement) => return None,
            (true, Access::Snapshot) => return Some("BEGIN".into()),
            (true, Access::Write) => return Some("BEGIN IMMEDIATE".into()),
            (false, Access::Snapshot) => "BEGIN ISOLATION LEVEL REPEATABLE READ",
            (false, _) => "BEGIN",
        };
        Some(format!(
            "{begin}; SET LOCAL statement_timeout = {};
            SET LOCAL idle_in_transaction_session_timeout = {}",
            self.timeouts.statement.as_millis(),
            self.timeouts.idle.as_millis()
        ))
    }
}

impl Transaction<'_> {
    pub async fn commit(mut self) -> sqlx::Result<()> {
        if self.needs_commit {
            self.connection.execute("COMMIT").await?;
        }
        if self.generation == *self.pool.generation.borrow() {
            self.pool.idle().push(self.connection);
        }
        Ok(())
    }
}

impl Deref for Transaction<'_> {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

impl DerefMut for Transaction<'_> {
    fn deref_mut(&mut self) -> &mut Connection {
        &mut self.connection
    }
}

impl<'p> Executor<'p> for Database<'p> {
    rest_of_executor!('p);

    fn fetch_many<'e, 'q: 'e, E: 'q + Execute<'q, Any>>(self, query: E) -> Results<'e>
    where
        'p: 'e,
    {
        Box::pin(try_stream! {
            let mut transaction = self.begin(Access::Statement).await?;
            let mut results = transaction.fetch_many(query);
            while let Some(result) = results.try_next().await? {
                r#yield!(result);
            }
            drop(results);
            transaction.commit().await
        })
    }
}

/// Without the location, which may hold a password.
impl std::fmt::Debug for Database<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Database").finish_non_exhaustive()
    }
}
