//! Events and shared state in a database. Every query runs on SQLite and on PostgreSQL.
//!
//! Requests never wait here: they hand events to a [`Recorder`], which writes them in batches.
//! Each change to shared state, such as a new exclusion, belongs to a [`Topic`]. Every process
//! follows the topics with [`Changes`].

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod acme;
mod batch;
mod changes;
mod claims;
mod clients;
mod connection;
mod enforcement;
mod error;
mod event;
mod exclusions;
mod feedback;
mod filter;
mod groups;
mod hits;
mod keys;
mod models;
mod outbox;
mod pages;
mod pool;
mod postgres;
mod profiles;
mod recorder;
mod retention;
mod schema;
mod search;
mod sites;
mod sql;
mod sqlite;
mod store;
mod subnet;
mod summary;
mod tallies;
mod transfer;
mod trial;

use bartizan_event::{Event, Outcome, Time, new_id};

pub use changes::{Changes, Topic};
pub use clients::{Allowed, StoredHold};
pub use enforcement::StoredRelease;
pub use error::{Error, Result};
pub use exclusions::{ExclusionDraft, StoredExclusion};
pub use feedback::{Feedback, Label, Unteachable};
pub use filter::Filter;
pub use hits::{Hits, Usage};
pub use models::{ModelName, Promotion};
pub use pages::{PageChange, StoredPage};
pub use postgres::UrlError;
pub use profiles::{Fit, ProfileOrigin, Revision, StoredProfile};
pub use recorder::{EVENTS_A_MINUTE, Progress, Recorder, RequestCounter};
pub use retention::Retention;
pub use search::{Cursor, Found};
pub use sqlite::sqlite_file;
pub use store::Store;
pub use subnet::Subnet;
pub use summary::Count;
pub use tallies::{Bar, Period, Subject};
pub use trial::{Change, Difference, Trial};
