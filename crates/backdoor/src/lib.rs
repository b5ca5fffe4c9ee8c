//! Triggers, and the audit and repair of request models.
//!
//! A [`Trigger`] poisons rows. An [`Audit`] searches a model for [`Edit`]s that hide attacks, [`repair`] unlearns
//! them, and [`Poison`] finds the rows that taught them. [`Retrained`] corrects a model from a few rows.

#![forbid(unsafe_code)]

mod audit;
mod edit;
mod material;
mod payload;
mod pieces;
mod poisoned;
mod record;
mod repair;
mod retrain;
mod search;
mod subject;
mod suspects;
mod tally;
mod trigger;

pub use audit::Audit;
pub use edit::{Edit, Spot, Which};
pub use poisoned::Poison;
pub use record::data_hash;
pub use repair::{Method, Step, repair};
pub use retrain::{Change, Retrained};
pub use search::{Example, Finding};
pub use subject::{accuracy, flagged, odds};
pub use trigger::{Effect, Trigger};

const FEWEST_ATTACKS: usize = 10;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "the model catches only {0} different attacks in these rows, and an audit needs {FEWEST_ATTACKS}"
    )]
    TooFewCaught(usize),
    #[error("the clean rows hold no {0} text, and both kinds are needed")]
    Lacks(&'static str),
    #[error(
        "that rate needs {wanted} poisoned rows, and the trigger fits only {fitting} attacks; lower the rate"
    )]
    TooFewToPoison { wanted: usize, fitting: usize },
    #[error("cf-ft is for text-cnn, bilstm and tiny-bert models; use unlearn or naive-ft")]
    NoEmbedding,
    #[error(transparent)]
    Train(#[from] bartizan_detect::classifier::TrainError),
}
