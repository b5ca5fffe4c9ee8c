//! The profile that `learn` builds without labels, on real sites.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use bartizan_corpus::Source;
use bartizan_ml::Rng;
use bartizan_profile::Check;
use rayon::prelude::*;
use serde::Serialize;

use super::Share;
use super::tampering::{History, Tampering};
use super::traffic::{self, Visit};

const HOSTS: usize = 20;
const TRAINING_PERCENT: usize = 70;

#[derive(Clone, Default, Serialize)]
pub(super) struct Site {
    pub name: String,
    /// Of the ordinary requests that were held out.
    pub anomalies: Share,
    pub on_ready_endpoints: Share,
    /// Tampering caught, in the order of [`Tampering::ALL`].
    pub caught: [Share; 4],
    /// The same when tampered requests, which the detector passes, are 2% of what is learned.
    pub caught_when_poisoned: [Share; 4],
}

/// The log, split by time.
pub(super) fn blog(path: &Path, seed: u64) -> anyhow::Result<Site> {
    let visits = traffic::read(path, |_| true)?;
    Ok(Site::measure("blog", &visits.iter().collect::<Vec<_>>(), &mut Rng::with_seed(seed)))
}

/// The busiest hosts, each split at random.
pub(super) fn hosts(path: &Path, seed: u64) -> anyhow::Result<Vec<Site>> {
    let mut counts = BTreeMap::<String, usize>::new();
    for batch in Source::open(path)? {
        batch?.for_each(|entry| {
            if let Some(host) = entry.ok().and_then(|entry| entry.host()) {
                *counts.entry(host.into_owned()).or_default() += 1;
            }
        });
    }
    let mut busiest: Vec<_> = counts.into_iter().collect();
    busiest.sort_by_key(|(_, count)| Reverse(*count));
    busiest.truncate(HOSTS);
    let visits = traffic::read(path, |entry| {
        entry.host().is_some_and(|host| busiest.iter().any(|(name, _)| *name == host))
    })?;
    let mut by_host = HashMap::<&[u8], Vec<&Visit>>::new();
    visits.iter().for_each(|visit| by_host.entry(&visit.host).or_default().push(visit));
    let sites = busiest.par_iter().map(|(name, _)| {
        let (mut visits, mut rng) = (by_host[name.as_bytes()].clone(), Rng::with_seed(seed));
        rng.shuffle(&mut visits);
        Site::measure(name, &visits, &mut rng)
    });
    Ok(sites.collect())
}

impl Site {
    pub fn pooled<'a>(name: &str, sites: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut all = Self { name: name.to_owned(), ..Self::default() };
        for site in sites {
            all.anomalies += site.anomalies;
            all.on_ready_endpoints += site.on_ready_endpoints;
            for kind in 0..Tampering::ALL.len() {
                all.caught[kind] += site.caught[kind];
                all.caught_when_poisoned[kind] += site.caught_when_poisoned[kind];
            }
        }
        all
    }

    fn measure(name: &str, visits: &[&Visit], rng: &mut Rng) -> Self {
        let (training, rest) = visits.split_at(visits.len() * TRAINING_PERCENT / 100);
        let ordinary = || rest.iter().filter(|visit| visit.is_ordinary());
        let profile = traffic::learn(training.iter().copied());
        let history = History::new(&profile, training);
        let attempts = (0..training.len()).filter_map(|_| {
            let (visit, kind) = (rng.choice(training)?, Tampering::ALL[rng.usize(..3)]);
            let mut tampered = history.tamper(visit, kind, rng)?;
            tampered.lot = rng.u64(..);
            Some(tampered)
        });
        let poison: Vec<_> = attempts.take(training.len() / 49).collect();
        let poisoned = traffic::learn(training.iter().copied().chain(&poison));
        let tampered = Tampering::ALL.map(|kind| {
            ordinary().filter_map(|visit| history.tamper(visit, kind, rng)).collect::<Vec<_>>()
        });
        let caught = |profile| {
            tampered.each_ref().map(|visits| Share::of(visits, |one| one.is_anomalous(profile)))
        };
        Self {
            name: name.to_owned(),
            anomalies: Share::of(ordinary(), |visit| visit.is_anomalous(&profile)),
            on_ready_endpoints: Share::of(ordinary(), |visit| {
                Check::new(&profile, visit.head()).endpoint().is_some()
            }),
            caught: caught(&profile),
            caught_when_poisoned: caught(&poisoned),
        }
    }
}
