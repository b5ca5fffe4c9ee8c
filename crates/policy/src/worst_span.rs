//! Keeps a request's highest span, so that text far from an attack can never lower its score.

use std::cell::RefCell;
use std::sync::Arc;

use bartizan_detect::{Class, Detector, Hit};
use bartizan_event::{Context, Finding, mask};
use bartizan_profile::Breach;
use bartizan_request::target::split_query;
use bartizan_request::{CacheScope, Field, FieldSink, Place, VerdictCache};

use crate::matcher::{Matches, Parameter};
use crate::two_signals::TwoSignals;
use crate::{Exclusion, Route, Rule, mixed, secrets};

/// A span that scores this share of the site's threshold is a near miss.
const NEAR: f32 = 0.5;
/// How many of a request's flagged fields are remembered.
const MOST_FLAGGED: usize = 16;
/// How many spans of a flagged request are searched for further classes. That changes no verdict,
/// but the exclusion that is proposed for the request must name them.
const MOST_SEARCHED: usize = 4;

pub(crate) struct WorstSpan {
    pub detector: Arc<Detector>,
    floor: f32,
    exclusions: Matches<Exclusion>,
    held_back: Vec<HeldBack>,
    /// The [ids](Exclusion::id) of those that have dropped a finding.
    pub used_exclusions: RefCell<Vec<Arc<str>>>,
    /// With its rank. It is a near miss while that is under the floor.
    worst: Option<(f32, Finding)>,
    flagged: Vec<(String, Class)>,
    searches_left: usize,
    /// Whether the path asks for a secret, and has nothing else of a traversal.
    is_mere_probe: bool,
    cache: Arc<VerdictCache>,
    /// Excluded ones too: the next request may not meet the same exclusions. Near misses do not
    /// count, so one in a cookie is reported once and not with every request.
    hits: usize,
    two_signals: TwoSignals,
}

/// An attack that counts unless one of some exclusions, which wait for the body, comes to match.
struct HeldBack {
    by: Vec<Arc<Exclusion>>,
    rank: f32,
    finding: Finding,
}

impl WorstSpan {
    pub fn new(route: &Route<'_>, exclusions: Matches<Exclusion>) -> Self {
        let mut worst = Self {
            detector: Arc::clone(&route.policy.detector),
            floor: route.site.sensitivity.threshold(),
            exclusions,
            held_back: Vec::new(),
            used_exclusions: RefCell::default(),
            worst: None,
            flagged: Vec::new(),
            searches_left: MOST_SEARCHED,
            is_mere_probe: false,
            cache: Arc::clone(&route.policy.cache),
            hits: 0,
            two_signals: TwoSignals::default(),
        };
        if secrets::is_probe(route.readings()) {
            let path = split_query(route.target).0;
            let hit = Hit { class: Class::Secret, score: 1.0, span: 0..path.len() };
            worst.note_hit(&Field { place: Place::Path, ..Field::of_value(path) }, &hit);
            worst.hits += 1;
            worst.is_mere_probe = route.readings().canonical().iter().all(|segment| {
                !segment.windows(2).any(|pair| pair == b"..") && str::from_utf8(segment).is_ok()
            }) && !(route.readings().climbs || route.readings().differ());
        }
        worst
    }

    /// Spares the work that only a proposed exclusion needs.
    pub fn without_proposal(&mut self) {
        self.searches_left = 0;
    }

    pub fn is_attack(&self) -> bool {
        !self.flagged.is_empty()
    }

    /// Whether there were attacks, and the exclusions covered them all.
    pub fn has_excluded_all(&self) -> bool {
        self.hits > 0 && !self.is_attack()
    }

    /// What the detector finds in the same request says more, so that stays the evidence.
    pub fn note_patch(&mut self, patch: &Rule) {
        if let (Some(name), Some(finding)) = (&patch.name, patch.finding()) {
            self.note(Finding::RULE, name.as_bytes(), finding.class, self.floor, || {
                finding.clone()
            });
        }
    }

    /// Takes a value that has a character which its field never held.
    pub fn note_breach(&mut self, breach: &Breach<'_>) {
        let scores = [self.floor * NEAR, self.floor];
        if let Some(finding) = self.two_signals.judge(breach, &self.detector, scores) {
            let place = breach.place.as_str();
            self.note(place, breach.name, finding.class, self.floor, || finding.clone());
        }
    }

    /// Decides the exclusions that waited, and what was held back for them.
    pub fn settle(&mut self, is_all_read: bool) {
        self.exclusions.finish(is_all_read, &self.detector);
        for HeldBack { by, rank, finding } in std::mem::take(&mut self.held_back) {
            let has_matched = |rule| self.exclusions.matched.iter().any(|it| Arc::ptr_eq(it, rule));
            match by.iter().find(|rule| has_matched(rule)) {
                Some(rule) => self.note_use(rule),
                None if is_all_read => self.keep(rank, finding),
                None => {}
            }
        }
    }

    /// Whether an exclusion that has matched covers a finding, which then counts as its use.
    pub fn excludes(&self, place: &str, name: &[u8], class: Class) -> bool {
        self.excluding(place, name, class).inspect(|rule| self.note_use(rule)).is_some()
    }

    fn excluding(&self, place: &str, name: &[u8], class: Class) -> Option<&Arc<Exclusion>> {
        self.exclusions.matched.iter().find(|rule| rule.covers(place, name, class))
    }

