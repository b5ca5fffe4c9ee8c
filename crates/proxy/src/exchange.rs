//! One request from its head to its answer: who sent it, which site it is for, and its verdict.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Instant, SystemTime};

use bartizan_policy::Route;
use bartizan_policy::config::Mode;

use crate::client::{Peer, Trust};
use crate::event::{self, Action, Event};
use crate::http::{Downstream, Head};
use crate::intake::{self, Received};
use crate::listeners::Door;
use crate::objection::{Objection, Reason};
use crate::page::Page;
use crate::server::Shared;
use crate::settings::{Role, Served, Settings};
use crate::upstream::{self, Outgoing};
use crate::worker::Worker;
use crate::{admin, demo, forward_auth};

pub async fn serve(worker: &Worker, peer: &Peer, head: &Head<'_>, client: &mut impl Downstream) {
    let shared = &*worker.shared;
    let page = match peer.door {
        Door::Admin => admin::page(shared, head),
        Door::DemoSite => demo::page(head),
        Door::Http | Door::Https => match guard(worker, peer, head, client).await {
            Some(page) => page,
            None => return,
        },
    };
    Box::pin(page.send(head.method, client)).await;
}

/// Answers a request whose head could not be read.
pub async fn refuse_unread(
    worker: &Worker,
    peer: &Peer,
    objection: Objection,
    client: &mut impl Downstream,
) {
    let page = Case::unrouted(&worker.shared, peer).refuse(objection);
    page.send("", client).await;
}

/// Returns the page to send, unless the application has answered.
async fn guard(
    worker: &Worker,
    peer: &Peer,
    asked: &Head<'_>,
    client: &mut impl Downstream,
) -> Option<Page> {
    let (shared, started) = (&*worker.shared, Instant::now());
    let settings = shared.settings.load_full();
    let original = match settings.role {
        Role::ForwardAuth(dialect) => match forward_auth::original(dialect, asked) {
            Ok(original) => Some(original),
            Err(wrong) => return Some(Case::unrouted(shared, peer).refuse(wrong.into())),
        },
        Role::Proxy | Role::Mirror => None,
    };
    let (head, body_seen) = original.as_ref().map_or((asked, true), |o| (&o.head, o.body_seen));
    let (sender, trust) = settings.proxies.identify(peer, head);
    advise(shared, &settings, peer, trust, body_seen);

    let route = settings.policy.route(head.method, head.host, &head.target, sender);
    let site = Arc::clone(&settings.sites[route.site.index]);
    site.metrics.requests.inc();
    let (role, client_address) = (settings.role, sender.address());
    let case = Case { shared, role, site, client: client_address, head: Some(head), body_seen };

    let page = match settings.https_address(&route, peer, trust, head) {
        Some(address) => Some(Page::empty(308).with("Location", address)),
        None => {
            match (case.judge(&settings, &route, head, started, client).await, &case.site.backend) {
                (Err(objection), _) => Some(case.refuse(objection)),
                (Ok(_), None) => Some(Page::empty(200)),
                (Ok(received), Some(backend)) => {
                    let timeouts = settings.timeouts;
                    // A stream may last for hours, and must not keep an old model alive.
                    drop(route);
                    drop(settings);
                    let outgoing = Outgoing::new(head, peer, trust, backend, received, timeouts);
                    let outcome = upstream::forward(&worker.pool, &outgoing, client).await;
                    outcome.err().map(|objection| case.refuse(objection))
                }
            }
        }
    };
    case.site.metrics.duration.observe(started.elapsed().as_secs_f64());
    page
}

/// Says once what the operator would otherwise not notice.
fn advise(shared: &Shared, settings: &Settings, peer: &Peer, trust: Trust, body_seen: bool) {
    static OF_PROXY: AtomicBool = AtomicBool::new(false);
    static OF_BODY: AtomicBool = AtomicBool::new(false);
    let is_first =
        |said: &AtomicBool| !said.load(Ordering::Relaxed) && !said.swap(true, Ordering::Relaxed);
    if trust == Trust::LikelyProxy && is_first(&OF_PROXY) {
        shared.journal.warn(format_args!(
            "{0} forwards requests but is not in `trusted_proxies`, so its {1} is ignored and its \
             clients are never banned or rate-limited: set trusted_proxies = [\"{0}\"], or give \
             --trusted-proxy {0}",
            peer.text, settings.proxies.header,
        ));
    }
    if !body_seen {
        shared.metrics.bodies_unseen.inc();
        if is_first(&OF_BODY) {
            shared.journal.warn(
                "a request's body was not seen, because the proxy did not send all of it: attacks \
                 in bodies pass unless Bartizan runs inline, or Traefik or Envoy forwards them",
            );
        }
    }
}

/// What an event says about a request.
struct Case<'a> {
    shared: &'a Shared,
    role: Role,
    site: Arc<Served>,
    client: Option<std::net::IpAddr>,
    head: Option<&'a Head<'a>>,
    body_seen: bool,
}

impl<'a> Case<'a> {
    fn unrouted(shared: &'a Shared, peer: &Peer) -> Self {
        let settings = shared.settings.load();
        let (role, site) = (settings.role, Arc::clone(&settings.sites[0]));
        Self { shared, role, site, client: Some(peer.address), head: None, body_seen: true }
    }

    async fn judge(
        &self,
        settings: &Settings,
        route: &Route<'_>,
        head: &Head<'_>,
        now: Instant,
        client: &mut impl Downstream,
    ) -> Result<Received, Objection> {
        let is_proxy = self.role == Role::Proxy;
        if is_proxy && self.site.backend.is_none() {
            return Err(Objection::unknown_site());
        }
        let enforce = |objection: Option<Objection>| match objection {
            Some(objection) if route.site.mode == Mode::Block => Err(objection),
            Some(objection) => Ok(self.record(event::new_id(), Action::Passed, None, objection)),
            None => Ok(()),
        };
        enforce(self.shared.gate.check(route, settings.ban, now))?;

        let quota = is_proxy.then_some(&settings.quota);
        let mut received =
            intake::receive(head, route, quota, settings.timeouts.client.0, client).await?;
        enforce(received.objection.take()).inspect_err(|objection| {
            if let (Reason::Attack, Some(ban)) = (objection.reason, settings.ban) {
                self.shared.gate.strike(route, ban, now);
            }
        })?;
        Ok(received)
    }

    fn refuse(&self, mut objection: Objection) -> Page {
        if let Role::ForwardAuth(_) = self.role {
            // nginx turns any other refusal into an error of its own.
            objection.status = 403;
        }
        let id = event::new_id();
        let page = Page::refusal(&objection, &id, self.head);
        let is_ours = matches!(objection.reason, Reason::Upstream | Reason::Internal);
        let action = if is_ours { Action::Failed } else { Action::Blocked };
        self.record(id, action, Some(page.status), objection);
        page
    }

    fn record(&self, id: String, action: Action, status: Option<u16>, objection: Objection) {
        let event = Event {
            time: SystemTime::now(),
            id,
            action,
            reason: objection.reason.as_str(),
            client: self.client,
            site: Arc::clone(&self.site.name),
            request: self.head.map(Into::into),
            status,
            detail: objection.into(),
            body_seen: self.body_seen,
        };
        self.shared.metrics.count(&event);
        self.shared.journal.record(event);
    }
}
