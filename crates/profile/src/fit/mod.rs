//! From a sample of requests to a profile.

mod endpoint;
mod exclusions;
mod novelty;
mod outliers;
mod parameter;
mod tree;

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;

pub use exclusions::ProposedExclusion;
use novelty::{Tolerance, Witness};

use crate::learner::Kept;
use crate::profile::Site;
use crate::{Observation, Profile};

/// The evidence that makes an endpoint ready.
const READY: u32 = 20;
/// The requests, and the evidence, after which a whole site's set of routes can be closed.
const CLOSED_SITE: (u64, u32) = (500, 200);

pub(crate) fn profile(sample: &BTreeMap<u64, Box<Kept>>) -> Profile {
    let mut all: Vec<Seen<'_>> = sample.iter().map(|(&lot, kept)| Seen::new(lot, kept)).collect();
    all.sort_by_key(|seen| seen.witness.id);
    let by_site = Group(all).split(|seen| seen.observation.site.as_str());
    let sites: BTreeMap<Arc<str>, Site> = (by_site.into_par_iter())
        .filter(|(_, group)| novelty::support(group.witnesses()) > 1)
        .map(|(name, group)| (name.into(), site(name, group)))
        .collect();
    let mut ready =
        sites.iter().filter(|(_, site)| site.root.all_endpoints().iter().any(|one| one.is_ready));
    let only = ready.next().filter(|_| ready.next().is_none()).map(|(name, _)| Arc::clone(name));
    let main_site = only.or_else(|| sites.contains_key("").then(|| "".into()));
    Profile { sites, main_site }
}

fn site(name: &str, mut group: Group<'_>) -> Site {
    let (requests, tolerance) = (group.requests(), group.tolerance());
    let routes: Vec<_> =
        group.normal().map(|seen| (seen.witness, route(seen.observation))).collect();
    let new_paths = novelty::novelty(&routes);
    let has_settled = requests >= CLOSED_SITE.0 && group.evidence() >= CLOSED_SITE.1;
    let known = novelty::settled(&routes, tolerance).filter(|_| has_settled);
    let is_leftover = |seen: &&Seen<'_>| seen.observation.is_leftover;
    let leftovers = novelty::support(group.normal().filter(is_leftover).map(|seen| seen.witness));
    let has_no_leftovers = group.evidence() >= READY && leftovers <= 1 + tolerance.hidden / 2;
    if let Some(known) = &known {
        group.0.retain(|seen| !seen.is_normal() || known.contains(&route(seen.observation)));
    }
    let shows_queries =
        group.normal().any(|seen| seen.observation.values.iter().any(|value| !value.in_body));
    let mut tree = tree::Tree {
        site: name,
        is_closed: known.is_some(),
        shows_queries,
        suspect_share: outliers::suspect_share(&group),
        exclusions: Vec::new(),
    };
    let root = tree.grow(group, &mut Vec::new());
    Site { requests, new_paths, has_no_leftovers, root, exclusions: tree.exclusions }
}

fn route(observation: &Observation) -> (&str, Vec<Option<&str>>) {
    (&observation.method, observation.segments.iter().map(|one| one.text.as_deref()).collect())
}

/// One request of the sample.
#[derive(Clone, Copy)]
struct Seen<'a> {
    observation: &'a Observation,
    witness: Witness,
    copies: u32,
    is_attack: bool,
}

impl<'a> Seen<'a> {
    fn new(lot: u64, Kept { observation, copies, is_attack, .. }: &'a Kept) -> Self {
        let witness = match observation.client {
            Some(id) => Witness { id, weight: 1, is_client: true, copies: *copies },
            None => Witness { id: lot, weight: *copies, is_client: false, copies: *copies },
        };
        Self { observation, witness, copies: *copies, is_attack: *is_attack }
    }

    fn is_normal(&self) -> bool {
        !self.is_attack && self.observation.flag.is_none()
    }
}

/// Requests, with those of one witness together.
#[derive(Default)]
struct Group<'a>(Vec<Seen<'a>>);

impl<'a> Group<'a> {
    fn split<K: Ord>(self, key: impl Fn(&Seen<'a>) -> K) -> BTreeMap<K, Self> {
        let mut groups = BTreeMap::<K, Self>::new();
        self.0.into_iter().for_each(|seen| groups.entry(key(&seen)).or_default().0.push(seen));
        groups
    }

    fn normal(&self) -> impl Iterator<Item = &Seen<'a>> + Clone {
        self.0.iter().filter(|seen| seen.is_normal())
    }

    fn flagged(&self) -> impl Iterator<Item = &Seen<'a>> + Clone {
        self.0.iter().filter(|seen| !seen.is_attack && !seen.is_normal())
    }

    fn witnesses(&self) -> impl Iterator<Item = Witness> + Clone {
        self.normal().map(|seen| seen.witness)
    }

    fn requests(&self) -> u64 {
        self.normal().map(|seen| u64::from(seen.copies)).sum()
    }

    fn evidence(&self) -> u32 {
        novelty::evidence(self.witnesses())
    }

    fn tolerance(&self) -> Tolerance {
        Tolerance::new(self.witnesses(), novelty::support(self.flagged().map(|seen| seen.witness)))
    }
}
