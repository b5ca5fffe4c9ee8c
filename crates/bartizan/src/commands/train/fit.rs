use std::num::NonZeroUsize;

use bartizan_detect::cascade::{self, Cascade};
use bartizan_detect::classifier::{BENIGN, Classifier, Labelled, texts_of};
use bartizan_detect::{Detector, Reads};
use bartizan_ml::metrics::{Confusion, Summary};
use bartizan_ml::{History, ModelFile, Progress};
use bartizan_request::Field;
use serde::Serialize;

use super::Args;
use super::output::show_progress;

const HELD_OUT: f64 = 0.1;

#[derive(Serialize)]
pub struct Trained {
    #[serde(skip)]
    pub file: ModelFile,
    pub rows: usize,
    pub history: History,
    pub validation: Option<Summary>,
}

pub fn split(args: &Args, reads: Reads) -> anyhow::Result<(Vec<Labelled>, Vec<Labelled>)> {
    let rows = args.data.load()?;
    Ok(Labelled::hold_out(
        Labelled::from_rows(&rows, reads),
        args.validation.unwrap_or(HELD_OUT),
        args.seed,
    ))
}

pub fn classifier(
    args: &Args,
    mut classifier: Classifier,
    training: &[Labelled],
    held: &[Labelled],
) -> anyhow::Result<Trained> {
    /// The loss on fewer rows than this is too noisy to stop by.
    const ENOUGH_TO_STOP_BY: usize = 50;
    let mut options = classifier.recipe().training_for(training.len());
    options.seed = args.seed;
    options.epochs = args.epochs.map_or(options.epochs, NonZeroUsize::get);
    options.patience = options.patience.filter(|_| held.len() >= ENOUGH_TO_STOP_BY);
    if args.from.is_some() {
        // Smaller steps keep more of what the model knew.
        options.learning_rate /= 4.0;
    }
    let history = classifier.fit(training, held, &options, &mut show_progress())?;
    let validation = (!held.is_empty()).then_some(classifier.confusion(held)?.summary());
    Ok(Trained { file: classifier.to_file(), rows: training.len(), history, validation })
}

pub fn cascade(args: &Args) -> anyhow::Result<Trained> {
    let (mut rows, mut held) = (args.data.load()?, Vec::new());
    if let Some(share) = args.validation {
        (rows, held) = bartizan_ml::split(rows, share, args.seed, |row| usize::from(row.attack));
    }
    let options =
        cascade::TrainOptions { seed: args.seed, epochs: args.epochs.map(NonZeroUsize::get) };
    let (mut history, mut show) = (History::default(), show_progress());
    let cascade = Cascade::train(&rows, &options, &mut |progress| {
        if let Progress::Epoch(epoch) = progress {
            history.epochs.push(epoch.clone());
            history.kept_epoch = epoch.number;
        }
        show(progress);
    })?;
    let is_attack = |field: &Field<'_>| {
        let mut found = false;
        cascade.examine(field, Detector::THRESHOLD, &mut |_| found = true);
        found
    };
    let mut confusion = Confusion::new([BENIGN, "attack"]);
    for row in &held {
        let flagged = !texts_of(&row.content, Reads::Fields, is_attack).is_empty();
        confusion.add(row.attack.into(), flagged.into());
    }
    let validation = (!held.is_empty()).then(|| confusion.summary());
    Ok(Trained { file: cascade.to_file(), rows: rows.len(), history, validation })
}
