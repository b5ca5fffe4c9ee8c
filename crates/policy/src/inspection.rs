use std::sync::Arc;

use bartizan_detect::Detector;
use bartizan_request::{Exceeded, Extractor, Field, FieldSink};

use crate::{Finding, Policy, Verdict};

/// One request on its way to a verdict.
pub struct Inspection {
    extractor: Extractor,
    worst: WorstSpan,
    exceeded: Option<Exceeded>,
}

impl Inspection {
    pub fn begin<'h>(
        policy: &Policy,
        _method: &str,
        target: &[u8],
        headers: impl Iterator<Item = (&'h str, &'h [u8])> + Clone,
    ) -> Self {
        let mut this = Self::new(policy);
        this.exceeded = this.extractor.head(target, headers, &mut this.worst).err();
        this
    }

    pub(crate) fn of_value(policy: &Policy, value: &[u8]) -> Self {
        let mut this = Self::new(policy);
        this.exceeded = this.extractor.value(value, &mut this.worst).err();
        this
    }

    /// Whether more of the body could no longer make the request pass.
    pub fn is_decided(&self) -> bool {
        self.worst.finding.is_some() || self.exceeded.is_some()
    }

    pub fn body(&mut self, piece: &[u8]) {
        if !self.is_decided() {
            self.exceeded = self.extractor.body(piece, &mut self.worst).err();
        }
    }

    pub fn finish(mut self) -> Verdict {
        if !self.is_decided() {
            self.exceeded = self.extractor.finish(&mut self.worst).err();
        }
        match (self.worst.finding, self.exceeded) {
            (Some(finding), _) => Verdict::Attack(finding),
            (None, Some(exceeded)) => Verdict::OverLimit(exceeded),
            (None, None) => Verdict::Clean,
        }
    }

    fn new(policy: &Policy) -> Self {
        let worst = WorstSpan { detector: Arc::clone(&policy.detector), finding: None };
        Self { extractor: Extractor::new(policy.limits), worst, exceeded: None }
    }
}

/// Keeps the highest span, so that text far from an attack can never lower its score.
struct WorstSpan {
    detector: Arc<Detector>,
    finding: Option<Finding>,
}

impl FieldSink for WorstSpan {
    fn field(&mut self, field: &Field<'_>) {
        self.detector.examine(field, Detector::THRESHOLD, &mut |hit| {
            if self.finding.as_ref().is_none_or(|worst| hit.score > worst.score) {
                let evidence = String::from_utf8_lossy(&field.text[hit.span]).into_owned();
                self.finding = Some(Finding {
                    class: hit.class,
                    score: hit.score,
                    field: field.label(),
                    evidence,
                });
            }
        });
    }
}
