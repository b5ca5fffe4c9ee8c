//! From a sample of requests to a profile.

mod closure;
mod endpoint;
mod exclusions;
mod group;
mod outliers;
mod parameter;
mod tree;

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;

pub(crate) use endpoint::{STRICT, evidence_to_close};
pub(crate) use group::READY;
use group::{Group, Record};
pub(crate) use parameter::{FOR_EXACT, FOR_KINDS, FOR_LENGTH, FOR_NUMBER, FOR_ORDER};

use crate::observation::{Observation, Sampled};
use crate::profile::{Profile, Site};

/// The requests, and the evidence, after which a whole site's set of routes can be closed.
const CLOSED_SITE: (u64, u32) = (500, 200);
/// The evidence past which no rule of an endpoint gets finer, with some to spare for rare parameters.
pub(crate) const WELL_KNOWN: u32 = FOR_ORDER + 200;

pub(crate) fn profile(sample: &BTreeMap<u64, Box<Sampled>>) -> Profile {
    let learned = sample.iter().filter(|(_, kept)| kept.observation.held().is_none());
    let mut all: Vec<Record<'_>> = learned.map(|(&rank, kept)| Record::new(rank, kept)).collect();
    all.sort_by_key(|record| record.sender.id);
    let by_site = Group(all).split(|record| record.observation.site.as_str());
    let (shared, lone): (Vec<_>, Vec<_>) =
        by_site.into_iter().partition(|(_, group)| closure::support(group.senders()) > 1);
    let lone_requests = lone.iter().map(|(_, group)| group.requests()).sum();
    let sites: BTreeMap<Arc<str>, Site> =
        (shared.into_par_iter()).map(|(name, group)| (name.into(), site(name, group))).collect();
    let mut ready =
        sites.iter().filter(|(_, site)| site.root.all_endpoints().iter().any(|one| one.is_ready));
    let only = ready.next().filter(|_| ready.next().is_none()).map(|(name, _)| Arc::clone(name));
    let main_site = only.or_else(|| sites.contains_key("").then(|| "".into()));
    Profile { sites, main_site, lone_requests }
}

fn site(name: &str, mut group: Group<'_>) -> Site {
    let (requests, tolerance) = (group.requests(), group.tolerance());
    let routes: Vec<_> =
        group.normal().map(|record| (record.sender, route(record.observation))).collect();
    let new_paths = closure::singleton_share(&routes);
    let has_evidence = requests >= CLOSED_SITE.0 && group.evidence() >= CLOSED_SITE.1;
    let known = closure::closed_set(&routes, tolerance).filter(|_| has_evidence);
    let is_leftover = |record: &&Record<'_>| record.observation.is_leftover;
    let backup_files =
        closure::support(group.normal().filter(is_leftover).map(|record| record.sender));
    let has_no_backup_files =
        group.evidence() >= READY && backup_files <= 1 + tolerance.undetected / 2;
    if let Some(known) = &known {
        group.0.retain(|record| !record.is_normal() || known.contains(&route(record.observation)));
    }
    // Some logs leave queries out, but no source that shows whole requests does.
    let shows_queries = group.normal().any(|Record { observation, .. }| {
        observation.shows_body || observation.values.iter().any(|value| !value.in_body)
    });
    let mut tree = tree::Tree {
        site: name,
        is_closed: known.is_some(),
        facts: endpoint::SiteFacts {
            shows_queries,
            suspect_share: outliers::suspect_share(&group),
        },
        exclusions: Vec::new(),
    };
    let root = tree.grow(group, &mut Vec::new());
    Site { requests, new_paths, has_no_backup_files, root, exclusions: tree.exclusions }
}

fn route(observation: &Observation) -> (&str, Vec<Option<&str>>) {
    (&observation.method, observation.segments.iter().map(|one| one.text.as_deref()).collect())
}
