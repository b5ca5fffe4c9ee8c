//! Attack detectors and their training.

pub mod cascade;
mod class;
pub mod classifier;
mod detector;
mod reader;

pub use class::Class;
pub use detector::{Detector, Hit, LoadError};
pub use reader::{Reader, Reads};
