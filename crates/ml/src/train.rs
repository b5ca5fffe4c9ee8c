use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::adam::Adam;
use crate::network::Pass;
use crate::{Example, Gradients, Matrix, Network, Noise, Rng, argmax, kernel, predict};

/// A batch is cut into shares of about this many examples whatever the number of threads, so that sums round alike.
const EXAMPLES_PER_SHARE: usize = 16;

/// Fits `network`, from the weights that it has, on all cores. The same seed gives the same weights on any number.
///
/// With `validation` examples and [`TrainOptions::patience`], it ends with the weights of the best epoch.
pub fn train<N: Network + Send>(
    network: &mut N,
    examples: &[Example<N::Sample>],
    validation: &[Example<N::Sample>],
    options: &TrainOptions,
    progress: &mut (dyn FnMut(Progress<'_>) + Send),
) -> History {
    // Inside the pool, a step's parallel parts start without waking a thread each time.
    rayon::scope(|_| {
        let mut stepper = Stepper::new(network, examples.len(), options);
        let mut order: Vec<_> = examples.iter().collect();
        let mut history = History::default();
        let mut best = None;
        for epoch in 1..=options.epochs {
            stepper.rng.shuffle(&mut order);
            let (mut loss, mut correct) = (0.0, 0);
            for batch in order.chunks_mut(options.batch_size) {
                let (batch_loss, batch_correct) = stepper.step(network, batch);
                (loss, correct) = (loss + batch_loss, correct + batch_correct);
                progress(Progress::Step { done: stepper.done, total: stepper.total });
            }
            let validation = (!validation.is_empty()).then(|| evaluate(network, validation));
            history.epochs.push(Epoch {
                number: epoch,
                training: Score::new(loss, correct, examples),
                validation,
            });
            progress(Progress::Epoch(&history.epochs[epoch - 1]));
            match (validation, options.patience) {
                (Some(score), Some(patience))
                    if best.as_ref().is_some_and(|(loss, _)| score.loss >= *loss) =>
                {
                    if epoch - history.kept_epoch >= patience {
                        break;
                    }
                }
                (Some(score), Some(_)) => {
                    best = Some((score.loss, network.params().clone()));
                    history.kept_epoch = epoch;
                }
                _ => history.kept_epoch = epoch,
            }
        }
        if let Some((_, params)) = best {
            *network.params_mut() = params;
        }
        history
    })
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrainOptions {
    pub seed: u64,
    pub epochs: usize,
    pub batch_size: usize,
    pub learning_rate: f32,
    /// Whether the rate warms up over the first twentieth of the steps and then falls in a line to zero.
    pub decay: bool,
    pub weight_decay: f32,
    /// The greatest norm of a step's gradient.
    pub clip: Option<f32>,
    /// Stop after this many epochs without a lower validation loss.
    pub patience: Option<usize>,
}

impl Default for TrainOptions {
    fn default() -> Self {
        Self {
            seed: 0,
            epochs: 10,
            batch_size: 64,
            learning_rate: 0.001,
            decay: false,
            weight_decay: 0.0,
            clip: None,
            patience: None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    /// `total` counts the steps of all epochs; early stopping ends short of it.
    Step {
        done: usize,
        total: usize,
    },
    Epoch(&'a Epoch),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    pub epochs: Vec<Epoch>,
    /// The number of the epoch whose weights the network ended with.
    pub kept_epoch: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Epoch {
    /// From 1.
    pub number: usize,
    /// Averaged while the weights changed, with dropout on.
    pub training: Score,
    pub validation: Option<Score>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Score {
    /// Weighted by example.
    pub loss: f64,
    pub accuracy: f64,
}

impl Score {
    fn new<S>(loss: f64, correct: usize, examples: &[Example<S>]) -> Self {
        let weight: f64 = examples.iter().map(|example| f64::from(example.weight)).sum();
        Self {
            loss: loss / weight.max(f64::MIN_POSITIVE),
            accuracy: correct as f64 / examples.len().max(1) as f64,
        }
    }
}

/// The cross-entropy and accuracy of `network` on `examples`.
pub fn evaluate<N: Network>(network: &N, examples: &[Example<N::Sample>]) -> Score {
    let samples: Vec<_> = examples.iter().map(|example| &example.sample).collect();
    let (mut loss, mut correct) = (0.0, 0);
    for (probabilities, example) in predict(network, &samples).iter().zip(examples) {
        loss -=
            f64::from(example.weight * probabilities[example.label].max(f32::MIN_POSITIVE).ln());
        correct += usize::from(argmax(probabilities) == example.label);
    }
    Score::new(loss, correct, examples)
}

/// Shuffles `items` and holds out `fraction` of those with each `label`, rounded down: the rest, then those held out.
pub fn split<T>(
    mut items: Vec<T>,
    fraction: f64,
    seed: u64,
    label: impl Fn(&T) -> usize,
) -> (Vec<T>, Vec<T>) {
    Rng::with_seed(seed).shuffle(&mut items);
    let mut seen = std::collections::HashMap::new();
    items.into_iter().partition(|item| {
        let count = seen.entry(label(item)).or_insert(0.0);
        *count += 1.0;
        (*count * fraction).floor() == ((*count - 1.0) * fraction).floor()
    })
}

/// Takes optimiser steps, and keeps the memory that they reuse.
struct Stepper<'a, N: Network> {
    options: &'a TrainOptions,
    rng: Rng,
    adam: Adam,
    /// One for each thread, so that its activations stay in that core's cache.
    passes: Vec<Mutex<Pass<N>>>,
    shares: Vec<Share>,
    totals: Vec<Matrix>,
    done: usize,
    total: usize,
}

struct Share {
    gradients: Gradients,
    loss: f64,
    correct: usize,
}

impl<'a, N: Network> Stepper<'a, N> {
    fn new(network: &N, examples: usize, options: &'a TrainOptions) -> Self {
        let share =
            |_| Share { gradients: Gradients::new(network.params()), loss: 0.0, correct: 0 };
        Self {
            options,
            rng: Rng::with_seed(options.seed),
            adam: Adam::new(network.params(), options.weight_decay),
            passes: (0..rayon::current_num_threads()).map(|_| Mutex::default()).collect(),
            shares: (0..options.batch_size.div_ceil(EXAMPLES_PER_SHARE)).map(share).collect(),
            totals: Vec::new(),
            done: 0,
            total: examples.div_ceil(options.batch_size).saturating_mul(options.epochs),
        }
    }

    fn step(&mut self, network: &mut N, batch: &mut [&Example<N::Sample>]) -> (f64, usize) {
        let size = batch.len();
        let parts = deal(network, batch, self.shares.len());
        let shares = &mut self.shares[..parts.len()];
        let noises: Vec<_> = parts.iter().map(|_| Noise::seeded(self.rng.u64(..))).collect();
        (&mut *shares, parts, noises).into_par_iter().with_max_len(1).for_each(
            |(share, examples, noise)| {
                let pass = &self.passes[rayon::current_thread_index().unwrap_or(0)];
                let mut pass = pass.lock().unwrap_or_else(PoisonError::into_inner);
                (share.loss, share.correct) =
                    pass.run(network, examples, noise, &mut share.gradients);
            },
        );
        Gradients::sum(
            &shares.iter().map(|share| &share.gradients).collect::<Vec<_>>(),
            &mut self.totals,
        );
        let outcome =
            shares.iter().fold((0.0, 0), |sum, share| (sum.0 + share.loss, sum.1 + share.correct));

        let mut scale = 1.0 / size as f32;
        if let Some(clip) = self.options.clip {
            let squares =
                self.totals.iter().map(|total| kernel::dot(total.values(), total.values()));
            scale = scale.min(clip / squares.sum::<f32>().sqrt());
        }
        let rate = self.rate();
        self.adam.step(network.params_mut(), &self.totals, scale, rate);
        self.done += 1;
        outcome
    }

    fn rate(&self) -> f32 {
        let (done, total) = (self.done as f32, self.total as f32);
        let factor = if self.options.decay {
            ((done + 1.0) * 20.0 / total).min(1.0 - done / total)
        } else {
            1.0
        };
        self.options.learning_rate * factor
    }
}

/// Cuts `batch` into at most `count` runs of about equal cost, with examples of a like cost together.
fn deal<'b, 'e, N: Network>(
    network: &N,
    batch: &'b mut [&'e Example<N::Sample>],
    count: usize,
) -> Vec<&'b [&'e Example<N::Sample>]> {
    let cost = |example: &Example<N::Sample>| network.cost(&example.sample).max(1);
    batch.sort_by_key(|example| std::cmp::Reverse(cost(example)));
    let mut remaining: usize = batch.iter().map(|example| cost(example)).sum();
    let mut rest = &*batch;
    let mut parts = Vec::with_capacity(count);
    while !rest.is_empty() {
        let goal = remaining - remaining / (count - parts.len()).max(1);
        let mut taken = 0;
        while taken == 0 || remaining > goal {
            remaining -= cost(rest[taken]);
            taken += 1;
        }
        parts.push(&rest[..taken]);
        rest = &rest[taken..];
    }
    parts
}
