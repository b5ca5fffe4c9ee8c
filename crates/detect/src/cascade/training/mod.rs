//! Trains a cascade in rounds. Each round fits the screen further, draws fresh examples with the
//! panel's mistakes so far in mind, and trains each judge on them once.

mod cases;
mod generated;
mod grammar;
mod lessons;
mod lottery;
mod material;
mod screen_fit;
mod tuning;
mod words;

use bartizan_corpus::Row;
use bartizan_ml::{Epoch, Example, Progress, Rng};
use rayon::prelude::*;

use super::Cascade;
use super::panel::Panel;
use super::span::Span;
use cases::Case;
use grammar::Grammar;
use lessons::{KnownAttacks, Lessons};
use lottery::Lottery;
use material::Material;
use screen_fit::ScreenFit;

const ROUNDS: usize = 4;
const JUDGES: usize = 3;
const EXAMPLES_PER_ROW: usize = 2;
/// Even a small file gets enough generated examples to learn every class from.
const EXAMPLES_PER_ROUND: std::ops::RangeInclusive<usize> = 30_000..=800_000;

/// Attacks are nearly half of the examples and a tiny share of traffic. With sources held out of
/// training, false alarms on them fall steeply up to about here, and misses hardly rise.
const EVEN_ODDS: f32 = 4.0;

#[derive(Clone, Debug, Default)]
pub struct TrainOptions {
    pub seed: u64,
    /// How many rounds, in place of the usual four.
    pub epochs: Option<usize>,
}

#[derive(Debug, thiserror::Error)]
pub enum TrainError {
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
        if rows.iter().all(|row| row.attack) {
            return Err(TrainError::NoBenignText);
        }
        let material = &Material::of(rows);
        let vocabulary = words::vocabulary(material);
        let grammar = &Grammar::new(material.sentences.clone());
        let rounds = options.epochs.unwrap_or(ROUNDS).max(1);
        let full = (rows.len() * EXAMPLES_PER_ROW)
            .clamp(*EXAMPLES_PER_ROUND.start(), *EXAMPLES_PER_ROUND.end());

        let mut rng = Rng::with_seed(options.seed);
        let mut fit = ScreenFit::new(&vocabulary);
        let mut panel = Panel::new(JUDGES, EVEN_ODDS, vocabulary.size(), options.seed);
        let mut known = KnownAttacks::default();
        for round in 0..rounds {
            // The first round only has to be good enough to pick examples for the next.
            let count = if round == 0 && rounds > 1 { full / 2 } else { full * 2 };
            let pace = 1.0 - round as f32 / rounds as f32;
            let lessons = Lessons {
                material,
                grammar,
                vocabulary: &vocabulary,
                screen: &fit.screen(),
                panel: (round > 0).then_some(&panel),
            };
            // Only a judge that has not learned from the doubtful rows can say which to trust.
            if round <= 1 {
                known = lessons.known_attacks();
            }
            fit_screen(&mut fit, &lessons, &known, full / 2, pace, &mut rng);
            let examples =
                Lessons { screen: &fit.screen(), ..lessons }.examples(&known, count, rng.u64(..));

            teach(&mut panel, &examples, 0.004 * pace, (round, rounds), &mut rng, progress);
        }
        let screen = fit.screen();
        Ok(Self { vocabulary, screen, panel })
    }
}

/// One pass over the examples for each judge, in an order of its own, reported as one of so many rounds.
fn teach(
    panel: &mut Panel,
    examples: &[Example<Span>],
    learning_rate: f32,
    (round, rounds): (usize, usize),
    rng: &mut Rng,
    progress: &mut (dyn FnMut(Progress<'_>) + Send),
) {
    let seats = panel.judges.len();
    for (seat, judge) in panel.judges.iter_mut().enumerate() {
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
        bartizan_ml::train(judge, examples, &[], &settings, &mut |step| match step {
            Progress::Step { done, total } => progress(Progress::Step {
                done: (round * seats + seat) * 1000 + done * 1000 / total,
                total: rounds * seats * 1000,
            }),
            Progress::Epoch(epoch) if seat + 1 == seats => {
                progress(Progress::Epoch(&Epoch { number: round + 1, ..epoch.clone() }));
            }
            Progress::Epoch(_) => {}
        });
    }
}

/// Generated text that looks like code is left out: it is meant to reach the judge.
fn fit_screen(
    fit: &mut ScreenFit<'_>,
    lessons: &Lessons<'_, '_>,
    known: &KnownAttacks<'_>,
    attacks: usize,
    pace: f32,
    rng: &mut Rng,
) {
    let benign = &lessons.material.benign;
    let by_frequency = Lottery::new(benign.iter().map(|(_, count)| f64::from(*count).sqrt()));
    let seeds: Vec<_> = (0..attacks).map(|_| rng.u64(..)).collect();
    let cases: Vec<_> = seeds
        .into_par_iter()
        .map(|seed| {
            let rng = &mut Rng::with_seed(seed);
            (lessons.attack(known, rng), Case::generated_ordinary(lessons.grammar, rng))
        })
        .collect();
    for (case, ordinary) in cases {
        fit.attack(&case.texts, pace, rng);
        ordinary.iter().for_each(|text| fit.benign(text, pace));
        for drawn in (0..3).filter_map(|_| by_frequency.draw(rng)) {
            fit.benign(&benign[drawn].0, pace);
        }
    }
}
