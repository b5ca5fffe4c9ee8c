//! Logs, captures and labelled files as streams of requests and rows.

mod error;
mod input;
mod label;
mod labelled;
mod row;
mod stored;

pub use error::Error;
pub use input::files_under;
pub use labelled::{read_labelled, read_unlabelled};
pub use row::{Content, Row};
