//! The profile in force, from a file or from the database.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use bartizan_ml::ModelError;
use bartizan_profile::{DriftDetector, EndpointId, Profile};
use bartizan_store::{ProfileOrigin, Store, Topic};
use tokio::task::spawn_blocking;
use tracing::{info, warn};

use super::drift::DriftMonitor;
use super::learning::LiveLearner;
use crate::Error;

/// The profile that `--profile` names.
pub struct ProfileFile {
    pub(crate) name: String,
    pub(crate) bytes: Vec<u8>,
    pub(crate) profile: Arc<Profile>,
}

impl ProfileFile {
    /// Reads it, and keeps its bytes to share through the database.
    pub fn load(path: &Path) -> Result<Self, ModelError> {
        let bytes = std::fs::read(path)?;
        let profile = Arc::new(Profile::from_bytes(&bytes)?);
        Ok(Self { name: path.display().to_string(), bytes, profile })
    }
}

/// What was last read from the database.
#[derive(Clone, Default)]
pub struct StoredProfiles {
    pub profile: Option<Arc<Profile>>,
    origin: Option<ProfileOrigin>,
    sites: Vec<String>,
    releases: BTreeSet<String>,
}

impl StoredProfiles {
    /// Whether traffic is learned from, if the configuration does not say. A profile from a file
    /// stays as it is until the operator relearns it.
    pub fn learns_by_default(&self, has_file: bool) -> bool {
        self.origin.as_ref().map_or(!has_file, |origin| origin.file_name.is_none())
    }

    /// Enforcement takes effect here, since it is no part of the settings.
    pub async fn updated(
        self,
        topics: &[Topic],
        store: &Store,
        drift: &DriftMonitor,
        learner: &LiveLearner,
    ) -> Result<Self, Error> {
        let mut new = self.clone();
        if topics.contains(&Topic::PROFILE) {
            let stored = store.profile().await?;
            new.origin = stored.as_ref().map(|stored| stored.origin.clone());
            if new.origin != self.origin {
                let read = spawn_blocking(move || {
                    stored.map(|it| Profile::from_bytes(&it.file)).transpose()
                });
                let warn = |error| warn!("cannot use the profile: {error}");
                new.profile = read.await?.map_err(warn).ok().flatten().map(Arc::new);
                let sites = new.profile.iter().flat_map(|profile| profile.site_names());
                new.sites = sites.map(str::to_owned).collect();
            }
        }
        new.releases = store.releases().await?.into_iter().map(|release| release.site).collect();
        let enforced = store.enforced().await?;

        let mut drift = drift.detector.lock();
        let is_refit = match (&self.origin, &new.origin) {
            (Some(old), Some(new)) => {
                ProfileOrigin { time: new.time, ..old.clone() } == *new && new.file_name.is_none()
            }
            _ => false,
        };
        if new.origin != self.origin {
            // The clients that count towards a release come one by one, over many fits.
            match (&new.profile, &self.profile) {
                (Some(new), Some(old)) if is_refit => new.continue_counts(old),
                _ => *drift = DriftDetector::default(),
            }
            let relearned = |stored: &Self| stored.origin.as_ref().and_then(|it| it.relearned);
            let is_learned = new.origin.as_ref().is_some_and(|it| it.file_name.is_none());
            if !is_learned || relearned(&new) != relearned(&self) {
                learner.restart();
            }
            match new.origin.as_ref().map(|origin| &origin.file_name) {
                _ if is_refit => {}
                Some(Some(name)) => info!("the profile {name:?} is in force"),
                Some(None) => info!("a profile learned from live traffic is in force"),
                None => info!("the stored profile was reset"),
            }
        }
        for site in self.releases.difference(&new.releases) {
            drift.dismiss(site, Instant::now());
            new.profile.iter().for_each(|profile| learner.dismiss(site, profile));
        }
        drift.enforce(enforced.iter().flat_map(|id| on_sites(id, &new.sites)));
        Ok(new)
    }
}

/// A log that names no host gives endpoints without one. They stay enforced once live traffic has
/// told their host.
pub(super) fn on_sites(id: &EndpointId, sites: &[String]) -> Vec<EndpointId> {
    let others = sites.iter().filter(|_| id.site.is_empty());
    others.chain([&id.site]).map(|site| EndpointId { site: site.clone(), ..id.clone() }).collect()
}
