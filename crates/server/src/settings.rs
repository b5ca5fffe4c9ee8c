//! All that a reload replaces. It is built whole before any request sees it.

use std::path::PathBuf;
use std::sync::Arc;

use bartizan_alerts::Channels;
use bartizan_config::{Config, Dialect};
use bartizan_detect::Detector;
use bartizan_policy::{Ban, Mode, Policy};
use bartizan_proxy::http::Head;
use bartizan_proxy::tls::{self, Renewal, Verifiers};
use bartizan_proxy::{Limits, Listener, ListenerKind, Peer, Quota, Trust};
use bartizan_request::target::split_query;
use bartizan_store::{Retention, Store};
use bartizan_watch::{Fetcher, Guard, Shield, TOKEN_HEADER, Watcher};

use crate::access_log::AccessLog;
use crate::deployment::Deployment;
use crate::metrics::Metrics;
use crate::shadow::Shadow;
use crate::site::ServedSite;
use crate::trusted_proxies::TrustedProxies;
use crate::{ProfileFile, SetupError, listeners, models};

/// Monitor mode reads a head past its site's limit, up to this.
const LONGEST_MONITORED_HEAD: u64 = 4 << 20;

/// What the server runs on.
pub struct Setup {
    /// The file, with the flags laid over it.
    pub config: Config,
    /// The configured model.
    pub detector: Arc<Detector>,
    /// The configured profile.
    pub profile: Option<Arc<ProfileFile>>,
}

impl Setup {
    /// Reads every file that serving would, and opens no port. Returns a line for each site,
    /// and for the files of rules.
    pub fn check(&self) -> Result<Vec<String>, SetupError> {
        Store::locate(self.config.database.as_deref(), &self.config.data_dir())?;
        let settings = Settings::build(self, &Metrics::new(), None)?;
        settings.watch.clone().map(Fetcher::new).transpose()?;
        self.config.access_log.as_deref().map(AccessLog::check).transpose()?;
        let files = &self.config.rule_files;
        Ok([settings.describe(), files.describe().collect(), files.skipped.clone()].concat())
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
    pub deployment: Arc<Deployment>,
    pub configured_model: Option<PathBuf>,
    pub shadow: Option<Arc<Shadow>>,
    pub learns: bool,
    pub watch: Option<Arc<bartizan_watch::Settings>>,
    pub shield: Option<Arc<Shield>>,
    pub watcher: Option<Arc<Watcher>>,
    pub role: Role,
    /// In the order of the policy's sites.
    pub sites: Vec<Arc<ServedSite>>,
    pub proxies: TrustedProxies,
    pub proxy_protocol: bool,
    /// Not opened by [`build`](Self::build), since `check` must create no file.
    pub access_log: Option<Arc<AccessLog>>,
    pub ban: Option<Ban>,
    pub quota: Quota,
    pub limits: Limits,
    pub tls: Arc<rustls::ServerConfig>,
    pub renewal: Option<Arc<Renewal>>,
    pub retention: Retention,
    pub alerts: bartizan_alerts::Settings,
    pub channels: Channels,
    pub admin_hosts: Vec<String>,
    https_port: u16,
}

impl Settings {
    pub fn build(setup: &Setup, metrics: &Metrics, old: Option<&Self>) -> Result<Self, SetupError> {
        let (config, data_dir) = (&setup.config, setup.config.data_dir());
        models::vet(&setup.detector, config.allow_backdoored)?;
        let policy = Policy::configured(Arc::clone(&setup.detector), config.policy());
        let policy =
            Arc::new(policy.with_profile(setup.profile.as_ref().map(|it| Arc::clone(&it.profile))));
        let role = match config.forward_auth {
            Some(dialect) => Role::ForwardAuth(dialect),
            None if config.mirror => Role::Mirror,
            None => Role::Proxy,
        };
        if role == Role::Proxy {
            check_upstreams(config)?;
        }
        if config.learn == Some(true) && setup.profile.is_some() {
            return Err(SetupError::TwoProfiles);
        }
        let watch = config.watch.clone().map(Arc::new);
        if role != Role::Proxy && watch.as_ref().is_some_and(|watch| !watch.shield.is_empty()) {
            return Err(SetupError::ShieldWithoutAnswers);
        }

        let mut verifiers = Verifiers::default();
        let mut sites = Vec::new();
        for (site, mut forwarding) in policy.sites().iter().zip(config.forwarding()) {
            if role != Role::Proxy {
                forwarding.upstreams = &[];
            }
            sites.push(Arc::new(ServedSite::new(&site.name, forwarding, &mut verifiers, metrics)?));
        }
        let renewal = match (&config.acme, old.and_then(|old| old.renewal.as_ref())) {
            (None, _) => None,
            (Some(acme), Some(running)) if running.settings == *acme => Some(Arc::clone(running)),
            (Some(acme), _) => {
                Some(Renewal::new(acme, &data_dir.join("acme"), &mut verifiers)?.into())
            }
        };
        Ok(Self {
            role,
            sites,
            proxies: TrustedProxies {
                trusted: config.trusted_proxies.to_vec(),
                header: config.client_header.clone().unwrap_or_else(|| "X-Forwarded-For".into()),
                are_all_peers: role != Role::Proxy,
            },
            proxy_protocol: config.proxy_protocol,
            access_log: None,
            ban: config.ban,
            quota: Quota {
                folder: data_dir.join("spool").into(),
                limit: config.server_limits.spool.0,
            },
            limits: Limits {
                timeouts: config.timeouts,
                memory: config.server_limits.memory.0,
                spool: config.server_limits.spool.0,
                connections: config.server_limits.connections,
                head: longest_head(&policy),
            },
            tls: tls::server_config(&config.certificate, renewal.as_ref())?,
            renewal,
            https_port: config.listen_tls.first().map_or(443, |address| address.0.port()),
            retention: config.events,
            alerts: config.alerts.clone(),
            channels: Channels::new(&config.alerts)?,
            admin_hosts: config.admin_hosts.to_vec(),
            deployment: Deployment::of(config).into(),
            configured_model: config.model.clone(),
            shadow: None,
            learns: config.learn.unwrap_or(setup.profile.is_none()),
            watch,
            shield: None,
            watcher: None,
            policy,
        })
    }

