//! Corrects a trained cascade from a few rows. Generated examples, in place of the data that it
//! was trained on, keep it from forgetting.

use std::ops::Range;

use bartizan_corpus::Row;
use bartizan_ml::{Example, Progress, Rng};
use rayon::prelude::*;

use super::dataset::{Dataset, Text};
use super::disputed::Disputed;
use super::grammar::Grammar;
use super::prefilter_trainer::PrefilterTrainer;
use super::sampler::{ExampleSampler, KnownAttacks};
use super::weighted_index::WeightedIndex;
use super::{TrainOptions, syntax_trainer, train_round};
use crate::Class;
use crate::cascade::Cascade;
use crate::cascade::span::Span;
use crate::cascade::span_classifier::{BENIGN, label};
use crate::cascade::vocabulary::Vocabulary;

const MOST_ROUNDS: usize = 6;
const LEARNING_RATE: f32 = 0.0004;
const REHEARSED: Range<usize> = 12_000..60_000;
/// How far on the right side of the threshold a row must be, in log-odds, to count as learned.
const MARGIN: f32 = 1.5;
/// The allowance of [`Disputed`] texts: so many draws a round, for so many rounds, and longer if few families are left.
const DISPUTED_DRAWS: usize = 40;
const DISPUTED_ROUNDS: usize = 2;
const FEW_FAMILIES: usize = 3;

impl Cascade {
    /// Learns `rows` in rounds, and stops as soon as it has them all right, so as to change little.
    pub fn fine_tuned(
        &self,
        rows: &[Row],
        options: &TrainOptions,
        progress: &mut (dyn FnMut(Progress<'_>) + Send),
    ) -> Self {
        let (dataset, rng) = (&Dataset::of(rows, self), &mut Rng::with_seed(options.seed));
        let made_up = self.made_up_sentences(rng);
        let sentences = made_up.iter().map(String::as_str).chain(dataset.sentences.iter().copied());
        let grammar = &Grammar::new(sentences.collect());

        // The prefilter only grows more suspicious, which can lose no attack.
        let mut fit = PrefilterTrainer::resume(&self.vocabulary, &self.prefilter);
        for _ in 0..MOST_ROUNDS {
            dataset.attacks.iter().for_each(|attack| fit.attack(&attack.texts, 2.0, rng));
        }
        let (prefilter, mut ensemble) = (fit.prefilter(), self.ensemble.clone());

        let rounds = options.epochs.unwrap_or(MOST_ROUNDS);
        for round in 0..rounds {
            let vocabulary = &self.vocabulary;
            let sampler = ExampleSampler {
                dataset,
                grammar,
                vocabulary,
                prefilter: &prefilter,
                syntax: self.syntax.as_ref(),
                ensemble: Some(&ensemble),
            };
            let (given, is_wrong): (Vec<_>, Vec<_>) = self.given(&sampler).into_iter().unzip();
            let wrong = is_wrong.iter().filter(|&&is_wrong| is_wrong).count();
            let disputed = Disputed::above(self.ensemble.logit_bias - MARGIN, &sampler);
            let is_allowed = round < DISPUTED_ROUNDS || disputed.families <= FEW_FAMILIES;
            let disputed = disputed.examples(if is_allowed { DISPUTED_DRAWS } else { 0 }, rng);
            if wrong == 0 && disputed.is_empty() {
                break;
            }
            let count = (wrong * 16).clamp(REHEARSED.start, REHEARSED.end);
            let mut examples = sampler.examples(&KnownAttacks::default(), count, rng.u64(..));
            let distribution =
                WeightedIndex::new(is_wrong.iter().map(|&is| if is { 30.0 } else { 1.0 }));
            let repeats = (wrong * 40 * (round + 1) + given.len()).min(count / 3);
            examples.extend((0..repeats).filter_map(|_| {
                let (span, label) = &given[distribution.draw(rng)?];
                Some(Example::new(span.clone(), *label))
            }));
            examples.extend(disputed);
            train_round(&mut ensemble, &examples, LEARNING_RATE, (round, rounds), rng, progress);
        }
        let vocabulary = Vocabulary::new(self.vocabulary.words.clone());
        let syntax = self
            .syntax
            .as_ref()
            .map(|model| syntax_trainer::corrected(model, dataset, &vocabulary));
        Self {
            vocabulary,
            prefilter,
            ensemble,
            syntax,
            reads_short_values: self.reads_short_values,
        }
    }

    /// The spans that decide the rows, with their labels, and whether each is yet to be learned.
    fn given(&self, sampler: &ExampleSampler<'_, '_>) -> Vec<((Span, usize), bool)> {
        let attacks = sampler.dataset.attacks.par_iter().filter_map(|attack| {
            let (text, window, guess, odds) = sampler.most_suspect(&attack.texts)?;
            let span = sampler.with_window(text, window, |window| sampler.span(text, window));
            let class = attack.class.unwrap_or(if odds > 0.0 { guess } else { Class::Other });
            Some(((span, label(class)), odds < self.ensemble.logit_bias + MARGIN))
        });
        let suspects = |text: &Text| sampler.suspects(text, |window| sampler.span(text, window));
        let benign = sampler.dataset.benign.par_iter().flat_map_iter(|(text, _)| suspects(text));
        let benign = benign.map(|(.., span)| {
            let is_wrong = sampler.classify(&span).1 > self.ensemble.logit_bias - MARGIN;
            ((span, BENIGN), is_wrong)
        });
        attacks.chain(benign).collect()
    }
}