    fn note_use(&self, rule: &Exclusion) {
        let mut used = self.used_exclusions.borrow_mut();
        if !used.contains(rule.id()) {
            used.push(Arc::clone(rule.id()));
        }
    }

    pub fn take_finding(&mut self) -> Option<Finding> {
        let (_, mut finding) = self.worst.take()?;
        let own =
            std::mem::replace(&mut finding.context.flagged, std::mem::take(&mut self.flagged));
        // The second signal of a breach is a finding too.
        finding
            .context
            .flagged
            .extend(own.into_iter().filter(|(_, class)| *class == Class::Anomaly));
        Some(finding)
    }

    fn with_cache<'a>(&'a self, field: &Field<'a>) -> Field<'a> {
        Field { cache: Some(&self.cache), ..*field }
    }

    fn note_hit(&mut self, field: &Field<'_>, hit: &Hit) {
        self.note(field.place.as_str(), field.name, hit.class, hit.score, || finding(field, hit));
    }

    fn note(
        &mut self,
        place: &str,
        name: &[u8],
        class: Class,
        rank: f32,
        finding: impl Fn() -> Finding,
    ) {
        let is_attack = rank >= self.floor;
        let is_news = self.worst.as_ref().is_none_or(|(worst, _)| rank > *worst)
            || (is_attack && self.flagged.len() < MOST_FLAGGED);
        if !is_news {
            return;
        }
        if let Some(rule) = self.excluding(place, name, class) {
            // A near miss would have passed without it.
            if is_attack {
                self.note_use(rule);
            }
            return;
        }
        let waiting = self.exclusions.waiting().filter(|rule| rule.covers(place, name, class));
        let by = Vec::from_iter(waiting.cloned());
        let is_same =
            |held: &HeldBack| held.by.iter().map(Arc::as_ptr).eq(by.iter().map(Arc::as_ptr));
        if by.is_empty() {
            self.keep(rank, finding());
        } else if is_attack && !self.held_back.iter().any(is_same) {
            self.held_back.push(HeldBack { by, rank, finding: finding() });
        }
    }

    fn keep(&mut self, rank: f32, finding: Finding) {
        let flagged = (finding.field.clone(), finding.class);
        if rank >= self.floor
            && self.flagged.len() < MOST_FLAGGED
            && !self.flagged.contains(&flagged)
        {
            self.flagged.push(flagged);
        }
        if self.worst.as_ref().is_none_or(|(worst, _)| rank > *worst) {
            self.worst = Some((rank, finding));
        }
    }

    /// Whether a second class in this span could change the verdict, or the proposed exclusion.
    fn is_worth_searching(&mut self, field: &Field<'_>, hit: &Hit) -> bool {
        let covers =
            |rule: &&Arc<Exclusion>| rule.covers(field.place.as_str(), field.name, hit.class);
        let sure = self.exclusions.matched.iter().filter(covers);
        let possible = sure.clone().chain(self.exclusions.waiting().filter(covers));
        if possible.clone().next().is_none() {
            let has_searches = self.searches_left > 0;
            self.searches_left -= usize::from(has_searches);
            return has_searches;
        }
        !sure.clone().any(|rule| rule.covers_every_class())
            && !possible.clone().all(|rule| rule.covers_every_class())
    }
}

impl FieldSink for WorstSpan {
    fn field(&mut self, field: &Field<'_>) {
        self.exclusions.field(field, &self.detector);
        let mut hits = Vec::new();
        self.detector
            .examine(&self.with_cache(field), self.floor * NEAR, &mut |hit| hits.push(hit));
        for mut hit in hits {
            let is_attack = hit.score >= self.floor;
            self.hits += usize::from(is_attack);
            let mut others = Vec::new();
            if is_attack && self.is_worth_searching(field, &hit) {
                others = mixed::other_attacks(&self.detector, &self.with_cache(field), &hit);
            }
            // The whole span stays the evidence, unless it is excluded.
            others.iter_mut().for_each(|other| other.score = other.score.min(hit.score));
            for hit in [&mut hit].into_iter().chain(&mut others) {
                // The detector knows some hidden files, and calls asking for one a traversal.
                if self.is_mere_probe && (field.place, hit.class) == (Place::Path, Class::Traversal)
                {
                    hit.class = Class::Secret;
                }
                self.note_hit(field, hit);
            }
        }
    }

    fn parameter(&mut self, place: Place, name: &[u8], value: &[u8]) {
        self.exclusions.parameter(Parameter { place, name, value, is_sure: true }, &self.detector);
    }

    fn second_reading(&mut self, place: Place, name: &[u8], value: &[u8]) {
        self.exclusions.parameter(Parameter { place, name, value, is_sure: false }, &self.detector);
    }

    fn cache_scope(&self) -> Option<CacheScope<'_>> {
        Some(CacheScope {
            cache: &self.cache,
            settings: self.floor.to_bits().into(),
            findings: self.hits,
        })
    }
}

fn finding(field: &Field<'_>, hit: &Hit) -> Finding {
    let [before, evidence, after] = mask::excerpt(field, hit.span.clone());
    let decoding = field.steps.iter().map(|step| step.as_str().to_owned()).collect();
    Finding {
        class: hit.class,
        score: hit.score,
        field: mask::label(field),
        evidence,
        context: Box::new(Context { before, after, decoding, flagged: Vec::new() }),
    }
}
