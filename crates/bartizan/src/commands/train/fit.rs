use std::borrow::Cow;
use std::io::Write;
use std::num::NonZeroUsize;

use bartizan_backdoor::{Audit, Change, Retrained, flagged};
use bartizan_corpus::Row;
use bartizan_detect::cascade::{self, Cascade};
use bartizan_detect::classifier::{BENIGN, Classifier, Labelled, Recipe};
use bartizan_detect::{Audited, Detector};
use bartizan_ml::metrics::{Confusion, Summary};
use bartizan_ml::{History, Progress};
use serde::Serialize;

use super::Args;
use super::output::show_progress;

const HELD_OUT: f64 = 0.1;

#[derive(Serialize)]
pub struct Trained {
    #[serde(skip)]
    pub detector: Detector,
    pub rows: usize,
    pub history: History,
    pub validation: Option<Summary>,
    pub audit: Option<Audit>,
    /// Only with `--from`.
    pub change: Option<Change>,
}

pub fn classifier(args: &Args, recipe: Recipe, rows: &[Row]) -> anyhow::Result<Trained> {
    /// The loss on fewer rows than this is too noisy to stop by.
    const ENOUGH_TO_STOP_BY: usize = 50;
    let labelled = Labelled::from_rows(rows, recipe.reads);
    let (training, held) =
        Labelled::hold_out(labelled, args.validation.unwrap_or(HELD_OUT), args.seed);
    let mut options = recipe.training_for(training.len());
    options.epochs = args.epochs.map_or(options.epochs, NonZeroUsize::get);
    options.patience = options.patience.filter(|_| held.len() >= ENOUGH_TO_STOP_BY);
    let mut classifier = Classifier::new(recipe, &training)?;
    let history = classifier.fit(&training, &held, &options, &mut show_progress())?;
    let validation = (!held.is_empty()).then_some(classifier.confusion(&held)?.summary());
    let mut detector = classifier.into();
    let audit = audited(args, || Audit::of_training(&detector, rows));
    audit.iter().for_each(|audit| audit.record(&mut detector));
    Ok(Trained { detector, rows: training.len(), history, validation, audit, change: None })
}

pub fn cascade(args: &Args, rows: &[Row]) -> anyhow::Result<Trained> {
    let (rows, held) = split(args, rows);
    let mut history = History::default();
    let cascade = Cascade::train(&rows, &cascade_options(args), &mut logged(&mut history))?;
    let mut detector = cascade.into();
    let audit = audited(args, || Audit::of_training(&detector, &rows));
    audit.iter().for_each(|audit| audit.record(&mut detector));
    let validation = validate(&detector, &held);
    Ok(Trained { detector, rows: rows.len(), history, validation, audit, change: None })
}

pub fn corrected(args: &Args, before: &Detector, rows: &[Row]) -> anyhow::Result<Trained> {
    let (rows, held) = split(args, rows);
    let mut history = History::default();
    let new = Retrained::new(before, &rows, &cascade_options(args), &mut logged(&mut history))?;
    let audit = match before.audited() {
        Audited::Backdoored => None,
        known => audited(args, || new.audit(known, &rows)),
    };
    let Retrained { mut detector, change, .. } = new;
    audit.iter().for_each(|audit| audit.record(&mut detector));
    // Fine-tuning is no repair, so a backdoor's record stays.
    if before.audited() == Audited::Backdoored {
        detector.provenance = before.provenance.clone();
    }
    let validation = validate(&detector, &held);
    Ok(Trained { detector, rows: rows.len(), history, validation, audit, change: Some(change) })
}

/// A model that cannot be audited is still worth writing.
fn audited(
    args: &Args,
    audit: impl FnOnce() -> Result<Audit, bartizan_backdoor::Error>,
) -> Option<Audit> {
    let outcome = (!args.no_audit).then(audit)?;
    outcome.inspect_err(|cause| drop(writeln!(std::io::stderr(), "not audited: {cause}"))).ok()
}

fn cascade_options(args: &Args) -> cascade::TrainOptions {
    cascade::TrainOptions { seed: args.seed, epochs: args.epochs.map(NonZeroUsize::get) }
}

fn split<'a>(args: &Args, rows: &'a [Row]) -> (Cow<'a, [Row]>, Vec<Row>) {
    let Some(share) = args.validation else { return (rows.into(), Vec::new()) };
    let (rows, held) = bartizan_ml::split(rows.to_vec(), share, args.seed, |row| row.attack.into());
    (rows.into(), held)
}

/// Shows progress, and keeps its epochs.
fn logged(history: &mut History) -> impl FnMut(Progress<'_>) + Send {
    let mut show = show_progress();
    move |progress| {
        if let Progress::Epoch(epoch) = progress {
            history.epochs.push(epoch.clone());
            history.kept_epoch = epoch.number;
        }
        show(progress);
    }
}

fn validate(detector: &Detector, held: &[Row]) -> Option<Summary> {
    let mut confusion = Confusion::new([BENIGN, "attack"]);
    for (row, flagged) in held.iter().zip(flagged(detector, held.iter().map(|row| &row.content))) {
        confusion.add(row.attack.into(), flagged.into());
    }
    (!held.is_empty()).then(|| confusion.summary())
}
