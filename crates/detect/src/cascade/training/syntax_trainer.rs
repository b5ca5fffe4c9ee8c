//! Fits the syntax classifier. Few signatures are distinct, so each is counted, and every step of
//! gradient descent takes in all of them.

use std::collections::BTreeMap;

use bartizan_ml::Rng;
use rayon::prelude::*;

use super::dataset::{Dataset, Text};
use super::grammar::Grammar;
use super::samples::Sample;
use crate::Class;
use crate::cascade::evidence::FieldContext;
use crate::cascade::syntax::{self, BIAS, KINDS, Signature, SyntaxClassifier};
use crate::cascade::vocabulary::Vocabulary;

const NOISE_PER_SAMPLE: usize = 4;
const STEPS: usize = 300;
const LEARNING_RATE: f32 = 1.0;
/// The pull of each weight towards zero, in examples. A word's is stronger, since most are seldom seen.
const FEATURE_DECAY: f32 = 0.3;
const WORD_DECAY: f32 = 4.0;
/// How many attacks one harmless text outweighs.
const HARMLESS_WEIGHT: f32 = 8.0;
/// Subtracted from the log-odds, which leaves what is doubtful to the span classifier.
const LOGIT_BIAS: f32 = 1.5;

/// Learns from the real harmless texts, and from `count` generated samples of each label.
pub(super) fn fit(
    dataset: &Dataset<'_>,
    grammar: &Grammar<'_>,
    vocabulary: &Vocabulary,
    count: usize,
    rng: &mut Rng,
) -> SyntaxClassifier {
    let seeds = Vec::from_iter((0..count).map(|_| rng.u64(..)));
    let generated = seeds.into_par_iter().map(|seed| {
        let rng = &mut Rng::with_seed(seed);
        let mut harmless = Sample::generated_harmless(grammar, rng).texts;
        // Random text parses by chance so seldom that it takes many samples to show how.
        harmless.extend((0..NOISE_PER_SAMPLE).map(|_| Text {
            bytes: grammar.text("random-text", rng).into_bytes().into(),
            context: FieldContext::default(),
        }));
        let harmless = signatures(&harmless, vocabulary);
        (attack(grammar, vocabulary, rng), harmless)
    });
    let (attacks, generated): (Vec<_>, Vec<_>) = generated.unzip();
    let real = dataset.benign.par_iter().flat_map_iter(|(text, _)| signatures([text], vocabulary));

    // An attack is its highest signature, and each of a harmless text's is harmless.
    let mut examples = BTreeMap::<(Vec<Signature>, bool), f32>::new();
    let mut add = |signatures, is_attack, weight| {
        *examples.entry((signatures, is_attack)).or_default() += weight
    };
    attacks.into_iter().for_each(|signatures| add(signatures, true, 1.0));
    generated.into_iter().flatten().for_each(|one| add(vec![one], false, HARMLESS_WEIGHT));
    real.collect::<Vec<_>>().into_iter().for_each(|one| add(vec![one], false, HARMLESS_WEIGHT));

    let examples = Vec::from_iter(examples);

    let zero = SyntaxClassifier {
        weights: [[0.0; BIAS + 1]; KINDS],
        word_weights: vec![0.0; vocabulary.size()],
        exempt: Vec::new(),
    };
    let (mut model, mut squares) = (zero.clone(), zero.clone());
    for _ in 0..STEPS {
        let mut gradient = zero.clone();
        for ((signatures, is_attack), weight) in &examples {
            let scored = signatures.iter().map(|&one| (one, model.odds(one)));
            let Some((signature, odds)) = scored.max_by(|a, b| a.1.total_cmp(&b.1)) else {
                continue;
            };
            let error = weight * (1.0 / (1.0 + (-odds).exp()) - f32::from(*is_attack));
            let weights = &mut gradient.weights[signature.kind as usize];
            signature.features().chain([BIAS]).for_each(|at| weights[at] += error);
            gradient.word_weights[usize::from(signature.word)] += error;
        }
        for kind in 0..KINDS {
            let weights = &mut model.weights[kind];
            descend(weights, &gradient.weights[kind], &mut squares.weights[kind], FEATURE_DECAY);
            weights[..BIAS].iter_mut().for_each(|weight| *weight = weight.max(0.0));
        }
        descend(
            &mut model.word_weights,
            &gradient.word_weights,
            &mut squares.word_weights,
            WORD_DECAY,
        );
        model.word_weights[0] = 0.0;
    }
    model.weights.iter_mut().for_each(|weights| weights[BIAS] -= LOGIT_BIAS);
    model
}

/// Exempts what `model` suspects in the harmless texts, and leaves the rest of it as it is.
pub(super) fn corrected(
    model: &SyntaxClassifier,
    dataset: &Dataset<'_>,
    vocabulary: &Vocabulary,
) -> SyntaxClassifier {
    let harmless = dataset.benign.iter().map(|(text, _)| text).chain(&dataset.disputed);
    let mut exempt = signatures(harmless, vocabulary);
    exempt.retain(|&signature| model.odds(signature) > -LOGIT_BIAS);
    exempt.extend(&model.exempt);
    exempt.sort_unstable();
    exempt.dedup();
    SyntaxClassifier { exempt, ..model.clone() }
}

/// The signatures of a generated injection in its own language.
fn attack(grammar: &Grammar<'_>, vocabulary: &Vocabulary, rng: &mut Rng) -> Vec<Signature> {
    let sample = Sample::generated_attack_of(&[Class::Cmdi, Class::Sqli], grammar, rng);
    let mut found = signatures(&sample.texts, vocabulary);
    found.retain(|signature| Some(signature.kind.class()) == sample.class);
    found
}

fn signatures<'a>(
    texts: impl IntoIterator<Item = &'a Text>,
    vocabulary: &Vocabulary,
) -> Vec<Signature> {
    let found = texts.into_iter().flat_map(|text| syntax::injections(&text.bytes, vocabulary));
    let mut signatures = Vec::from_iter(found.map(|injection| injection.signature));
    signatures.sort_unstable();
    signatures.dedup();
    signatures
}

/// One step of RMSProp with L2 regularisation.
fn descend(weights: &mut [f32], gradients: &[f32], squares: &mut [f32], decay: f32) {
    for ((weight, gradient), square) in weights.iter_mut().zip(gradients).zip(squares) {
        let gradient = gradient + decay * *weight;
        *square = 0.98 * *square + gradient * gradient;
        *weight -= LEARNING_RATE * gradient / (square.sqrt() + decay);
    }
}
