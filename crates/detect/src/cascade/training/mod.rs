//! Trains a cascade in rounds. Each round fits the prefilter further, draws fresh examples with the
//! span classifier's mistakes so far in mind, and trains it on them once.

mod dataset;
mod disputed;
mod generated;
mod grammar;
mod prefilter_trainer;
mod sampler;
mod samples;
mod syntax_trainer;
mod tuning;
mod weighted_index;

use bartizan_corpus::Row;
use bartizan_ml::{Epoch, Example, Progress, Rng};
use rayon::prelude::*;

use super::Cascade;
use super::ensemble::Ensemble;
use super::span::Span;
use dataset::Dataset;
use disputed::Disputed;
pub use grammar::Grammar;
use prefilter_trainer::PrefilterTrainer;
use sampler::{ExampleSampler, KnownAttacks};
use samples::Sample;
use weighted_index::WeightedIndex;

const ROUNDS: usize = 4;
const EXAMPLES_PER_ROW: usize = 2;
/// Even a small file gets enough generated examples to learn every class from.
const EXAMPLES_PER_ROUND: std::ops::RangeInclusive<usize> = 30_000..=400_000;
/// The most of a round that [`Disputed`] texts get, in all and for each family of them.
const EXAMPLES_PER_DISPUTED: usize = 500;
const DRAWS_PER_FAMILY: usize = 20;

/// Attacks are nearly half of the examples and a tiny share of traffic. With sources held out of
/// training, false alarms on them fall steeply up to about here, and misses hardly rise.
const LOGIT_BIAS: f32 = 4.0;

const LEARNING_RATE: f32 = 0.004;
/// Lower, so as to keep what the earlier model knew.
const WARM_LEARNING_RATE: f32 = 0.001;

/// This much halves what a span costs, and does not raise the loss.
const ACTIVATION_PENALTY: f32 = 1.5e-4;

/// The settings of a training run.
#[derive(Clone, Debug, Default)]
pub struct TrainOptions {
    /// The same rows and seed give the same model.
    pub seed: u64,
    /// How many rounds, in place of the usual four.
    pub epochs: Option<usize>,
}

/// How a run departs from training a new cascade on everything.
#[derive(Default)]
pub struct Variation<'a> {
    /// A model whose weights the run starts from, in place of random ones.
    pub warm_start: Option<&'a Cascade>,
    /// Rules of the [`Grammar`] that the run leaves out, to measure it on syntax that it never saw.
    pub held_out: &'a [&'a str],
}

/// Why a cascade could not be trained.
#[derive(Debug, thiserror::Error)]
pub enum TrainError {
    /// Every row is an attack.
    #[error(
        "the data holds no benign text to learn from: the cascade needs ordinary requests or values"
    )]
    NoBenignText,
}

