//! Fits one endpoint: its parameters, its path wildcards and its SVM.

use std::collections::BTreeMap;

use super::closure::{self, Sender, Tolerance};
use super::group::{Group, READY, Record, Step};
use super::outliers::{self, Column};
use super::parameter;
use crate::endpoint::{Endpoint, EndpointId, Part};
use crate::paper::Classifier;
use crate::parameter::Parameter;
use crate::read::name;

/// The evidence for insisting that a parameter comes, and comes once, and on a path's spelling.
pub const STRICT: u32 = 500;

/// The evidence for closing a set of so many names.
pub fn evidence_to_close(names: usize) -> u32 {
    100 + 10 * names as u32
}

#[derive(Clone, Copy)]
pub struct SiteFacts {
    /// Whether the source recorded query strings.
    pub shows_queries: bool,
    pub suspect_share: f32,
}

/// `has_false_alarms` says that the flagged requests are false alarms, as on an HTML editor, and so are
/// no sign of undetected attacks.
pub(super) fn fit(
    id: EndpointId,
    route: &[Step<'_>],
    group: &Group<'_>,
    site: SiteFacts,
    has_false_alarms: bool,
) -> Endpoint {
    let tolerance =
        if has_false_alarms { Tolerance::new(group.senders(), 0) } else { group.tolerance() };
    let evidence = group.evidence();
    let wildcards = route.iter().enumerate().filter(|(_, step)| !matches!(step, Step::Named(_)));
    let wildcards = wildcards.map(|(at, &step)| {
        let shapes: Vec<_> = group
            .normal()
            .map(|record| (record.sender, record.observation.segments[at].shape))
            .collect();
        let name = format!("segment {}", at + 1);
        let kind = if step == Step::Id { parameter::Kind::Id } else { parameter::Kind::Slug };
        (at, parameter::fit(name, &shapes, tolerance.undetected, kind))
    });
    let spellings =
        group.normal().map(|record| (record.sender, record.observation.spelling.into()));
    let spellings = closure::closed_bits(spellings, tolerance).0.filter(|_| evidence >= STRICT);
    let with_query: Vec<_> = group.normal().filter(|_| site.shows_queries).collect();
    let with_body: Vec<_> = group.normal().filter(|record| record.observation.shows_body).collect();
    let has_clients = group.senders().all(|sender| sender.is_client);
    Endpoint {
        id,
        requests: group.requests(),
        clients: has_clients.then(|| closure::support(group.senders()).into()),
        is_ready: evidence >= READY,
        was_ready: false,
        evidence: Some(evidence),
        spellings: spellings.map_or(u8::MAX, |bits| bits as u8),
        wildcards: wildcards.collect(),
        query: part(&with_query, false, tolerance, site.suspect_share),
        body: part(&with_body, true, tolerance, site.suspect_share),
        classifier: classifier(group).filter(|_| evidence >= READY),
        checked: 0.into(),
        index: Default::default(),
    }
}

fn part(requests: &[&Record<'_>], in_body: bool, tolerance: Tolerance, suspect_share: f32) -> Part {
    let (mut columns, mut names) = (BTreeMap::<u64, Column<'_>>::new(), Vec::new());
    for (request, Record { observation, sender, .. }) in requests.iter().enumerate() {
        for value in observation.values.iter().filter(|value| value.in_body == in_body) {
            let column = columns.entry(value.key).or_default();
            column.name = observation.name_of(value);
            column.shapes.push((*sender, value.shape));
            let is_repeat = column.requests.last() == Some(&request);
            column.requests.push(request);
            if is_repeat {
                column.repeated.push(*sender);
            } else {
                column.present.push(*sender);
                names.push((*sender, Some(value.key)));
            }
        }
        // Every request has this item, so that the set can close even if no parameter is common.
        names.push((*sender, None));
    }
    let senders = || requests.iter().map(|record| record.sender);
    let known = closure::closed_set(&names, tolerance);
    let is_closed =
        known.is_some() && closure::evidence(senders()) >= evidence_to_close(columns.len());
    columns.retain(|key, column| match &known {
        Some(known) => known.contains(&Some(*key)),
        None => closure::support(column.present.iter().copied()) > 1,
    });
    outliers::drop_tampered(&mut columns, requests.len(), suspect_share);
    let copies = |senders: &mut dyn Iterator<Item = Sender>| {
        senders.map(|one| one.copies as f32).sum::<f32>()
    };
    let total = copies(&mut senders());
    // An attack changes one parameter. Allow each parameter four times its even share.
    let undetected =
        tolerance.undetected.min((tolerance.undetected * 4).div_ceil(columns.len().max(1) as u32));
    let fitted = columns.iter().map(|(key, column)| {
        let is_strict = closure::evidence(column.present.iter().copied()) >= STRICT;
        let lacks = |record: &&&Record<'_>| {
            !record.observation.values.iter().any(|value| value.key == *key)
        };
        let presence = copies(&mut column.present.iter().copied()) / total;
        let absent = || closure::support(requests.iter().filter(lacks).map(|record| record.sender));
        let name = String::from_utf8_lossy(column.name).into_owned();
        Parameter {
            key: Some(*key).filter(|&key| key != name::key(in_body, name.as_bytes())),
            presence,
            is_required: is_strict && is_closed && presence > 0.5 && absent() <= tolerance.noise,
            is_single: is_strict
                && closure::support(column.repeated.iter().copied()) <= tolerance.noise,
            ..parameter::fit(name, &column.shapes, undetected, parameter::Kind::Value)
        }
    });
    let mut parameters: Vec<_> = fitted.collect();
    parameters.sort_by(|a, b| b.presence.total_cmp(&a.presence).then_with(|| a.name.cmp(&b.name)));
    Part { is_shown: !requests.is_empty(), is_closed, parameters }
}

fn classifier(group: &Group<'_>) -> Option<Classifier> {
    let attacks = group.0.iter().filter(|record| record.is_attack);
    let attacks: Vec<_> = attacks.filter_map(|record| record.observation.sample.as_ref()).collect();
    let normal: Vec<_> =
        group.normal().filter_map(|record| record.observation.sample.as_ref()).collect();
    Classifier::fit(&normal, &attacks)
}
