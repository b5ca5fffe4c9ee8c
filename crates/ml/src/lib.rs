//! Layers, optimisers, metrics and the model file.
//!
//! A network owns its [`Params`] and a few [`layers`], and implements [`Network`]. Every layer works on a batch of
//! sequences laid end to end in one [`Matrix`], so nothing is padded; the matrices belong to the caller and are reused.
//! `tests/conv_network.rs` shows a whole network.

#![warn(missing_docs)]

mod adam;
pub mod evaluation;
pub mod forest;
mod gradient_check;
mod gradients;
pub mod hmm;
mod kernel;
pub mod layers;
mod loss;
mod matrix;
pub mod metrics;
mod model_file;
mod network;
mod optimiser;
mod params;
pub mod perceptron;
mod sparse;
pub mod svm;
mod train;

pub use fastrand::Rng;
pub use gradient_check::{GradientMismatch, check_gradients};
pub use gradients::Gradients;
pub use loss::{argmax, softmax};
pub use matrix::{Layout, Matrix};
pub use model_file::{Element, ModelError, ModelFile};
pub use network::{Example, Network, Noise, map_batches, predict};
pub use optimiser::TrainOptions;
pub use params::{Init, ParamId, Params};
pub use sparse::SparseRows;
pub use train::{Epoch, History, Progress, Score, evaluate, split, train};
