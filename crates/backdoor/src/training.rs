//! A whole training run: fit or correct a model, measure it, audit it, and record its provenance.

use std::borrow::Cow;

use bartizan_corpus::Row;
use bartizan_detect::cascade::{self, Cascade, Variation};
use bartizan_detect::classifier::{BENIGN, Classifier, Labelled, Pretrained, Recipe};
use bartizan_detect::{Audited, Detector};
use bartizan_ml::metrics::{Confusion, Summary};
use bartizan_ml::{History, Progress};
use serde::Serialize;

use crate::retrain::Retrained;
use crate::{Audit, Change, Error, data_hash, flagged, ordinary_attacks};

/// The share of rows that a classifier is validated on, unless the plan gives one.
const HELD_OUT: f64 = 0.1;
/// The loss on fewer rows than this is too noisy to stop by.
const ENOUGH_TO_STOP_BY: usize = 50;

/// What a training run starts from.
pub enum Start {
    /// A new cascade, from random weights or from those of an earlier one.
    Cascade(Option<Box<Cascade>>),
    /// A new classifier, from random weights or from a pretrained BERT's.
    Classifier(Recipe, Option<Box<Pretrained>>),
    /// A trained model, which the rows correct.
    From(Detector),
}

/// The settings of a training run.
pub struct TrainingPlan {
    /// The seed, and the most epochs.
    pub options: cascade::TrainOptions,
    /// The share of rows held out. By default a new classifier holds out a tenth, and other runs none.
    pub validation: Option<f64>,
    /// Whether to search the result for backdoors, and the rows for ordinary text that is labelled an attack.
    pub audit: bool,
}

/// A model, and the figures of the run that trained it.
#[derive(Serialize)]
pub struct Trained {
    /// The model, with its provenance.
    #[serde(skip)]
    pub detector: Detector,
    /// How many rows it learned from.
    pub rows: usize,
    /// The scores of each epoch.
    pub history: History,
    /// Its accuracy on the held-out rows, if there were any.
    pub validation: Option<Summary>,
    /// What the audit found, if one ran.
    pub audit: Option<Audit>,
    /// Why the audit could not run. The model is still worth keeping.
    #[serde(skip)]
    pub audit_error: Option<Error>,
    /// The indexes of the given rows that are labelled as attacks and read like ordinary text, if an audit ran.
    #[serde(skip)]
    pub ordinary_attacks: Option<Vec<usize>>,
    /// How a corrected model differs from the one that it started from.
    pub change: Option<Change>,
}

