//! Learns what is normal for each endpoint of a site, and finds the requests that are not.
//!
//! An [`Observer`] turns a request into an [`Observation`], which holds the shape of each value and
//! never the value. A [`Learner`] keeps a bounded sample of them and fits a [`Profile`]. A
//! [`Check`] compares one request with that profile and yields an [`Anomaly`], and a [`DriftDetector`]
//! says what a live firewall does about it. A check also yields each [`Breach`], which is half the
//! evidence for an injection.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod anomaly;
mod breach;
mod check;
mod deviation;
mod drift;
mod endpoint;
mod file;
mod fit;
mod forget;
mod learner;
mod observation;
mod overview;
pub mod paper;
mod parameter;
mod profile;
mod progress;
mod read;
mod redact;
mod relearn;
mod visit;

pub use anomaly::Anomaly;
pub use breach::Breach;
pub use check::Check;
pub use deviation::{AttackKind, Deviation, Feature};
pub use drift::{Drift, DriftDetector, Response};
pub use endpoint::{EndpointId, ProposedExclusion};
pub use forget::Forgotten;
pub use learner::{Learner, Tally};
pub use observation::{Detail, Observation, Observer, client_key};
pub use overview::{EndpointView, ParameterView, SiteView};
pub use profile::Profile;
pub use progress::CheckView;
pub use read::Head;
pub use visit::{ClientDigest, ValueDigest, Visit};
