//! Triggers, and the audit and repair of request models.
//!
//! A [`Trigger`] poisons rows. An [`Audit`] searches a model for [`Edit`]s that hide attacks, [`repair`] unlearns
//! them, and [`Poison`] finds the rows that taught them. [`ordinary_attacks`] finds the poison that would cause false
//! alarms. [`Trained`] trains or corrects a model, then audits it.

#![warn(missing_docs)]
#![forbid(unsafe_code)]

mod audit;
mod dataset;
mod edit;
mod ordinary;
mod payload;
mod poisoned;
mod record;
mod repair;
mod retrain;
mod scoring;
mod search;
mod suspects;
mod tokens;
mod training;
mod trigger;

pub use audit::Audit;
pub use edit::{Edit, Occurrence, Position};
pub use ordinary::ordinary_attacks;
pub use poisoned::{Poison, with_both_labels};
pub use record::data_hash;
pub use repair::{Method, Step, repair};
pub use retrain::Change;
pub use scoring::{accuracy, flagged, odds};
pub use search::{Example, Finding};
pub use training::{Start, Trained, TrainingPlan};
pub use trigger::{Effect, Trigger};

const FEWEST_ATTACKS: usize = 10;

/// Why an audit, a repair or training could not be done.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The model catches only this many of the attacks.
    #[error(
        "the model catches only {0} different attacks in these rows, and an audit needs {FEWEST_ATTACKS}"
    )]
    TooFewCaught(usize),
    /// The rows lack this label.
    #[error("the clean rows hold no {0} text, and both kinds are needed")]
    Lacks(&'static str),
    /// The trigger fits too few attacks for the poisoning rate.
    #[error(
        "that rate needs {wanted} poisoned rows, and the trigger fits only {fitting} attacks; lower the rate"
    )]
    TooFewToPoison {
        /// The poisoned rows that the rate needs.
        wanted: usize,
        /// The attacks that the trigger fits.
        fitting: usize,
    },
    /// The method needs token embeddings, which a cascade does not have.
    #[error("cf-ft is for text-cnn, bilstm and tiny-bert models; use unlearn or naive-ft")]
    NoEmbedding,
    /// A classifier could not learn from the rows.
    #[error(transparent)]
    Train(#[from] bartizan_detect::classifier::TrainError),
    /// A cascade could not learn from the rows.
    #[error(transparent)]
    TrainCascade(#[from] bartizan_detect::cascade::TrainError),
}
