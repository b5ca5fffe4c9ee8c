//! One step of mini-batch training, spread over all cores.

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::adam::Adam;
use crate::gradients::Total;
use crate::network::Pass;
use crate::{Example, Gradients, Network, Noise, Rng, kernel};

/// The optimiser's settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrainOptions {
    /// Decides the order of the examples, and dropout.
    pub seed: u64,
    /// The most passes over the examples.
    pub epochs: usize,
    /// How many examples make one step.
    pub batch_size: usize,
    /// Adam's step size, at its highest.
    pub learning_rate: f32,
    /// Whether the rate warms up over the first twentieth of the steps and then falls in a line to zero.
    pub decay: bool,
    /// The strength of decoupled weight decay.
    pub weight_decay: f32,
    /// The greatest norm of a step's gradient.
    pub clip: Option<f32>,
    /// Stop after this many epochs without a better validation score.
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

/// A batch is cut into shards of about this many examples whatever the number of threads, so that sums round alike.
const EXAMPLES_PER_SHARD: usize = 16;

/// Takes optimiser steps, and keeps the memory that they reuse.
pub(crate) struct Optimiser<'a, N: Network> {
    options: &'a TrainOptions,
    pub rng: Rng,
    adam: Adam,
    /// One for each thread, so that its activations stay in that core's cache.
    passes: Vec<Mutex<Pass<N>>>,
    shards: Vec<Shard>,
    totals: Vec<Total>,
    pub done: usize,
    pub total: usize,
}

struct Shard {
    gradients: Gradients,
    loss: f64,
    correct: usize,
}

impl<'a, N: Network> Optimiser<'a, N> {
    pub fn new(network: &N, examples: usize, options: &'a TrainOptions) -> Self {
        let shard =
            |_| Shard { gradients: Gradients::new(network.params()), loss: 0.0, correct: 0 };
        Self {
            options,
            rng: Rng::with_seed(options.seed),
            adam: Adam::new(network.params(), options.weight_decay),
            passes: (0..rayon::current_num_threads()).map(|_| Mutex::default()).collect(),
            shards: (0..options.batch_size.div_ceil(EXAMPLES_PER_SHARD)).map(shard).collect(),
            totals: Vec::new(),
            done: 0,
            total: examples.div_ceil(options.batch_size).saturating_mul(options.epochs),
        }
    }

    pub fn step(&mut self, network: &mut N, batch: &mut [&Example<N::Sample>]) -> (f64, usize) {
        let size = batch.len();
        let parts = partition(network, batch, self.shards.len());
        let shards = &mut self.shards[..parts.len()];
        let noises: Vec<_> = parts.iter().map(|_| Noise::seeded(self.rng.u64(..))).collect();
        (&mut *shards, parts, noises).into_par_iter().with_max_len(1).for_each(
            |(shard, examples, noise)| {
                let pass = &self.passes[rayon::current_thread_index().unwrap_or(0)];
                let mut pass = pass.lock().unwrap_or_else(PoisonError::into_inner);
                (shard.loss, shard.correct) =
                    pass.run(network, examples, noise, &mut shard.gradients);
            },
        );
        Gradients::sum(
            &shards.iter().map(|shard| &shard.gradients).collect::<Vec<_>>(),
            &mut self.totals,
        );
        let outcome =
            shards.iter().fold((0.0, 0), |sum, shard| (sum.0 + shard.loss, sum.1 + shard.correct));

        let mut scale = 1.0 / size as f32;
        if let Some(clip) = self.options.clip {
            let squares = self
                .totals
                .iter()
                .map(|Total { values, .. }| kernel::dot(values.values(), values.values()));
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
fn partition<'b, 'e, N: Network>(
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
