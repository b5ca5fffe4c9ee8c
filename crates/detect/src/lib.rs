//! Attack detectors and their training.

pub mod cascade;
mod class;
mod detector;
mod reader;

pub use class::Class;
pub use detector::{Detector, Hit};
pub use reader::{Reader, Reads};
