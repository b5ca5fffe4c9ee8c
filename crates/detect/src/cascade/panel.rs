//! Several judges that learned the same examples. On text unlike any of those, each errs in its own
//! way, so their mean errs less.

use super::judge::{Judge, Workspace};
use super::span::Span;
use crate::Class;

/// So far from even, in log-odds, the remaining judges would hardly ever turn the verdict.
const BEYOND_DOUBT: f32 = 7.0;

#[derive(Clone)]
pub(super) struct Panel {
    /// At least one.
    pub judges: Vec<Judge>,
    /// The log-odds that count as even. Attacks are far rarer in traffic than in training.
    pub even_odds: f32,
}

impl Panel {
    pub fn new(size: usize, even_odds: f32, vocabulary_size: usize, seed: u64) -> Self {
        let judges = (0..size).map(|seat| Judge::new(seat, vocabulary_size, seed)).collect();
        Self { judges, even_odds }
    }

    /// The first judge's class, and the mean log-odds of as many as the span needs.
    pub fn weigh(&self, span: &Span, workspace: &mut Workspace) -> (Class, f32) {
        let (class, mut mean) = self.judges[0].weigh(span, workspace);
        for (seat, judge) in self.judges.iter().enumerate().skip(1) {
            if (mean - self.even_odds).abs() > BEYOND_DOUBT {
                break;
            }
            mean += (judge.weigh(span, workspace).1 - mean) / (seat + 1) as f32;
        }
        (class, mean)
    }
}
