//! The paper's fine-tuning by cross-entropy and features.

use bartizan_detect::classifier::{Classifier, Labelled, Sequence, TextNetwork, Workspace};
use bartizan_ml::{Example, Gradients, Matrix, Network, Noise, Params, Rng, TrainOptions};

use super::eda::perturb;
use crate::Error;

const COPIES: usize = 4;

pub(super) fn fit(
    classifier: &mut Classifier,
    rows: &[Labelled],
    alpha: f32,
    options: &TrainOptions,
) -> Result<(), Error> {
    let (originals, mut rng) = (classifier.examples(rows)?, Rng::with_seed(options.seed));
    let tokens: Vec<_> = originals.iter().flat_map(|one| &one.sample.ids()[1..]).copied().collect();
    let copy = |Example { sample, label, .. }: &Example<Sequence>| {
        let mut ids = perturb(&sample.ids()[1..], &tokens, &mut rng);
        ids.truncate(classifier.recipe().length);
        let pair = Pair { original: sample.clone(), noisy: Sequence::new(&ids) };
        Example { sample: pair, label: *label, weight: alpha }
    };
    let examples: Vec<_> =
        originals.iter().cycle().take(COPIES * originals.len()).map(copy).collect();
    let mut network = Paired { network: &mut classifier.network, distance_weight: 1.0 - alpha };
    bartizan_ml::train(&mut network, &examples, &[], options, &mut |_| ());
    Ok(())
}

struct Pair {
    original: Sequence,
    noisy: Sequence,
}

/// Classifies the noisy copy, and pays for its distance from the original.
struct Paired<'a> {
    network: &'a mut TextNetwork,
    distance_weight: f32,
}

impl Network for Paired<'_> {
    type Sample = Pair;
    type Workspace = Workspace;

    fn params(&self) -> &Params {
        self.network.params()
    }

    fn params_mut(&mut self) -> &mut Params {
        self.network.params_mut()
    }

    fn forward<'w>(&self, pairs: &[&Pair], noise: Noise, work: &'w mut Workspace) -> &'w Matrix {
        self.network.forward(&noisy(pairs), noise, work)
    }

    fn backward(
        &self,
        pairs: &[&Pair],
        noise: Noise,
        work: &mut Workspace,
        d_logits: &Matrix,
        gradients: &mut Gradients,
    ) {
        self.network.backward(&noisy(pairs), noise, work, d_logits, gradients);
    }

    /// The L2 distance between the two sequences of embeddings, place by place. Padding is zero.
    fn penalty(&self, pairs: &[&Pair], _: &mut Workspace, gradients: &mut Gradients) -> f32 {
        let id = self.network.embedding().table();
        let table = self.params().get(id);
        let mut total = 0.0;
        for Pair { original, noisy } in pairs {
            let sides = [(original.ids(), 1.0), (noisy.ids(), -1.0)];
            let mut gaps = Matrix::zeros(original.ids().len().max(noisy.ids().len()), table.cols());
            for (ids, sign) in sides {
                for (gap, &token) in gaps.iter_rows_mut().zip(ids) {
                    gap.iter_mut().zip(table.row(token.into())).for_each(|(a, b)| *a += sign * b);
                }
            }
            let distance = gaps.values().iter().map(|gap| gap * gap).sum::<f32>().sqrt();
            total += self.distance_weight * distance;
            for (ids, sign) in sides.into_iter().filter(|_| distance > 1e-6) {
                let scale = sign * self.distance_weight / distance;
                for (gap, &token) in gaps.iter_rows().zip(ids) {
                    let slope: Vec<_> = gap.iter().map(|gap| scale * gap).collect();
                    gradients.add_to_rows(id, [token.into()], &slope);
                }
            }
        }
        total
    }

    fn cost(&self, pair: &Pair) -> usize {
        self.network.cost(&pair.noisy)
    }
}

fn noisy<'a>(pairs: &[&'a Pair]) -> Vec<&'a Sequence> {
    pairs.iter().map(|pair| &pair.noisy).collect()
}

#[cfg(test)]
mod tests {
    use bartizan_detect::classifier::{Architecture, Recipe};

    use super::*;

    #[test]
    fn the_joint_loss_matches_finite_differences() {
        let recipe = Recipe { embedding: 8, hidden: 6, ..Recipe::new(Architecture::Bilstm, None) };
        let pairs: [(&[u16], &[u16]); 2] = [(&[1, 2, 3], &[1, 3]), (&[4, 2], &[2, 4, 5])];
        let examples = pairs.map(|(original, noisy)| {
            let sample = Pair { original: Sequence::new(original), noisy: Sequence::new(noisy) };
            Example { sample, label: noisy.len() % 2, weight: 0.6 }
        });
        let network = &mut TextNetwork::new(&recipe, 6, 2);
        bartizan_ml::check_gradients(&mut Paired { network, distance_weight: 0.4 }, &examples)
            .unwrap();
    }
}
