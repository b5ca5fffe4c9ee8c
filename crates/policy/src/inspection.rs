//! Reads one request, piece by piece, for the detector, the rules and the profile at once.

use std::sync::Arc;

use bartizan_detect::{Class, Reader};
use bartizan_event::Finding;
use bartizan_profile::{Anomaly, Check, Detail, Deviation, Observation, Observer};
use bartizan_request::{CacheScope, ExtractError, Field, FieldSink, Place};

use crate::matcher::{Matches, Parameter};
use crate::referer::{Referer, is_referer};
use crate::worst_span::WorstSpan;
use crate::{
    Action, CountedValues, Credentials, CredentialsReader, Mode, Route, Rule, Verdict,
    anomaly_finding,
};

/// One request on its way to a verdict.
pub struct Inspection {
    reader: Reader,
    sinks: Sinks,
    referer: Option<Box<Referer>>,
    exceeded: Option<ExtractError>,
    /// Whether the client is exempt from every rule but virtual patches.
    is_allowed: bool,
}

/// All that an inspection found.
pub struct Conclusion {
    /// That of the detector, the probes for secrets and the virtual patches.
    pub verdict: Verdict,
    /// For a clean request, the span that came nearest to being an attack.
    pub near_miss: Option<Finding>,
    /// For a clean request, how it departs from the profile.
    pub anomaly: Option<Anomaly>,
    /// What the request can teach, if it was [observed](Inspection::observing) and could be read.
    pub observation: Option<Observation>,
    /// The rules that matched and were not [taken](Inspection::take_rules), and the virtual patches
    /// that only monitor.
    pub rules: Vec<Arc<Rule>>,
    /// What the rate limits among `rules` count by.
    pub counted: CountedValues,
    /// Those among its parameters, if it is an attempt to sign in.
    pub credentials: Option<Credentials>,
    /// The [ids](crate::Exclusion::id) of the exclusions that dropped a finding.
    pub used_exclusions: Vec<Arc<str>>,
}

/// The detector, the rules, the profile and the learner share one extraction.
struct Sinks {
    worst: WorstSpan,
    rules: Matches<Rule>,
    counted: CountedValues,
    credentials: CredentialsReader,
    check: Option<Check>,
    observer: Option<Box<Observer>>,
}

impl Inspection {
    /// Starts on a request, and decides all that its route and its headers can.
    pub fn new(route: &Route<'_>) -> Self {
        Self::with_rules(route, route.rules())
    }

    fn with_rules(route: &Route<'_>, rules: Matches<Rule>) -> Self {
        let reader = route.reader();
        let profile = route.policy.profile.as_ref().filter(|_| route.is_profiled);
        let check = profile.map(|profile| Check::new(profile, route.head()));
        let mut worst = WorstSpan::new(route, route.exclusions());
        check.iter().flat_map(Check::path_breaches).for_each(|breach| worst.note_breach(&breach));
        let (counted, credentials) = (CountedValues::for_rules(&rules), Default::default());
        let mut sinks = Sinks { worst, rules, counted, credentials, check, observer: None };
        sinks.note_patches();
        Self {
            reader,
            sinks,
            referer: Referer::of(route),
            exceeded: None,
            is_allowed: route.is_allowed(),
        }
    }

    /// An inspection whose finding will not become a proposed exclusion.
    pub fn for_verdict(mut self) -> Self {
        self.sinks.worst.without_proposal();
        self
    }

    /// An inspection that also yields an [`Observation`].
    pub fn observing(route: &Route<'_>, detail: Detail) -> Self {
        let mut inspection = Self::new(route);
        inspection.observe(route, detail);
        inspection
    }

    /// Makes it yield an [`Observation`]. Call it before any of the request is read.
    pub fn observe(&mut self, route: &Route<'_>, detail: Detail) {
        let observer = Observer::new(route.head(), route.client.address(), detail);
        self.sinks.observer = Some(Box::new(observer));
    }

    /// Whether the profile has little left to learn of the request's endpoint.
    pub fn is_well_known(&self) -> bool {
        self.sinks.check.as_ref().is_some_and(Check::is_well_known)
    }

    /// The denials and rate limits that have matched so far, denials first. Before any of the request
    /// is read, those are the ones that ask for no parameter or file.
    pub fn take_rules(&mut self) -> Vec<Arc<Rule>> {
        self.take_rules_if(|rule| rule.counts_by().is_none())
    }

    fn take_rules_if(&mut self, is_ready: impl Fn(&Rule) -> bool) -> Vec<Arc<Rule>> {
        let is_taken =
            |rule: &mut Arc<Rule>| !matches!(rule.action, Action::Patch(_)) && is_ready(rule);
        let taken = self.sinks.rules.matched.extract_if(.., is_taken);
        let mut rules = Vec::from_iter(taken.filter(|_| !self.is_allowed));
        rules.sort_by_key(|it| {
            (!matches!(it.action, Action::Trap), !matches!(it.action, Action::Deny))
        });
        rules
    }

