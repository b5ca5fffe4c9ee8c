//! Checks a request against a profile.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bartizan_event::mask;
use bartizan_request::Place;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::anomaly::Anomaly;
use crate::breach::Breach;
use crate::deviation::{AttackKind, Deviation, Feature};
use crate::endpoint::{Endpoint, EndpointId};
use crate::paper::Sample;
use crate::parameter::{Parameter, Violation};
use crate::profile::{Node, Profile, SiteMatch};
use crate::read::path::Path;
use crate::read::{Head, name};

/// With more deviations than this, a request is anomalous even if all of these are excluded.
const MOST_DEVIATIONS: usize = 64;

/// Compares one request with a profile, as its parameters are extracted.
#[derive(Default)]
pub struct Check {
    /// `None` unless the endpoint is ready, or was until its site was relearned.
    endpoint: Option<Arc<Endpoint>>,
    /// Whether the request is checked for anomalies, besides breaches.
    is_ready: bool,
    /// The path's segments that breach a wildcard, each with its place in [`Endpoint::wildcards`].
    breaching_segments: Vec<(usize, Vec<u8>)>,
    /// For the query and the body, which of the first parameters have come.
    came: [u128; 2],
    has_body: bool,
    sample: Option<Box<Sample>>,
    buffer: Vec<u8>,
    found: Findings,
}

#[derive(Default)]
struct Findings {
    site: Option<Arc<str>>,
    deviations: Vec<Deviation>,
}

impl Check {
    /// Starts with the method and the path.
    pub fn new(profile: &Profile, head: Head<'_>) -> Self {
        let mut check = Self::default();
        let Some(matched) = profile.site_for(&head.site()) else { return check };
        let (path, method) = (Path::of(head.target), head.handler());
        let (mut node, mut depth) = (&matched.site.root, 0);
        while let Some(child) = path.segments.get(depth).and_then(|next| node.child(next)) {
            (node, depth) = (child, depth + 1);
        }
        let (endpoint, is_whole) = (node.endpoint(&method), depth == path.segments.len());
        if matched.is_certain && method != "OPTIONS" {
            let is_known = is_whole && endpoint.is_some();
            check.found.route(&matched, node, &path, is_known, is_whole, head.target);
        }
        // Servers hand `/pay.php/x` to `/pay.php`.
        let is_script = depth > 0 && path.segments[depth - 1].contains(&b'.');
        if let Some(endpoint) = endpoint.filter(|_| is_whole || is_script) {
            check.start(endpoint, &path, endpoint.is_ready);
        } else if let Some(endpoint) = node.with_odd_ids(&path.segments[depth..], &method) {
            check.start(endpoint, &path, false);
        }
        if !check.found.deviations.is_empty() {
            check.found.site = Some(Arc::clone(matched.name));
        }
        check
    }

    /// The endpoint that the request is for, if it is ready.
    pub fn endpoint(&self) -> Option<&EndpointId> {
        self.ready().map(|endpoint| &endpoint.id)
    }

    /// Whether more requests would make the endpoint's rules no finer.
    pub fn is_well_known(&self) -> bool {
        self.ready().is_some_and(|endpoint| endpoint.is_well_known())
    }

