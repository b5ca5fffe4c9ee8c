//! What a `serve` is configured with, flags included. It is stored, so that commands know it too.

use std::collections::BTreeSet;
use std::net::IpAddr;

use bartizan_config::Config;
use bartizan_policy::{Action, Mode, Rule};
use bartizan_store::{Result, Store, Usage};
use bartizan_values::Network;
use serde::{Deserialize, Serialize};
use tracing::{info, warn};

use crate::exclusions;

/// The parts of a configuration that the operator's lists and actions depend on.
#[derive(Clone, Serialize, Deserialize)]
pub struct Deployment {
    /// Those that can receive requests.
    pub sites: Vec<DeployedSite>,
    /// The URLs at which requests arrive.
    pub addresses: Vec<String>,
    /// Whether requests are only copies, so that nothing can be blocked.
    pub is_mirror: bool,
    /// Whether only proxies call, and are told verdicts.
    pub is_forward_auth: bool,
    /// Its denials, rate limits and virtual patches.
    pub rules: Vec<ConfiguredRule>,
    /// The exclusions of its file, and one entry for each preset.
    pub exclusions: Vec<ConfiguredExclusion>,
    /// The first and the last address of each network.
    trusted_proxies: Vec<(IpAddr, IpAddr)>,
}

/// A site as it is configured.
#[derive(Clone, Serialize, Deserialize)]
pub struct DeployedSite {
    /// As events name it.
    pub name: String,
    /// Empty for any host.
    pub hosts: Vec<String>,
    /// Empty unless Bartizan forwards its requests.
    pub upstreams: Vec<String>,
    /// Its mode unless it has been switched.
    pub configured_mode: Mode,
}

/// A rule as the operator wrote it.
#[derive(Clone, Serialize, Deserialize)]
pub struct ConfiguredRule {
    /// Its events carry it.
    pub name: Option<String>,
    /// `None` for every site.
    pub site: Option<String>,
    /// What it does.
    pub action: RuleKind,
    /// Whether a browser can get past it by earning a pass.
    pub challenges: bool,
    /// Whether it only records.
    pub mode: Mode,
    /// Its keys, or a virtual patch's description.
    pub text: String,
}

/// A rule's [`Action`], without its terms.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "each is the action of that name")]
pub enum RuleKind {
    Deny,
    Trap,
    Challenge,
    RateLimit,
    Patch,
}

/// An exclusion as the operator wrote it.
#[derive(Clone, Serialize, Deserialize)]
pub struct ConfiguredExclusion {
    /// A file and a line, or a preset.
    pub origin: String,
    /// The sites on which it holds.
    pub sites: BTreeSet<String>,
    /// Its keys. Empty for a preset.
    pub text: String,
}

/// A rule or an exclusion, with its hits.
#[derive(Serialize)]
pub struct Used<T> {
    /// What has applied.
    #[serde(flatten)]
    pub item: T,
    /// How often, and when last.
    #[serde(flatten)]
    pub usage: Usage,
}

impl Deployment {
    /// Without its addresses, which are known only once they are open.
    pub fn of(config: &Config) -> Self {
        let (policy, is_proxy) = (config.policy(), config.forward_auth.is_none() && !config.mirror);
        // A command may be given a file whose upstream `serve` has by a flag.
        let forwards = is_proxy && config.forwarding().any(|site| !site.upstreams.is_empty());
        let mut this = Self {
            sites: Vec::new(),
            addresses: Vec::new(),
            is_mirror: config.mirror,
            is_forward_auth: config.forward_auth.is_some(),
            rules: policy.rules.iter().map(|rule| ConfiguredRule::of(rule, None)).collect(),
            exclusions: Vec::new(),
            trusted_proxies: config.trusted_proxies.iter().map(Network::bounds).collect(),
        };
        for (site, forwarding) in policy.sites.iter().zip(config.forwarding()) {
            let upstreams = if forwards { forwarding.upstreams } else { &[] };
            if forwards && upstreams.is_empty() {
                continue;
            }
            let name = site.name.to_string();
            this.rules.extend(site.rules.iter().map(|rule| ConfiguredRule::of(rule, Some(&name))));
            site.exclusions.iter().for_each(|it| this.list_exclusion(&it.origin, &it.text, &name));
            this.sites.push(DeployedSite {
                name,
                hosts: site.hosts.iter().map(|host| host.0.clone()).collect(),
                upstreams: upstreams.iter().map(ToString::to_string).collect(),
                configured_mode: site.mode,
            });
        }
        this
    }

    /// The site of this name, if it can receive requests.
    pub fn site(&self, name: &str) -> Option<&DeployedSite> {
        self.sites.iter().find(|site| site.name == name)
    }

