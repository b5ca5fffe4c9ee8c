//! The sites' modes, which the operator can switch without touching the configuration.

use bartizan_policy::Mode;
use bartizan_store::Store;
use serde::Serialize;

use crate::Error;
use crate::deployment::{DeployedSite, Deployment};

/// A site that can receive requests.
#[derive(Serialize)]
pub struct SiteStatus {
    /// How it is configured.
    #[serde(flatten)]
    pub site: DeployedSite,
    /// The mode in force.
    pub mode: Mode,
}

/// A name that no site which can receive requests has.
#[derive(Debug, thiserror::Error)]
#[error("there is no site {name:?}, only {}", known.join(", "))]
pub struct UnknownSite {
    name: String,
    known: Vec<String>,
}

/// Each site, in the mode that the database gives it.
pub async fn list(store: &Store, deployment: &Deployment) -> Result<Vec<SiteStatus>, Error> {
    let modes = store.modes().await?;
    let status = |site: &DeployedSite| {
        let switched = modes.get(&site.name).copied().filter(|_| !deployment.is_mirror);
        SiteStatus { site: site.clone(), mode: switched.unwrap_or(site.configured_mode) }
    };
    Ok(deployment.sites.iter().map(status).collect())
}

/// The site of this name.
pub fn find<'a>(deployment: &'a Deployment, name: &str) -> Result<&'a DeployedSite, UnknownSite> {
    let known = || deployment.sites.iter().map(|site| site.name.clone()).collect();
    deployment.site(name).ok_or_else(|| UnknownSite { name: name.to_owned(), known: known() })
}

/// Puts a site in a mode on every replica. `None`, or its configured mode, hands it back to the
/// configuration. Returns the mode before and the mode after.
pub async fn switch(
    store: &Store,
    deployment: &Deployment,
    name: &str,
    mode: Option<Mode>,
) -> Result<(Mode, Mode), Error> {
    let configured = find(deployment, name)?.configured_mode;
    if deployment.is_mirror && mode == Some(Mode::Block) {
        return Err(Error::MirrorCannotBlock);
    }
    let before = store.modes().await?.remove(name).unwrap_or(configured);
    store.set_mode(name, mode.filter(|&mode| mode != configured)).await?;
    Ok((before, mode.unwrap_or(configured)))
}

/// What a site does in a mode, as a sentence.
pub fn describe(name: &str, mode: Mode) -> String {
    match mode {
        Mode::Block => format!("The site {name} blocks attacks."),
        Mode::Monitor => format!("The site {name} only records attacks, and blocks none."),
    }
}
