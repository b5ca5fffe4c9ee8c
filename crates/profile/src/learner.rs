//! Samples traffic to learn from.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::fit;
use crate::forget::Forgotten;
use crate::observation::{Observation, Sampled};
use crate::profile::Profile;
use crate::redact::Redactor;
use crate::visit::Visit;

/// For a log, and for a firewall that learns beside its work.
const FILE_BUDGET: Budget = Budget { bytes: 64 << 20, per_route: usize::MAX };
const LIVE_BUDGET: Budget = Budget { bytes: 16 << 20, per_route: 1 << 20 };
/// Requests kept for one route, and from one client for one route.
const PER_ROUTE: usize = 3000;
const PER_CLIENT: usize = 50;

/// The sample's size in memory. Between two trims it grows by a quarter of this.
struct Budget {
    bytes: usize,
    /// So that a few routes with large requests leave room for the others.
    per_route: usize,
}

/// A sample of a site's traffic in bounded memory, from which a [`Profile`] is fitted.
///
/// It is a bottom-k sample: each request gets a random rank, and the lowest ranks stay. So the
/// sample does not depend on the order of the requests, and [merging](Self::merge) learners that
/// each saw a part gives the same sample as one learner that saw everything.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Learner {
    sample: BTreeMap<u64, Box<Sampled>>,
    tally: Tally,
    /// What was known when a site was last relearned. Its file keeps this apart.
    #[serde(skip)]
    pub(crate) earlier: Option<Arc<Profile>>,
    /// Whether it has taken live requests since it was made or opened.
    #[serde(skip)]
    is_live: bool,
    #[serde(skip)]
    redactor: Redactor,
    #[serde(skip)]
    untrimmed_bytes: usize,
    /// The rank from which the last trim had no room, for a route or (under `None`) for any.
    #[serde(skip)]
    full_from: ahash::HashMap<Option<u64>, u64>,
}

/// What became of the requests that a learner was shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    /// Taken as normal.
    pub learned: u64,
    /// Left out because the detector or the profile flagged them.
    pub flagged: u64,
    /// Left out because the site answered with a status of 400 or more.
    pub refused: u64,
    /// Given to [`Learner::add_attack`].
    pub labelled_attacks: u64,
}

impl Learner {
    /// Learns from a live request, without what may be a secret or name its client.
    pub fn add(&mut self, mut observation: Observation) {
        self.is_live = true;
        self.redactor.redact(&mut observation);
        self.add_record(observation, fastrand::u64(..));
    }

    /// Learns from a record of a file. `rank` is a hash of the whole record, so that the same files
    /// always give the same profile.
    pub fn add_record(&mut self, observation: Observation, rank: u64) {
        if observation.is_refused() {
            self.tally.refused += 1;
            return;
        }
        match observation.flag {
            Some(_) => self.tally.flagged += 1,
            None => self.tally.learned += 1,
        }
        self.keep(rank, Sampled::new(observation, false));
    }

    /// Takes a labelled attack, for its endpoint's SVM. That needs every observation to be made with
    /// [`Detail::Features`](crate::Detail).
    pub fn add_attack(&mut self, observation: Observation, rank: u64) {
        self.tally.labelled_attacks += 1;
        self.keep(!rank, Sampled::new(observation, true));
    }

    /// Adds all that `other` has seen.
    pub fn merge(&mut self, other: Self) {
        self.tally.learned += other.tally.learned;
        self.tally.flagged += other.tally.flagged;
        self.tally.refused += other.tally.refused;
        self.tally.labelled_attacks += other.tally.labelled_attacks;
        self.is_live |= other.is_live;
        self.earlier = self.earlier.take().or(other.earlier);
        other.sample.into_iter().for_each(|(rank, kept)| self.keep(rank, *kept));
    }

