//! Models in the store, and whether one may be put in force.

use bartizan_detect::{Audited, Detector};
use bartizan_ml::{ModelError, ModelFile};
use bartizan_store::{Store, Trial};
use serde::Deserialize;

use crate::SetupError;

/// A candidate may newly block one in this many of the requests that pass now.
const TOLERATED: u64 = 100;

/// The objections to a promotion that the operator has overruled.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Overrides {
    /// Its audit found a backdoor.
    pub allow_backdoored: bool,
    /// It [blocks much](blocks_much) of what passes now.
    pub force: bool,
}

/// Why a model was not promoted.
#[derive(Debug, thiserror::Error)]
pub enum PromotionError {
    /// The database failed.
    #[error(transparent)]
    Store(#[from] bartizan_store::Error),
    /// The file is no model that this release reads.
    #[error(transparent)]
    Unreadable(#[from] ModelError),
    /// It may not be put in force.
    #[error(transparent)]
    Unfit(#[from] SetupError),
    /// Its trial speaks against it.
    #[error(
        "in shadow, this model would have blocked {} of the {} requests that passed: read them \
         with `bartizan model`, and give --force if they are attacks",
        .0.would_block, .0.passed
    )]
    BlocksMuch(Trial),
}

/// A model as the store holds it.
pub fn read(file: &[u8]) -> Result<Detector, ModelError> {
    Detector::from_file(&ModelFile::from_bytes(file, Detector::KIND, Detector::VERSION)?)
}

/// Puts a model in force, and returns what [`Store::promote`] does.
pub async fn promote(
    store: &Store,
    name: &str,
    file: &[u8],
    overrides: Overrides,
) -> Result<Option<i64>, PromotionError> {
    vet(&read(file)?, overrides.allow_backdoored)?;
    match store.latest_trial().await? {
        Some(trial) if trial.model.is_of(file) && blocks_much(&trial) && !overrides.force => {
            Err(PromotionError::BlocksMuch(trial))
        }
        _ => Ok(store.promote(Some((name, file))).await?),
    }
}

/// Whether the candidate would block so much more that it is likely to be blocking customers, as a
/// model does that was trained on poisoned labels.
pub fn blocks_much(trial: &Trial) -> bool {
    trial.would_block > (trial.passed / TOLERATED).max(1)
}

/// Which model is in force, and what became of any trial, just after that model has changed.
pub async fn describe_change(store: &Store) -> bartizan_store::Result<String> {
    let in_force = store.promoted().await?;
    let in_force = in_force.map_or("The configured model".into(), |model| model.to_string());
    let trial =
        store.trial().await?.map(|it| format!(" The trial of {} goes on, against it.", it.model));
    Ok(format!("{in_force} is in force.{}", trial.unwrap_or_default()))
}

/// Whether a model may be put in force.
pub(crate) fn vet(detector: &Detector, allow_backdoored: bool) -> Result<(), SetupError> {
    let is_refused = detector.audited() == Audited::Backdoored && !allow_backdoored;
    if is_refused { Err(SetupError::Backdoored) } else { Ok(()) }
}

/// What the operator should know about a model in force.
pub(crate) fn warnings(detector: &Detector) -> impl Iterator<Item = String> {
    let audit = match detector.audited() {
        Audited::Clean => None,
        Audited::Backdoored => Some("the audit found a backdoor in the model in force"),
        Audited::Never => Some(
            "the model in force was never audited for backdoors: try `bartizan audit MODEL \
             --clean FILE`",
        ),
    };
    audit.map(str::to_owned).into_iter().chain(detector.warning())
}
