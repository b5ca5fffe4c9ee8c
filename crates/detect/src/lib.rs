//! Attack detectors and their training.

pub mod cascade;
mod class;
pub mod classifier;
mod detector;
mod reader;

pub use class::Class;
pub use detector::{Audited, Detector, Hit, LoadError, Model};
pub use reader::{Reader, Reads};
