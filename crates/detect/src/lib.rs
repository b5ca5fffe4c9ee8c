//! Attack detectors and their training.

pub mod cascade;
mod class;
mod detector;

pub use class::Class;
pub use detector::{Detector, Hit};
