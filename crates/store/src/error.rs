use std::io;
use std::path::PathBuf;

use crate::UrlError;

/// The result of a call to the store.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call to the store failed.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what it is")]
pub enum Error {
    #[error(transparent)]
    Url(#[from] UrlError),
    #[error("cannot write to {}: {cause}; name another folder with --data-dir", path.display())]
    Folder { path: PathBuf, cause: io::Error },
    #[error(
        "there is no database at {}: start `serve` first, and give the --config or --data-dir that it has",
        .0.display()
    )]
    Missing(PathBuf),
    #[error("cannot read {}: {cause}; run this as the user that runs `serve`", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("the database holds another program's tables: give Bartizan an empty one")]
    OtherKind,
    #[error("the database has format version {found}, and this release reads up to {known}")]
    OtherVersion { found: i64, known: i64 },
    #[error("the database does not answer")]
    Unreachable,
    #[error("the connection to the database failed: {0}")]
    Connection(io::Error),
    #[error("the database is locked by another client, or too slow: {0}")]
    Busy(String),
    #[error("the database's disk is full: {0}")]
    Full(String),
    #[error("the database's files cannot be read or written, as on a full or failing disk: {0}")]
    Disk(String),
    #[error("the database is corrupt ({0}): restore a backup, or move it away to start afresh")]
    Corrupt(String),
    #[error("the database failed: {0}")]
    Database(sqlx::Error),
    #[error("the database holds a damaged row: {0}")]
    Damaged(#[from] serde_json::Error),
    /// What was asked cannot be done, for a reason that the operator can act on.
    #[error("{0}")]
    Refused(String),
    /// What was asked was meant for a state that has changed since.
    #[error("{0}, so nothing was changed")]
    Stale(&'static str),
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        let report = match error {
            sqlx::Error::PoolTimedOut => return Self::Unreachable,
            sqlx::Error::Io(cause) => return Self::Connection(cause),
            sqlx::Error::Database(ref report) => report,
            _ => return Self::Database(error),
        };
        let (code, message) = (report.code().unwrap_or_default(), report.message().to_owned());
        // The low byte of an extended result code is the primary one.
        let sqlite = report.try_downcast_ref::<sqlx::sqlite::SqliteError>();
        let sqlite = sqlite.and_then(|_| code.parse::<u32>().ok()).map(|code| code & 0xff);
        match (sqlite, &*code) {
            (Some(5 | 6), _) | (None, "55P03" | "57014") => Self::Busy(message),
            (Some(13), _) | (None, "53100") => Self::Full(message),
            (Some(8 | 10 | 14), _) | (None, "58030") => Self::Disk(message),
            (Some(11 | 26), _) | (None, "XX001" | "XX002") => Self::Corrupt(message),
            _ => Self::Database(error),
        }
    }
}

impl Error {
    /// The kind of failure in one word, for a metric's label.
    pub fn cause(&self) -> &'static str {
        match self {
            Self::Unreachable | Self::Connection(_) => "unreachable",
            Self::Busy(_) => "busy",
            Self::Full(_) => "full",
            Self::Disk(_) | Self::Folder { .. } | Self::Unreadable { .. } => "disk",
            Self::Corrupt(_) | Self::Damaged(_) => "corrupt",
            _ => "other",
        }
    }

    pub(crate) fn refused(why: impl Into<String>) -> Self {
        Self::Refused(why.into())
    }
}
