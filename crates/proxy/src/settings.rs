//! All that a reload replaces. It is built whole before any request sees it.

use std::path::PathBuf;
use std::sync::Arc;

use bartizan_alerts::Channels;
use bartizan_detect::Detector;
use bartizan_policy::config::{Ban, Dialect, Mode, Retention, Timeouts};
use bartizan_policy::{Config, Policy, Route};
use bartizan_profile::Profile;
use bartizan_store::Store;
use bartizan_watch::{Fetcher, Guard, Shield};

use crate::client::{Peer, Proxies, Trust};
use crate::http::Head;
use crate::listeners::{self, Door};
use crate::metrics::{Metrics, SiteMetrics};
use crate::shadow::Shadow;
use crate::spool::Quota;
use crate::steering::vet;
use crate::tls::{self, Renewal, Verifiers};
use crate::upstream::Backend;
use crate::{ProfileFile, SetupError};

/// Monitor mode reads a head past its site's limit, up to this.
const LONGEST_MONITORED_HEAD: u64 = 4 << 20;

/// What the server runs on.
pub struct Setup {
    pub config: Config,
    pub detector: Arc<Detector>,
    pub profile: Option<Arc<ProfileFile>>,
}

impl Setup {
    /// Reads every file that serving would, and opens no port. Returns a line for each site.
    pub fn check(&self) -> Result<Vec<String>, SetupError> {
        Store::locate(self.config.database.as_deref(), &self.config.data_dir())?;
        let settings = Settings::build(self, &Metrics::new(), None)?;
        settings.watch.clone().map(Fetcher::new).transpose()?;
        Ok(settings.describe())
    }

    /// The configured rules around any model. A stored profile wins over the configured one.
    pub(crate) fn policy(
        &self,
        detector: &Arc<Detector>,
        stored: Option<&Arc<Profile>>,
    ) -> Arc<Policy> {
        let profile = stored.or(self.profile.as_ref().map(|file| &file.profile));
        Arc::new(self.bare_policy(detector).with_profile(profile.cloned()))
    }

    /// For comparing models, where an anomaly would hide their difference.
    pub(crate) fn bare_policy(&self, detector: &Arc<Detector>) -> Policy {
        Policy::configured(Arc::clone(detector), &self.config)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Proxy,
    ForwardAuth(Dialect),
    Mirror,
}

#[derive(Clone)]
pub struct Settings {
    pub policy: Arc<Policy>,
    pub configured_model: Option<PathBuf>,
    pub shadow: Option<Arc<Shadow>>,
    pub learns: bool,
    pub watch: Option<Arc<bartizan_watch::Settings>>,
    pub shield: Option<Arc<Shield>>,
    pub role: Role,
    /// In the order of the policy's sites.
    pub sites: Vec<Arc<Served>>,
    pub proxies: Proxies,
    pub ban: Option<Ban>,
    pub timeouts: Timeouts,
    pub quota: Quota,
    pub most_connections: u32,
    pub longest_head: usize,
    pub tls: Arc<rustls::ServerConfig>,
    pub renewal: Option<Arc<Renewal>>,
    pub retention: Retention,
    pub channels: Channels,
    pub admin_hosts: Vec<String>,
    https_port: u16,
}

/// What a request still needs of its site after the verdict.
pub struct Served {
    pub name: Arc<str>,
    pub backend: Option<Backend>,
    pub metrics: SiteMetrics,
}

impl Settings {
    pub fn build(setup: &Setup, metrics: &Metrics, old: Option<&Self>) -> Result<Self, SetupError> {
        let (config, data_dir) = (&setup.config, setup.config.data_dir());
        vet(&setup.detector, config.allow_backdoored)?;
        let policy = setup.policy(&setup.detector, None);
        let role = match config.forward_auth {
            Some(dialect) => Role::ForwardAuth(dialect),
            None if config.mirror => Role::Mirror,
            None => Role::Proxy,
        };
        if role == Role::Proxy {
            check_upstreams(config, &policy)?;
        }
        if config.learn && setup.profile.is_some() {
            return Err(SetupError::TwoProfiles);
        }
        let watch = config.watch::<bartizan_watch::Settings>()?.map(Arc::new);
        if role != Role::Proxy && watch.as_ref().is_some_and(|watch| !watch.shield.is_empty()) {
            return Err(SetupError::ShieldWithoutAnswers);
        }

        let mut verifiers = Verifiers::default();
        let mut sites = Vec::new();
        for site in policy.sites() {
            let upstream = site.upstream.as_ref().filter(|_| role == Role::Proxy);
            let backend = upstream.map(|to| Backend::new(to, &mut verifiers)).transpose()?;
            let (name, metrics) = (Arc::clone(&site.name), metrics.of_site(&site.name));
            sites.push(Arc::new(Served { name, backend, metrics }));
        }
        let renewal = match (&config.acme, old.and_then(|old| old.renewal.as_ref())) {
            (None, _) => None,
            (Some(acme), Some(running)) if running.settings == *acme => Some(Arc::clone(running)),
            (Some(acme), _) => {
                Some(Renewal::new(acme, &data_dir.join("acme"), &mut verifiers)?.into())
            }
        };
        let longest_head = policy.sites().iter().map(|site| match site.mode {
            Mode::Block => site.limits.head,
            Mode::Monitor => site.limits.head.max(LONGEST_MONITORED_HEAD),
        });
        Ok(Self {
            role,
            sites,
            proxies: Proxies {
                trusted: config.trusted_proxies.to_vec(),
                header: config.client_header.clone().unwrap_or_else(|| "X-Forwarded-For".into()),
                are_all_peers: role != Role::Proxy,
            },
            ban: config.ban,
            timeouts: config.timeouts,
            quota: Quota {
                folder: data_dir.join("spool").into(),
                limit: config.server_limits.spool.0,
                used: metrics.spool_bytes.clone(),
            },
            most_connections: config.server_limits.connections,
            longest_head: longest_head.max().unwrap_or_default().min(u32::MAX.into()) as usize,
            tls: tls::server_config(&config.certificate, renewal.as_ref())?,
            renewal,
            https_port: config.listen_tls.first().map_or(443, |address| address.0.port()),
            retention: config.events,
            channels: Channels::new(&config.alerts)?,
            admin_hosts: config.admin_hosts.to_vec(),
            configured_model: config.model.clone(),
            shadow: None,
            learns: config.learn,
            watch,
            shield: None,
            policy,
        })
    }