type Report<'a> = &'a mut (dyn FnMut(Progress<'_>) + Send);

impl Trained {
    /// Trains on all cores. The same arguments give the same model.
    pub fn new(
        start: Start,
        rows: &[Row],
        plan: &TrainingPlan,
        progress: Report<'_>,
    ) -> Result<Self, Error> {
        let mut trained = match &start {
            Start::Classifier(recipe, pretrained) => {
                Self::classifier(recipe.clone(), pretrained.as_deref(), rows, plan, progress)?
            }
            Start::Cascade(_) | Start::From(_) => Self::by_rounds(&start, rows, plan, progress)?,
        };
        trained.ordinary_attacks = plan.audit.then(|| ordinary_attacks(rows));
        let accuracy = trained.validation.as_ref().and_then(|summary| summary.accuracy);
        trained.detector.provenance.extend([
            ("release".to_owned(), env!("CARGO_PKG_VERSION").into()),
            ("seed".to_owned(), plan.options.seed.into()),
            ("fine_tuned".to_owned(), matches!(start, Start::From(_)).into()),
            ("warm_start".to_owned(), matches!(start, Start::Cascade(Some(_))).into()),
            ("rows".to_owned(), trained.rows.into()),
            ("data_sha256".to_owned(), data_hash(rows).into()),
            ("epochs".to_owned(), trained.history.kept_epoch.into()),
            ("validation_accuracy".to_owned(), accuracy.into()),
        ]);
        Ok(trained)
    }

    fn classifier(
        recipe: Recipe,
        pretrained: Option<&Pretrained>,
        rows: &[Row],
        plan: &TrainingPlan,
        progress: Report<'_>,
    ) -> Result<Self, Error> {
        let labelled = Labelled::from_rows(rows, recipe.reads);
        let (training, held) =
            Labelled::hold_out(labelled, plan.validation.unwrap_or(HELD_OUT), plan.options.seed);
        let mut options = recipe.training_for(training.len());
        options.epochs = plan.options.epochs.unwrap_or(options.epochs);
        options.patience = options.patience.filter(|_| held.len() >= ENOUGH_TO_STOP_BY);
        let mut classifier = Classifier::starting_from(pretrained, recipe, &training)?;
        let history = classifier.fit(&training, &held, &options, progress)?;
        let validation = (!held.is_empty()).then_some(classifier.confusion(&held)?.summary());
        let detector = classifier.into();
        let audit = plan.audit.then(|| Audit::of_training(&detector, rows));
        Ok(Self { validation, ..Self::audited(detector, audit, training.len(), history) })
    }

    /// Trains a new cascade, or corrects a model. Neither stops by validation rows.
    fn by_rounds(
        start: &Start,
        rows: &[Row],
        plan: &TrainingPlan,
        progress: Report<'_>,
    ) -> Result<Self, Error> {
        let (rows, held) = split(rows, plan);
        let mut history = History::default();
        let progress = &mut |step: Progress<'_>| {
            if let Progress::Epoch(epoch) = step {
                history.epochs.push(epoch.clone());
                history.kept_epoch = epoch.number;
            }
            progress(step);
        };
        let (detector, audit, change) = if let Start::From(before) = start {
            let mut new = Retrained::new(before, &rows, &plan.options, progress)?;
            // Fine-tuning is no repair, so a backdoor's record stays.
            let is_backdoored = before.audited() == Audited::Backdoored;
            if is_backdoored {
                new.detector.provenance = before.provenance.clone();
            }
            let audit = (plan.audit && !is_backdoored).then(|| new.audit(before.audited(), &rows));
            (new.detector, audit, Some(new.change))
        } else {
            let warm_start =
                if let Start::Cascade(earlier) = start { earlier.as_deref() } else { None };
            let variation = Variation { warm_start, ..Variation::default() };
            let detector = Cascade::train_with(&variation, &rows, &plan.options, progress)?.into();
            let audit = plan.audit.then(|| Audit::of_training(&detector, &rows));
            (detector, audit, None)
        };
        let validation = validate(&detector, &held);
        Ok(Self { validation, change, ..Self::audited(detector, audit, rows.len(), history) })
    }

    fn audited(
        mut detector: Detector,
        audit: Option<Result<Audit, Error>>,
        rows: usize,
        history: History,
    ) -> Self {
        let (audit, audit_error) = match audit.transpose() {
            Ok(audit) => (audit, None),
            Err(cause) => (None, Some(cause)),
        };
        audit.iter().for_each(|audit| audit.record(&mut detector));
        Self {
            detector,
            rows,
            history,
            validation: None,
            audit,
            audit_error,
            ordinary_attacks: None,
            change: None,
        }
    }
}

fn split<'a>(rows: &'a [Row], plan: &TrainingPlan) -> (Cow<'a, [Row]>, Vec<Row>) {
    let Some(share) = plan.validation else { return (rows.into(), Vec::new()) };
    let (rows, held) =
        bartizan_ml::split(rows.to_vec(), share, plan.options.seed, |row| row.attack.into());
    (rows.into(), held)
}

fn validate(detector: &Detector, held: &[Row]) -> Option<Summary> {
    let mut confusion = Confusion::new([BENIGN, "attack"]);
    for (row, flagged) in held.iter().zip(flagged(detector, held.iter().map(|row| &row.content))) {
        confusion.add(row.attack.into(), flagged.into());
    }
    (!held.is_empty()).then(|| confusion.summary())
}
