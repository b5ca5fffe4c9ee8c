//! What a dashboard may know of the running server.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bartizan_detect::Detector;
use bartizan_policy::{Client, Policy};
use bartizan_store::Store;
use tokio::time::{sleep, timeout};

use crate::clients::ClientAdmin;
use crate::deployment::Deployment;
use crate::sites::SiteStatus;
use crate::state::State;

/// A view of the running server.
pub struct AdminHandle {
    state: Arc<State>,
    /// Where the admin token is kept.
    pub data_dir: PathBuf,
}

impl AdminHandle {
    pub(crate) fn new(state: &Arc<State>, data_dir: PathBuf) -> Self {
        Self { state: Arc::clone(state), data_dir }
    }

    /// The database.
    pub fn store(&self) -> &Store {
        &self.state.store
    }

    /// The sites that can receive requests, each in the mode that this process has it in.
    pub fn sites(&self) -> Vec<SiteStatus> {
        let settings = self.state.settings.load();
        let served = settings.policy.sites().iter().filter_map(|site| {
            Some(SiteStatus {
                site: settings.deployment.site(&site.name)?.clone(),
                mode: site.mode,
            })
        });
        served.collect()
    }

    /// What it is configured with.
    pub fn deployment(&self) -> Arc<Deployment> {
        Arc::clone(&self.state.settings.load().deployment)
    }

    /// Its bans and holds.
    pub fn clients(&self) -> ClientAdmin {
        ClientAdmin {
            store: self.store().clone(),
            policy: self.policy(),
            sites: self.sites(),
            deployment: self.deployment(),
        }
    }

    /// Waits for a change to the database to take effect in this process, so that the next page
    /// shows it. `before` is the policy from before the change.
    pub async fn wait_for_change(&self, before: &Arc<Policy>) {
        let change = async {
            while Arc::ptr_eq(before, &self.policy()) {
                sleep(Duration::from_millis(5)).await;
            }
        };
        _ = timeout(Duration::from_secs(2), change).await;
    }

    /// The one in force.
    pub fn policy(&self) -> Arc<Policy> {
        Arc::clone(&self.state.settings.load().policy)
    }

    /// The site that takes requests for a host and path.
    pub fn site_of(&self, host: &str, path: &str) -> Arc<str> {
        let policy = &self.state.settings.load().policy;
        Arc::clone(
            &policy.route("GET", host.as_bytes(), path.as_bytes(), Client::Unknown).site.name,
        )
    }

    /// Whether a profile is being learned from the traffic.
    pub fn is_learning(&self) -> bool {
        self.state.settings.load().learns
    }

    /// The name of the model that is in force unless another is promoted.
    pub fn configured_model(&self) -> String {
        let settings = self.state.settings.load();
        settings
            .configured_model
            .as_ref()
            .map_or(Detector::BUILT_IN.into(), |path| path.display().to_string())
    }
}
