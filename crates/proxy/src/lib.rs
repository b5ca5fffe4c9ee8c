//! The reverse proxy, and the forward-auth and mirror services that share its verdict.
//!
//! Each worker thread runs its own event loop and keeps its own connections to the application, so
//! a request stays on one task and one core. `exchange` is the path that every request takes.

#![forbid(unsafe_code)]

mod admin;
mod case;
mod client;
mod console;
mod control;
mod demo;
mod error;
mod event;
mod exchange;
mod forward_auth;
mod gate;
mod http;
mod intake;
mod journal;
mod listeners;
mod metrics;
mod objection;
mod page;
mod profiles;
mod server;
mod settings;
mod shadow;
mod spool;
mod steering;
mod tls;
mod upkeep;
mod upstream;
mod watching;
mod worker;

pub use console::{Console, Dashboard, SiteStatus};
pub use error::SetupError;
pub use listeners::ADMIN_ADDRESS_FILE;
pub use profiles::{ProfileFile, Survey, relearn};
pub use server::Server;
pub use settings::Setup;
pub use steering::{read_model, vet};
