//! Several span classifiers trained on the same examples. They make different mistakes on unfamiliar
//! text, so their mean makes fewer. Training makes one member, and version 1 files hold three.

use bartizan_request::Field;

use super::span::{IDS_PER_TOKEN, Span};
use super::span_classifier::{SpanClassifier, Workspace};
use crate::Class;

/// This far from the threshold, in log-odds, the remaining members hardly ever change the verdict.
const EARLY_EXIT: f32 = 7.0;

/// What a request's budget is charged when one member reads a span, in nanoseconds.
const PASS_COST: usize = 3_000;
const PASS_TOKEN_COST: usize = 2_700;

#[derive(Clone)]
pub(super) struct Ensemble {
    /// At least one.
    pub members: Vec<SpanClassifier>,
    /// Subtracted from the log-odds, because attacks are far rarer in traffic than in training.
    pub logit_bias: f32,
}

impl Ensemble {
    pub fn new(size: usize, logit_bias: f32, vocabulary_size: usize, seed: u64) -> Self {
        let members =
            (0..size).map(|index| SpanClassifier::new(index, vocabulary_size, seed)).collect();
        Self { members, logit_bias }
    }

    /// The first member's class, and the mean log-odds of as many as the span needs.
    pub fn classify(&self, span: &Span, workspace: &mut Workspace) -> (Class, f32) {
        self.run(span, workspace, &mut 0)
    }

    /// As [`classify`](Self::classify), but from the field's cache if that knows the span. Its budget
    /// pays once for each distinct span of the request, known or not. `None` if that has run out.
    pub fn classify_for(
        &self,
        field: &Field<'_>,
        span: &Span,
        workspace: &mut Workspace,
    ) -> Option<(Class, f32)> {
        let input = (&span.ids, span.facts.map(f32::to_bits));
        let mut classify = || {
            let mut compute = || {
                let mut passes = 0;
                let (class, odds) = self.run(span, workspace, &mut passes);
                (passes as u64) << 40 | (class as u64) << 32 | u64::from(odds.to_bits())
            };
            let packed = match field.cache {
                Some(cache) => cache.result(input, compute),
                None => compute(),
            };
            let cost = PASS_COST + span.ids.len() / IDS_PER_TOKEN * PASS_TOKEN_COST;
            field.charge((packed >> 40) as usize * cost).then_some(packed)
        };
        let packed = match field.budget {
            Some(budget) => budget.once(input, classify),
            None => classify(),
        }?;
        Some((Class::ALL[usize::from((packed >> 32) as u8)], f32::from_bits(packed as u32)))
    }

    /// Counts the members that it runs in `passes`.
    fn run(&self, span: &Span, workspace: &mut Workspace, passes: &mut usize) -> (Class, f32) {
        *passes += 1;
        let (class, mut mean) = self.members[0].classify(span, workspace);
        for (index, member) in self.members.iter().enumerate().skip(1) {
            if (mean - self.logit_bias).abs() > EARLY_EXIT {
                break;
            }
            *passes += 1;
            mean += (member.classify(span, workspace).1 - mean) / (index + 1) as f32;
        }
        (class, mean)
    }
}