    pub fn with_models(self, policy: Arc<Policy>, shadow: Option<Shadow>) -> Self {
        Self { policy, shadow: shadow.map(Arc::new), ..self }
    }

    pub fn describe(&self) -> Vec<String> {
        let sites = self.policy.sites().iter().filter_map(|site| {
            let whose = match (self.role, &site.upstream) {
                (Role::Proxy, None) => return None,
                (Role::Proxy, Some(upstream)) => format!("in front of {upstream}"),
                (Role::Mirror, _) => "in copies of requests".to_owned(),
                (Role::ForwardAuth(Dialect::Nginx | Dialect::Caddy), _) => {
                    "for a proxy that sends no bodies, so a body is not seen".to_owned()
                }
                (Role::ForwardAuth(_), _) => {
                    "for a proxy, in the bodies that it sends too".to_owned()
                }
            };
            let verb = if site.mode == Mode::Block { "blocking" } else { "only recording" };
            Some(format!("site {}: {verb} attacks {whose}", site.name))
        });
        let pages = self.watch.iter().map(|watch| {
            let [pages, sitemaps, shielded] =
                [&watch.pages, &watch.sitemaps, &watch.shield].map(Vec::len);
            format!("pages watched: {pages}, sitemaps: {sitemaps}, pages shielded: {shielded}")
        });
        sites.chain(pages).collect()
    }

    /// The shield of the page that a request asks for.
    pub fn guard(&self, head: &Head<'_>) -> Option<Arc<Guard>> {
        let shield = self.shield.as_ref().filter(|_| head.method == "GET")?;
        let path = head.target.split(|&byte| byte == b'?').next()?;
        shield.guard(str::from_utf8(head.host).ok()?, str::from_utf8(path).ok()?).cloned()
    }

    /// Where to send a plain request for a site that is served only over TLS.
    pub fn https_address(
        &self,
        route: &Route<'_>,
        peer: &Peer,
        trust: Trust,
        head: &Head<'_>,
    ) -> Option<String> {
        if !route.site.https_only || self.role != Role::Proxy || peer.door == Door::Https {
            return None;
        }
        if trust != Trust::None && head.header("x-forwarded-proto") == Some(b"https") {
            return None;
        }
        let authority = http::uri::Authority::try_from(head.host).ok();
        let host = authority.as_ref().map_or("invalid", |authority| authority.host());
        let port =
            if self.https_port == 443 { String::new() } else { format!(":{}", self.https_port) };
        Some(format!("https://{host}{port}{}", String::from_utf8_lossy(&head.target)))
    }
}

fn check_upstreams(config: &Config, policy: &Policy) -> Result<(), SetupError> {
    config.check_upstreams()?;
    let mut upstreams = policy.sites().iter().filter_map(|site| site.upstream.as_ref()).peekable();
    upstreams.peek().ok_or(SetupError::NoUpstream)?;
    let own = listeners::public(config);
    let looping = upstreams.find(|upstream| {
        let host = upstream.host.replace("localhost", "127.0.0.1").parse::<std::net::IpAddr>();
        own.iter().filter(|(_, own)| own.port() == upstream.port).any(|(_, own)| {
            host.as_ref()
                .is_ok_and(|&to| to == own.ip() || (to.is_loopback() && own.ip().is_unspecified()))
        })
    });
    looping.map_or(Ok(()), |upstream| Err(SetupError::OwnUpstream(upstream.to_string())))
}
