use std::iter::once;

use bartizan_ml::layers::{Dense, Dropout, Embedding};
use bartizan_ml::{Gradients, Matrix, Network, Noise, Params};

use super::Recipe;
use super::encoder::{Encoder, EncoderState, Input};
use super::tokeniser::START;

/// Embedding, an encoder, dropout and a dense layer.
#[derive(Clone, Debug)]
pub struct TextNetwork {
    params: Params,
    embedding: Embedding,
    encoder: Encoder,
    dropout: Dropout,
    output: Dense,
}

/// At most a recipe's length of token ids, after the start token.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sequence(Vec<u16>);

impl Sequence {
    /// The start token, then `ids`.
    pub fn new(ids: &[u16]) -> Self {
        Self([&[START], ids].concat())
    }

    /// With the start token.
    pub fn ids(&self) -> &[u16] {
        &self.0
    }
}

/// Memory that a [`TextNetwork`]'s passes reuse.
#[derive(Debug, Default)]
pub struct Workspace {
    /// The distinct ids of the batch.
    ids: Vec<u16>,
    row_of_id: ahash::HashMap<u16, usize>,
    input: Input,
    encoder: EncoderState,
    pooled: Matrix,
    dropped: Matrix,
    logits: Matrix,
    gradient: Matrix,
}

impl Workspace {
    /// What the last forward pass made of each sequence, before its output layer.
    pub fn pooled(&self) -> &Matrix {
        &self.pooled
    }
}

impl TextNetwork {
    /// An untrained network for this many token ids and classes.
    pub fn new(recipe: &Recipe, ids: usize, classes: usize) -> Self {
        let mut params = Params::new(recipe.training.seed);
        let embedding = Embedding::new(&mut params, "embedding", ids, recipe.embedding, 1);
        if recipe.pretrained.is_some() {
            params.make_sparse(embedding.table());
        }
        let encoder = Encoder::new(&mut params, recipe);
        let output = Dense::new(&mut params, "output", encoder.width, classes);
        Self { params, embedding, encoder, dropout: Dropout::new(recipe.dropout, 0), output }
    }

    /// The layer that turns token ids into vectors.
    pub fn embedding(&self) -> &Embedding {
        &self.embedding
    }
}

impl Network for TextNetwork {
    type Sample = Sequence;
    type Workspace = Workspace;

    fn params(&self) -> &Params {
        &self.params
    }

    fn params_mut(&mut self) -> &mut Params {
        &mut self.params
    }

    fn forward<'w>(
        &self,
        samples: &[&Sequence],
        noise: Noise,
        workspace: &'w mut Workspace,
    ) -> &'w Matrix {
        let Workspace { ids, row_of_id, input, encoder, pooled, dropped, logits, .. } = workspace;
        input.layout.set(samples.iter().map(|sample| sample.0.len()));
        let sequences = samples.iter().map(|sample| sample.ids());
        ids.clear();
        row_of_id.clear();
        input.which.clear();
        input.which.extend(sequences.clone().flatten().map(|&id| {
            *row_of_id.entry(id).or_insert_with(|| {
                ids.push(id);
                ids.len() - 1
            })
        }));
        self.embedding.forward(&self.params, once(&ids[..]), &mut input.distinct);
        if !self.encoder.learns_by_distinct() {
            self.embedding.forward(&self.params, sequences, &mut input.embedded);
        }
        self.encoder.forward(&self.params, input, noise, encoder, pooled);
        dropped.copy_from(pooled);
        self.dropout.apply(noise, dropped);
        self.output.forward(&self.params, dropped, logits);
        logits
    }

    fn backward(
        &self,
        samples: &[&Sequence],
        noise: Noise,
        workspace: &mut Workspace,
        d_logits: &Matrix,
        gradients: &mut Gradients,
    ) {
        let Workspace { ids, input, encoder, pooled, dropped, gradient, .. } = workspace;
        self.output.backward(&self.params, dropped, d_logits, gradients, gradient);
        self.dropout.apply(noise, gradient);
        self.encoder.backward(&self.params, (input, pooled), noise, encoder, gradient, gradients);
        if self.encoder.learns_by_distinct() {
            self.embedding.backward(once(&ids[..]), gradient, gradients);
        } else {
            self.embedding.backward(samples.iter().map(|sample| sample.ids()), gradient, gradients);
        }
    }

    fn cost(&self, sample: &Sequence) -> usize {
        sample.0.len()
    }

    fn scoring_batch(&self) -> usize {
        self.encoder.scoring_batch()
    }
}

#[cfg(test)]
mod tests {
    use bartizan_ml::{Example, Rng, check_gradients, predict};

    use super::*;
    use crate::classifier::{Architecture, Preset};

    fn each_network(test: impl Fn(TextNetwork, Vec<Example<Sequence>>), dropout: f32) {
        for architecture in Architecture::ALL {
            for preset in [None, Some(Preset::Paper000)] {
                let recipe = Recipe {
                    embedding: 20,
                    hidden: 18,
                    dropout,
                    ..Recipe::new(architecture, preset)
                };
                let mut rng = Rng::with_seed(3);
                let examples = [4, 0, 19, 1, 4].map(|length| {
                    let mut ids: Vec<_> = (0..length).map(|_| rng.u16(1..12)).collect();
                    // Shared ends, at which the scoring of an LSTM branches.
                    ids.iter_mut().step_by(3).for_each(|id| *id = 5);
                    Example::new(Sequence::new(&ids), rng.usize(..3))
                });
                test(TextNetwork::new(&recipe, 12, 3), examples.into());
            }
        }
    }

    #[test]
    fn every_layers_gradient_matches_finite_differences() {
        each_network(
            |mut network, examples| check_gradients(&mut network, &examples).unwrap(),
            0.2,
        );
    }

    #[test]
    fn scoring_takes_short_cuts_to_what_training_computes() {
        each_network(
            |network, examples| {
                let samples: Vec<_> = examples.iter().map(|example| &example.sample).collect();
                let [scored, trained] = [Noise::OFF, Noise::seeded(1)].map(|noise| {
                    network.forward(&samples, noise, &mut Workspace::default()).values().to_vec()
                });
                assert_eq!(scored, trained);
            },
            0.0,
        );
    }

    #[test]
    fn a_sequence_scores_the_same_alone_and_in_a_batch() {
        each_network(
            |network, examples| {
                let samples: Vec<_> = examples.iter().map(|example| &example.sample).collect();
                let alone: Vec<_> =
                    samples.iter().flat_map(|&sample| predict(&network, &[sample])).collect();
                assert_eq!(alone, predict(&network, &samples));
            },
            0.2,
        );
    }
}