    /// The segments of the path that hold a character which their wildcard never did.
    pub fn path_breaches(&self) -> impl Iterator<Item = Breach<'_>> {
        self.breaching_segments.iter().filter_map(|(at, value)| {
            let parameter = &self.endpoint.as_ref()?.wildcards[*at].1;
            Some(Breach { place: Place::Path, name: b"", value, parameter })
        })
    }

    /// Takes what [`FieldSink::second_reading`](bartizan_request::FieldSink::second_reading) is
    /// given. Such a value raises no anomaly, but it can be a breach.
    pub fn second_reading<'a>(
        &'a mut self,
        place: Place,
        name: &'a [u8],
        value: &'a [u8],
    ) -> Option<Breach<'a>> {
        let (endpoint, in_body) = (self.endpoint.as_ref()?, place == Place::Body);
        let general_name = name::normalise(name, &mut self.buffer);
        let find = |in_body| endpoint.parameter(in_body, general_name);
        let (_, parameter) = find(in_body).or_else(|| find(!in_body))?;
        breach(parameter, place, name, value)
    }

    /// Takes what [`FieldSink::parameter`](bartizan_request::FieldSink::parameter) is given.
    pub fn parameter<'a>(
        &'a mut self,
        place: Place,
        sent_name: &'a [u8],
        value: &'a [u8],
    ) -> Option<Breach<'a>> {
        let in_body = place == Place::Body;
        if !self.ready().is_some_and(|endpoint| endpoint.part(in_body).is_shown) {
            return self.second_reading(place, sent_name, value);
        }
        let endpoint = self.endpoint.as_ref()?;
        self.has_body |= in_body;
        let name = name::normalise(sent_name, &mut self.buffer);
        if let Some(sample) = self.sample.as_mut().filter(|_| !name::is_tracking(place, name)) {
            sample.add(name, value);
        }
        let Some((at, parameter)) = endpoint.parameter(in_body, name) else {
            if endpoint.part(in_body).is_closed && !name::is_tracking(place, sent_name) {
                self.found
                    .add(place, name, || tampered(Feature::Identifier, "was never sent here"));
            }
            // Many applications take a parameter from the query and from the body alike.
            return breach(endpoint.parameter(!in_body, name)?.1, place, sent_name, value);
        };
        let (came, bit) =
            (&mut self.came[usize::from(in_body)], 1_u128.checked_shl(at).unwrap_or(0));
        if parameter.is_single && *came & bit != 0 {
            self.found.add(place, name, || {
                tampered(Feature::Count, "always came once; here it is repeated")
            });
        }
        *came |= bit;
        if !parameter.accepts(value) {
            self.found.add(place, name, || parameter.violation(value));
        }
        breach(parameter, place, sent_name, value)
    }

    /// `is_excused` drops the deviations that the operator has excluded.
    pub fn finish(mut self, is_excused: impl Fn(&Deviation) -> bool) -> Option<Anomaly> {
        if let Some(endpoint) = self.endpoint.take().filter(|_| self.is_ready) {
            self.missing(&endpoint);
            self.classify(&endpoint);
            self.endpoint = Some(endpoint);
        }
        let checked = self.endpoint.as_ref().map_or(0, |one| one.checked.fetch_add(1, Relaxed));
        let Findings { site, mut deviations } = self.found;
        let mut place = 0..;
        deviations.retain(|one| place.next() == Some(MOST_DEVIATIONS) || !is_excused(one));
        deviations.first()?;
        deviations.sort_by_key(|deviation| deviation.likely);
        let endpoint = self.endpoint.filter(|_| self.is_ready).map(|endpoint| endpoint.id.clone());
        let site = site.or_else(|| Some(endpoint.as_ref()?.site.as_str().into()))?;
        Some(Anomaly { site, endpoint, deviations, checked })
    }

    fn ready(&self) -> Option<&Endpoint> {
        self.endpoint.as_deref().filter(|_| self.is_ready)
    }

    fn start(&mut self, endpoint: &Arc<Endpoint>, path: &Path<'_>, is_ready: bool) {
        if !endpoint.is_guarded() {
            return;
        }
        (self.endpoint, self.is_ready) = (Some(Arc::clone(endpoint)), is_ready);
        for (number, (at, wildcard)) in endpoint.wildcards.iter().enumerate() {
            let segment = path.segments.get(*at).filter(|one| wildcard.is_breached_by(one));
            self.breaching_segments.extend(segment.map(|segment| (number, segment.to_vec())));
        }
        if !is_ready {
            return;
        }
        if path.spelling & !endpoint.spellings != 0 {
            self.found.add(Place::Path, b"", || probed("the path was never spelt this way"));
        }
        for (at, wildcard) in &endpoint.wildcards {
            if let Some(segment) = path.segments.get(*at).filter(|one| !wildcard.accepts(one)) {
                self.found.add(Place::Path, b"", || {
                    let violation = wildcard.violation(segment);
                    Violation {
                        words: format!("{} {}", wildcard.name, violation.words),
                        ..violation
                    }
                });
            }
        }
        self.sample = endpoint.classifier.as_ref().map(|_| Box::default());
    }

    /// Reports required parameters that did not come. A request without a body may be a line of a
    /// log, so body parameters are required only if there is a body.
    fn missing(&mut self, endpoint: &Endpoint) {
        for (side, place) in [Place::Query, Place::Body].into_iter().enumerate() {
            let missing = endpoint.index().required[side] & !self.came[side];
            if missing != 0 && (place == Place::Query || self.has_body) {
                let parameters = (0..128).zip(&endpoint.part(place == Place::Body).parameters);
                for (_, parameter) in parameters.filter(|(at, _)| missing >> at & 1 == 1) {
                    let violation =
                        || tampered(Feature::Count, "was always sent; here it is missing");
                    self.found.add(place, parameter.name.as_bytes(), violation);
                }
            }
        }
    }

    /// The SVM is consulted only when no other check has fired, and only if the body was seen.
    fn classify(&mut self, endpoint: &Endpoint) {
        let (Some(classifier), Some(sample)) = (&endpoint.classifier, &self.sample) else { return };
        let is_whole = self.has_body || endpoint.body.parameters.is_empty();
        if is_whole && self.found.deviations.is_empty() {
            let place = if self.has_body { Place::Body } else { Place::Query };
            for feature in classifier.abnormal_features(sample) {
                let words = "the parameters resemble the labelled attacks on this endpoint";
                self.found.add(place, b"", || tampered(feature, words));
            }
        }
    }
}

