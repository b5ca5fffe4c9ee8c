use std::cell::RefCell;
use std::ops::Range;

use bartizan_ml::{Network, Noise, argmax, predict, softmax};
use bartizan_request::Field;
use rayon::prelude::*;

use super::{Classifier, Sequence, Workspace};
use crate::hit::THRESHOLD;
use crate::{Class, Hit, Reads};

thread_local! {
    static WORKSPACE: RefCell<Workspace> = RefCell::default();
}

/// What a classifier makes of one text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prediction {
    /// The probability of an attack of any class.
    pub score: f32,
    /// The same as log-odds, which still differ where the probability has rounded to 1.
    pub odds: f32,
    /// The index of the likeliest label other than benign.
    pub attack: usize,
}

impl Prediction {
    /// The index of its label at the default threshold.
    pub fn label(self) -> usize {
        if self.score >= THRESHOLD { self.attack } else { 0 }
    }

    fn new(probabilities: &[f32]) -> Self {
        let (benign, attacks) = (probabilities[0], &probabilities[1..]);
        let log = |probability: f32| probability.max(f32::MIN_POSITIVE).ln();
        let odds = log(attacks.iter().sum()) - log(benign);
        Self { score: 1.0 - benign, odds, attack: 1 + argmax(attacks) }
    }

    pub(super) fn worst(predictions: impl Iterator<Item = Self>) -> Self {
        predictions
            .max_by(|a, b| a.odds.total_cmp(&b.odds))
            .unwrap_or_else(|| Self::new(&[1.0, 0.0]))
    }
}

impl Classifier {
    /// Scores `text` verbatim, on this thread. Its highest window decides.
    pub fn classify(&self, text: &[u8]) -> Prediction {
        let ids = self.tokeniser().ids(text);
        Prediction::worst(
            self.score_windows(&ids, self.windows(ids.len()).collect()).map(|(_, found)| found),
        )
    }

    /// As [`classify`](Self::classify) for each text, in batches on all cores.
    pub fn classify_all(&self, texts: &[impl AsRef<[u8]> + Sync]) -> Vec<Prediction> {
        let windows: Vec<_> = texts.par_iter().map(|text| self.sequences(text.as_ref())).collect();
        // Sequences that open alike share work, if they meet in a batch.
        let mut sorted: Vec<_> = windows.iter().flatten().zip(0_usize..).collect();
        sorted.sort_unstable_by_key(|(sequence, _)| sequence.ids());
        // An audit tries many edits that come to the same tokens, and each sequence is scored once.
        let alike: Vec<_> = sorted.chunk_by(|a, b| a.0 == b.0).collect();
        let rows = predict(&self.network, &Vec::from_iter(alike.iter().map(|same| same[0].0)));
        let mut predictions = vec![Prediction::new(&[1.0, 0.0]); sorted.len()];
        for (same, row) in alike.iter().zip(rows) {
            let found = Prediction::new(&row);
            same.iter().for_each(|&(_, place)| predictions[place] = found);
        }
        let mut predictions = predictions.into_iter();
        windows
            .iter()
            .map(|windows| Prediction::worst(predictions.by_ref().take(windows.len())))
            .collect()
    }

    /// Reports each span of `field` that scores `floor` or more.
    pub fn examine(&self, field: &Field<'_>, floor: f32, report: &mut dyn FnMut(Hit)) {
        if self.recipe().reads == Reads::Fields && self.settings.routine.passes(field) {
            return;
        }
        let (mut ids, mut spans) = (Vec::new(), Vec::new());
        self.tokeniser().read(field.text, |id, span| {
            ids.push(id);
            spans.push(span);
        });
        if ids.is_empty() {
            return;
        }
        let scored = self.score_windows(&ids, self.windows(ids.len()).collect());
        for (window, found) in scored.filter(|(_, found)| found.score >= floor) {
            let tokens = self.narrow(&ids, window, found);
            // A span that reaches the first or last token takes in what the tokeniser dropped beyond it.
            let start = if tokens.start == 0 { 0 } else { spans[tokens.start].start };
            let end =
                if tokens.end == ids.len() { field.text.len() } else { spans[tokens.end - 1].end };
            let class = self.labels()[found.attack].parse().unwrap_or(Class::Other);
            report(Hit { class, score: found.score, span: start..end });
        }
    }

    /// What the network reads of `text`: always at least one sequence.
    pub fn sequences(&self, text: &[u8]) -> Vec<Sequence> {
        let ids = self.tokeniser().ids(text);
        self.windows(ids.len()).map(|window| Sequence::new(&ids[window])).collect()
    }

    /// Neighbours share a quarter or more, so that an attack on the edge of one is whole in the next.
    fn windows(&self, tokens: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let length = self.recipe().length.min(tokens);
        let last = if self.recipe().preset.is_some() { 0 } else { tokens - length };
        let starts = (0..last).step_by(self.recipe().length / 4 * 3).chain([last]);
        starts.map(move |start| start..start + length)
    }

    fn score_windows(
        &self,
        ids: &[u16],
        windows: Vec<Range<usize>>,
    ) -> impl Iterator<Item = (Range<usize>, Prediction)> {
        const BATCH: usize = 6;
        let mut predictions = Vec::with_capacity(windows.len());
        WORKSPACE.with_borrow_mut(|workspace| {
            for batch in windows.chunks(BATCH) {
                let sequences: Vec<_> =
                    batch.iter().map(|window| Sequence::new(&ids[window.clone()])).collect();
                let logits = self.network.forward(
                    &sequences.iter().collect::<Vec<_>>(),
                    Noise::OFF,
                    workspace,
                );
                for mut row in logits.iter_rows().map(<[f32]>::to_vec) {
                    softmax(&mut row);
                    predictions.push(Prediction::new(&row));
                }
            }
        });
        windows.into_iter().zip(predictions)
    }

    /// Drops a third of `window` at a time, for as long as what remains is nearly as suspect as the whole.
    fn narrow(&self, ids: &[u16], mut window: Range<usize>, whole: Prediction) -> Range<usize> {
        const SHORT_ENOUGH: usize = 32;
        while window.len() > SHORT_ENOUGH {
            let third = window.len() / 3;
            let parts = vec![window.start..window.end - third, window.start + third..window.end];
            match self.score_windows(ids, parts).max_by(|a, b| a.1.score.total_cmp(&b.1.score)) {
                Some((part, found)) if found.score >= 0.9 * whole.score => window = part,
                _ => break,
            }
        }
        window
    }
}
