//! Requests as the study uses them: read once, and taken apart once.

use std::hash::Hash;
use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;

use bartizan_corpus::{Entry, Shown, Source};
use bartizan_detect::{Class, Detector};
use bartizan_policy::{Policy, Verdict};
use bartizan_profile::{Check, Detail, Head, Learner, Observer, Profile};
use bartizan_request::{Extractor, Field, FieldSink, Limits, Place};
use rayon::prelude::*;

use super::share::Share;

#[derive(Clone)]
pub(super) struct Request {
    /// As it was recorded. Tampering changes only `parameters`.
    pub sent: Arc<bartizan_request::Request>,
    pub host: Vec<u8>,
    pub method: String,
    pub target: Vec<u8>,
    pub parameters: Vec<Parameter>,
    /// The field that the detector flagged.
    pub flagged: Option<String>,
    pub status: Option<u16>,
    client: Option<IpAddr>,
    shows_body: bool,
    pub rank: u64,
}

#[derive(Clone)]
pub(super) struct Parameter {
    pub place: Place,
    pub name: Vec<u8>,
    pub value: Vec<u8>,
}

pub(super) fn policy() -> Policy {
    Policy::new(Arc::new(Detector::embedded()))
}

/// The requests of a file that `is_wanted`, in order.
pub(super) fn read(
    path: &Path,
    is_wanted: impl Fn(&Entry) -> bool + Sync,
) -> anyhow::Result<Vec<Request>> {
    let policy = policy();
    let batches = Source::open(path)?.collect::<Result<Vec<_>, _>>()?;
    let requests = batches.into_par_iter().flat_map_iter(|batch| {
        let mut requests = Vec::new();
        batch.for_each(|entry| {
            requests.extend(
                entry.ok().filter(|entry| is_wanted(entry)).map(|one| Request::new(one, &policy)),
            );
        });
        requests
    });
    Ok(requests.collect())
}

pub(super) fn learn<'a>(requests: impl IntoIterator<Item = &'a Request>) -> Profile {
    let mut learner = Learner::default();
    for request in requests {
        let mut observer = Observer::new(request.head(), request.client, Detail::Shapes);
        request
            .parameters
            .iter()
            .for_each(|one| observer.parameter(one.place, &one.name, &one.value));
        if let Some(field) = &request.flagged {
            observer.flag(field, "", "");
        }
        let mut observation = observer.finish();
        (observation.status, observation.shows_body) = (request.status, request.shows_body);
        learner.add_record(observation, request.rank);
    }
    learner.profile()
}

/// The ordinary requests that two weak signals block, when the site is learned as `serve` learns it:
/// from its first request on, with a fit each time that the traffic has doubled, and without its anomalies.
pub(super) fn blocked_while_learning(requests: &[&Request]) -> Share {
    let (mut policy, mut learner, mut blocked) = (policy(), Learner::default(), Share::default());
    for (at, request) in requests.iter().enumerate() {
        if at.is_power_of_two() {
            policy = policy.with_profile(Some(Arc::new(learner.profile())));
        }
        let flagged = learner.tally().flagged;
        if let Some(mut observation) = policy.observe(&request.sent, request.client, Detail::Shapes)
        {
            (observation.status, observation.shows_body) = (request.status, request.shows_body);
            learner.add_record(observation, request.rank);
        }
        // Only a flagged request is inspected again, to tell a block from an anomaly.
        let is_flagged = learner.tally().flagged > flagged;
        let ordinary = Some(request).filter(|it| it.is_ordinary());
        blocked += Share::of(ordinary, |it| is_flagged && it.is_blocked(&policy));
    }
    blocked
}

impl Request {
    fn new(entry: &Entry, policy: &Policy) -> Self {
        let sent = &entry.request;
        let mut request = Self {
            sent: Arc::new(sent.clone()),
            host: entry.host().unwrap_or_default().as_bytes().to_vec(),
            method: sent.method.clone(),
            target: sent.target.clone(),
            parameters: Vec::new(),
            flagged: match policy.judge(sent) {
                Verdict::Clean => None,
                Verdict::Attack(finding) => Some(finding.field),
                Verdict::OverLimit(_) | Verdict::Denied(_) => Some(String::new()),
            },
            status: entry.status,
            client: entry.address(),
            shows_body: entry.shown == Shown::Whole,
            rank: entry.digest(),
        };
        // A request over a limit is flagged above, and keeps the parameters that were read.
        let mut extractor = Extractor::new(Limits::default());
        _ = (extractor.head(&sent.target, sent.header_pairs(), &mut request))
            .and_then(|()| extractor.body(&sent.body, &mut request))
            .and_then(|()| extractor.finish(&mut request));
        request
    }

    pub fn head(&self) -> Head<'_> {
        Head { host: &self.host, method: &self.method, target: &self.target }
    }

    pub fn path(&self) -> &[u8] {
        self.target.split(|&byte| byte == b'?').next().unwrap_or_default()
    }

    /// Equal for repeats, and for a GET and a POST with the same parameters.
    pub fn duplicate_key(&self) -> impl Hash + Eq {
        (
            self.path(),
            self.parameters.iter().map(|one| (&*one.name, &*one.value)).collect::<Vec<_>>(),
        )
    }

    pub fn is_ordinary(&self) -> bool {
        self.flagged.is_none() && self.status.is_none_or(|status| status < 400)
    }

    /// Whether it is refused where no endpoint is enforced.
    pub fn is_blocked(&self, policy: &Policy) -> bool {
        matches!(policy.judge(&self.sent), Verdict::Attack(found) if found.class != Class::Anomaly)
    }

    pub fn is_anomalous(&self, profile: &Profile) -> bool {
        let mut check = Check::new(profile, self.head());
        self.parameters
            .iter()
            .for_each(|one| _ = check.parameter(one.place, &one.name, &one.value));
        check.finish(|_| false).is_some()
    }
}

impl FieldSink for Request {
    fn field(&mut self, _: &Field<'_>) {}

    fn parameter(&mut self, place: Place, name: &[u8], value: &[u8]) {
        self.parameters.push(Parameter { place, name: name.to_vec(), value: value.to_vec() });
    }
}
