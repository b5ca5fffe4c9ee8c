//! `bartizan serve` and its companions, through the real binary on loopback.

mod bodies;
mod clients;
mod forward_auth;
mod forwarding;
mod operations;
#[path = "../rig/mod.rs"]
mod rig;
mod tls;
mod upstream;
mod verdicts;
