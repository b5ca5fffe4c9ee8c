//! Events and shared state in a database. Every query runs on SQLite and on PostgreSQL.
//!
//! Requests never wait here: they hand events to a [`Recorder`], which writes them in batches.
//! Whoever changes shared state names its [`Topic`], and every process hears of it by [`Changes`].

#![forbid(unsafe_code)]

mod bans;
mod batch;
mod changes;
mod claims;
mod enforcement;
mod error;
mod event;
mod exclusions;
mod feedback;
mod models;
mod pages;
mod profiles;
mod recorder;
mod report;
mod retention;
mod schema;
mod search;
mod sql;
mod store;
mod tallies;
mod time;
mod transfer;
mod trial;

pub use changes::{Changes, Topic};
pub use enforcement::StoredRelease;
pub use error::{Error, Result};
pub use event::{Context, Event, Outcome, new_id, subscriber};
pub use exclusions::{Coverage, StoredExclusion};
pub use feedback::{Feedback, Label};
pub use models::{ModelName, Promotion};
pub use pages::{PageChange, StoredPage};
pub use profiles::{Fit, ProfileOrigin, StoredProfile};
pub use recorder::{EVENTS_A_MINUTE, Progress, Recorder};
pub use report::{Group, Report, Scope};
pub use search::{Cursor, Filter, Found};
pub use store::Store;
pub use tallies::{Bar, Period, Subject};
pub use time::Time;
pub use trial::{Change, Difference, Trial};
