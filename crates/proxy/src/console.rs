//! What a dashboard and the running server know of each other.

use std::path::PathBuf;
use std::sync::Arc;

use bartizan_detect::Detector;
use bartizan_policy::config::Mode;
use bartizan_policy::{Client, Policy};
use bartizan_store::Store;
use futures_util::future::BoxFuture;

use crate::server::Shared;
use crate::settings::Role;

/// Answers what the admin address does not answer itself. The request's `Host` has been checked.
pub type Dashboard = Box<
    dyn Fn(http::Request<Vec<u8>>) -> BoxFuture<'static, http::Response<Vec<u8>>> + Send + Sync,
>;

/// A view of the running server.
pub struct Console {
    shared: Arc<Shared>,
    pub data_dir: PathBuf,
}

pub struct SiteStatus {
    pub name: Arc<str>,
    pub mode: Mode,
}

impl Console {
    pub(crate) fn new(shared: &Arc<Shared>, data_dir: PathBuf) -> Self {
        Self { shared: Arc::clone(shared), data_dir }
    }

    pub fn store(&self) -> &Store {
        &self.shared.store
    }

    /// The sites that can receive requests.
    pub fn sites(&self) -> Vec<SiteStatus> {
        let settings = self.shared.settings.load();
        let sites = settings.policy.sites().iter();
        let served = sites.filter(|site| settings.role != Role::Proxy || site.upstream.is_some());
        served.map(|site| SiteStatus { name: Arc::clone(&site.name), mode: site.mode }).collect()
    }

    pub fn policy(&self) -> Arc<Policy> {
        Arc::clone(&self.shared.settings.load().policy)
    }

    /// The site that takes requests for a host and path.
    pub fn site_of(&self, host: &str, path: &str) -> Arc<str> {
        let policy = &self.shared.settings.load().policy;
        Arc::clone(
            &policy.route("GET", host.as_bytes(), path.as_bytes(), Client::Unknown).site.name,
        )
    }

    pub fn is_learning(&self) -> bool {
        self.shared.settings.load().learns
    }

    /// The name of the model that is in force unless another is promoted.
    pub fn configured_model(&self) -> String {
        let settings = self.shared.settings.load();
        settings
            .configured_model
            .as_ref()
            .map_or(Detector::BUILT_IN.into(), |path| path.display().to_string())
    }
}
