use std::collections::BTreeMap;

use super::{Hmm, PerState, STATES};
use crate::kernel::vectorised;

impl Hmm {
    /// Improves the model by Baum-Welch, for `rounds` or until one gains less than `least_gain` in
    /// log likelihood.
    pub fn train<'s>(
        mut self,
        sequences: impl IntoIterator<Item = &'s [u8]>,
        rounds: usize,
        least_gain: f64,
    ) -> Self {
        // Over a small alphabet most sequences repeat, and each need be walked only once a round.
        let mut distinct = BTreeMap::<&[u8], f64>::new();
        for sequence in sequences.into_iter().filter(|sequence| !sequence.is_empty()) {
            *distinct.entry(sequence).or_default() += 1.0;
        }
        let (mut steps, mut before) = (Vec::new(), f64::NEG_INFINITY);
        for _ in 0..if distinct.is_empty() { 0 } else { rounds } {
            let mut counts = Self {
                start: [0.0; STATES],
                transitions: [[0.0; STATES]; STATES],
                emissions: vec![[0.0; STATES]; self.emissions.len()],
            };
            let mut likelihood = 0.0;
            vectorised(
                #[inline(always)]
                || {
                    for (sequence, &copies) in &distinct {
                        likelihood += self.count(sequence, copies, &mut steps, &mut counts);
                    }
                },
            );
            self = counts.normalised();
            if likelihood - std::mem::replace(&mut before, likelihood) < least_gain {
                break;
            }
        }
        self
    }

    /// Adds how often the sequence is expected to use each start, transition and emission.
    #[inline(always)]
    fn count(
        &self,
        sequence: &[u8],
        copies: f64,
        steps: &mut Vec<(PerState, f64)>,
        counts: &mut Self,
    ) -> f64 {
        steps.clear();
        let likelihood = self.forward(sequence, |now, scale| steps.push((now, scale)));
        if !likelihood.is_finite() {
            return 0.0;
        }
        let mut backward = [copies; STATES];
        for (time, &symbol) in sequence.iter().enumerate().rev() {
            let ((now, scale), symbol) = (steps[time], usize::from(symbol));
            let posterior: PerState = std::array::from_fn(|state| now[state] * backward[state]);
            add(&mut counts.emissions[symbol], posterior);
            let Some((before, _)) = time.checked_sub(1).map(|time| steps[time]) else {
                add(&mut counts.start, posterior);
                break;
            };
            let ahead: PerState =
                std::array::from_fn(|to| self.emissions[symbol][to] * backward[to] * scale);
            for from in 0..STATES {
                let paths: PerState =
                    std::array::from_fn(|to| self.transitions[from][to] * ahead[to]);
                add(&mut counts.transitions[from], paths.map(|path| path * before[from]));
                backward[from] = paths.iter().sum();
            }
        }
        likelihood * copies
    }
}

#[inline(always)]
fn add(sums: &mut PerState, terms: PerState) {
    *sums = std::array::from_fn(|state| sums[state] + terms[state]);
}
