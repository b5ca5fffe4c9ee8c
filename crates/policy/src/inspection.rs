use bartizan_detect::Reader;
use bartizan_request::Exceeded;

use crate::worst_span::WorstSpan;
use crate::{Finding, Route, Verdict};

/// One request on its way to a verdict.
pub struct Inspection {
    reader: Reader,
    worst: WorstSpan,
    exceeded: Option<Exceeded>,
}

impl Inspection {
    pub fn new(route: &Route<'_>) -> Self {
        let reader = route.policy.detector.reader(route.site.limits.extraction);
        Self { reader, worst: WorstSpan::new(route), exceeded: None }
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
        self.worst.is_attack() || self.exceeded.is_some()
    }

    pub fn finish(self) -> Verdict {
        self.conclude().0
    }

    /// The verdict and, for a clean request, the span that came nearest to being an attack.
    pub fn conclude(mut self) -> (Verdict, Option<Finding>) {
        if !self.is_decided() {
            self.exceeded = self.reader.finish(&mut self.worst).err();
        }
        match (self.worst.is_attack(), self.worst.into_finding(), self.exceeded) {
            (true, Some(finding), _) => (Verdict::Attack(finding), None),
            (_, _, Some(exceeded)) => (Verdict::OverLimit(exceeded), None),
            (_, near_miss, None) => (Verdict::Clean, near_miss),
        }
    }

    pub(crate) fn value(&mut self, value: &[u8]) {
        self.exceeded = self.reader.value(value, &mut self.worst).err();
    }
}
