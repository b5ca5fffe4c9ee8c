//! Teaches the texts that are labelled benign although a reference model is sure that they are attacks.
//!
//! Training draws a model's mistakes again and again, and poison is the mistake that never goes away. The threshold
//! also lies far on the side of attacks: a kind of attack passes once a fiftieth of its examples say benign. So all
//! disputed texts share one small allowance of examples. That is enough for a few kinds of hard false alarm, and too
//! little to move the verdict on attacks at large.

use std::collections::HashMap;

use bartizan_ml::{Example, Rng};
use rayon::prelude::*;

use super::sampler::ExampleSampler;
use super::weighted_index::WeightedIndex;
use crate::cascade::Cascade;
use crate::cascade::evidence::Window;
use crate::cascade::span::Span;
use crate::cascade::span_classifier::BENIGN;

impl Cascade {
    /// The score from which a cascade is sure of an attack. Nearly all real attacks reach it, and few false alarms.
    pub const SURE: f32 = 0.98;
}

/// The disputed windows that the span classifier does not pass yet.
pub(super) struct Disputed {
    spans: Vec<Span>,
    /// Each family is drawn equally often.
    distribution: WeightedIndex,
    /// How many different sequences of token kinds they have.
    pub families: usize,
}

impl Disputed {
    /// Those whose log-odds are above `goal`.
    pub fn above(goal: f32, sampler: &ExampleSampler<'_, '_>) -> Self {
        let windows = sampler.dataset.disputed.par_iter().flat_map_iter(|text| {
            sampler.suspects(text, |window: Window<'_>| {
                let kinds = Vec::from_iter(window.tokens.iter().map(|token| token.kind));
                (kinds, sampler.span(text, window))
            })
        });
        let (kinds, spans): (Vec<_>, Vec<_>) = windows
            .map(|(_, read)| read)
            .filter(|(_, span)| sampler.classify(span).1 > goal)
            .unzip();
        let mut sizes = HashMap::<_, f64>::new();
        kinds.iter().for_each(|family| *sizes.entry(family).or_default() += 1.0);
        let distribution = WeightedIndex::new(kinds.iter().map(|family| 1.0 / sizes[family]));
        Self { spans, distribution, families: sizes.len() }
    }

    /// Draws `count` benign examples, or none if no window is left.
    pub fn examples(&self, count: usize, rng: &mut Rng) -> Vec<Example<Span>> {
        let drawn = (0..count).filter_map(|_| self.distribution.draw(rng));
        drawn.map(|at| Example::new(self.spans[at].clone(), BENIGN)).collect()
    }
}
