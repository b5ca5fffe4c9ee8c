//! One HTTP request as the decoded fields that an application would read.
//!
//! An [`Extractor`] is fed in pieces and does no I/O, so it serves a socket and a file alike.

mod extractor;
mod field;
mod limits;
mod request;

pub use extractor::Extractor;
pub use field::{Field, FieldSink, Place};
pub use limits::{Exceeded, Limits};
pub use request::Request;
