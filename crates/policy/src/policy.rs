use std::sync::Arc;

use bartizan_detect::Detector;
use bartizan_request::{Limits, Request};

use crate::{Inspection, Verdict};

/// A detector and the settings under which it judges.
pub struct Policy {
    pub(crate) detector: Arc<Detector>,
    pub(crate) limits: Limits,
}

impl Policy {
    pub fn new(detector: Arc<Detector>) -> Self {
        Self { detector, limits: Limits::default() }
    }

    /// The verdict on a request that is already in memory.
    pub fn judge(&self, request: &Request) -> Verdict {
        let mut inspection =
            Inspection::begin(self, &request.method, &request.target, request.header_pairs());
        inspection.body(&request.body);
        inspection.finish()
    }

    /// The verdict on a request whose one parameter is `value`.
    pub fn judge_value(&self, value: &[u8]) -> Verdict {
        Inspection::of_value(self, value).finish()
    }
}
