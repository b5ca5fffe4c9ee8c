//! Finds the site that a request is for, and the rules and exclusions that it meets.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::net::SocketAddr;
use std::ops::Deref;
use std::sync::Arc;

use bartizan_detect::{Detector, Reader};
use bartizan_profile::{Head, Profile};
use bartizan_request::{SiteHosts, VerdictCache};

use crate::bias::Bias;
use crate::matcher::{Matches, RuleSet};
use crate::pattern::{Comparison, RoutePattern};
use crate::{Client, ClientData, Clients, Exclusion, Headers, RequestHead, Rule, Settings, Site};

/// A detector and the settings under which it judges.
pub struct Policy {
    pub(crate) detector: Arc<Detector>,
    pub(crate) profile: Option<Arc<Profile>>,
    pub(crate) cache: Arc<VerdictCache>,
    /// The first takes the requests that no other does.
    sites: Vec<Site>,
    /// Each site's configured hosts.
    site_hosts: Vec<SiteHosts>,
    /// Sites by host, the longest path first. `*.example.com` is filed under `.example.com`, and a
    /// site for any host under the empty name.
    by_host: HashMap<Vec<u8>, Vec<usize>>,
    allowed: Clients,
    client_data: ClientData,
    /// Those of every site.
    rules: Arc<RuleSet<Rule>>,
    /// For each site, its own.
    site_rules: Vec<Arc<RuleSet<Rule>>>,
    site_exclusions: Vec<Arc<RuleSet<Exclusion>>>,
    pub(crate) has_exclusions: bool,
}

/// Where a request is going, and so which settings and rules it meets.
pub struct Route<'a> {
    /// The site whose settings hold. Of several that the path could mean, the strictest.
    pub site: &'a Site,
    /// The local address of the request's connection. A link to it leads to the site itself.
    pub listener: Option<SocketAddr>,
    /// Whether the profile checks it.
    pub is_profiled: bool,
    pub(crate) policy: &'a Policy,
    host: &'a [u8],
    request: RequestHead<'a>,
    /// Other sites that an ambiguous path could mean.
    rivals: Vec<&'a Site>,
}

impl<'a> Deref for Route<'a> {
    type Target = RequestHead<'a>;

    fn deref(&self) -> &RequestHead<'a> {
        &self.request
    }
}

impl Policy {
    /// Judges with `detector` at default settings.
    pub fn new(detector: Arc<Detector>) -> Self {
        Self::configured(detector, Settings::default())
    }

    /// Judges with `detector` under `settings`.
    pub fn configured(detector: Arc<Detector>, settings: Settings) -> Self {
        let Settings { sites, allow, rules, client_data } = settings;
        let mut by_host = HashMap::<_, Vec<_>>::new();
        for site in &sites[1..] {
            let names = site.hosts.iter().map(|host| host.0.trim_start_matches('*'));
            for name in names.chain(site.hosts.is_empty().then_some("")) {
                by_host.entry(name.into()).or_default().push(site.index);
            }
        }
        for indexes in by_host.values_mut() {
            indexes.sort_by_key(|&index| Reverse(sites[index].path.depth()));
        }
        let hosts_of = |site: &Site| SiteHosts::new(site.hosts.iter().map(|host| &host.0));
        let site_hosts = sites.iter().map(hosts_of).collect();
        let exclusions =
            |site: &Site| RuleSet::new([&site.exclusions[..], &site.stored_exclusions].concat());
        let site_exclusions = Vec::from_iter(sites.iter().map(exclusions));
        Self {
            detector,
            profile: None,
            cache: Arc::default(),
            by_host,
            allowed: allow,
            client_data,
            rules: RuleSet::new(rules),
            site_rules: sites.iter().map(|site| RuleSet::new(site.rules.clone())).collect(),
            has_exclusions: site_exclusions.iter().any(|set| !set.is_empty()),
            site_exclusions,
            site_hosts,
            sites,
        }
    }

    /// Also holds each request against `profile`.
    pub fn with_profile(self, profile: Option<Arc<Profile>>) -> Self {
        Self { profile, ..self }
    }

    /// Goes on with the verdicts that `replaced` has cached, if it had the same detector.
    pub fn with_cache_of(mut self, replaced: &Self) -> Self {
        if Arc::ptr_eq(&self.detector, &replaced.detector) {
            self.cache = Arc::clone(&replaced.cache);
        }
        self
    }

    /// The profile that requests are held against.
    pub fn profile(&self) -> Option<&Arc<Profile>> {
        self.profile.as_ref()
    }