    /// Accepts a new release of one site of the `current` profile. Its endpoints raise no anomaly
    /// until they are ready again, and then take what they took before as well.
    pub fn relearn(&mut self, site: &str, current: &Profile) {
        let own =
            self.sample.extract_if(.., |_, kept| current.serves(site, &kept.observation.site));
        let own = Vec::from_iter(own);
        let held = own.iter().filter_map(|(_, kept)| kept.observation.held());
        let changes: BTreeSet<String> =
            held.filter(|(_, is_of_release)| *is_of_release).map(|it| it.0.to_owned()).collect();
        self.full_from.clear();
        for (rank, kept) in own {
            if kept.observation.held().is_some_and(|(causes, _)| changes.contains(causes)) {
                let mut observation = kept.observation;
                observation.flag = None;
                self.keep(rank, Sampled::new(observation, false));
            }
        }
        self.earlier = Some(Arc::new(current.reopened(site)));
    }

    /// Drops the anomalous requests to one site of the `current` profile, so that no later release
    /// brings them back.
    pub fn dismiss(&mut self, site: &str, current: &Profile) {
        self.retain(|it| it.held().is_none() || !current.serves(site, &it.site));
    }

    /// Drops what taught the `current` profile one thing.
    pub fn forget(&mut self, thing: &Forgotten, current: &Profile) {
        self.retain(|observation| thing.take_from(observation, current));
        self.earlier = self.earlier.as_ref().map(|earlier| Arc::new(earlier.without(thing)));
    }

    /// The sampled requests, without those that were stopped before the site could accept them.
    pub fn visits(&self) -> impl Iterator<Item = Visit<'_>> {
        let all = self.sample.values().filter(|kept| !kept.is_attack).map(|kept| &kept.observation);
        all.filter(|it| it.flag.is_none() || it.status.is_some()).map(Visit)
    }

    /// What became of the requests so far.
    pub fn tally(&self) -> Tally {
        self.tally
    }

    /// Fits a profile to what has been seen so far, on all cores. Learning can go on afterwards.
    pub fn profile(&mut self) -> Profile {
        self.trim();
        let mut profile = fit::profile(&self.sample);
        self.earlier.iter().for_each(|earlier| profile.absorb(earlier));
        profile
    }

    fn budget(&self) -> Budget {
        if self.is_live { LIVE_BUDGET } else { FILE_BUDGET }
    }

    fn retain(&mut self, stays: impl Fn(&mut Observation) -> bool) {
        self.sample.retain(|_, kept| stays(&mut kept.observation));
        self.full_from.clear();
    }

    fn keep(&mut self, rank: u64, mut new: Sampled) {
        let is_full = |route| self.full_from.get(&route).is_some_and(|&from| rank >= from);
        if is_full(None) || is_full(Some(new.route)) {
            return;
        }
        if let Some(kept) = self.sample.get_mut(&rank) {
            kept.copies = kept.copies.saturating_add(new.copies);
            return;
        }
        new.observation.shrink();
        self.untrimmed_bytes += new.observation.size();
        self.sample.insert(rank, Box::new(new));
        if self.untrimmed_bytes > self.budget().bytes / 4 {
            self.trim();
        }
    }

    pub(crate) fn trim(&mut self) {
        let (budget, mut bytes) = (self.budget(), 0);
        let mut used = ahash::HashMap::<_, (usize, usize)>::default();
        let mut has_room = |key: (u64, Option<u64>), size: usize, most: usize| {
            let (count, bytes) = used.entry(key).or_default();
            (*count, *bytes) = (*count + 1, *bytes + size);
            *count <= most && *bytes <= budget.per_route
        };
        self.sample.retain(|&rank, kept| {
            let (route, client) = (kept.route, kept.observation.client);
            let size = kept.observation.size();
            if bytes > budget.bytes
                || client.is_some() && !has_room((route, client), size, PER_CLIENT)
            {
                return false;
            }
            let full = if has_room((route, None), size, PER_ROUTE) {
                bytes += size;
                (bytes > budget.bytes).then_some(None)
            } else {
                Some(Some(route))
            };
            if let Some(route) = full {
                let from = self.full_from.entry(route).or_insert(rank);
                *from = rank.min(*from);
            }
            full.is_none()
        });
        self.untrimmed_bytes = 0;
    }
}
