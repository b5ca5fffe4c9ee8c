//! A fitted profile: for each site, a tree of routes with their endpoints.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bartizan_request::path::is_id;
use serde::{Deserialize, Serialize};

use crate::endpoint::{Endpoint, EndpointId, ProposedExclusion};
use crate::observation::{MASKED, Observation};

/// What is normal on some sites. It holds routes, parameter names and statistics, and no value.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Profile {
    /// By host. A source that names no host is filed under the empty name.
    pub(crate) sites: BTreeMap<Arc<str>, Site>,
    /// The site for requests to a host that has none, if there is no doubt which.
    pub(crate) main_site: Option<Arc<str>>,
    /// The sampled requests for hosts that only one client asked for.
    #[serde(default)]
    pub(crate) lone_requests: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Site {
    pub requests: u64,
    /// The share of requests whose path nobody else asked for.
    pub new_paths: f64,
    /// Whether the site never served a backup file, such as `index.php.bak`.
    #[serde(rename = "has_no_leftovers")]
    pub has_no_backup_files: bool,
    pub root: Node,
    pub exclusions: Vec<ProposedExclusion>,
}

/// One step of the site's paths.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Node {
    /// Whether new paths and methods had stopped turning up here.
    pub is_closed: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub endpoints: Vec<Arc<Endpoint>>,
    /// Sorted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub named: Vec<(String, Node)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Box<Node>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other: Option<Box<Node>>,
}

/// Which site judges a request.
pub(crate) struct SiteMatch<'a> {
    pub name: &'a Arc<str>,
    pub site: &'a Site,
    /// False if the host may be another site, whose paths would rightly be unknown.
    pub is_certain: bool,
}

impl Profile {
    /// The hosts that it knows.
    pub fn site_names(&self) -> impl Iterator<Item = &str> {
        self.sites.keys().map(|name| &**name)
    }

    /// How many sampled requests taught nothing, because their host had no second client.
    pub fn lone_requests(&self) -> u64 {
        self.lone_requests
    }

    /// Goes on with the counts of checked requests of the profile that it replaces, by which a
    /// [`DriftDetector`](crate::DriftDetector) tells how common a deviation is.
    pub fn continue_counts(&self, replaced: &Self) {
        let counts: BTreeMap<&EndpointId, u64> =
            replaced.endpoints().map(|one| (&one.id, one.checked.load(Relaxed))).collect();
        for endpoint in self.endpoints() {
            endpoint.checked.store(counts.get(&endpoint.id).copied().unwrap_or(0), Relaxed);
        }
    }

    fn endpoints(&self) -> impl Iterator<Item = &Endpoint> {
        self.sites.values().flat_map(|site| site.root.all_endpoints())
    }

    /// Whether requests for `host` are checked against `site`.
    pub(crate) fn serves(&self, site: &str, host: &str) -> bool {
        host == site || self.site_for(host).is_some_and(|matched| **matched.name == *site)
    }

    /// The endpoint that a sampled request was for.
    pub(crate) fn endpoint_of(&self, observation: &Observation) -> Option<&Endpoint> {
        let root = &self.site_for(&observation.site)?.site.root;
        let mut segments = observation.segments.iter().map(|one| one.text.as_deref());
        let node = segments.try_fold(root, |node, text| match text {
            Some(MASKED) => node.other.as_deref(),
            text => node.child(text.unwrap_or("0").as_bytes()),
        })?;
        node.endpoint(&observation.method).map(|endpoint| &**endpoint)
    }

    /// An unknown host falls back to the main site, so that a made-up `Host` cannot switch the
    /// profile off and a test on loopback is still checked.
    pub(crate) fn site_for(&self, host: &str) -> Option<SiteMatch<'_>> {
        if let Some((name, site)) = self.sites.get_key_value(host) {
            return Some(SiteMatch { name, site, is_certain: true });
        }
        let (name, site) = self.sites.get_key_value(self.main_site.as_ref()?)?;
        let is_nameless = |host: &str| {
            matches!(host, "" | "localhost")
                || host.starts_with('[')
                || host.parse::<IpAddr>().is_ok()
        };
        let is_alias = host.trim_start_matches("www.") == name.trim_start_matches("www.");
        Some(SiteMatch {
            name,
            site,
            is_certain: is_alias || is_nameless(name) || is_nameless(host),
        })
    }
}

impl Node {
    pub fn child(&self, segment: &[u8]) -> Option<&Self> {
        let exact = self.named.binary_search_by(|(name, _)| name.as_bytes().cmp(segment)).ok();
        let as_id = || self.id.as_deref().filter(|_| is_id(segment));
        // Some servers read a path in any case. This reads every name, so it comes last.
        let alike = || {
            let mut named = self.named.iter();
            named.find(|(name, _)| name.as_bytes().eq_ignore_ascii_case(segment)).map(|it| &it.1)
        };
        exact.map(|at| &self.named[at].1).or_else(as_id).or_else(alike).or(self.other.as_deref())
    }

    pub fn endpoint(&self, method: &str) -> Option<&Arc<Endpoint>> {
        self.endpoints.iter().find(|endpoint| endpoint.id.method == method)
    }

    /// The endpoint that `segments` lead to, if any of them may stand where an id belongs.
    pub fn with_odd_ids(&self, segments: &[Cow<'_, [u8]>], method: &str) -> Option<&Arc<Endpoint>> {
        let mut segments = segments.iter();
        let node = segments.try_fold(self, |node, next| node.child(next).or(node.id.as_deref()))?;
        node.endpoint(method)
    }

    /// Calls `change` with this node and every one below it.
    pub fn for_each_mut(&mut self, change: &mut impl FnMut(&mut Self)) {
        change(self);
        let named = self.named.iter_mut().map(|(_, node)| node);
        for child in named.chain(self.id.as_deref_mut()).chain(self.other.as_deref_mut()) {
            child.for_each_mut(change);
        }
    }

    /// Every endpoint here and below.
    pub fn all_endpoints(&self) -> Vec<&Endpoint> {
        let named = self.named.iter().map(|(_, node)| node);
        let children = named.chain(self.id.as_deref()).chain(self.other.as_deref());
        let own = self.endpoints.iter().map(|endpoint| &**endpoint);
        own.chain(children.flat_map(Self::all_endpoints)).collect()
    }
}
