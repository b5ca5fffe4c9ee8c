//! One request's verdict, and the events that it leaves.

use std::cell::{Cell, RefCell};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use bartizan_detect::Class;
use bartizan_policy::config::Mode;
use bartizan_policy::{Finding, Route};
use bartizan_profile::{Observation, Response};
use bartizan_request::Place;
use bartizan_store::{Outcome, Time, new_id};

use crate::client::Peer;
use crate::event::{Action, Detail, Event};
use crate::http::{Downstream, Head};
use crate::intake::{self, Noted, Received};
use crate::objection::{Objection, Reason};
use crate::page::Page;
use crate::server::Shared;
use crate::settings::{Role, Served, Settings};

pub struct Case<'a> {
    shared: &'a Shared,
    role: Role,
    pub site: Arc<Served>,
    client: Option<IpAddr>,
    head: Option<&'a Head<'a>>,
    body_seen: bool,
    /// Events that wait for the application's status.
    passed: RefCell<Vec<bartizan_store::Event>>,
    /// What the request teaches, which waits for the same.
    lesson: Cell<Option<Box<Observation>>>,
}

impl<'a> Case<'a> {
    pub fn new(
        shared: &'a Shared,
        role: Role,
        site: Arc<Served>,
        client: Option<IpAddr>,
        head: Option<&'a Head<'a>>,
        body_seen: bool,
    ) -> Self {
        Self {
            shared,
            role,
            site,
            client,
            head,
            body_seen,
            passed: RefCell::default(),
            lesson: Cell::default(),
        }
    }

    pub fn unrouted(shared: &'a Shared, peer: &Peer) -> Self {
        let settings = shared.settings.load();
        let site = Arc::clone(&settings.sites[0]);
        shared.recorder.count_request();
        Self::new(shared, settings.role, site, Some(peer.address), None, true)
    }

    pub async fn judge(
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
            Some(objection) => {
                self.monitor(objection);
                Ok(())
            }
            None => Ok(()),
        };
        enforce(self.shared.gate.check(route, settings.ban, now))?;

        let quota = is_proxy.then_some(&settings.quota);
        let mut received = intake::receive(
            head,
            route,
            quota,
            settings.timeouts.client.0,
            settings.learns,
            client,
        )
        .await?;
        if let Some(shadow) = &settings.shadow {
            shadow.offer(head, &received.body, self.client);
        }
        let anomalous = received.noted.take().and_then(|noted| self.weigh(*noted, now));
        enforce(received.objection.take().or(anomalous)).inspect_err(|objection| {
            // A blocked attack tells where the site's users may send code.
            if let (Some(lesson), Reason::Attack) = (self.lesson.take(), objection.reason) {
                self.shared.lessons.offer(*lesson);
            }
            if let (Reason::Attack, Some(ban)) = (objection.reason, settings.ban)
                && let Some(banned) = self.shared.gate.strike(route, ban, now)
            {
                self.shared.recorder.ban(banned, Time::now() + ban.duration.0);
            }
        })?;
        Ok(received)
    }

    pub fn refuse(&self, mut objection: Objection) -> Page {
        if let Role::ForwardAuth(_) = self.role {
            // nginx turns any other refusal into an error of its own.
            objection.status = 403;
        }
        let id = new_id();
        let page = Page::refusal(&objection, &id, self.head);
        let has_failed =
            matches!(objection.reason, Reason::Abandoned | Reason::Upstream | Reason::Internal);
        let action = if has_failed { Action::Failed } else { Action::Blocked };
        let event = self.event(id, action, objection.reason.as_str(), objection.into());
        let event = Event { status: Some(page.status), ..event };
        if !has_failed {
            self.store(event.to_stored(Outcome::Blocked));
        }
        self.shared.journal.record(event);
        page
    }

    /// Stores the events of a request that passed, and learns from it.
    pub fn store_passed(&self, status: Option<u16>) {
        // Only a proxy ever hears whether the application took the request.
        if let Some(mut lesson) = self.lesson.take()
            && (status.is_some() || self.role != Role::Proxy)
        {
            lesson.status = status;
            self.shared.lessons.offer(*lesson);
        }
        for event in self.passed.take() {
            self.store(bartizan_store::Event { status, ..event });
        }
    }

    /// Records what passes, and objects to an anomaly on an enforced endpoint.
    fn weigh(&self, noted: Noted, now: Instant) -> Option<Objection> {
        let Noted { near_miss, anomaly, observation } = noted;
        self.lesson.set(observation.map(|mut lesson| {
            lesson.shows_body = self.body_seen && !matches!(self.role, Role::ForwardAuth(_));
            Box::new(lesson)
        }));
        let found = anomaly.and_then(|mut anomaly| {
            // What a proxy did not show is not missing.
            anomaly.deviations.retain(|it| self.body_seen || it.place != Place::Body);
            anomaly.deviations.first()?;
            let response = self.shared.anomalies.respond(&mut anomaly, self.client, now);
            Some((response, Finding::from(&anomaly)))
        });
        match (found, near_miss) {
            (Some((Response::Block, finding)), _) => return Some(Objection::anomaly(finding)),
            (Some((Response::Record, finding)), _) | (_, Some(finding)) => self.note(finding),
            (_, None) => {}
        }
        None
    }

    fn monitor(&self, objection: Objection) {
        let reason = objection.reason.as_str();
        let event = self.event(new_id(), Action::Passed, reason, objection.into());
        self.passed.borrow_mut().push(event.to_stored(Outcome::Monitored));
        self.shared.journal.record(event);
    }

    fn note(&self, finding: Finding) {
        let reason = if finding.class == Class::Anomaly { "anomaly" } else { "near_miss" };
        let event = self.event(new_id(), Action::Passed, reason, Detail::Attack(finding));
        self.passed.borrow_mut().push(event.to_stored(Outcome::Noted));
    }

    fn store(&self, event: bartizan_store::Event) {
        if !self.shared.recorder.record(event) {
            self.shared.metrics.events_collapsed.inc();
        }
    }

    fn event(&self, id: String, action: Action, reason: &'static str, detail: Detail) -> Event {
        let event = Event {
            time: SystemTime::now(),
            id,
            action,
            reason,
            client: self.client,
            site: Arc::clone(&self.site.name),
            request: self.head.map(Into::into),
            status: None,
            detail,
            body_seen: self.body_seen,
        };
        self.shared.metrics.count(&event);
        event
    }
}

/// Also when the application never answers, or the client leaves first.
impl Drop for Case<'_> {
    fn drop(&mut self) {
        self.store_passed(None);
    }
}
