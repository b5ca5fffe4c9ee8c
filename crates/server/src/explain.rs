//! Runs one request through the firewall's own code, without a socket, and stores nothing.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use bartizan_alerts::{Alerter, Channels};
use bartizan_config::Dialect;
use bartizan_event::Event;
use bartizan_policy::{Client, ScoredField};
use bartizan_proxy::http::{Head, Header, RequestBody};
use bartizan_proxy::{Decision, Handler, ListenerKind, Peer};
use bartizan_request::Request;
use bartizan_store::{Store, Topic};
use bytes::Bytes;
use serde::Serialize;
use tokio::runtime::Handle;
use tokio::time::Instant;

use crate::admin::Admin;
use crate::dynamic_config::DynamicConfig;
use crate::firewall::Firewall;
use crate::metrics::Metrics;
use crate::settings::Settings;
use crate::state::State;
use crate::{Error, Setup, SetupError};

/// What `serve` would make of a request.
#[derive(Serialize)]
pub struct Explanation {
    /// The site that takes it.
    pub site: Arc<str>,
    /// The score from which a field is an attack there.
    pub threshold: f32,
    /// What Bartizan would answer. `None` if the request would reach the application.
    pub status: Option<u16>,
    /// What would be recorded.
    pub events: Vec<Event>,
    /// Every field, as decoded.
    pub fields: Vec<ScoredField>,
}

/// A firewall that listens nowhere and forwards nothing.
pub struct DryRun {
    setup: Setup,
    firewall: Firewall,
    sees_bodies: bool,
}

impl DryRun {
    /// Call it inside a Tokio runtime.
    pub fn new(mut setup: Setup) -> Result<Self, SetupError> {
        let config = &mut setup.config;
        let sees_bodies =
            !matches!(config.forward_auth.take(), Some(Dialect::Nginx | Dialect::Caddy));
        // The verdict needs no key, and `serve` may be given its upstream by a flag.
        (config.mirror, config.certificate, config.acme) = (false, Vec::new(), None);
        if config.check_upstreams().is_err()
            || config.forwarding().all(|it| it.upstreams.is_empty())
        {
            config.upstream = "unused.invalid".parse().into_iter().collect();
        }
        let (store, metrics) =
            (Store::new(config.database.as_deref(), &config.data_dir())?, Metrics::new());
        let mut settings = Settings::build(&setup, &metrics, None)?;
        settings
            .sites
            .iter_mut()
            .filter_map(Arc::get_mut)
            .for_each(|site| site.stream_uploads.clear());
        settings.quota.folder = std::env::temp_dir().into();
        let state =
            State::new(settings, metrics, store, Alerter::start(Channels::default(), None, drop));
        let admin = Admin { dashboard: None, runtime: Handle::current() };
        Ok(Self { setup, firewall: Firewall { state: Arc::new(state), admin }, sees_bodies })
    }

    /// Takes the exclusions, the model, the profile and the bans of the database too.
    pub async fn read_store(&self) -> Result<(), Error> {
        let state = &self.firewall.state;
        let topics =
            [Topic::EXCLUSIONS, Topic::MODELS, Topic::PROFILE, Topic::BANS, Topic::OVERRIDES];
        let stored = DynamicConfig::default().updated(&topics, state).await?;
        let settings = stored.applied(Settings::clone(&state.settings.load()), &self.setup, state);
        state.settings.store(Arc::new(settings));
        Ok(())
    }

    /// As the first request of a client at this address.
    pub async fn explain(self, request: &Request, is_tls: bool, client: IpAddr) -> Explanation {
        let (firewall, settings) = (&self.firewall, self.firewall.state.settings.load_full());
        let kind = if is_tls { ListenerKind::Https } else { ListenerKind::Http };
        let (peer, raw) = (Peer::new(SocketAddr::new(client, 0), kind), raw_head(request));
        let body = if self.sees_bodies { &request.body[..] } else { &[] };
        let (mut site, mut fields) = (&settings.policy.sites()[0], Vec::new());
        let status = match &Head::parse(&raw, request.headers.len() + 2) {
            Err(malformed) => Some(firewall.unreadable(&peer, (*malformed).into()).status()),
            Ok(head) => {
                let headers = |at| head.headers.get(at).map(|it: &Header<'_>| (it.name, it.value));
                let route =
                    settings.policy.route(head.method, head.host, &head.target, Client::At(client));
                site = &settings.policy.sites()[route.site.index];
                fields = route.with_headers(&headers).score_fields(body);
                match firewall
                    .request_filter(&peer, head, &mut Body(Bytes::copy_from_slice(body)))
                    .await
                {
                    Decision::Respond(page) => Some(page.status()),
                    Decision::Forward(_) => None,
                }
            }
        };
        let (threshold, events) =
            (site.sensitivity.threshold(), firewall.state.recorder.waiting_events());
        Explanation { site: Arc::clone(&site.name), threshold, status, events, fields }
    }
}

fn raw_head(Request { method, target, headers, .. }: &Request) -> Vec<u8> {
    let lines = headers.iter().flat_map(|(name, value)| [name.as_bytes(), b": ", value, b"\r\n"]);
    let start = [method.as_bytes(), b" ", target, b" HTTP/1.1\r\n"];
    Vec::from_iter(start.into_iter().chain(lines).chain([&b"\r\n"[..]])).concat()
}

/// A client that has sent its whole body.
struct Body(Bytes);

impl RequestBody for Body {
    async fn read(&mut self, _: Instant) -> Result<Option<Bytes>, bartizan_proxy::Error> {
        Ok(Some(std::mem::take(&mut self.0)).filter(|piece| !piece.is_empty()))
    }

    async fn gone(&mut self) {
        std::future::pending().await
    }
}
