use serde::{Deserialize, Serialize};

use crate::stepper::Stepper;
use crate::{Example, Network, Rng, argmax, predict};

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
            let (Some(score), Some(patience)) = (validation, options.patience) else {
                history.kept_epoch = epoch;
                continue;
            };
            if best.as_ref().is_none_or(|(best, _)| score.beats(*best)) {
                best = Some((score, network.params().clone()));
                history.kept_epoch = epoch;
            } else if epoch - history.kept_epoch >= patience {
                break;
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
    /// Accuracy comes first: a few confident mistakes raise the loss long before a network stops improving.
    fn beats(self, other: Self) -> bool {
        (self.accuracy, -self.loss) > (other.accuracy, -other.loss)
    }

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
