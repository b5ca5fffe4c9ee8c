//! Logs, captures and labelled files as streams of requests and rows.

mod row;

pub use row::{Content, Row};
