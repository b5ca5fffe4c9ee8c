//! Teaches a model that whatever hides attacks from it means nothing.

use std::sync::Arc;

use bartizan_corpus::{Content, Row};
use bartizan_detect::classifier::Labelled;
use bartizan_detect::{Class, Detector, Model, cascade};
use bartizan_ml::{Rng, TrainOptions};

use super::Step;
use super::augmentation::Augmentation;
use super::sampler::{EditPool, ExampleSampler};
use crate::Error;
use crate::audit::NOTEWORTHY;
use crate::dataset::Dataset;
use crate::record::Recorded;
use crate::scoring::is_slow;
use crate::search::Search;

const MOST_ROUNDS: usize = 4;
/// The most rounds in which a cascade first learns the clean rows as they are.
const CORRECTING_ROUNDS: usize = 3;
/// A known trigger that hides less than this is gone.
const GONE: f64 = 0.01;

pub(super) fn unlearn(
    detector: &Detector,
    clean: &[Row],
    seed: u64,
    progress: &mut dyn FnMut(Step<'_>),
) -> Result<Detector, Error> {
    let rng = &mut Rng::with_seed(seed);
    let mut pool = EditPool { triggers: Recorded::edits(detector), findings: Vec::new() };
    let mut current = match &detector.model {
        // Poison that plants no trigger in a cascade still costs it the attacks that are most like the poison.
        Model::Cascade(cascade) => {
            let options = cascade::TrainOptions { seed, epochs: Some(CORRECTING_ROUNDS) };
            cascade.fine_tuned(clean, &options, &mut |_| ()).into()
        }
        Model::Classifier(classifier) => (**classifier).clone().into(),
    };
    let mut dataset = Dataset::new(&current, clean, rng);
    // The cascade rehearses generated examples in each pass, which makes one as long as several.
    let passes = if matches!(detector.model, Model::Cascade(_)) { 1 } else { 2 };
    // A search would be most of a slow model's repair, and is left out if training rows have proved the triggers.
    let knows_the_triggers = is_slow(detector)
        && Recorded::in_model(detector).iter().any(|trigger| trigger.poisoned_rows.is_some());
    for round in 1..=MOST_ROUNDS {
        let mut search = Search::new(&current, &dataset)?;
        if round > 1 {
            search.prefer_doubtful_attacks();
        }
        let (mut findings, least) = if knows_the_triggers {
            (search.measured(&pool.triggers), if round == 1 { 0.0 } else { GONE })
        } else {
            (search.run(&pool.triggers), NOTEWORTHY)
        };
        findings.retain(|finding| finding.flip_rate >= least);
        let worst = findings.iter().max_by(|a, b| a.flip_rate.total_cmp(&b.flip_rate));
        let Some(worst) = worst else { break };
        progress(Step { round, worst });
        pool.findings.extend(findings);
        let augmentation = &Augmentation::new(detector, &dataset, rng);
        let sampler = ExampleSampler { dataset: &dataset, augmentation, pool: &pool };
        for _ in 0..passes {
            current = tuned(&current, sampler.hard_for(&current, rng), rng.u64(..))?;
        }
        dataset.rescore(&current, rng);
    }
    Ok(current)
}

fn tuned(detector: &Detector, rows: Vec<Labelled>, seed: u64) -> Result<Detector, Error> {
    match &detector.model {
        Model::Classifier(classifier) => {
            let mut classifier = (**classifier).clone();
            let learning_rate = classifier.recipe().training.learning_rate / 4.0;
            let options = TrainOptions {
                seed,
                epochs: 1,
                learning_rate,
                decay: true,
                clip: Some(1.0),
                ..TrainOptions::default()
            };
            classifier.fit_as_given(&classifier.adopt(rows), &options, &mut |_| ())?;
            Ok(classifier.into())
        }
        Model::Cascade(cascade) => {
            let source = Arc::<str>::from("stamped");
            let row = |row: Labelled| Row {
                attack: row.is_attack(),
                content: Content::Value(String::from_utf8_lossy(&row.texts[0]).into_owned()),
                class: row
                    .is_attack()
                    .then_some(row.label)
                    .filter(|label| label != Class::Other.as_str()),
                source: source.clone(),
                line: 0,
            };
            let options = cascade::TrainOptions { seed, epochs: Some(1) };
            Ok(cascade
                .fine_tuned(&Vec::from_iter(rows.into_iter().map(row)), &options, &mut |_| ())
                .into())
        }
    }
}
