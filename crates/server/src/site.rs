//! What serving needs of one site, besides its policy.

use std::fs;
use std::sync::{Arc, OnceLock};

use bartizan_config::Forwarding;
use bartizan_policy::RoutePattern;
use bartizan_proxy::tls::Verifiers;
use bartizan_proxy::{Backend, UpstreamGroup};
use bartizan_store::{Recorder, RequestCounter};

use crate::SetupError;
use crate::metrics::{Metrics, SiteMetrics};

pub struct ServedSite {
    pub name: Arc<str>,
    /// `None` unless we forward its requests ourselves.
    pub upstreams: Option<Arc<UpstreamGroup>>,
    pub https_only: bool,
    pub block_page: Option<String>,
    pub stream_uploads: Vec<RoutePattern>,
    pub upgrades: Vec<RoutePattern>,
    pub metrics: SiteMetrics,
    requests: OnceLock<RequestCounter>,
}

impl ServedSite {
    pub fn new(
        name: &Arc<str>,
        forwarding: Forwarding<'_>,
        verifiers: &mut Verifiers,
        metrics: &Metrics,
    ) -> Result<Self, SetupError> {
        let Forwarding { upstreams, group, https_only, block_page, stream_uploads, upgrades } =
            forwarding;
        let backends = upstreams.iter().map(|to| Backend::new(to, verifiers));
        let read = |path| {
            fs::read_to_string(path)
                .map_err(|cause| SetupError::File { path: Into::into(path), cause })
        };
        Ok(Self {
            name: Arc::clone(name),
            upstreams: UpstreamGroup::new(backends.collect::<Result<_, _>>()?, group).map(Arc::new),
            https_only,
            block_page: block_page.map(read).transpose()?,
            stream_uploads,
            upgrades,
            metrics: metrics.of_site(name),
            requests: OnceLock::new(),
        })
    }

    pub fn count_request(&self, recorder: &Recorder) {
        recorder.count_request(self.requests.get_or_init(|| recorder.counter(&self.name)));
    }

    pub fn backends(&self) -> &[Backend] {
        self.upstreams.as_ref().map_or(&[], |group| group.backends())
    }
}
