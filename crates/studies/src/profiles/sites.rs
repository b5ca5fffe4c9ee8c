//! The profile that `learn` builds without labels, on real sites.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use bartizan_corpus::Source;
use bartizan_ml::Rng;
use bartizan_profile::{Check, Profile};
use rayon::prelude::*;
use serde::Serialize;

use super::share::Share;
use super::tampering::{History, Payload, Tampering};
use super::traffic::{self, Request};

const HOSTS: usize = 20;
const TRAINING_PERCENT: usize = 70;

#[derive(Clone, Default, Serialize)]
pub(super) struct Site {
    pub name: String,
    /// Of the ordinary requests that were held out.
    pub anomalies: Share,
    pub on_ready_endpoints: Share,
    /// Those that two weak signals block.
    pub blocked: Share,
    /// The same of all the ordinary requests, when the site is learned as they come.
    pub blocked_while_learning: Share,
    /// Tampering caught, in the order of [`Tampering::ALL`].
    pub caught: [Share; 4],
    /// When tampered copies of requests, which the detector passes, are 2% of what is learned.
    pub with_tampering: Poisoned,
    /// The same when each is there in place of its original.
    pub with_tampering_alone: Poisoned,
    /// When requests with real payloads are 2%.
    pub with_payloads: Poisoned,
}

#[derive(Clone, Default, Serialize)]
pub(super) struct Poisoned {
    pub anomalies: Share,
    pub caught: [Share; 4],
}

impl Poisoned {
    fn add(&mut self, other: &Self) {
        self.anomalies += other.anomalies;
        self.caught.iter_mut().zip(other.caught).for_each(|(sum, share)| *sum += share);
    }
}

/// The log, split by time.
pub(super) fn blog(path: &Path, payloads: &[Payload], seed: u64) -> anyhow::Result<Site> {
    let requests = traffic::read(path, |_| true)?;
    Ok(Site::measure(
        "blog",
        &requests.iter().collect::<Vec<_>>(),
        payloads,
        &mut Rng::with_seed(seed),
    ))
}

/// The busiest hosts, each split at random.
pub(super) fn hosts(path: &Path, payloads: &[Payload], seed: u64) -> anyhow::Result<Vec<Site>> {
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
    let requests = traffic::read(path, |entry| {
        entry.host().is_some_and(|host| busiest.iter().any(|(name, _)| *name == host))
    })?;
    let mut by_host = HashMap::<&[u8], Vec<&Request>>::new();
    requests.iter().for_each(|request| by_host.entry(&request.host).or_default().push(request));
    let sites = busiest.par_iter().map(|(name, _)| {
        let (mut requests, mut rng) = (by_host[name.as_bytes()].clone(), Rng::with_seed(seed));
        rng.shuffle(&mut requests);
        Site::measure(name, &requests, payloads, &mut rng)
    });
    Ok(sites.collect())
}

impl Site {
    pub fn pooled<'a>(name: &str, sites: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut all = Self { name: name.to_owned(), ..Self::default() };
        for site in sites {
            all.anomalies += site.anomalies;
            all.on_ready_endpoints += site.on_ready_endpoints;
            all.blocked += site.blocked;
            all.blocked_while_learning += site.blocked_while_learning;
            all.caught.iter_mut().zip(site.caught).for_each(|(sum, share)| *sum += share);
            all.with_tampering.add(&site.with_tampering);
            all.with_tampering_alone.add(&site.with_tampering_alone);
            all.with_payloads.add(&site.with_payloads);
        }
        all
    }

    fn measure(name: &str, requests: &[&Request], payloads: &[Payload], rng: &mut Rng) -> Self {
        let (training, rest) = requests.split_at(requests.len() * TRAINING_PERCENT / 100);
        let ordinary = || rest.iter().filter(|request| request.is_ordinary());
        let profile = Arc::new(traffic::learn(training.iter().copied()));
        let policy = traffic::policy().with_profile(Some(Arc::clone(&profile)));
        let history = History::new(&profile, training);
        let tampering = poison(training, rng, |request, rng| {
            history.tamper(request, Tampering::ALL[rng.usize(..3)], rng)
        });
        let tampered = Tampering::ALL.map(|kind| {
            ordinary().filter_map(|request| history.tamper(request, kind, rng)).collect::<Vec<_>>()
        });
        let attacks =
            poison(training, rng, |request, rng| rng.choice(payloads)?.put_in(request, rng));
        let anomalies =
            |profile: &Profile| Share::of(ordinary(), |request| request.is_anomalous(profile));
        let caught = |profile: &Profile| {
            tampered.each_ref().map(|requests| Share::of(requests, |one| one.is_anomalous(profile)))
        };
        let poisoned = |poison: &[(usize, Request)], keeps_originals: bool| {
            let stays = |at: &usize| keeps_originals || poison.iter().all(|(from, _)| from != at);
            let honest = (0..training.len()).filter(stays).map(|at| training[at]);
            let profile = traffic::learn(honest.chain(poison.iter().map(|(_, attack)| attack)));
            Poisoned { anomalies: anomalies(&profile), caught: caught(&profile) }
        };
        Self {
            name: name.to_owned(),
            anomalies: anomalies(&profile),
            on_ready_endpoints: Share::of(ordinary(), |request| {
                Check::new(&profile, request.head()).endpoint().is_some()
            }),
            blocked: Share::of(ordinary(), |request| request.is_blocked(&policy)),
            blocked_while_learning: traffic::blocked_while_learning(requests),
            caught: caught(&profile),
            with_tampering: poisoned(&tampering, true),
            with_tampering_alone: poisoned(&tampering, false),
            with_payloads: poisoned(&attacks, true),
        }
    }
}

/// Attacks enough to be 2% of all, each with the place of the request that it was made from.
fn poison(
    training: &[&Request],
    rng: &mut Rng,
    attack: impl Fn(&Request, &mut Rng) -> Option<Request>,
) -> Vec<(usize, Request)> {
    let attempts = (0..training.len()).filter_map(|_| {
        let from = rng.usize(..training.len());
        let mut made = attack(training[from], rng)?;
        made.rank = rng.u64(..);
        Some((from, made))
    });
    attempts.take(training.len() / 49).collect()
}
