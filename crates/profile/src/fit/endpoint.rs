use std::collections::BTreeMap;

use super::novelty::{self, Tolerance, Witness};
use super::tree::{Step, Tree};
use super::{Group, READY, Seen, outliers, parameter};
use crate::EndpointId;
use crate::endpoint::{Endpoint, Part};
use crate::paper::Classifier;
use crate::parameter::Parameter;
use crate::read::shape::Shape;

/// The evidence for insisting that a parameter comes, and comes once, and on a path's spelling.
const STRICT: u32 = 500;
/// The evidence for closing a set of names: so much, and so much more for each name.
const CLOSED_NAMES: (usize, usize) = (100, 10);

/// `is_editor` says that the flagged requests are the site's own, and so tell of no hidden attacks.
pub(super) fn fit(
    id: EndpointId,
    route: &[Step<'_>],
    group: &Group<'_>,
    tree: &Tree<'_>,
    is_editor: bool,
) -> Endpoint {
    let tolerance =
        if is_editor { Tolerance::new(group.witnesses(), 0) } else { group.tolerance() };
    let evidence = group.evidence();
    let wildcards = route.iter().enumerate().filter(|(_, step)| !matches!(step, Step::Named(_)));
    let wildcards = wildcards.map(|(at, &step)| {
        let shapes: Vec<_> = group
            .normal()
            .map(|seen| (seen.witness, seen.observation.segments[at].shape))
            .collect();
        let name = format!("segment {}", at + 1);
        let kind = if step == Step::Id { parameter::Kind::Id } else { parameter::Kind::Slug };
        (at, parameter::fit(name, &shapes, tolerance.hidden, kind))
    });
    let spellings = group.normal().map(|seen| (seen.witness, seen.observation.spelling.into()));
    let spellings = novelty::settled_bits(spellings, tolerance).0.filter(|_| evidence >= STRICT);
    let with_query: Vec<_> = group.normal().filter(|_| tree.shows_queries).collect();
    let with_body: Vec<_> = group.normal().filter(|seen| seen.observation.shows_body).collect();
    let has_clients = group.witnesses().all(|witness| witness.is_client);
    Endpoint {
        id,
        requests: group.requests(),
        clients: has_clients.then(|| novelty::support(group.witnesses()).into()),
        is_ready: evidence >= READY,
        spellings: spellings.map_or(u8::MAX, |bits| bits as u8),
        wildcards: wildcards.collect(),
        query: part(&with_query, false, tolerance, tree.suspect_share),
        body: part(&with_body, true, tolerance, tree.suspect_share),
        classifier: classifier(group).filter(|_| evidence >= READY),
        checked: 0.into(),
        index: Default::default(),
    }
}

/// One parameter's values.
#[derive(Default)]
pub(super) struct Column<'a> {
    name: &'a [u8],
    pub shapes: Vec<(Witness, Shape)>,
    /// The request that each came in.
    pub requests: Vec<usize>,
    /// The requests that had it, and those that had it again.
    present: Vec<Witness>,
    repeated: Vec<Witness>,
}

fn part(requests: &[&Seen<'_>], in_body: bool, tolerance: Tolerance, suspect_share: f32) -> Part {
    let (mut columns, mut names) = (BTreeMap::<u64, Column<'_>>::new(), Vec::new());
    for (request, Seen { observation, witness, .. }) in requests.iter().enumerate() {
        for value in observation.values.iter().filter(|value| value.in_body == in_body) {
            let column = columns.entry(value.key).or_default();
            column.name = observation.name_of(value);
            column.shapes.push((*witness, value.shape));
            let is_repeat = column.requests.last() == Some(&request);
            column.requests.push(request);
            if is_repeat {
                column.repeated.push(*witness);
            } else {
                column.present.push(*witness);
                names.push((*witness, Some(value.key)));
            }
        }
        // Keeps a common thing in the set, above the gap, where no parameter is usual.
        names.push((*witness, None));
    }
    let witnesses = || requests.iter().map(|seen| seen.witness);
    let known = novelty::settled(&names, tolerance);
    let is_closed = known.is_some()
        && novelty::evidence(witnesses()) as usize
            >= CLOSED_NAMES.0 + CLOSED_NAMES.1 * columns.len();
    columns.retain(|key, column| match &known {
        Some(known) => known.contains(&Some(*key)),
        None => novelty::support(column.present.iter().copied()) > 1,
    });
    outliers::drop_tampered(&mut columns, requests.len(), suspect_share);
    let copies = |witnesses: &mut dyn Iterator<Item = Witness>| {
        witnesses.map(|one| one.copies as f32).sum::<f32>()
    };
    let total = copies(&mut witnesses());
    // An attack changes one parameter, though some draw more of them than others.
    let hidden = tolerance.hidden.min((tolerance.hidden * 4).div_ceil(columns.len().max(1) as u32));
    let fitted = columns.iter().map(|(key, column)| {
        let is_strict = novelty::evidence(column.present.iter().copied()) >= STRICT;
        let lacks =
            |seen: &&&Seen<'_>| !seen.observation.values.iter().any(|value| value.key == *key);
        let presence = copies(&mut column.present.iter().copied()) / total;
        let absent = || novelty::support(requests.iter().filter(lacks).map(|seen| seen.witness));
        let name = String::from_utf8_lossy(column.name).into_owned();
        Parameter {
            presence,
            is_required: is_strict && is_closed && presence > 0.5 && absent() <= tolerance.strays,
            is_single: is_strict
                && novelty::support(column.repeated.iter().copied()) <= tolerance.strays,
            ..parameter::fit(name, &column.shapes, hidden, parameter::Kind::Value)
        }
    });
    let mut parameters: Vec<_> = fitted.collect();
    parameters.sort_by(|a, b| b.presence.total_cmp(&a.presence).then_with(|| a.name.cmp(&b.name)));
    Part { is_shown: !requests.is_empty(), is_closed, parameters }
}

fn classifier(group: &Group<'_>) -> Option<Classifier> {
    let attacks = group.0.iter().filter(|seen| seen.is_attack);
    let attacks: Vec<_> = attacks.filter_map(|seen| seen.observation.sample.as_ref()).collect();
    let normal: Vec<_> =
        group.normal().filter_map(|seen| seen.observation.sample.as_ref()).collect();
    Classifier::fit(&normal, &attacks)
}
