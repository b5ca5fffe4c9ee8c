use std::collections::BTreeSet;

use bartizan_profile::{EndpointId, EndpointView, Profile, SiteView};
use bartizan_store::{ProfileOrigin, Result, Store, StoredRelease};
use serde::Serialize;

use super::{aside, on_sites, refused};

/// The profile in force as the operator sees it. Its routes and names came from clients.
#[derive(Default)]
pub struct Survey {
    /// `None` if there is no profile.
    pub origin: Option<ProfileOrigin>,
    pub sites: Vec<SiteView>,
    pub releases: Vec<StoredRelease>,
    enforced: BTreeSet<EndpointId>,
}

#[derive(Serialize)]
struct Listed<'a> {
    #[serde(flatten)]
    endpoint: &'a EndpointView,
    enforced: bool,
}

impl Survey {
    pub async fn read(store: &Store) -> Result<Self> {
        let Some(stored) = store.profile().await? else { return Ok(Self::default()) };
        let overview = aside(move || Profile::from_bytes(&stored.file).map(|it| it.overview()));
        let mut sites = overview.await?.map_err(refused)?;
        sites.sort_by_key(|view| std::cmp::Reverse(view.requests));
        let names: Vec<_> = sites.iter().map(|view| view.site.clone()).collect();
        let enforced = store.enforced().await?.iter().flat_map(|id| on_sites(id, &names)).collect();
        Ok(Self { origin: Some(stored.origin), sites, releases: store.releases().await?, enforced })
    }

    pub fn endpoints(&self) -> impl Iterator<Item = &EndpointView> {
        self.sites.iter().flat_map(|site| &site.endpoints)
    }

    /// Every endpoint, for programs.
    pub fn listing(&self) -> Vec<impl Serialize> {
        let listed = |endpoint| Listed { endpoint, enforced: self.is_enforced(endpoint) };
        self.endpoints().map(listed).collect()
    }

    pub fn is_enforced(&self, endpoint: &EndpointView) -> bool {
        self.enforced.contains(&endpoint.id)
    }
}