    /// In the order of their [`index`](Site::index).
    pub fn sites(&self) -> &[Site] {
        &self.sites
    }

    /// Where a request is going. `host` is as its `Host` header gives it, and `target` has no host.
    pub fn route<'a>(
        &'a self,
        method: &'a str,
        host: &'a [u8],
        target: &'a [u8],
        client: Client,
    ) -> Route<'a> {
        let request = RequestHead::new(method, target, client, &self.detector, &self.client_data);
        let (mut site, mut rivals) = (&self.sites[0], Vec::new());
        if !self.by_host.is_empty() {
            let host = host_name(host);
            match self.candidates(&host).next() {
                None => {}
                Some(whole_host) if whole_host.path.depth() == 0 => site = whole_host,
                Some(_) => {
                    let paths = request.readings().iter();
                    rivals.extend(paths.map(|path| {
                        let mut candidates = self.candidates(&host);
                        candidates.find(|site| site.path.is_prefix_of(path)).unwrap_or(site)
                    }));
                    let stricter =
                        |a: &'a Site, b: &'a Site| if b.is_stricter_than(a) { b } else { a };
                    site = rivals.iter().copied().reduce(stricter).unwrap_or(site);
                    rivals.retain(|rival| rival.index != site.index);
                    rivals.dedup_by_key(|rival| rival.index);
                }
            }
        }
        Route { site, listener: None, is_profiled: true, policy: self, host, request, rivals }
    }

    /// Sites for the exact host, then for each wildcard from the longest, then for any host.
    fn candidates<'s>(&'s self, host: &[u8]) -> impl Iterator<Item = &'s Site> {
        let wildcards = (1..host.len()).filter(|&at| host[at] == b'.');
        let starts = [0].into_iter().chain(wildcards).chain([host.len()]);
        starts.filter_map(|at| self.by_host.get(&host[at..])).flatten().map(|&at| &self.sites[at])
    }
}

impl<'a> Route<'a> {
    /// Shows rules and exclusions the request's headers. Without this it has none for them.
    pub fn with_headers(mut self, headers: &'a Headers<'a>) -> Self {
        self.request.headers = headers;
        self
    }

    /// Whether the client is exempt from denials, rate limits, bans and challenges.
    pub fn is_allowed(&self) -> bool {
        self.is_from(&self.policy.allowed, Bias::Surely)
    }

    /// Whether every reading of the path matches one of these routes.
    pub fn is_within(&self, routes: &[RoutePattern]) -> bool {
        routes.iter().any(|route| route.holds_everywhere(self.readings(), Comparison::Exact))
    }

    /// The rules of every site that the request could be for.
    pub(crate) fn rules(&self) -> Matches<Rule> {
        let own = self.possible_sites().map(|site| &self.policy.site_rules[site.index]);
        Matches::new([&self.policy.rules].into_iter().chain(own), self)
    }

    /// The site's exclusions. None applies where the site is in doubt.
    pub(crate) fn exclusions(&self) -> Matches<Exclusion> {
        let own = &self.policy.site_exclusions[self.site.index];
        Matches::new(self.rivals.is_empty().then_some(own), self)
    }

    /// The route of the address in its `Referer`, if that is on the same host.
    pub(crate) fn referring(&self, host: &[u8], target: &'a [u8]) -> Option<Self> {
        (host_name(host) == host_name(self.host)).then(|| {
            let mut route = self.policy.route("GET", self.host, target, self.client);
            route.request.is_referer = true;
            route.with_headers(self.headers)
        })
    }

    pub(crate) fn head(&self) -> Head<'a> {
        Head { host: self.host, method: self.method, target: self.target }
    }

    /// What turns the request into the fields that the detector reads.
    pub(crate) fn reader(&self) -> Reader {
        let hosts = self.policy.site_hosts[self.site.index].reached_at(self.listener);
        self.policy.detector.reader(self.site.limits.extraction).for_site(hosts)
    }

    fn possible_sites(&self) -> impl Iterator<Item = &'a Site> {
        [self.site].into_iter().chain(self.rivals.iter().copied())
    }
}

/// A `Host` header in lower case, without its port or final dot. Empty if no DNS name is that long.
fn host_name(header: &[u8]) -> Cow<'_, [u8]> {
    let digits = header.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    let name = header[..header.len() - digits].strip_suffix(b":").unwrap_or(header);
    match name.strip_suffix(b".").unwrap_or(name) {
        name if name.len() > 253 => Cow::Borrowed(b""),
        name if name.iter().any(u8::is_ascii_uppercase) => Cow::Owned(name.to_ascii_lowercase()),
        name => Cow::Borrowed(name),
    }
}