    pub fn note_addresses(&mut self, open: &[Listener]) {
        let public = open.iter().filter(|listener| listener.kind != ListenerKind::Admin);
        let url =
            |it: &Listener| format!("{}://{}", ["http", "https"][it.kind as usize], it.address);
        Arc::make_mut(&mut self.deployment).addresses = public.map(url).collect();
    }

    /// A reload opens the file again, so that it can be rotated.
    pub fn open_access_log(
        &mut self,
        config: &Config,
        metrics: &Metrics,
    ) -> Result<(), SetupError> {
        let open =
            |path| AccessLog::open(path, config.access_log_format, metrics.lines_dropped.clone());
        self.access_log = config.access_log.as_deref().map(open).transpose()?.map(Arc::new);
        Ok(())
    }

    pub fn describe(&self) -> Vec<String> {
        let sites = self.policy.sites().iter().filter_map(|site| {
            let whose = match (self.role, self.sites[site.index].backends()) {
                (Role::Proxy, []) => return None,
                (Role::Proxy, backends) => {
                    let addresses =
                        Vec::from_iter(backends.iter().map(|it| it.address.to_string()));
                    format!("in front of {}", addresses.join(", "))
                }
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

    /// Whether the request is a watcher's. It is inspected as any other, but is not traffic.
    pub fn is_own_fetch(&self, head: &Head<'_>) -> bool {
        let is_own = |watcher: &Arc<Watcher>| {
            head.header(TOKEN_HEADER).is_some_and(|token| watcher.is_own_fetch(token))
        };
        self.watcher.as_ref().is_some_and(is_own)
    }

    /// The shield of the page that a request asks for.
    pub fn guard(&self, head: &Head<'_>) -> Option<Arc<Guard>> {
        let shield = self.shield.as_ref().filter(|_| head.method == "GET")?;
        let path = split_query(&head.target).0;
        shield.guard(str::from_utf8(head.host).ok()?, str::from_utf8(path).ok()?).cloned()
    }

    /// Where to send a plain request for a site that is served only over TLS.
    pub fn https_address(
        &self,
        site: &ServedSite,
        peer: &Peer,
        trust: Trust,
        head: &Head<'_>,
    ) -> Option<String> {
        if !site.https_only || self.role != Role::Proxy || peer.kind == ListenerKind::Https {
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

/// The longest head that any site reads.
pub fn longest_head(policy: &Policy) -> usize {
    let limits = policy.sites().iter().map(|site| match site.mode {
        Mode::Block => site.limits.head,
        Mode::Monitor => site.limits.head.max(LONGEST_MONITORED_HEAD),
    });
    limits.max().unwrap_or_default().min(u32::MAX.into()) as usize
}

fn check_upstreams(config: &Config) -> Result<(), SetupError> {
    config.check_upstreams()?;
    let mut upstreams = config.forwarding().flat_map(|site| site.upstreams).peekable();
    upstreams.peek().ok_or(SetupError::NoUpstream)?;
    let own = listeners::public(config);
    let looping = upstreams.filter(|upstream| upstream.socket.is_none()).find(|upstream| {
        let host = upstream.host.replace("localhost", "127.0.0.1").parse::<std::net::IpAddr>();
        own.iter().filter(|(_, own)| own.port() == upstream.port).any(|(_, own)| {
            host.as_ref()
                .is_ok_and(|&to| to == own.ip() || (to.is_loopback() && own.ip().is_unspecified()))
        })
    });
    looping.map_or(Ok(()), |upstream| Err(SetupError::OwnUpstream(upstream.to_string())))
}
