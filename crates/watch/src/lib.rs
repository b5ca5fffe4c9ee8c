//! Fetching and scheduling of watched pages, their history, and the shield.
//!
//! A [`Watcher`] fetches pages and writes what it finds in a [`Ledger`], which keeps baselines and
//! history in the database and raises alerts. A [`Shield`] judges responses on their way to
//! visitors, and writes in the same ledger.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod accept;
mod alarm;
mod copy;
mod error;
mod fetch;
mod history;
mod ledger;
mod metrics;
mod settings;
mod shield;
mod status;
mod watcher;

pub use accept::Acceptance;
pub use copy::Copy;
pub use error::{Error, Result};
pub use fetch::{Fetched, Fetcher, TOKEN_HEADER};
pub use history::{DiffLine, History, Version};
pub use ledger::Ledger;
pub use settings::{InvalidUrl, PageUrl, Settings};
pub use shield::{Exchange, Guard, Headers, Shield};
use status::Status;
pub use status::{Report, ShieldReport};
pub use watcher::Watcher;

/// Runs work that keeps a core or a disk busy, off the threads that serve sockets.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(done) => done,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The runtime is shutting down, and will drop this task.
        Err(_) => std::future::pending().await,
    }
}
