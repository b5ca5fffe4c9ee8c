//! Scores what would run, by logistic regression on its features. No feature has a negative weight,
//! so nothing that is added to an injection can outweigh it.

use serde::{Deserialize, Serialize};

use super::{FEATURES, Injection, KINDS, Kind};

/// Where each kind's bias stands, after the weights of its features.
pub(in crate::cascade) const BIAS: usize = FEATURES;

/// All that the classifier is told of an injection.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(in crate::cascade) struct Signature {
    pub kind: Kind,
    /// A known command's number in the vocabulary, or 0.
    pub word: u16,
    /// A bit for each of its language's features.
    pub features: u32,
}

impl Signature {
    /// The positions of its features, in order.
    pub fn features(self) -> impl Iterator<Item = usize> {
        let rest =
            std::iter::successors(Some(self.features), |bits| Some(bits & bits.wrapping_sub(1)));
        rest.map(|bits| bits.trailing_zeros() as usize).take_while(|&at| at < FEATURES)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::cascade) struct SyntaxClassifier {
    pub weights: [[f32; BIAS + 1]; KINDS],
    /// By number in the vocabulary: `whoami` says more than `date`.
    pub word_weights: Vec<f32>,
    /// What a correction has shown to be harmless, in order. The span classifier alone judges it.
    pub exempt: Vec<Signature>,
}

impl SyntaxClassifier {
    /// The log-odds of an attack, which is reported from zero up.
    pub fn odds(&self, signature: Signature) -> f32 {
        let weights = &self.weights[signature.kind as usize];
        let of_word = self.word_weights.get(usize::from(signature.word)).unwrap_or(&0.0);
        weights[BIAS] + of_word + signature.features().map(|at| weights[at]).sum::<f32>()
    }

    /// The injection with the highest odds.
    pub fn worst<'a>(&self, found: &'a [Injection]) -> Option<(&'a Injection, f32)> {
        let judged = found.iter().filter(|one| self.exempt.binary_search(&one.signature).is_err());
        judged.map(|one| (one, self.odds(one.signature))).max_by(|a, b| a.1.total_cmp(&b.1))
    }
}
