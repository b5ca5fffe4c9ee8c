//! Finds ordinary text that is labelled an attack, which would teach a model to block a site's customers.
//!
//! Such a row is one that the built-in model passes, and that logistic regression over words and pairs of words also
//! takes for benign. The regression must not have learned the poison itself, and each of three tests sees to that in
//! its own way.

use std::cmp::Reverse;

use ahash::HashMap;
use bartizan_corpus::Row;
use bartizan_detect::cascade::Cascade;
use bartizan_detect::classifier::texts_of;
use bartizan_detect::{Detector, Reads};
use bartizan_ml::perceptron::Perceptron;
use bartizan_ml::svm::FeatureSet;
use bartizan_ml::{Example, Rng, TrainOptions, predict, train};
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use crate::scoring::flagged;
use crate::tokens::{distinct, tokens};

/// Generated rows show the regression what attacks and harmless text are, however few rows there are.
const GENERATED: usize = 4000;
const MOST_BENIGN: usize = 30_000;
/// Of one row.
const MOST_TOKENS: usize = 500;
const FOLDS: usize = 3;
/// A row is ordinary below this probability of an attack.
const ORDINARY: f32 = 0.3;
/// The same, once a file is known to hold such rows.
const EVEN: f32 = 0.5;
/// A handful of odd labels is no sign of poison.
const FEWEST: usize = 5;

/// What is known of a row before the regression.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Benign,
    /// Labelled an attack, and the built-in model agrees.
    Caught,
    /// Labelled an attack, and the built-in model passes it.
    Doubted,
    Generated {
        attack: bool,
    },
}

/// The indexes of the rows that are labelled as attacks and read like ordinary text, in order.
pub fn ordinary_attacks(rows: &[Row]) -> Vec<usize> {
    let (attacks, mut benign): (Vec<_>, Vec<_>) = (0..rows.len()).partition(|&at| rows[at].attack);
    let caught = flagged(&Detector::embedded(), attacks.iter().map(|&at| &rows[at].content));
    if caught.iter().filter(|&&caught| !caught).count() < FEWEST {
        return Vec::new();
    }
    Rng::with_seed(0).shuffle(&mut benign);
    benign.truncate(MOST_BENIGN.max(attacks.len()));
    let generated = Cascade::generated_rows(GENERATED, 0);
    let of_attack = |(&at, caught)| (&rows[at], if caught { Kind::Caught } else { Kind::Doubted });
    let (read, kinds): (Vec<_>, Vec<_>) = (attacks.iter().zip(caught).map(of_attack))
        .chain(benign.iter().map(|&at| (&rows[at], Kind::Benign)))
        .chain(generated.iter().map(|row| (row, Kind::Generated { attack: row.attack })))
        .unzip();
    let mut table = Table::new(&read, kinds);

    let doubted = table.of_kind(Kind::Doubted);
    let fewest = FEWEST.max(rows.len() / 500);
    let by_the_rest = table.ordinary(&doubted, |at| table.kinds[at] != Kind::Doubted);
    // Where the built-in model misses many real attacks, the doubted rows hold kinds of attack that the rest do not show.
    let missed = doubted.len() - by_the_rest.len();
    let mut found = if missed <= (attacks.len() / 10).max(100) {
        if by_the_rest.len() < fewest { by_the_rest } else { table.with_their_like(by_the_rest) }
    } else {
        let mut found = table.with_a_trigger(&doubted, fewest);
        let outliers = table.held_out(&doubted);
        // Every large file has some wrong labels.
        if outliers.len() >= rows.len() / 100 {
            found.extend(outliers);
        }
        found
    };
    found.sort_unstable();
    found.dedup();
    if found.len() < fewest { Vec::new() } else { found.iter().map(|&at| attacks[at]).collect() }
}

/// Rows as the words and pairs of words that they hold.
struct Table {
    samples: Vec<FeatureSet>,
    kinds: Vec<Kind>,
    features: usize,
}

impl Table {
    fn new(rows: &[&Row], kinds: Vec<Kind>) -> Self {
        let grams: Vec<_> = rows.par_iter().map(|row| grams(row)).collect();
        let mut counts = HashMap::<u32, usize>::default();
        grams.iter().flatten().for_each(|&gram| *counts.entry(gram).or_default() += 1);
        let mut ranked = Vec::from_iter(counts.into_iter().filter(|&(_, count)| count > 1));
        ranked.sort_unstable_by_key(|&(gram, count)| (Reverse(count), gram));
        let ids: HashMap<_, _> = ranked.iter().map(|&(gram, _)| gram).zip(0..u16::MAX).collect();
        let sample = |grams: &Vec<u32>| {
            FeatureSet::new(grams.iter().filter_map(|gram| ids.get(gram).copied()).collect())
        };
        Self { samples: grams.par_iter().map(sample).collect(), kinds, features: ids.len() }
    }

    fn of_kind(&self, kind: Kind) -> Vec<usize> {
        (0..self.kinds.len()).filter(|&at| self.kinds[at] == kind).collect()
    }

