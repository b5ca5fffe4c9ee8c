//! A random forest over sparse yes-or-no features. A split costs only the features that its rows have.

use rayon::prelude::*;
use serde::Serialize;

use crate::svm::FeatureSet;
use crate::{Example, Rng};

pub struct Forest {
    trees: Vec<Vec<Node>>,
    classes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct ForestOptions {
    pub trees: usize,
    pub max_depth: usize,
    /// The fewest rows that a leaf may hold.
    pub min_leaf: usize,
    /// How many of the features present in a node are tried for its split.
    pub tried_features: usize,
}

enum Node {
    /// Each class's share of the rows.
    Leaf(Vec<f32>),
    /// Rows without the feature go to the child after `present`.
    Split { feature: u16, present: usize },
}

impl Forest {
    pub fn fit(
        examples: &[&Example<FeatureSet>],
        classes: usize,
        options: ForestOptions,
        seed: u64,
    ) -> Self {
        let mut rng = Rng::with_seed(seed);
        let rngs: Vec<_> = (0..options.trees).map(|_| rng.fork()).collect();
        Self {
            trees: rngs.into_par_iter().map(|rng| grow(examples, classes, options, rng)).collect(),
            classes,
        }
    }

    pub fn probabilities(&self, point: &FeatureSet) -> Vec<f32> {
        let mut total = vec![0.0; self.classes];
        for tree in &self.trees {
            let mut index = 0;
            let shares = loop {
                match &tree[index] {
                    Node::Leaf(shares) => break shares,
                    Node::Split { feature, present } => {
                        index = present + usize::from(!has(point, *feature))
                    }
                }
            };
            crate::kernel::add_scaled(&mut total, 1.0 / self.trees.len() as f32, shares);
        }
        total
    }
}

fn has(point: &FeatureSet, feature: u16) -> bool {
    point.features().binary_search(&feature).is_ok()
}

/// An example, and how often the bootstrap drew it.
type Drawn<'a> = (&'a Example<FeatureSet>, f32);

fn grow(
    examples: &[&Example<FeatureSet>],
    classes: usize,
    options: ForestOptions,
    mut rng: Rng,
) -> Vec<Node> {
    let mut rows: Vec<Drawn<'_>> = examples.iter().map(|&example| (example, 0.0)).collect();
    (0..examples.len()).for_each(|_| rows[rng.usize(..examples.len())].1 += 1.0);
    rows.retain(|(_, draws)| *draws > 0.0);
    let mut tally = Tally { classes, counts: vec![0.0; classes << 16], features: Vec::new() };
    let mut nodes = vec![Node::Leaf(Vec::new())];
    let mut pending = vec![(0, 0, rows, false)];
    while let Some((index, depth, rows, tallied)) = pending.pop() {
        let mut totals = vec![0.0; classes];
        rows.iter().for_each(|(example, draws)| totals[example.label] += draws);
        let mut feature = None;
        if depth < options.max_depth && totals.iter().filter(|&&total| total > 0.0).count() > 1 {
            if !tallied {
                tally.restart(&rows);
            }
            feature = tally.best_split(&totals, options, &mut rng);
        }
        let Some(feature) = feature else {
            let all: f32 = totals.iter().sum();
            nodes[index] = Node::Leaf(totals.iter().map(|total| total / all).collect());
            continue;
        };
        let (with, without): (Vec<_>, Vec<_>) =
            rows.into_iter().partition(|row| has(&row.0.sample, feature));
        // Most rows lack any one feature, so that child goes next and inherits the tally.
        tally.remove(&with);
        let present = nodes.len();
        nodes[index] = Node::Split { feature, present };
        nodes.extend([Node::Leaf(Vec::new()), Node::Leaf(Vec::new())]);
        pending
            .extend([(present, depth + 1, with, false), (present + 1, depth + 1, without, true)]);
    }
    nodes
}

/// For each feature, how many of a node's rows of each class have it.
struct Tally {
    classes: usize,
    counts: Vec<f32>,
    /// All whose counts may be above zero.
    features: Vec<u16>,
}

impl Tally {
    fn of(&mut self, feature: u16) -> &mut [f32] {
        &mut self.counts[usize::from(feature) * self.classes..][..self.classes]
    }

    fn restart(&mut self, rows: &[Drawn<'_>]) {
        while let Some(feature) = self.features.pop() {
            self.of(feature).fill(0.0);
        }
        for (example, draws) in rows {
            for &feature in example.sample.features() {
                if self.of(feature).iter().all(|&count| count == 0.0) {
                    self.features.push(feature);
                }
                self.of(feature)[example.label] += draws;
            }
        }
    }

    fn remove(&mut self, rows: &[Drawn<'_>]) {
        for (example, draws) in rows {
            example
                .sample
                .features()
                .iter()
                .for_each(|&feature| self.of(feature)[example.label] -= draws);
        }
    }

    /// The drawn feature that lowers Gini impurity most.
    fn best_split(&mut self, totals: &[f32], options: ForestOptions, rng: &mut Rng) -> Option<u16> {
        let (all, least) = (totals.iter().sum::<f32>(), options.min_leaf.max(1) as f32);
        let (mut best, mut tried) = ((0.0, None), 0);
        for drawn in 0..self.features.len() {
            let chosen = rng.usize(drawn..self.features.len());
            self.features.swap(drawn, chosen);
            let feature = self.features[drawn];
            let counts = &*self.of(feature);
            let with: f32 = counts.iter().sum();
            if with < least || all - with < least {
                continue;
            }
            let sides = counts.iter().zip(totals).map(|(count, total)| (count, total - count));
            let purity: f32 =
                sides.map(|(yes, no)| yes * yes / with + no * no / (all - with)).sum();
            if purity > best.0 {
                best = (purity, Some(feature));
            }
            tried += 1;
            if tried == options.tried_features {
                break;
            }
        }
        best.1
    }
}
