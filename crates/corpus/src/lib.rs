//! Logs, captures and labelled files as streams of requests and rows.
//!
//! A [`Source`] cuts a file into [`Batch`]es, which any thread can parse into [`Entry`]s.
//! A [`Dataset`] holds labelled [`Row`]s in memory.

mod batch;
mod entry;
mod error;
mod input;
mod label;
mod labelled;
mod pages;
mod parse;
mod row;
mod split;
mod stored;

pub use batch::{Batch, RECORD_LIMIT};
pub use entry::{Entry, Shown};
pub use error::{Error, Fault, Skipped, Unreadable};
pub use input::files_under;
pub use label::LabelRule;
pub use labelled::{Dataset, Hints, read_labelled, read_unlabelled};
pub use pages::{PageRow, PageVersion, holds_pages, map_pages, read_versions};
pub use row::{Content, Row};
pub use split::Source;
pub use stored::StoredRow;
