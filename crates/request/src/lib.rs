//! One HTTP request as the decoded fields that an application would read.
//!
//! An [`Extractor`] is fed in pieces and does no I/O, so it serves a socket and a file alike. It
//! shows each [`Field`] to a [`FieldSink`], such as an attack detector. Where applications disagree
//! on how to read something, it shows each reading, or reports an [`Ambiguity`] if no ordinary
//! client would send it. What fails to parse is shown as raw text.
//!
//! ```
//! use bartizan_request::{Extractor, Field, Limits, Role};
//!
//! let mut values = Vec::new();
//! let mut sink = |field: &Field<'_>| {
//!     if field.role == Role::Value {
//!         values.push(format!("{} = {}", field.label(), field.text.escape_ascii()));
//!     }
//! };
//! let mut extractor = Extractor::new(Limits::default());
//! extractor.head(b"/search?q=%253Cb%253E", [].into_iter(), &mut sink)?;
//! extractor.body(br#"{"user": {"na"#, &mut sink)?;
//! extractor.body(br#"me": "Ada"}}"#, &mut sink)?;
//! extractor.finish(&mut sink)?;
//! assert_eq!(values, ["path = /search", "query:q = <b>", "body:user.name = Ada"]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! In the source, `extractor` hands each part of the request to a parser (`form`, `cookie`, `json`,
//! `xml` or those in `body`). The parsers hand names and values to `emitter`, which removes each layer of
//! encoding with the functions in `decode` and calls the sink.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod address;
mod body;
mod budget;
mod bytes;
mod charset;
mod cookie;
mod decode;
mod decompress;
mod emitter;
mod error;
mod extractor;
mod field;
mod form;
mod header;
mod hosts;
mod json;
mod limits;
pub mod path;
mod rejoin;
mod request;
mod state;
mod steps;
pub mod target;
mod value_buffer;
mod verdict_cache;
mod xml;

pub use address::is_private;
pub use budget::WorkBudget;
pub use decompress::{DecompressError, decompress};
pub use error::{Ambiguity, ExtractError};
pub use extractor::Extractor;
pub use field::{Field, FieldSink, Place, Role};
pub use header::is_same_header;
pub use hosts::SiteHosts;
pub use limits::Limits;
pub use request::Request;
pub use steps::{Step, Steps};
pub use verdict_cache::{CacheScope, VerdictCache};
