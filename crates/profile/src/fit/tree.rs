//! Finds a site's routes, one segment at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::group::{Group, READY, Record, Step};
use super::{closure, endpoint, exclusions};
use crate::endpoint::{EndpointId, ProposedExclusion};
use crate::observation::MASKED;
use crate::profile::Node;

/// The evidence after which one folder of an open site can be closed.
const CLOSED_FOLDER: u32 = 1000;
/// This many rare siblings are values of one wildcard.
const RARE_SIBLINGS: usize = 4;
/// So are this many siblings that are all used alike, however common each is.
const ALIKE_SIBLINGS: usize = 12;

pub struct Tree<'a> {
    pub site: &'a str,
    /// Whether the site as a whole has stopped showing new routes.
    pub is_closed: bool,
    pub facts: endpoint::SiteFacts,
    pub exclusions: Vec<ProposedExclusion>,
}

impl Tree<'_> {
    pub(super) fn grow<'a>(&mut self, group: Group<'a>, route: &mut Vec<Step<'a>>) -> Node {
        let depth = route.len();
        let steps: Vec<_> =
            group.normal().map(|record| (record.sender, step(record, depth))).collect();
        let has_evidence = group.evidence() >= CLOSED_FOLDER;
        let known = closure::closed_set(&steps, group.tolerance())
            .filter(|_| has_evidence && !self.is_closed);
        let mut groups = group.split(|record| step(record, depth));
        if let Some(known) = &known {
            groups.retain(|step, group| known.contains(step) || group.normal().next().is_none());
        }
        let mut node = Node { is_closed: self.is_closed || known.is_some(), ..Node::default() };
        pool(&mut groups, depth, node.is_closed);
        for (step, group) in groups {
            if closure::support(group.senders().chain(group.flagged().map(|record| record.sender)))
                < 2
            {
                continue;
            }
            if let Step::End(method) = step {
                let id = EndpointId {
                    site: self.site.into(),
                    method: method.into(),
                    route: template(route),
                };
                let proposed = exclusions::propose(&id, &group);
                if closure::support(group.senders()) > 1 {
                    let has_false_alarms = !proposed.is_empty();
                    node.endpoints.push(Arc::new(endpoint::fit(
                        id,
                        route,
                        &group,
                        self.facts,
                        has_false_alarms,
                    )));
                }
                self.exclusions.extend(proposed);
                continue;
            }
            route.push(step);
            let child = self.grow(group, route);
            route.pop();
            match step {
                _ if child.is_empty() => {}
                Step::Named(name) => node.named.push((name.to_owned(), child)),
                Step::Id => node.id = Some(Box::new(child)),
                _ => node.other = Some(Box::new(child)),
            }
        }
        node
    }
}

impl Node {
    fn is_empty(&self) -> bool {
        self.endpoints.is_empty()
            && self.named.is_empty()
            && self.id.is_none()
            && self.other.is_none()
    }
}

fn step<'a>(record: &Record<'a>, depth: usize) -> Step<'a> {
    match record.observation.segments.get(depth) {
        None => Step::End(&record.observation.method),
        Some(segment) => match segment.text.as_deref() {
            None => Step::Id,
            Some(MASKED) => Step::Other,
            Some(name) => Step::Named(name),
        },
    }
}

/// Merges the siblings that are values, such as slugs and user names, into [`Step::Other`].
fn pool<'a>(groups: &mut BTreeMap<Step<'a>, Group<'a>>, depth: usize, is_closed: bool) {
    let children = || {
        let filled = groups.iter().filter(|(_, group)| group.normal().next().is_some());
        filled.filter(|(step, _)| !matches!(step, Step::End(_)))
    };
    let rare = children().filter(|(_, group)| !is_closed && group.evidence() < READY);
    let rare_clients: BTreeSet<u64> =
        rare.clone().flat_map(|(_, group)| group.senders()).map(|one| one.id).collect();
    let mut pooled: BTreeSet<Step<'a>> = rare.map(|(step, _)| *step).collect();
    if pooled.len() < RARE_SIBLINGS || rare_clients.len() < 2 {
        pooled.clear();
    }
    let mut by_use = BTreeMap::<_, Vec<Step<'a>>>::new();
    for (&name, group) in children().filter(|_| depth > 0 && groups.len() >= ALIKE_SIBLINGS) {
        if matches!(name, Step::Named(name) if !name.contains('.')) {
            let uses =
                group.normal().map(|record| step(record, depth + 1)).collect::<BTreeSet<_>>();
            let values = group.normal().flat_map(|record| &record.observation.values);
            let names: BTreeSet<u64> = values.map(|value| value.key).collect();
            by_use.entry((uses, names)).or_default().push(name);
        }
    }
    pooled.extend(by_use.into_values().filter(|alike| alike.len() >= ALIKE_SIBLINGS).flatten());
    if !pooled.is_empty() {
        // Attacks and flagged requests on other children belong to the wildcard too.
        let goes = |step: &Step<'a>, group: &mut Group<'a>| {
            pooled.contains(step)
                || *step == Step::Other
                || !matches!(step, Step::End(_)) && group.normal().next().is_none()
        };
        let mut merged: Vec<_> =
            groups.extract_if(.., goes).flat_map(|(_, group)| group.0).collect();
        merged.sort_by_key(|record| record.sender.id);
        groups.insert(Step::Other, Group(merged));
    }
}

fn template(route: &[Step<'_>]) -> String {
    let parts = route.iter().map(|step| match step {
        Step::Named(name) => {
            // What a route pattern would read as a wildcard or a boundary.
            const SPECIAL: &percent_encoding::AsciiSet = &percent_encoding::CONTROLS
                .add(b' ')
                .add(b'/')
                .add(b'?')
                .add(b'%')
                .add(b'{')
                .add(b'}')
                .add(b'*');
            percent_encoding::utf8_percent_encode(name, SPECIAL).to_string()
        }
        Step::Id => "{id}".to_owned(),
        _ => "{name}".to_owned(),
    });
    format!("/{}", parts.collect::<Vec<_>>().join("/"))
}
