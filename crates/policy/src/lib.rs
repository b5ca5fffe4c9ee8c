//! Configuration, and the one verdict on a request.

mod inspection;
mod policy;
mod verdict;

pub use inspection::Inspection;
pub use policy::Policy;
pub use verdict::{Finding, Verdict};
