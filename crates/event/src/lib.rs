//! What Bartizan records about a request: the one [`Finding`] and the one [`Event`] that the log,
//! the metrics, the database and the dashboard share.
//!
//! A client chooses most of an event's text. [`mask`] takes secrets out before an event is made,
//! and [`printable`] makes the rest safe for a terminal.

#![warn(missing_docs)]

mod class;
mod endpoint;
mod event;
mod finding;
pub mod mask;
mod terminal;
mod time;

pub use class::{Class, UnknownClass};
pub use endpoint::EndpointId;
pub use event::{
    Detail, Event, EventGroup, GroupedEvent, History, Outcome, Reason, new_id, subscriber,
};
pub use finding::{Context, Finding};
pub use terminal::{printable, printable_json, printable_lines};
pub use time::{InvalidTime, Time, millis};
