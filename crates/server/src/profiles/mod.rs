//! The site profile in a running firewall: what becomes of an anomaly, and learning from traffic.

mod decisions;
mod drift;
mod learning;
mod sampler;
mod stored;
mod summary;

pub use decisions::{dismiss, forget, relearn};
pub use drift::DriftMonitor;
pub use learning::LiveLearner;
pub use stored::{ProfileFile, StoredProfiles};
pub use summary::ProfileSummary;
