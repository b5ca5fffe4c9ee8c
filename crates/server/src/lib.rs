//! The running firewall. It joins the proxy, the policy and the store.
//!
//! A request's way: the proxy asks `firewall`, which starts a `transaction`. That runs access
//! control and the `inspection`, and counts the client's `behaviour`. A `rejection` becomes the block
//! page or the challenge that earns a `pass`, and an event for `logging`, `metrics` and the store.
//!
//! The main thread does the rest: `reload` puts new `settings` in force, `dynamic_config` follows
//! the database, and `background` writes events, raises alerts and learns.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod access_log;
mod acme;
mod admin;
mod background;
mod behaviour;
pub mod clients;
pub mod deployment;
mod dynamic_config;
mod error;
pub mod exclusions;
mod explain;
mod firewall;
mod forward_auth;
mod histories;
mod inspection;
mod line_writer;
mod listeners;
mod logging;
mod metrics;
pub mod models;
mod pass;
mod profiles;
mod rejection;
mod reload;
pub mod review;
mod server;
mod settings;
mod shadow;
mod shortage;
mod site;
pub mod sites;
mod state;
mod transaction;
mod trusted_proxies;
mod watching;

pub use admin::{AdminHandle, Dashboard, serve_metrics};
pub use dynamic_config::StoredOverrides;
pub use error::{Error, SetupError};
pub use explain::{DryRun, Explanation};
pub use listeners::{ADMIN_ADDRESS_FILE, DEFAULT_ADDRESS};
pub use profiles::{ProfileFile, ProfileSummary, dismiss, forget, relearn};
pub use server::Server;
pub use settings::Setup;
pub use shadow::difference;
