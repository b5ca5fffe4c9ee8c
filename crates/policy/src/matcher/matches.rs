//! One request's way through sets of rules.

use std::sync::Arc;

use bartizan_detect::Detector;
use bartizan_request::{Field, Place, Role};

use super::field::{Progress, Seen, Zones};
use super::{Matcher, RuleSet, Test};
use crate::RequestHead;

/// How much of a raw body is tested at once.
const WINDOW: usize = 128 << 10;
/// How much of each window is searched again with the next.
const OVERLAP: usize = 4 << 10;

/// The rules that a request has matched, and those that wait for its parameters.
pub(crate) struct Matches<T> {
    pub matched: Vec<Arc<T>>,
    waiting: Vec<Waiting<T>>,
    /// The zones that some waiting test heeds.
    heeded: Zones,
    is_json: bool,
    raw_body: Vec<u8>,
    is_body_long: bool,
}

/// A parameter of the query or the body.
pub(crate) struct Parameter<'a> {
    pub place: Place,
    pub name: &'a [u8],
    pub value: &'a [u8],
    /// False for one that only some applications read.
    pub is_sure: bool,
}

struct Waiting<T> {
    set: Arc<RuleSet<T>>,
    /// Those of one rule stand together.
    tests: Vec<Progress>,
}

impl<T: AsRef<Matcher>> Matches<T> {
    /// Decides all that the request line, the client and the headers can.
    pub fn new<'s>(
        sets: impl IntoIterator<Item = &'s Arc<RuleSet<T>>>,
        head: &RequestHead<'_>,
    ) -> Self
    where
        T: 's,
    {
        let (mut matched, mut waiting, mut heeded) = (Vec::new(), Vec::new(), Zones::default());
        for set in sets.into_iter().filter(|set| !set.is_empty()) {
            let (candidates, open) = set.candidates(head);
            let mut tests = Vec::with_capacity(open.len() + 2 * candidates.len());
            tests.extend_from_slice(open);
            for &rule in candidates.iter() {
                let (matcher, before) = (set.matcher(rule), tests.len());
                let outcome = matcher.root.evaluate(&mut |&test| {
                    let (outcome, progress) = start(rule, test, &matcher.tests[test], head);
                    // A test that is not listed later is one that failed.
                    if outcome != Some(false) {
                        tests.push(progress);
                    }
                    outcome
                });
                match outcome {
                    None => continue,
                    Some(true) => matched.push(Arc::clone(&set.rules[rule as usize])),
                    Some(false) => {}
                }
                tests.truncate(before);
            }
            if !tests.is_empty() {
                heeded = tests.iter().fold(heeded, |all, test| all | test.heeded);
                waiting.push(Waiting { set: Arc::clone(set), tests });
            }
        }
        let is_json =
            heeded.meets(Zones::BODY_ARGS | Zones::BODY_ARG_NAMES) && head.has_json_body();
        Self { matched, waiting, heeded, is_json, raw_body: Vec::new(), is_body_long: false }
    }

    /// The rules that are not decided yet.
    pub fn waiting(&self) -> impl Iterator<Item = &Arc<T>> + Clone {
        self.waiting.iter().flat_map(|Waiting { set, tests }| {
            tests.chunk_by(|a, b| a.rule == b.rule).map(|own| &set.rules[own[0].rule as usize])
        })
    }

    pub fn parameter(&mut self, parameter: Parameter<'_>, detector: &Detector) {
        let Parameter { place, name, value, is_sure } = parameter;
        if self.waiting.is_empty() {
            return;
        }
        let dotted = (self.is_json && place == Place::Body).then(|| {
            let steps = name.split(|byte| b".[]".contains(byte)).filter(|step| !step.is_empty());
            Vec::from_iter([&b"json"[..]].into_iter().chain(steps)).join(&b'.')
        });
        let mut show = |zone, name, value| self.show(Seen { zone, name, value, is_sure }, detector);
        // Text without a name is a whole body or query, and no parameter of it.
        match (place, name) {
            (Place::Body, []) => show(Zones::BODY, name, value),
            (_, []) => {}
            (Place::Body, _) => {
                show(Zones::BODY, name, value);
                let name = dotted.as_deref().unwrap_or(name);
                show(Zones::BODY_ARGS, name, value);
                show(Zones::BODY_ARG_NAMES, name, name);
            }
            _ => {
                show(Zones::QUERY, name, value);
                show(Zones::QUERY_NAMES, name, name);
            }
        }
    }

    /// Takes each reading of the name of each uploaded file.
    pub fn field(&mut self, field: &Field<'_>, detector: &Detector) {
        if field.role == Role::FileName {
            self.show(Seen::new(Zones::FILE_NAMES, field.name, field.text), detector);
            self.show(Seen::new(Zones::FILE_FIELDS, field.name, field.name), detector);
        }
    }

    /// Takes the next piece of the body as it was sent.
    pub fn body(&mut self, piece: &[u8], detector: &Detector) {
        if !self.heeded.meets(Zones::RAW_BODY) {
            return;
        }
        for part in piece.chunks(WINDOW) {
            self.raw_body.extend_from_slice(part);
            if self.raw_body.len() > WINDOW {
                self.show_raw_body(detector);
                self.raw_body.drain(..self.raw_body.len() - OVERLAP);
                self.is_body_long = true;
            }
        }
    }

    pub fn held_bytes(&self) -> usize {
        self.raw_body.capacity()
    }

    /// Decides the waiting rules. If the request was not read to its end, some stay undecided.
    pub fn finish(&mut self, is_all_read: bool, detector: &Detector) {
        if !self.raw_body.is_empty() {
            self.show_raw_body(detector);
        }
        for Waiting { set, tests } in &self.waiting {
            for own in tests.chunk_by(|a, b| a.rule == b.rule) {
                let matcher = set.matcher(own[0].rule);
                if matcher.needs_streamed_value && own.iter().all(|it| it.tally.passing == 0) {
                    continue;
                }
                let outcome = matcher.root.evaluate(&mut |&test| match (
                    own.iter().find(|it| it.test == test),
                    &matcher.tests[test],
                ) {
                    (Some(open), Test::Field(test)) => test.outcome(open.tally, is_all_read),
                    (listed, _) => Some(listed.is_some()),
                });
                if outcome == Some(true) {
                    self.matched.push(Arc::clone(&set.rules[own[0].rule as usize]));
                }
            }
        }
        self.waiting.clear();
    }

    fn show_raw_body(&mut self, detector: &Detector) {
        let body = std::mem::take(&mut self.raw_body);
        self.show(Seen::new(Zones::RAW_BODY, b"", &body), detector);
        self.raw_body = body;
    }

    fn show(&mut self, seen: Seen<'_>, detector: &Detector) {
        if !self.heeded.meets(seen.zone) {
            return;
        }
        let is_piece = seen.zone == Zones::RAW_BODY && self.is_body_long;
        for Waiting { set, tests } in &mut self.waiting {
            for open in tests
                .iter_mut()
                .filter(|it| it.heeded.meets(seen.zone) && seen.value.len() >= it.shortest)
            {
                if let Test::Field(test) = &set.matcher(open.rule).tests[open.test]
                    && (!is_piece || test.is_search())
                {
                    test.see(seen, &mut open.tally, detector);
                }
            }
        }
    }
}

/// A test's outcome by the head alone.
fn start(rule: u32, at: usize, test: &Test, head: &RequestHead<'_>) -> (Option<bool>, Progress) {
    let decided = Progress { rule, test: at, ..Progress::default() };
    let Test::Field(test) = test else { return (test.holds_for(head), decided) };
    let tally = test.tally_head(head);
    match test.outcome(tally, false) {
        None => (None, Progress { tally, ..Progress::open(rule, at, test) }),
        outcome => (outcome, Progress { tally, ..decided }),
    }
}

impl<T: AsRef<Matcher>> RuleSet<T> {
    fn matcher(&self, rule: u32) -> &Matcher {
        T::as_ref(&self.rules[rule as usize])
    }
}
