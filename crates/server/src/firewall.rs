//! What the proxy asks about each request: who sent it, which site it is for, and its verdict.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bartizan_event::subscriber;
use bartizan_policy::Client;
use bartizan_proxy::http::{Head, RequestBody, Sent};
use bartizan_proxy::{
    Decision, Destination, Error, Forward, Handler, Limits, ListenerKind, Overflow, Page, Peer,
    Shortage, Trust,
};
use tracing::warn;

use crate::admin::Admin;
use crate::rejection::Rejection;
use crate::settings::{Role, Settings};
use crate::state::State;
use crate::transaction::Transaction;
use crate::{forward_auth, shortage};

/// As in nginx, the status of a request whose client left before the answer.
const CLIENT_LEFT: u16 = 499;

pub struct Firewall {
    pub state: Arc<State>,
    pub admin: Admin,
}

impl Handler for Firewall {
    type Transaction<'a> = Transaction<'a>;

    fn limits(&self) -> Limits {
        self.state.settings.load().limits
    }

    fn tls(&self) -> Option<Arc<rustls::ServerConfig>> {
        Some(Arc::clone(&self.state.settings.load().tls))
    }

    fn client_at(&self, address: IpAddr) -> Option<IpAddr> {
        let proxies = &self.state.settings.load().proxies;
        (!proxies.are_all_peers && !proxies.is_trusted(address)).then(|| subscriber(address))
    }

    fn sends_proxy_protocol(&self, address: IpAddr) -> bool {
        let settings = self.state.settings.load();
        settings.proxy_protocol && settings.proxies.is_trusted(address)
    }

    fn on_finished(&self, peer: &Peer, head: &Head<'_>, sent: Sent) {
        if peer.kind == ListenerKind::Admin {
            return;
        }
        let settings = self.state.settings.load();
        let asked = match settings.role {
            Role::ForwardAuth(dialect) => forward_auth::original(dialect, head).ok(),
            Role::Proxy | Role::Mirror => None,
        };
        let (head, status) =
            (asked.as_ref().map_or(head, |it| &it.head), sent.status.unwrap_or(CLIENT_LEFT));
        let site =
            settings.policy.route(head.method, head.host, &head.target, Client::Unknown).site;
        self.state.metrics.count_response(&settings.sites[site.index].metrics, status);
        if let Some(log) = &settings.access_log {
            let client = settings.proxies.identify(peer, head).0.address();
            log.write(client.unwrap_or(peer.address), head, status, sent.bytes);
        }
    }

    fn on_shortage(&self, shortage: Shortage) {
        shortage::report(shortage, &self.state.metrics, &self.state.alerter);
    }

    async fn request_filter<'a>(
        &'a self,
        peer: &Peer,
        head: &'a Head<'a>,
        client: &mut impl RequestBody,
    ) -> Decision<Transaction<'a>> {
        if peer.kind == ListenerKind::Admin {
            return Decision::Respond(
                Box::pin(self.admin.page(&self.state, peer, head, client)).await,
            );
        }
        // They are not kept for the answer, which may stream for hours and so keep an old model alive.
        let settings = self.state.settings.load_full();
        let Role::ForwardAuth(dialect) = settings.role else {
            return self.decide(&settings, peer, head, true, client).await;
        };
        if let Some(page) = Rejection::relayed_challenge(dialect, head) {
            return Decision::Respond(page);
        }
        Decision::Respond(match forward_auth::original(dialect, head) {
            Ok(asked) => {
                match self.decide(&settings, peer, &asked.head, asked.body_seen, client).await {
                    Decision::Respond(page) => page,
                    Decision::Forward(_) => unreachable!("only the proxy's role has backends"),
                }
            }
            Err(wrong) => self.unreadable(peer, wrong.into()),
        })
    }

    fn unreadable(&self, peer: &Peer, error: Error) -> Page {
        Transaction::refuse_unread(&self.state, peer, error)
    }
}

impl Firewall {
    async fn decide<'a>(
        &'a self,
        settings: &Settings,
        peer: &Peer,
        head: &'a Head<'a>,
        body_seen: bool,
        client: &mut impl RequestBody,
    ) -> Decision<Transaction<'a>> {
        let (sender, trust) = settings.proxies.identify(peer, head);
        warn_of_gaps(&self.state, settings, peer, trust, body_seen);
        let headers = |at: usize| head.headers.get(at).map(|header| (header.name, header.value));
        let mut route = settings
            .policy
            .route(head.method, head.host, &head.target, sender)
            .with_headers(&headers);
        route.listener = peer.local;
        let mut transaction = Transaction::new(&self.state, settings, route.site.index, Some(head));
        (transaction.client, transaction.body_seen) = (sender.address(), body_seen);
        route.is_profiled = transaction.is_traffic;
        transaction.site.metrics.requests.inc_by(transaction.is_traffic.into());

        if let Some(address) = settings.https_address(&transaction.site, peer, trust, head) {
            return Decision::Respond(Page::empty(308).with("Location", address));
        }
        let site = &transaction.site;
        let destination = site.upstreams.clone().map(|group| Destination {
            group,
            client: sender.address().map(subscriber),
            trust,
            allows_any_upgrade: head.upgrade.is_some() && route.is_within(&site.upgrades),
            timeouts: settings.limits.timeouts,
        });
        let overflow = match &destination {
            Some(to) if route.is_within(&site.stream_uploads) => Overflow::Stream(peer, to),
            Some(_) => Overflow::Spool(&settings.quota),
            None => Overflow::Discard,
        };
        match (transaction.judge(settings, &route, head, overflow, client).await, destination) {
            (Err(rejection), _) => Decision::Respond(transaction.refuse(rejection)),
            (Ok(_), None) => Decision::Respond(Page::empty(200)),
            (Ok(body), Some(destination)) => {
                transaction.guard = settings.guard(head);
                Decision::Forward(Forward { destination, body, filter: transaction })
            }
        }
    }
}

/// Warns once of each gap in the set-up that only traffic shows.
fn warn_of_gaps(state: &State, settings: &Settings, peer: &Peer, trust: Trust, body_seen: bool) {
    static OF_PROXY: AtomicBool = AtomicBool::new(false);
    static OF_BODY: AtomicBool = AtomicBool::new(false);
    let is_first =
        |said: &AtomicBool| !said.load(Ordering::Relaxed) && !said.swap(true, Ordering::Relaxed);
    if trust == Trust::LikelyProxy && is_first(&OF_PROXY) {
        warn!(
            "{0} forwards requests but is not in `trusted_proxies`, so its {1} is ignored and its \
             clients are never banned, challenged or rate-limited: set trusted_proxies = [\"{0}\"], or give \
             --trusted-proxy {0}",
            peer.text, settings.proxies.header,
        );
    }
    if !body_seen {
        state.metrics.bodies_unseen.inc();
        if is_first(&OF_BODY) {
            warn!(
                "a request's body was not seen, because the proxy did not send all of it: attacks \
                 in bodies pass unless Bartizan runs inline, or Traefik or Envoy forwards them",
            );
        }
    }
}
