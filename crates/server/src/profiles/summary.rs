use std::collections::BTreeSet;

use bartizan_policy::Mode;
use bartizan_profile::{CheckView, EndpointId, EndpointView, Forgotten, Profile, SiteView};
use bartizan_store::{ProfileOrigin, Store, StoredRelease};
use serde::Serialize;
use tokio::task::spawn_blocking;

use super::stored::on_sites;
use crate::{Error, sites};

/// The profile in force as the operator sees it. Its routes and names came from clients.
#[derive(Default)]
pub struct ProfileSummary {
    /// `None` if there is no profile.
    pub origin: Option<ProfileOrigin>,
    /// The busiest first.
    pub sites: Vec<SiteView>,
    /// The sites that seem to have changed.
    pub releases: Vec<StoredRelease>,
    enforced: BTreeSet<EndpointId>,
    /// The configured sites that are in monitor mode, and whether those are all.
    monitored: (Vec<String>, bool),
    lone_requests: u64,
}

#[derive(Serialize)]
struct Listed<'a> {
    #[serde(flatten)]
    endpoint: &'a EndpointView,
    enforced: bool,
}

impl ProfileSummary {
    /// Empty if there is no profile.
    pub async fn read(store: &Store) -> Result<Self, Error> {
        let Some(stored) = store.profile().await? else { return Ok(Self::default()) };
        let read =
            move || Profile::from_bytes(&stored.file).map(|it| (it.overview(), it.lone_requests()));
        let (mut sites, lone_requests) = spawn_blocking(read).await??;
        sites.sort_by_key(|view| std::cmp::Reverse(view.requests));
        let names: Vec<_> = sites.iter().map(|view| view.site.clone()).collect();
        let enforced = store.enforced().await?.iter().flat_map(|id| on_sites(id, &names)).collect();
        let (origin, releases) = (Some(stored.origin), store.releases().await?);
        let monitored = monitored_sites(store).await?;
        Ok(Self { origin, sites, releases, enforced, monitored, lone_requests })
    }

    /// What becomes of a request that this check objects to: it `blocks`, `records` or `passes` it.
    pub fn effect(&self, endpoint: &EndpointView, check: &CheckView) -> &'static str {
        let can_block = !self.monitored.1;
        match check.waits_for {
            Some(_) => "passes",
            None if can_block && (check.blocks_by_default() || self.is_enforced(endpoint)) => {
                "blocks"
            }
            None => "records",
        }
    }

    /// Where nothing is blocked, whatever is enforced.
    pub fn monitor_notice(&self) -> Option<String> {
        let names = self.monitored.0.join(", ");
        (!names.is_empty())
            .then(|| format!("In monitor mode, where nothing is blocked: site {names}."))
    }

    /// Why no endpoint is ready, if none is.
    pub fn why_nothing_is_ready(&self) -> Option<String> {
        const ADVICE: &str = "If a proxy or a load balancer stands before Bartizan, name it in \
            `trusted_proxies`, or all visitors count as one client.";
        let most_clients = self.endpoints().filter_map(|endpoint| endpoint.clients).max();
        match most_clients {
            _ if self.endpoints().any(|endpoint| endpoint.ready) => None,
            _ if self.endpoints().any(|endpoint| endpoint.active_checks() > 0) => Some(
                "The site is being relearned: each endpoint is ready after 20 more requests."
                    .into(),
            ),
            None if self.lone_requests > 0 => Some(format!(
                "Nothing is learned yet: the {} sampled requests all came from one client, and one \
                 client teaches nothing. {ADVICE}",
                self.lone_requests
            )),
            Some(few @ ..5) => Some(format!(
                "No endpoint is ready: that takes five clients, and none has had more than {few}. {ADVICE}"
            )),
            _ => Some(
                "No endpoint is ready: that takes 20 requests to it, from five clients.".into(),
            ),
        }
    }

    /// Whether the profile holds this thing.
    pub fn has(&self, Forgotten { endpoint, field, character }: &Forgotten) -> bool {
        self.endpoints().filter(|view| view.id == *endpoint).any(|view| {
            let Some(field) = field else { return character.is_none() };
            view.parameters.iter().any(|it| {
                it.field == *field
                    && !field.starts_with("path:")
                    && character.as_ref().is_none_or(|character| it.characters.contains(character))
            })
        })
    }

    /// Of all sites.
    pub fn endpoints(&self) -> impl Iterator<Item = &EndpointView> {
        self.sites.iter().flat_map(|site| &site.endpoints)
    }

    /// Every endpoint, for programs.
    pub fn listing(&self) -> Vec<impl Serialize> {
        let listed = |endpoint| Listed { endpoint, enforced: self.is_enforced(endpoint) };
        self.endpoints().map(listed).collect()
    }

    /// Whether its anomalies are blocked.
    pub fn is_enforced(&self, endpoint: &EndpointView) -> bool {
        self.enforced.contains(&endpoint.id)
    }
}

async fn monitored_sites(store: &Store) -> Result<(Vec<String>, bool), Error> {
    let Some(deployment) = store.deployment().await? else { return Ok(Default::default()) };
    let all = sites::list(store, &deployment).await?;
    let monitored = all.iter().filter(|it| it.mode == Mode::Monitor);
    let names = Vec::from_iter(monitored.map(|it| it.site.name.clone()));
    let are_all = !all.is_empty() && names.len() == all.len();
    Ok((names, are_all))
}
