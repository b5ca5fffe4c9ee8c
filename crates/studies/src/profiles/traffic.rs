//! Requests as the study uses them: read once, and taken apart once.

use std::hash::Hash;
use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;

use bartizan_corpus::{Entry, Shown, Source};
use bartizan_detect::Detector;
use bartizan_policy::{Policy, Verdict};
use bartizan_profile::{Check, Detail, Head, Learner, Observer, Profile};
use bartizan_request::{Extractor, Field, FieldSink, Limits, Place};
use rayon::prelude::*;

#[derive(Clone)]
pub(super) struct Visit {
    pub host: Vec<u8>,
    pub method: String,
    pub target: Vec<u8>,
    pub parameters: Vec<Parameter>,
    /// The field that the detector flagged.
    pub flagged: Option<String>,
    pub status: Option<u16>,
    client: Option<IpAddr>,
    shows_body: bool,
    pub lot: u64,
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
) -> anyhow::Result<Vec<Visit>> {
    let policy = policy();
    let batches = Source::open(path)?.collect::<Result<Vec<_>, _>>()?;
    let visits = batches.into_par_iter().flat_map_iter(|batch| {
        let mut visits = Vec::new();
        batch.for_each(|entry| {
            visits.extend(
                entry.ok().filter(|entry| is_wanted(entry)).map(|one| Visit::new(one, &policy)),
            );
        });
        visits
    });
    Ok(visits.collect())
}

pub(super) fn learn<'a>(visits: impl IntoIterator<Item = &'a Visit>) -> Profile {
    let mut learner = Learner::default();
    for visit in visits {
        let mut observer = Observer::new(visit.head(), visit.client, Detail::Shapes);
        visit
            .parameters
            .iter()
            .for_each(|one| observer.parameter(one.place, &one.name, &one.value));
        if let Some(field) = &visit.flagged {
            observer.flag(field, "", "");
        }
        let mut observation = observer.finish();
        (observation.status, observation.shows_body) = (visit.status, visit.shows_body);
        learner.add_record(observation, visit.lot);
    }
    learner.profile()
}

impl Visit {
    fn new(entry: &Entry, policy: &Policy) -> Self {
        let request = &entry.request;
        let mut visit = Self {
            host: entry.host().unwrap_or_default().as_bytes().to_vec(),
            method: request.method.clone(),
            target: request.target.clone(),
            parameters: Vec::new(),
            flagged: match policy.judge(request) {
                Verdict::Clean => None,
                Verdict::Attack(finding) => Some(finding.field),
                Verdict::OverLimit(_) => Some(String::new()),
            },
            status: entry.status,
            client: entry.address(),
            shows_body: entry.shown == Shown::Whole,
            lot: entry.digest(),
        };
        // A request over a limit is flagged above, and keeps the parameters that were read.
        let mut extractor = Extractor::new(Limits::default());
        _ = (extractor.head(&request.target, request.header_pairs(), &mut visit))
            .and_then(|()| extractor.body(&request.body, &mut visit))
            .and_then(|()| extractor.finish(&mut visit));
        visit
    }

    pub fn head(&self) -> Head<'_> {
        Head { host: &self.host, method: &self.method, target: &self.target }
    }

    pub fn path(&self) -> &[u8] {
        self.target.split(|&byte| byte == b'?').next().unwrap_or_default()
    }

    /// Equal for repeats, and for a GET and a POST with the same parameters.
    pub fn twin_key(&self) -> impl Hash + Eq {
        (
            self.path(),
            self.parameters.iter().map(|one| (&*one.name, &*one.value)).collect::<Vec<_>>(),
        )
    }

    pub fn is_ordinary(&self) -> bool {
        self.flagged.is_none() && self.status.is_none_or(|status| status < 400)
    }

    pub fn is_anomalous(&self, profile: &Profile) -> bool {
        let mut check = Check::new(profile, self.head());
        self.parameters.iter().for_each(|one| check.parameter(one.place, &one.name, &one.value));
        check.finish(|_| false).is_some()
    }
}

impl FieldSink for Visit {
    fn field(&mut self, _: &Field<'_>) {}

    fn parameter(&mut self, place: Place, name: &[u8], value: &[u8]) {
        self.parameters.push(Parameter { place, name: name.to_vec(), value: value.to_vec() });
    }
}
