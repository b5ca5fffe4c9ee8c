use std::sync::Arc;

use bartizan_detect::{Detector, Reader};
use bartizan_request::{Exceeded, Field, FieldSink, Memo, Recall};

use crate::{Exclusion, Finding, Route, Verdict, redact};

/// One request on its way to a verdict.
pub struct Inspection {
    reader: Reader,
    worst: WorstSpan,
    exceeded: Option<Exceeded>,
}

impl Inspection {
    pub fn new(route: &Route<'_>) -> Self {
        let (site, detector) = (route.site, &route.policy.detector);
        let applies = |rule: &&Arc<Exclusion>| !route.is_ambiguous() && rule.applies_to(route);
        let worst = WorstSpan {
            detector: Arc::clone(detector),
            floor: site.floor,
            exclusions: site.exclusions.iter().filter(applies).cloned().collect(),
            finding: None,
            memo: Arc::clone(&route.policy.memo),
            hits: 0,
        };
        Self { reader: detector.reader(site.limits.extraction), worst, exceeded: None }
    }

    /// Call it once, before any of the body.
    pub fn head<'h>(
        &mut self,
        target: &[u8],
        headers: impl Iterator<Item = (&'h str, &'h [u8])> + Clone,
    ) {
        self.exceeded = self.reader.head(target, headers, &mut self.worst).err();
    }

    pub fn body(&mut self, piece: &[u8]) {
        if !self.is_decided() {
            self.exceeded = self.reader.body(piece, &mut self.worst).err();
        }
    }

    /// Whether more of the body could no longer make the request pass.
    pub fn is_decided(&self) -> bool {
        self.worst.finding.is_some() || self.exceeded.is_some()
    }

    pub fn finish(mut self) -> Verdict {
        if !self.is_decided() {
            self.exceeded = self.reader.finish(&mut self.worst).err();
        }
        match (self.worst.finding, self.exceeded) {
            (Some(finding), _) => Verdict::Attack(finding),
            (None, Some(exceeded)) => Verdict::OverLimit(exceeded),
            (None, None) => Verdict::Clean,
        }
    }

    pub(crate) fn value(&mut self, value: &[u8]) {
        self.exceeded = self.reader.value(value, &mut self.worst).err();
    }
}

/// Keeps the highest span, so that text far from an attack can never lower its score.
struct WorstSpan {
    detector: Arc<Detector>,
    floor: f32,
    exclusions: Vec<Arc<Exclusion>>,
    finding: Option<Finding>,
    memo: Arc<Memo>,
    /// Excluded ones too: the next request may not meet the same exclusions.
    hits: usize,
}

impl FieldSink for WorstSpan {
    fn field(&mut self, field: &Field<'_>) {
        self.detector.examine(field, self.floor, &mut |hit| {
            self.hits += 1;
            if self.finding.as_ref().is_none_or(|worst| hit.score > worst.score)
                && !self.exclusions.iter().any(|rule| rule.covers(field, hit.class))
            {
                self.finding = Some(Finding {
                    class: hit.class,
                    score: hit.score,
                    field: redact::label(field),
                    evidence: redact::evidence(field, hit.span),
                });
            }
        });
    }

    fn recall(&self) -> Option<Recall<'_>> {
        Some(Recall {
            memo: &self.memo,
            settings: self.floor.to_bits().into(),
            findings: self.hits,
        })
    }
}
