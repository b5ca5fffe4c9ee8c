//! `bartizan serve` and its companions, through the real binary on loopback.

mod admin;
mod alerts;
mod behaviour;
mod bodies;
mod clients;
mod dashboard;
mod edge;
mod evasion;
mod events;
mod exclusions;
mod explain;
mod forward_auth;
mod forwarding;
mod http2;
mod models;
mod operations;
mod pages;
mod profiles;
mod review;
#[path = "../rig/mod.rs"]
mod rig;
mod rules;
mod sharing;
mod tls;
mod upstream;
mod verdicts;
