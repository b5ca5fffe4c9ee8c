//! Layers, each with a forward and a backward pass.
//!
//! `forward` overwrites its output. `backward` adds to the parameters' gradients and overwrites the gradient of its
//! input, except where it says that it adds.

mod activation;
mod attention;
mod conv;
mod dense;
mod embedding;
mod first_attention;
mod lstm;
mod lstm_cell;
mod lstm_scoring;
mod norm;
mod pool;
mod transformer;

pub use activation::{Dropout, elu, elu_backward, relu, relu_backward};
pub use conv::Conv1d;
pub use dense::Dense;
pub use embedding::Embedding;
pub use lstm::{Lstm, LstmState};
pub use norm::{LayerNorm, NormState};
pub use pool::MaxPool;
pub use transformer::{Outputs, Transformer, TransformerShape, TransformerState};