    /// The rules, those with the most hits first.
    pub async fn used_rules(&self, store: &Store) -> Result<Vec<Used<ConfiguredRule>>> {
        let hits = store.hits().await?;
        let mut rules = Vec::from_iter(self.rules.iter().cloned().map(|item| Used {
            usage: hits.of(item.name.as_ref().unwrap_or(&item.text), item.site.as_deref()),
            item,
        }));
        rules.sort_by_key(|rule| std::cmp::Reverse(rule.usage.hits));
        Ok(rules)
    }

    /// The exclusions of the file and its presets, in their order.
    pub async fn used_exclusions(&self, store: &Store) -> Result<Vec<Used<ConfiguredExclusion>>> {
        let hits = store.hits().await?;
        let used = |item: ConfiguredExclusion| {
            let id = if item.text.is_empty() { &item.origin } else { &item.text };
            let site = item.sites.first().filter(|_| item.sites.len() == 1);
            Used { usage: hits.of(id, site.map(String::as_str)), item }
        };
        Ok(self.exclusions.iter().cloned().map(used).collect())
    }

    pub(crate) fn trusts(&self, address: IpAddr) -> bool {
        self.trusted_proxies.iter().any(|it| (it.0..=it.1).contains(&address.to_canonical()))
    }

    /// Whether it can ever tell who sent a request.
    pub(crate) fn knows_clients(&self) -> bool {
        !(self.is_mirror || self.is_forward_auth) || !self.trusted_proxies.is_empty()
    }

    /// Stores it, and logs where the stored state departs from it.
    pub(crate) async fn publish(&self, store: &Store) -> Result<()> {
        let earlier: Option<Self> = match store.deployment().await {
            Err(bartizan_store::Error::Damaged(_)) => None,
            earlier => earlier?,
        };
        let renamed =
            Vec::from_iter(earlier.iter().flat_map(|earlier| self.renamed_since(earlier)));
        store.set_deployment(self, &renamed).await?;
        for (old, new) in renamed {
            info!("the site {old} is now called {new}, and keeps its stored exclusions and mode");
        }
        for (name, mode) in store.modes().await? {
            if self.site(&name).is_some_and(|site| site.configured_mode != mode) && !self.is_mirror
            {
                warn!(
                    "the site {name} was switched to {mode} mode, which wins over its configuration: \
                     `bartizan sites reset {name}` ends that"
                );
            }
        }
        for stored in store.exclusions().await? {
            if let Err(why) = exclusions::check_site(self, &stored.draft()) {
                let exclusions::StoredExclusion { id, .. } = stored;
                warn!(
                    "the exclusion {id} is not in force, since {why}: `bartizan exclusions edit` moves it"
                );
            }
        }
        Ok(())
    }

    /// Pairs of an old name and a new one. A site was renamed if it is gone, and just one new site
    /// has its upstreams, as when `upstream` is moved into a `[[site]]`.
    fn renamed_since<'a>(&'a self, earlier: &'a Self) -> Vec<(&'a str, &'a str)> {
        let only_in = |one: &'a Self, other: &'a Self| {
            one.sites.iter().filter(|it| other.site(&it.name).is_none() && !it.upstreams.is_empty())
        };
        let successor = |old: &'a DeployedSite| {
            let mut alike = only_in(self, earlier).filter(|new| new.upstreams == old.upstreams);
            alike.next().filter(|_| alike.next().is_none()).map(|new| (&*old.name, &*new.name))
        };
        only_in(earlier, self).filter_map(successor).collect()
    }

    fn list_exclusion(&mut self, origin: &str, text: &str, site: &str) {
        let (origin, text, site) = (origin.to_owned(), text.to_owned(), site.to_owned());
        match self.exclusions.iter_mut().find(|it| it.origin == origin && it.text == text) {
            Some(listed) => _ = listed.sites.insert(site),
            None => {
                self.exclusions.push(ConfiguredExclusion { origin, sites: [site].into(), text })
            }
        }
    }
}

impl ConfiguredRule {
    fn of(rule: &Rule, site: Option<&str>) -> Self {
        let (action, text) = match &rule.action {
            Action::Deny => (RuleKind::Deny, &*rule.text),
            Action::Trap => (RuleKind::Trap, &*rule.text),
            Action::Challenge => (RuleKind::Challenge, &*rule.text),
            Action::Limit(_) => (RuleKind::RateLimit, &*rule.text),
            Action::Patch(description) => (RuleKind::Patch, &**description),
        };
        let (name, site) = (rule.name.as_deref().map(str::to_owned), site.map(str::to_owned));
        Self {
            name,
            site,
            action,
            challenges: rule.only_challenges(),
            mode: rule.mode,
            text: text.to_owned(),
        }
    }
}

impl RuleKind {
    /// As it is shown to people.
    pub fn words(self) -> &'static str {
        ["denial", "trap", "challenge", "rate limit", "patch"][self as usize]
    }
}