    /// Reads the target and the headers. Call it once, before any of the body.
    pub fn head<'h>(
        &mut self,
        target: &[u8],
        headers: impl Iterator<Item = (&'h str, &'h [u8])> + Clone,
    ) {
        let skips_referer =
            self.referer.take().is_some_and(|referer| referer.passes_by_exclusion());
        let headers = headers.filter(|(name, _)| !(skips_referer && is_referer(name)));
        self.exceeded = self.reader.head(target, headers, &mut self.sinks).err();
    }

    /// Reads the next piece of the body.
    pub fn body(&mut self, piece: &[u8]) {
        if !self.is_decided() {
            self.sinks.rules.body(piece, &self.sinks.worst.detector);
            self.exceeded = self.reader.body(piece, &mut self.sinks).err();
        }
    }

    /// Whether more of the body could no longer make the request pass.
    pub fn is_decided(&self) -> bool {
        self.sinks.worst.is_attack() || self.exceeded.is_some()
    }

    /// About how many bytes of buffers it holds while it waits for more of the body.
    pub fn held_bytes(&self) -> usize {
        let observed = self.sinks.observer.as_ref().map_or(0, |observer| observer.size());
        self.reader.held_bytes() + self.sinks.rules.held_bytes() + observed
    }

    /// The verdict, whatever the modes of the site and its rules. An anomaly counts as an attack.
    pub fn finish(self) -> Verdict {
        let Conclusion { verdict, anomaly, rules, .. } = self.conclusion();
        let of_rule = |rule: &Arc<Rule>| match rule.action {
            Action::Deny | Action::Trap => Some(Verdict::Denied(rule.name.clone())),
            _ => rule.finding().map(Verdict::Attack),
        };
        match (verdict, anomaly) {
            (_, Some(anomaly)) => Verdict::Attack(anomaly_finding(&anomaly)),
            (Verdict::Clean, None) => rules.iter().find_map(of_rule).unwrap_or(Verdict::Clean),
            (verdict, None) => verdict,
        }
    }

    /// All that it found, once the whole body has been given or [it is decided](Self::is_decided).
    pub fn conclusion(mut self) -> Conclusion {
        let was_decided = self.is_decided();
        if !was_decided {
            self.exceeded = self.reader.finish(&mut self.sinks).err();
        }
        let is_all_read = !was_decided && self.exceeded.is_none();
        self.sinks.worst.settle(is_all_read);
        self.sinks.rules.finish(is_all_read, &self.sinks.worst.detector);
        self.sinks.note_patches();
        let mut rules = self.take_rules_if(|_| true);
        let Sinks { mut worst, rules: monitoring, counted, credentials, check, mut observer } =
            self.sinks;
        for patch in monitoring.matched {
            let name = patch.name.as_deref().unwrap_or_default();
            if !worst.excludes(Finding::RULE, name.as_bytes(), Class::Exploit) {
                // What was flagged is never learned as normal.
                observer = None;
                rules.push(patch);
            }
        }
        let (verdict, near_miss) = match (worst.is_attack(), worst.take_finding(), self.exceeded) {
            (true, Some(finding), _) => (Verdict::Attack(finding), None),
            (_, _, Some(exceeded)) => (Verdict::OverLimit(exceeded), None),
            (_, near_miss, None) => (Verdict::Clean, near_miss),
        };
        let anomaly = check.filter(|_| verdict == Verdict::Clean).and_then(|check| {
            check.finish(|deviation: &Deviation| {
                let Field { place, name, .. } = deviation.field();
                worst.excludes(place.as_str(), name, Class::Anomaly)
            })
        });
        match (&verdict, &mut observer) {
            (Verdict::Attack(found), Some(observer)) => {
                observer.flag(&found.field, found.class.as_str(), &found.evidence);
            }
            (Verdict::OverLimit(_), _) => observer = None,
            _ => {}
        }
        let mut observation = observer.map(|one| one.finish());
        if let (Some(observation), Some(anomaly)) = (&mut observation, &anomaly) {
            observation.hold(anomaly, false);
        }
        let (credentials, used_exclusions) = (credentials.finish(), worst.used_exclusions.take());
        Conclusion {
            verdict,
            near_miss,
            anomaly,
            observation,
            rules,
            counted,
            credentials,
            used_exclusions,
        }
    }

    /// The verdict on a lone value. It belongs to no request, so only the detector judges it.
    pub(crate) fn of_value(route: &Route<'_>, value: &[u8]) -> Verdict {
        let mut inspection = Self::with_rules(route, Matches::new([], route)).for_verdict();
        inspection.sinks.check = None;
        inspection.exceeded = inspection.reader.value(value, &mut inspection.sinks).err();
        inspection.finish()
    }
}

impl Sinks {
    /// Turns the virtual patches that have matched, and that block, into findings.
    fn note_patches(&mut self) {
        let blocks = |rule: &mut Arc<Rule>| {
            matches!(rule.action, Action::Patch(_)) && rule.mode == Mode::Block
        };
        self.rules.matched.extract_if(.., blocks).for_each(|patch| self.worst.note_patch(&patch));
    }
}

impl FieldSink for Sinks {
    fn field(&mut self, field: &Field<'_>) {
        self.worst.field(field);
        self.rules.field(field, &self.worst.detector);
    }

    fn parameter(&mut self, place: Place, name: &[u8], value: &[u8]) {
        self.worst.parameter(place, name, value);
        self.rules.parameter(Parameter { place, name, value, is_sure: true }, &self.worst.detector);
        self.counted.parameter(place, name, value);
        self.credentials.parameter(place, name, value);
        if let Some(breach) = self.check.as_mut().and_then(|it| it.parameter(place, name, value)) {
            self.worst.note_breach(&breach);
        }
        if let Some(observer) = &mut self.observer {
            observer.parameter(place, name, value);
        }
    }

    fn second_reading(&mut self, place: Place, name: &[u8], value: &[u8]) {
        self.worst.second_reading(place, name, value);
        self.rules
            .parameter(Parameter { place, name, value, is_sure: false }, &self.worst.detector);
        self.counted.parameter(place, name, value);
        self.credentials.parameter(place, name, value);
        if let Some(breach) =
            self.check.as_mut().and_then(|it| it.second_reading(place, name, value))
        {
            self.worst.note_breach(&breach);
        }
    }

    fn is_decided(&self) -> bool {
        self.worst.is_attack()
    }

    fn cache_scope(&self) -> Option<CacheScope<'_>> {
        self.worst.cache_scope()
    }
}
