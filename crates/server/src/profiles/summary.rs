use std::collections::BTreeSet;

use bartizan_profile::{EndpointId, EndpointView, Forgotten, Profile, SiteView};
use bartizan_store::{ProfileOrigin, Store, StoredRelease};
use serde::Serialize;
use tokio::task::spawn_blocking;

use super::stored::on_sites;
use crate::Error;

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
        Ok(Self { origin, sites, releases, enforced, lone_requests })
    }

    /// Why no endpoint is ready, if none is.
    pub fn why_nothing_is_ready(&self) -> Option<String> {
        const ADVICE: &str = "If a proxy or a load balancer stands before Bartizan, name it in \
            `trusted_proxies`, or all visitors count as one client.";
        let most_clients = self.endpoints().filter_map(|endpoint| endpoint.clients).max();
        match most_clients {
            _ if self.endpoints().any(|endpoint| endpoint.ready) => None,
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
