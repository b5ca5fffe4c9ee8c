//! What a live firewall does about anomalies.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;

use crate::observation::client_key;
use crate::{Anomaly, AttackKind, Deviation, EndpointId};

/// A deviation counts as a change to the site once this many clients share it within [`WINDOW`], in at
/// least one in [`ONE_IN`] of the endpoint's requests.
const CLIENTS: usize = 8;
const WINDOW: Duration = Duration::from_secs(24 * 3600);
const ONE_IN: u64 = 50;
/// A release changes many things, so after the first, fewer clients will do.
const CLIENTS_IN_RELEASE: usize = 3;
const MOST_CAUSES: usize = 10_000;
const MOST_EXAMPLES: usize = 20;

/// Decides on each anomaly, and notices when they come from a new release of the site. It outlasts
/// the fits of a live profile. Make a new one for a new file, and after relearning.
#[derive(Default)]
pub struct DriftDetector {
    enforced: BTreeSet<EndpointId>,
    candidates: ahash::HashMap<Cause, Candidate>,
    changes: ahash::HashSet<Cause>,
    /// Those that the operator said are no change, and when.
    dismissed: ahash::HashMap<Cause, Instant>,
    releases: BTreeMap<Arc<str>, Drift>,
}

/// What to do with an anomalous request.
#[derive(Clone, Debug, PartialEq)]
pub enum Response {
    /// Refuse the request and record it.
    Block,
    /// Pass it and record it.
    Record,
    /// Pass it, and tell the operator that the site has changed. This comes once for a site.
    Propose(Drift),
    /// Pass it without an event: it belongs to the release that was proposed.
    Pass,
}

/// A proposal to learn a site again.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Drift {
    /// The host that changed.
    pub site: Arc<str>,
    /// The first changes, in plain words.
    pub changes: Vec<String>,
    /// Requests that passed because of it.
    pub requests: u64,
}

type Cause = (Arc<str>, Option<EndpointId>, u64);

struct Candidate {
    since: Instant,
    checked_before: u64,
    requests: u64,
    clients: Vec<u64>,
}

impl DriftDetector {
    /// Replaces the endpoints on which anomalies are blocked. One that is not ready blocks nothing.
    pub fn enforce(&mut self, endpoints: impl IntoIterator<Item = EndpointId>) {
        self.enforced = endpoints.into_iter().collect();
    }

    /// Call it only for requests that the detector passed. Deviations that a release explains are
    /// taken out of `anomaly` if others remain.
    pub fn respond(
        &mut self,
        anomaly: &mut Anomaly,
        client: Option<IpAddr>,
        now: Instant,
    ) -> Response {
        let mut unexplained = anomaly.deviations.clone();
        unexplained.retain(|deviation| !self.is_change(anomaly, deviation, client, now));
        if let Some(release) = self.releases.get_mut(&anomaly.site) {
            if unexplained.is_empty() {
                release.requests += 1;
                let is_first = release.requests == 1;
                return if is_first { Response::Propose(release.clone()) } else { Response::Pass };
            }
            anomaly.deviations = unexplained;
        }
        match &anomaly.endpoint {
            Some(endpoint) if self.enforced.contains(endpoint) => Response::Block,
            _ => Response::Record,
        }
    }

    /// The sites that seem to have changed.
    pub fn releases(&self) -> impl Iterator<Item = &Drift> {
        self.releases.values()
    }

    /// The operator says that the site has not changed: its anomalies count again. For a day, no
    /// number of clients makes a release of the same deviations.
    pub fn dismiss(&mut self, site: &str, now: Instant) {
        self.releases.remove(site);
        self.dismissed.retain(|_, since| now.saturating_duration_since(*since) <= WINDOW);
        let changes = self.changes.extract_if(|(known, ..)| **known == *site);
        self.dismissed.extend(changes.map(|cause| (cause, now)));
        self.candidates.retain(|(known, ..), _| **known != *site);
    }

    fn is_change(
        &mut self,
        anomaly: &Anomaly,
        deviation: &Deviation,
        client: Option<IpAddr>,
        now: Instant,
    ) -> bool {
        // Markup, quotes and requests for backup files stay anomalies, however many clients send them.
        if !matches!(deviation.likely, AttackKind::Tampering | AttackKind::Probe) {
            return false;
        }
        let cause = (Arc::clone(&anomaly.site), anomaly.endpoint.clone(), deviation.cause);
        if self.changes.contains(&cause) {
            return true;
        }
        let is_recent = |since: &Instant| now.saturating_duration_since(*since) <= WINDOW;
        let is_dismissed = self.dismissed.get(&cause).is_some_and(is_recent);
        let Some(client) = client.map(client_key).filter(|_| !is_dismissed) else { return false };
        if self.candidates.len() >= MOST_CAUSES {
            self.candidates.retain(|_, candidate| candidate.clients.len() > 1);
            self.candidates.extract_if(|_, _| true).take(MOST_CAUSES / 10).for_each(drop);
        }
        let fresh = || Candidate {
            since: now,
            checked_before: anomaly.checked,
            requests: 0,
            clients: Vec::new(),
        };
        let candidate = self.candidates.entry(cause.clone()).or_insert_with(fresh);
        let checked = anomaly.checked.saturating_sub(candidate.checked_before);
        let is_rare = candidate.clients.len() >= CLIENTS && candidate.requests * ONE_IN < checked;
        if is_rare || !is_recent(&candidate.since) {
            *candidate = fresh();
        }
        candidate.requests += 1;
        if !candidate.clients.contains(&client) {
            candidate.clients.push(client);
        }
        let needed =
            if self.releases.contains_key(&anomaly.site) { CLIENTS_IN_RELEASE } else { CLIENTS };
        let checked = anomaly.checked.saturating_sub(candidate.checked_before);
        if candidate.clients.len() < needed
            || candidate.requests * ONE_IN < checked
            || self.changes.len() >= MOST_CAUSES
        {
            return false;
        }
        self.candidates.remove(&cause);
        self.changes.insert(cause);
        let site = Arc::clone(&anomaly.site);
        let release = self.releases.entry(Arc::clone(&site)).or_insert(Drift {
            site,
            changes: Vec::new(),
            requests: 0,
        });
        if release.changes.len() < MOST_EXAMPLES {
            let endpoint = anomaly.endpoint.as_ref().map(|endpoint| format!("{endpoint}: "));
            release.changes.push(endpoint.unwrap_or_default() + &deviation.explanation);
        }
        true
    }
}
