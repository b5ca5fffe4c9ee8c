pub type Result<T> = std::result::Result<T, Error>;

/// A fault of ours or of the operator's. A page that cannot be fetched is a verdict instead.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] bartizan_store::Error),
    #[error(transparent)]
    Baseline(#[from] bartizan_pages::BaselineError),
    #[error("a page's record is damaged: {0}")]
    Record(#[from] serde_json::Error),
    #[error("a page's stored file is damaged: {0}")]
    File(#[from] std::io::Error),
    #[error("cannot make requests: {0}")]
    Client(#[from] reqwest::Error),
    #[error("cannot render with {0}")]
    Browser(String),
    #[error("the sitemap {url} cannot be read: {reason}")]
    Sitemap { url: String, reason: String },
    #[error("{0} has never been checked with this database")]
    UnknownPage(String),
    #[error("{url} has no version {number}")]
    UnknownVersion { url: String, number: i64 },
    #[error("version {number} of {url} holds no page to accept")]
    NothingToAccept { url: String, number: i64 },
}
