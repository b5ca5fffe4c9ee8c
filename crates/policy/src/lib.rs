//! The verdict on a request. `serve`, forward-auth, `scan` and `eval` all get theirs here.
//!
//! A [`Policy`] finds the [`Route`] that a request takes, and an [`Inspection`] reads the request
//! under that route's exclusions and [`Rule`]s. [`AccessControl`] keeps rate limits and bans, and
//! the [`Tracker`] finds clients that scan or guess passwords. The crate does no I/O, and the clock
//! is passed in.
//!
//! ```
//! use std::sync::Arc;
//!
//! use bartizan_detect::Detector;
//! use bartizan_policy::{Policy, Verdict};
//!
//! let policy = Policy::new(Arc::new(Detector::embedded()));
//! assert_eq!(policy.judge_value(b"O'Reilly books on SQL"), Verdict::Clean);
//! assert!(matches!(policy.judge_value(b"' OR 1=1 -- "), Verdict::Attack(_)));
//! ```

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod access;
mod behaviour;
mod bias;
mod clients;
mod counted_values;
mod crowdsec;
mod events;
mod exclusion;
mod explain;
mod inspection;
mod judge;
mod matcher;
mod mixed;
mod mode;
mod pattern;
mod policy;
mod proposal;
mod rate_limit;
mod referer;
mod request_head;
mod review;
mod rules;
mod secrets;
mod site;
mod table;
mod template;
mod two_signals;
mod verdict;
mod worst_span;

pub use access::{AccessControl, Ban, PendingCounts, Refusal};
pub use behaviour::{
    Cause, Checks, ChecksTable, Conduct, Credentials, CredentialsReader, Hold, MissingPath, Sender,
    Tracker,
};
pub use clients::{Client, ClientData, Clients, Geography, Networks};
pub use counted_values::CountedValues;
pub use crowdsec::{Unsupported, virtual_patches};
pub use events::{typed_endpoint, with_group_keys};
pub use exclusion::{Exclusion, Flagged};
pub use explain::ScoredField;
pub use inspection::{Conclusion, Inspection};
pub use mode::{Mode, Sensitivity};
pub use pattern::{HostPattern, PatternError, RoutePattern};
pub use policy::{Policy, Route};
pub use proposal::{Proposal, ProposalError};
pub use rate_limit::Allowance;
pub use request_head::{Headers, RequestHead};
pub use review::{Group, Review, Traffic};
pub use rules::{Action, Denial, RateLimit, Rule};
pub use site::{Limits, Settings, Site, SiteExclusion};
pub use template::route_template;
pub use verdict::{Verdict, anomaly_finding};
