//! Fits the prefilter by a perceptron with margins. Every n-gram starts out a little suspect, so that
//! what real traffic never showed goes to the span classifier.

use bartizan_ml::Rng;

use super::dataset::Text;
use crate::cascade::prefilter::{
    GRAMS, Grams, Prefilter, RUN, THRESHOLD, WEIGHTS, is_short_with_purpose,
};
use crate::cascade::tokens::Tokens;
use crate::cascade::vocabulary::Vocabulary;

const FIRST_WEIGHT: f32 = 3.0;
const ATTACK_GOAL: f32 = THRESHOLD as f32 * 1.6;
const BENIGN_GOAL: f32 = THRESHOLD as f32 * 0.6;
/// A miss here is final, and a false alarm costs a few microseconds.
const ATTACK_STEP: f32 = 1.2;
const BENIGN_STEP: f32 = 0.12;

pub(super) struct PrefilterTrainer<'a> {
    vocabulary: &'a Vocabulary,
    weights: Vec<f32>,
    tokens: Tokens,
    /// The n-grams of each token of the text in hand, and their summed weight.
    read: Vec<([u16; GRAMS], f32)>,
}

impl<'a> PrefilterTrainer<'a> {
    pub fn new(vocabulary: &'a Vocabulary) -> Self {
        Self {
            vocabulary,
            weights: vec![FIRST_WEIGHT; WEIGHTS],
            tokens: Tokens::default(),
            read: Vec::new(),
        }
    }

    pub fn resume(vocabulary: &'a Vocabulary, prefilter: &Prefilter) -> Self {
        Self { weights: prefilter.weights.map(f32::from).to_vec(), ..Self::new(vocabulary) }
    }

    /// Raises the most suspect stretch of the texts if it is not suspect enough. Some tokens are
    /// left out and some words forgotten each time, so that no kind of attack hangs on one cue.
    pub fn attack(&mut self, texts: &[Text], rate: f32, rng: &mut Rng) {
        let mut best = (f32::MIN, Vec::new());
        for text in texts {
            self.tokens.read(&text.bytes, self.vocabulary);
            if is_short_with_purpose(&self.tokens.list, text.has_purpose()) {
                return;
            }
            let unknown_words = if rng.u8(..4) == 0 { 50 } else { 0 };
            for token in self
                .tokens
                .list
                .iter_mut()
                .filter(|token| token.is_word() && rng.u8(..100) < unknown_words)
            {
                (token.id, token.kind) = (token.shape.into(), token.shape);
            }
            self.score_tokens();
            self.read.retain(|_| rng.u8(..8) != 0);
            for stretch in self.read.windows(RUN.min(self.read.len()).max(1)) {
                // The slope below zero picks the nearest stretch where none is suspect yet.
                let sum: f32 = stretch.iter().map(|&(_, sum)| sum.max(sum / 50.0)).sum();
                if sum > best.0 {
                    best = (sum, stretch.to_vec());
                }
            }
        }
        if best.0 < ATTACK_GOAL {
            best.1
                .iter()
                .for_each(|(grams, _)| update(&mut self.weights, grams, ATTACK_STEP * rate));
        }
    }

    pub fn benign(&mut self, text: &Text, rate: f32) {
        self.tokens.read(&text.bytes, self.vocabulary);
        self.score_tokens();
        let (mut sum, mut lowered_until) = (0.0, 0);
        for at in 0..self.read.len() {
            sum += self.read[at].1.max(0.0)
                - at.checked_sub(RUN).map_or(0.0, |old| self.read[old].1.max(0.0));
            if sum > BENIGN_GOAL {
                let stretch = &self.read[lowered_until.max((at + 1).saturating_sub(RUN))..=at];
                for (grams, _) in stretch.iter().filter(|(_, sum)| *sum > 0.0) {
                    update(&mut self.weights, grams, -BENIGN_STEP * rate);
                }
                lowered_until = at + 1;
            }
        }
    }

    pub fn prefilter(&self) -> Prefilter {
        Prefilter {
            weights: Box::new(std::array::from_fn(|index| self.weights[index].round() as i8)),
        }
    }

    fn score_tokens(&mut self) {
        let mut recent = Grams::default();
        self.read.clear();
        self.read.extend(self.tokens.list.iter().map(|token| {
            let grams = recent.push(token);
            (grams, grams.iter().map(|&gram| self.weights[usize::from(gram)]).sum())
        }));
    }
}

fn update(weights: &mut [f32], grams: &[u16; GRAMS], step: f32) {
    for &gram in grams {
        let weight = &mut weights[usize::from(gram)];
        *weight = (*weight + step).clamp(-127.0, 127.0);
    }
}
