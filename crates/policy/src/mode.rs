//! How strictly a site is guarded.

use std::fmt;

use bartizan_detect::Detector;
use serde::{Deserialize, Serialize};

/// What is done about an attack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// It is refused.
    #[default]
    Block,
    /// It is recorded, and passes.
    Monitor,
}

impl fmt::Display for Mode {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(["block", "monitor"][*self as usize])
    }
}

/// The trade between missed attacks and false alarms.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sensitivity {
    /// Fewer false alarms.
    Low,
    /// The model's own threshold.
    #[default]
    Normal,
    /// Fewer missed attacks.
    High,
}

impl Sensitivity {
    /// The score from which a span is an attack.
    pub fn threshold(self) -> f32 {
        match self {
            Self::Low => 0.8,
            Self::Normal => Detector::THRESHOLD,
            Self::High => 0.25,
        }
    }
}