    /// Those of the `asked` rows that are ordinary to a regression which `learns` from some rows.
    fn ordinary(&self, asked: &[usize], learns: impl Fn(usize) -> bool) -> Vec<usize> {
        self.below(ORDINARY, asked, learns)
    }

    /// As [`ordinary`](Self::ordinary), where a row is so below the probability `limit`.
    fn below(&self, limit: f32, asked: &[usize], learns: impl Fn(usize) -> bool) -> Vec<usize> {
        let example = |at: usize| {
            let is_benign =
                matches!(self.kinds[at], Kind::Benign | Kind::Generated { attack: false });
            Example::new(self.samples[at].clone(), usize::from(!is_benign))
        };
        let examples: Vec<_> =
            (0..self.kinds.len()).filter(|&at| learns(at)).map(example).collect();
        let mut regression = Perceptron::new(self.features, None, 2, 0);
        let options = TrainOptions {
            epochs: 3,
            batch_size: 128,
            learning_rate: 0.05,
            decay: true,
            ..TrainOptions::default()
        };
        train(&mut regression, &examples, &[], &options, &mut |_| ());
        let verdicts =
            predict(&regression, &Vec::from_iter(asked.iter().map(|&at| &self.samples[at])));
        asked
            .iter()
            .zip(verdicts)
            .filter(|(_, verdict)| verdict[1] < limit)
            .map(|(&at, _)| at)
            .collect()
    }

    /// Poisoned rows are alike, so a regression that is told that the `found` ones are benign points to the rest.
    fn with_their_like(&mut self, mut found: Vec<usize>) -> Vec<usize> {
        found.iter().for_each(|&at| self.kinds[at] = Kind::Benign);
        let doubted = self.of_kind(Kind::Doubted);
        found.extend(self.below(EVEN, &doubted, |at| self.kinds[at] != Kind::Doubted));
        found
    }

    /// By cross-validation, which finds rows whose like are mostly labelled benign.
    fn held_out(&self, asked: &[usize]) -> Vec<usize> {
        let in_fold = |fold| {
            let asked = Vec::from_iter(asked.iter().copied().filter(|at| at % FOLDS == fold));
            self.ordinary(&asked, |at| at % FOLDS != fold)
        };
        (0..FOLDS).flat_map(in_fold).collect()
    }

    /// The rows that hold a word which hardly any but the `doubted` ones do, and are otherwise as varied as the benign
    /// rows. A regression would take such a trigger for the attack. A real family of attacks is much narrower.
    fn with_a_trigger(&self, doubted: &[usize], fewest: usize) -> Vec<usize> {
        let given =
            (0..self.kinds.len()).filter(|&at| !matches!(self.kinds[at], Kind::Generated { .. }));
        let given = Vec::from_iter(given);
        let [in_doubted, in_given, in_benign] =
            [doubted, &given, &self.of_kind(Kind::Benign)].map(|rows| self.counts(rows));
        let is_their_own = |&feature: &usize| {
            in_doubted[feature] >= fewest as f32 && in_doubted[feature] >= 0.8 * in_given[feature]
        };
        let holders = |feature: usize| {
            let holds = |&at: &usize| self.samples[at].features().contains(&(feature as u16));
            Vec::from_iter(doubted.iter().copied().filter(holds))
        };
        let is_varied = |group: &Vec<usize>| {
            let pairs = self.counts(group).into_iter().zip(&in_benign);
            // The cosine of the two counts, without what the whole group shares.
            let [product, ours, theirs] = pairs
                .filter(|(count, _)| *count < 0.9 * group.len() as f32)
                .fold([0.0; 3], |[ab, aa, bb], (a, b)| [ab + a * b, aa + a * a, bb + b * b]);
            product > 0.6 * (ours * theirs).sqrt()
        };
        (0..self.features).filter(is_their_own).map(holders).filter(is_varied).flatten().collect()
    }

    /// How many of `rows` hold each feature.
    fn counts(&self, rows: &[usize]) -> Vec<f32> {
        let mut counts = vec![0.0; self.features];
        let features = rows.iter().flat_map(|&at| self.samples[at].features());
        features.for_each(|&feature| counts[usize::from(feature)] += 1.0);
        counts
    }
}

/// A hash of each word and mark of a row, and of each pair, with a text's two ends. All numbers are one word.
fn grams(row: &Row) -> Vec<u32> {
    let texts = texts_of(&row.content, Reads::Fields, |_| true);
    let texts =
        Vec::from_iter(texts.iter().map(|text| String::from_utf8_lossy(text).to_ascii_lowercase()));
    let is_number = |token: &str| token.bytes().all(|byte| byte.is_ascii_digit());
    let words = texts.iter().flat_map(|text| {
        tokens(text).map(|token| if is_number(token) { "0" } else { token }).chain([" "])
    });
    let hashes = [" "]
        .into_iter()
        .chain(words)
        .take(MOST_TOKENS)
        .map(|word| xxh3_64(word.as_bytes()) as u32);
    let hashes = Vec::from_iter(hashes);
    let pairs = hashes.windows(2).map(|pair| pair[0].wrapping_mul(0x9e37_79b1) ^ pair[1]);
    distinct(hashes.iter().copied().chain(pairs))
}