impl Findings {
    /// `node` is as far as the profile knows the path.
    fn route(
        &mut self,
        matched: &SiteMatch<'_>,
        node: &Node,
        path: &Path<'_>,
        is_known: bool,
        is_whole: bool,
        target: &[u8],
    ) {
        let violation = if matched.site.has_no_backup_files && path.is_leftover() {
            let words = "the site never served a file of this kind";
            Violation { likely: AttackKind::BackupProbe, ..probed(words) }
        } else if is_known || !node.is_closed {
            return;
        } else if is_whole && !node.endpoints.is_empty() {
            probed(&format!("{} was never asked for with this method", mask::loggable_path(target)))
        } else {
            let path = mask::loggable_path(target);
            probed(&format!("the path {path} was never seen, and new ones had stopped turning up"))
        };
        let is_leftover = violation.likely == AttackKind::BackupProbe;
        self.add(Place::Path, b"", || violation);
        if let Some(deviation) = self.deviations.last_mut() {
            // A release adds a folder of new files, so the first two segments stand for the change.
            let start = path.segments.iter().take(2);
            let cause = start.fold(0, |hash, segment| xxh3_64_with_seed(segment, hash));
            deviation.cause = if is_leftover { 0 } else { cause };
        }
    }

    #[cold]
    fn add(&mut self, place: Place, name: &[u8], violation: impl FnOnce() -> Violation) {
        if self.deviations.len() > MOST_DEVIATIONS {
            return;
        }
        let Violation { feature, likely, words } = violation();
        let cause = xxh3_64_with_seed(name, feature as u64 * 8 + place as u64);
        if self.deviations.iter().any(|known| known.cause == cause) {
            return;
        }
        let name = String::from_utf8_lossy(name).into_owned();
        let explanation = match name.as_str() {
            "" if words.starts_with("was ") || words.starts_with("always ") => {
                format!("a value without a name {words}")
            }
            "" => words,
            name => format!("{name} {words}"),
        };
        self.deviations.push(Deviation { feature, likely, place, name, explanation, cause });
    }
}

#[inline]
fn breach<'a>(
    parameter: &'a Parameter,
    place: Place,
    name: &'a [u8],
    value: &'a [u8],
) -> Option<Breach<'a>> {
    parameter.is_breached_by(value).then_some(Breach { place, name, value, parameter })
}

fn tampered(feature: Feature, words: &str) -> Violation {
    Violation { feature, likely: AttackKind::Tampering, words: words.to_owned() }
}

fn probed(words: &str) -> Violation {
    Violation { feature: Feature::Identifier, likely: AttackKind::Probe, words: words.to_owned() }
}