impl Cascade {
    /// The same rows and options give the same model, on any number of threads.
    pub fn train(
        rows: &[Row],
        options: &TrainOptions,
        progress: &mut (dyn FnMut(Progress<'_>) + Send),
    ) -> Result<Self, TrainError> {
        Self::train_with(&Variation::default(), rows, options, progress)
    }

    /// As [`train`](Self::train), with a warm start or without some of the grammar.
    pub fn train_with(
        variation: &Variation<'_>,
        rows: &[Row],
        options: &TrainOptions,
        progress: &mut (dyn FnMut(Progress<'_>) + Send),
    ) -> Result<Self, TrainError> {
        if rows.iter().all(|row| row.attack) {
            return Err(TrainError::NoBenignText);
        }
        let dataset = &Dataset::of(rows, &Self::embedded());
        let mut vocabulary = dataset.vocabulary();
        if let Some(earlier) = variation.warm_start {
            vocabulary = vocabulary.numbered_as(&earlier.vocabulary);
        }
        let grammar = &Grammar::new(dataset.sentences.clone()).without(variation.held_out);
        let rounds = options.epochs.unwrap_or(ROUNDS).max(1);
        let full = (rows.len() * EXAMPLES_PER_ROW)
            .clamp(*EXAMPLES_PER_ROUND.start(), *EXAMPLES_PER_ROUND.end());

        let mut rng = Rng::with_seed(options.seed);
        let syntax = syntax_trainer::fit(dataset, grammar, &vocabulary, full / 2, &mut rng);
        let mut fit = PrefilterTrainer::new(&vocabulary);
        let mut ensemble = Ensemble::new(1, LOGIT_BIAS, vocabulary.size(), options.seed);
        if let Some(earlier) = variation.warm_start {
            fit = PrefilterTrainer::resume(&vocabulary, &earlier.prefilter);
            ensemble.members[0].blend(&earlier.ensemble.members[0], 1.0);
        }
        ensemble.members[0].activation_penalty = ACTIVATION_PENALTY;
        let mut known = KnownAttacks::default();
        let first_rate =
            if variation.warm_start.is_some() { WARM_LEARNING_RATE } else { LEARNING_RATE };
        let (mut mean, first_averaged) = (ensemble.members[0].clone(), rounds - rounds.div_ceil(3));
        for round in 0..rounds {
            // The first round only has to be good enough to pick examples for the next.
            let count = if round == 0 && rounds > 1 { full / 2 } else { full * 2 };
            let rate = 1.0 - round as f32 / rounds as f32;
            let sampler = ExampleSampler {
                dataset,
                grammar,
                vocabulary: &vocabulary,
                prefilter: &fit.prefilter(),
                syntax: Some(&syntax),
                ensemble: (round > 0).then_some(&ensemble),
            };
            // Only a span classifier that has not learned from the doubtful rows can say which to trust.
            if round <= 1 {
                known = sampler.known_attacks();
            }
            fit_prefilter(&mut fit, &sampler, &known, full / 2, rate, &mut rng);
            let sampler = ExampleSampler { prefilter: &fit.prefilter(), ..sampler };
            let mut examples = sampler.examples(&known, count, rng.u64(..));
            let disputed = Disputed::above(-1.0, &sampler);
            let allowance =
                (count / EXAMPLES_PER_DISPUTED).min(DRAWS_PER_FAMILY * disputed.families);
            examples.extend(disputed.examples(allowance, &mut rng));

            train_round(
                &mut ensemble,
                &examples,
                first_rate * rate,
                (round, rounds),
                &mut rng,
                progress,
            );
            // Each round ends with mistakes of its own, and the mean of the last few has fewer.
            let averaged = round.saturating_sub(first_averaged) + 1;
            mean.blend(&ensemble.members[0], 1.0 / averaged as f32);
        }
        ensemble.members[0] = mean;
        let prefilter = fit.prefilter();
        Ok(Self { vocabulary, prefilter, ensemble, syntax: Some(syntax), reads_short_values: true })
    }
}

/// One pass over the examples for each span classifier, in an order of its own, reported as one of so many rounds.
fn train_round(
    ensemble: &mut Ensemble,
    examples: &[Example<Span>],
    learning_rate: f32,
    (round, rounds): (usize, usize),
    rng: &mut Rng,
    progress: &mut (dyn FnMut(Progress<'_>) + Send),
) {
    let size = ensemble.members.len();
    for (index, member) in ensemble.members.iter_mut().enumerate() {
        let settings = bartizan_ml::TrainOptions {
            seed: rng.u64(..),
            epochs: 1,
            batch_size: 128,
            learning_rate,
            decay: true,
            weight_decay: 0.02,
            clip: Some(2.0),
            patience: None,
        };
        bartizan_ml::train(member, examples, &[], &settings, &mut |step| match step {
            Progress::Step { done, total } => progress(Progress::Step {
                done: (round * size + index) * 1000 + done * 1000 / total,
                total: rounds * size * 1000,
            }),
            Progress::Epoch(epoch) if index + 1 == size => {
                progress(Progress::Epoch(&Epoch { number: round + 1, ..epoch.clone() }));
            }
            Progress::Epoch(_) => {}
        });
    }
}

/// Generated text that looks like code is left out: it is meant to reach the span classifier.
fn fit_prefilter(
    fit: &mut PrefilterTrainer<'_>,
    sampler: &ExampleSampler<'_, '_>,
    known: &KnownAttacks<'_>,
    attacks: usize,
    rate: f32,
    rng: &mut Rng,
) {
    let benign = &sampler.dataset.benign;
    let by_frequency = WeightedIndex::new(benign.iter().map(|(_, count)| f64::from(*count).sqrt()));
    let seeds: Vec<_> = (0..attacks).map(|_| rng.u64(..)).collect();
    let samples: Vec<_> = seeds
        .into_par_iter()
        .map(|seed| {
            let rng = &mut Rng::with_seed(seed);
            let attack = Some(sampler.attack(known, rng))
                .filter(|attack| !sampler.is_caught_by_syntax(attack));
            (attack, Sample::generated_ordinary(sampler.grammar, rng))
        })
        .collect();
    for (attack, ordinary) in samples {
        attack.iter().for_each(|attack| fit.attack(&attack.texts, rate, rng));
        ordinary.iter().for_each(|text| fit.benign(text, rate));
        for drawn in (0..5).filter_map(|_| by_frequency.draw(rng)) {
            fit.benign(&benign[drawn].0, rate);
        }
    }
}
