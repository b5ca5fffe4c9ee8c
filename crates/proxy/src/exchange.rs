//! One request from its head to its answer: who sent it, which site it is for, and its verdict.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use crate::case::Case;
use crate::client::{Peer, Trust};
use crate::http::{Downstream, Head};
use crate::listeners::Door;
use crate::objection::Objection;
use crate::page::Page;
use crate::server::Shared;
use crate::settings::{Role, Settings};
use crate::upstream::{self, Outgoing};
use crate::worker::Worker;
use crate::{admin, demo, forward_auth};

pub async fn serve(worker: &Worker, peer: &Peer, head: &Head<'_>, client: &mut impl Downstream) {
    let shared = &*worker.shared;
    let page = match peer.door {
        Door::Admin => Box::pin(admin::page(shared, peer, head, client)).await,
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
    shared.recorder.count_request();
    let case = Case::new(shared, settings.role, site, sender.address(), Some(head), body_seen);

    let page = match settings.https_address(&route, peer, trust, head) {
        Some(address) => Some(Page::empty(308).with("Location", address)),
        None => {
            match (case.judge(&settings, &route, head, started, client).await, &case.site.backend) {
                (Err(objection), _) => Some(case.refuse(objection)),
                (Ok(_), None) => Some(Page::empty(200)),
                (Ok(received), Some(backend)) => {
                    let (timeouts, guard) = (settings.timeouts, settings.guard(head));
                    // A stream may last for hours, and must not keep an old model alive.
                    drop(route);
                    drop(settings);
                    let answered = |status| case.store_passed(Some(status));
                    let mut outgoing =
                        Outgoing::new(head, peer, trust, backend, received, timeouts, &answered);
                    outgoing.guard = guard;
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
