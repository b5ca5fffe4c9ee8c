//! One request from its route to its answer: its verdict, and the events that it leaves.

use std::cell::{Cell, RefCell};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use bartizan_config::Dialect;
use bartizan_event::{Detail, Event, Outcome, Reason, Time, mask, subscriber};
use bartizan_policy::{
    Client, Conclusion, Conduct, CountedValues, Mode, PendingCounts, Refusal, Route, Rule, Verdict,
    anomaly_finding, with_group_keys,
};
use bartizan_profile::{Anomaly, Observation, Response};
use bartizan_proxy::http::{Head, Reply, RequestBody};
use bartizan_proxy::{BodyLimits, Buffered, Error, Overflow, Page, Peer, ResponseFilter};
use bartizan_request::Place;
use bartizan_watch::Guard;

use crate::behaviour::Tracked;
use crate::inspection::{Inspector, note_flood};
use crate::rejection::Rejection;
use crate::settings::{Role, Settings};
use crate::site::ServedSite;
use crate::state::State;
use crate::{logging, shortage, watching};

pub struct Transaction<'a> {
    state: &'a State,
    role: Role,
    pub site: Arc<ServedSite>,
    pub client: Option<IpAddr>,
    /// `None` if it could not be read.
    head: Option<&'a Head<'a>>,
    pub body_seen: bool,
    /// False for the watcher's own fetches, which are not counted, and which the profile ignores.
    pub is_traffic: bool,
    /// The shield of its page.
    pub guard: Option<Arc<Guard>>,
    started: Instant,
    /// Events that wait for the application's status.
    passed: RefCell<Vec<Event>>,
    /// What the profile can learn from the request. It waits for the status too.
    observation: Cell<Option<Box<Observation>>>,
    /// An unknown path is a sign of a release only if the application serves it.
    unknown_path: Cell<Option<Box<Anomaly>>>,
    /// Whether it counts for its client's history, if the application accepts it.
    is_ordinary: Cell<bool>,
    /// Rate limits that wait for it as well.
    pending: RefCell<PendingCounts>,
    /// `None` if its client is never challenged.
    tracked: Option<Tracked<'a>>,
}

impl<'a> Transaction<'a> {
    pub fn new(
        state: &'a State,
        settings: &Settings,
        site: usize,
        head: Option<&'a Head<'a>>,
    ) -> Self {
        let is_traffic = !head.is_some_and(|head| settings.is_own_fetch(head));
        if is_traffic {
            settings.sites[site].count_request(&state.recorder);
        }
        Self {
            state,
            role: settings.role,
            site: Arc::clone(&settings.sites[site]),
            client: None,
            head,
            body_seen: true,
            is_traffic,
            guard: None,
            started: Instant::now(),
            passed: RefCell::default(),
            observation: Cell::default(),
            unknown_path: Cell::default(),
            is_ordinary: Cell::default(),
            pending: RefCell::default(),
            tracked: None,
        }
    }

    /// Refuses a request that cannot be routed, since its head cannot be read.
    pub fn refuse_unread(state: &State, peer: &Peer, error: Error) -> Page {
        let mut transaction = Transaction::new(state, &state.settings.load(), 0, None);
        transaction.client = Some(peer.address);
        transaction.refuse(error.into())
    }

    /// Runs access control and the inspection. Returns the body of a request that may go on.
    pub async fn judge(
        &mut self,
        settings: &Settings,
        route: &Route<'_>,
        head: &'a Head<'a>,
        overflow: Overflow<'_>,
        client: &mut impl RequestBody,
    ) -> Result<Buffered, Rejection> {
        let (State { access, learner, recorder, .. }, now) = (self.state, self.started);
        let is_proxy = self.role == Role::Proxy;
        if is_proxy && self.site.upstreams.is_none() {
            return Err(Rejection::unknown_site());
        }
        self.enforce(route, access.check_ban(route, now).map(Rejection::from))?;
        self.tracked = Tracked::new(self.state, route, head, is_proxy);
        let mut inspector =
            Inspector::new(route, (settings.learns && self.is_traffic).then_some(learner));
        self.apply_rules(route, &inspector.0.take_rules(), &CountedValues::default())?;

        let limits = BodyLimits {
            client: match route.client {
                Client::At(address) => Some(subscriber(address)),
                _ => None,
            },
            head: route.site.limits.head,
            body: route.site.limits.body,
            overflow,
            timeout: settings.limits.timeouts.client,
        };
        let (conclusion, body) = bartizan_proxy::buffer(head, inspector, limits, client).await?;
        if let Some(shadow) = &settings.shadow {
            shadow.offer(head, &body.spool, self.client);
        }
        let found = conclusion.as_ref().ok().and_then(Option::as_deref);
        if let Some(Conclusion { rules, counted, used_exclusions, verdict, .. }) = found {
            let patch = if let Verdict::Attack(finding) = verdict { finding.rule() } else { None };
            for id in used_exclusions.iter().chain(&patch.map(Arc::from)) {
                recorder.hit(id, &self.site.name);
            }
            self.apply_rules(route, rules, counted)?;
        }
        let challenge = self.tracked.as_mut().and_then(|it| it.request(Conduct::of(route, found)));
        let rejection = match conclusion {
            Ok(conclusion) => conclusion.and_then(|conclusion| self.conclude(*conclusion)),
            Err(limit) => Some(limit.into()),
        };
        self.is_ordinary.set(route.site.mode == Mode::Monitor && rejection.is_none());
        // An attack is blocked as an attack, and what a held client sends is not learned as normal.
        let rejection = rejection.or_else(|| {
            let challenge = challenge.inspect(|_| {
                self.observation.get_mut().iter_mut().for_each(|it| it.hold_for_client())
            });
            // A request that a rule would have refused would not have come as far as the challenge.
            let is_counted =
                self.passed.get_mut().iter().any(|it| it.outcome == Outcome::Monitored);
            challenge.filter(|_| !(is_counted && route.site.mode == Mode::Monitor))
        });
        self.enforce(route, rejection).inspect_err(|rejection| {
            // A blocked attack tells where the site's users may send code, and a blocked anomaly
            // may turn out to be part of a release.
            if let (Some(observation), Reason::Attack | Reason::Anomaly) =
                (self.observation.take(), rejection.reason)
            {
                learner.offer(*observation);
            }
            if let (Reason::Attack, Some(ban)) = (rejection.reason, settings.ban)
                && let Some(banned) = access.count_attack(route, ban, now)
            {
                recorder.ban(banned, Time::now() + ban.duration.0);
            }
        })?;
        Ok(body)
    }

    /// Records the event, and returns the page for the client.
    pub fn refuse(&self, mut rejection: Rejection) -> Page {
        let is_for_nginx = self.role == Role::ForwardAuth(Dialect::Nginx);
        if rejection.is_challenge() {
            rejection.token = self.tracked.as_ref().map(|tracked| tracked.token().into());
        }
        if is_for_nginx || (matches!(self.role, Role::ForwardAuth(_)) && !rejection.is_challenge())
        {
            // nginx turns any other refusal into an error of its own.
            rejection.status = 403;
        }
        let outcome = match rejection.reason {
            Reason::Abandoned | Reason::Upstream | Reason::Internal => Outcome::Failed,
            _ => Outcome::Blocked,
        };
        let event =
            self.event(outcome, rejection.reason, rejection.detail(), rejection.rule.as_deref());
        let event = Event { status: Some(rejection.status), ..event };
        let mut page = rejection.page(&event.id, self.head, self.site.block_page.as_deref());
        if is_for_nginx {
            page = rejection.with_relay(page, &event.id);
        }
        if event.reason == Reason::Internal {
            shortage::report_internal(event.evidence(), &self.state.alerter);
        }
        logging::event(&event);
        if outcome == Outcome::Blocked {
            self.store(event);
        }
        page
    }

    /// Acts on the rules that the request has matched.
    fn apply_rules(
        &mut self,
        route: &Route<'_>,
        rules: &[Arc<Rule>],
        counted: &CountedValues,
    ) -> Result<(), Rejection> {
        for rule in rules {
            if rule.only_challenges() && self.tracked.as_ref().is_none_or(Tracked::has_pass) {
                continue;
            }
            let refusal =
                self.state.access.apply(rule, route, counted, self.pending.get_mut(), self.started);
            if let (Some(Refusal::Trapped), Mode::Block, Some(tracked)) =
                (refusal, rule.mode, &mut self.tracked)
            {
                tracked.request(Conduct::trapped());
            }
            let rejection = match rule.finding() {
                Some(finding) => Rejection::of_verdict(Verdict::Attack(finding)),
                None => refusal.map(Rejection::from),
            };
            if rejection.is_some() {
                self.state.recorder.hit(rule.id(), &self.site.name);
            }
            match (rejection.map(|it| it.by_rule(rule.name.clone())), rule.mode) {
                (Some(rejection), Mode::Monitor) => self.monitor(&rejection),
                (rejection, _) => self.enforce(route, rejection)?,
            }
        }
        Ok(())
    }

    /// In monitor mode, records the rejection and lets the request go on.
    fn enforce(&self, route: &Route<'_>, rejection: Option<Rejection>) -> Result<(), Rejection> {
        let Some(rejection) = rejection else { return Ok(()) };
        if route.site.mode == Mode::Block {
            return Err(rejection);
        }
        self.monitor(&rejection);
        Ok(())
    }

    fn monitor(&self, rejection: &Rejection) {
        let event = self.event(
            Outcome::Monitored,
            rejection.reason,
            rejection.detail(),
            rejection.rule.as_deref(),
        );
        logging::event(&event);
        if let (Some(client), Some(_)) = (self.client, event.finding()) {
            self.state.histories.count_flagged(client);
            self.state.learner.save_soon();
        }
        self.passed.borrow_mut().push(event);
    }

    /// Rejects an attack, or an anomaly on an enforced endpoint. Notes other anomalies and near misses.
    fn conclude(&self, conclusion: Conclusion) -> Option<Rejection> {
        let Conclusion { verdict, near_miss, anomaly, mut observation, .. } = conclusion;
        let anomaly = anomaly.and_then(|mut anomaly| {
            // A body parameter is not missing if the proxy did not show the body.
            anomaly.deviations.retain(|it| self.body_seen || it.place != Place::Body);
            anomaly.deviations.first()?;
            let counted = self.client.filter(|_| anomaly.endpoint.is_some());
            let response = self.respond(&mut anomaly, counted, observation.as_mut());
            let finding = anomaly_finding(&anomaly);
            if response == Response::Record && anomaly.endpoint.is_none() {
                self.unknown_path.set(Some(Box::new(anomaly)));
            }
            Some((response, finding))
        });
        self.observation.set(observation.map(|mut observation| {
            observation.shows_body = self.body_seen && !matches!(self.role, Role::ForwardAuth(_));
            self.state.learner.sampler.charge_client(&observation);
            Box::new(observation)
        }));
        let (reason, finding) = match (anomaly, near_miss) {
            (Some((Response::Block, finding)), _) => return Some(Rejection::anomaly(finding)),
            (Some((Response::Record, finding)), _) => (Reason::Anomaly, finding),
            (_, Some(finding)) => (Reason::NearMiss, finding),
            (_, None) => return Rejection::of_verdict(verdict),
        };
        self.passed.borrow_mut().push(self.event(
            Outcome::Noted,
            reason,
            Detail::Finding(finding),
            None,
        ));
        None
    }

    /// Only a `client` counts towards a release.
    fn respond(
        &self,
        anomaly: &mut Anomaly,
        client: Option<IpAddr>,
        observation: Option<&mut Observation>,
    ) -> Response {
        let response = self.state.drift.respond(anomaly, client, self.started);
        if let (Response::Propose(_) | Response::Pass, Some(observation)) = (&response, observation)
        {
            observation.hold(anomaly, true);
        }
        response
    }

    /// Stores the events of a request that passed, and learns from it.
    fn store_passed(&self, status: Option<u16>) {
        // Only a proxy ever hears whether the application took the request.
        let is_answered = status.is_some() || self.role != Role::Proxy;
        let is_accepted = is_answered && status.is_none_or(|status| status < 400);
        if self.is_ordinary.take() && is_accepted {
            self.client.inspect(|&client| self.state.histories.count_ordinary(client));
        }
        let mut observation = self.observation.take();
        if let Some(mut anomaly) = self.unknown_path.take().filter(|_| is_accepted) {
            self.respond(&mut anomaly, self.client, observation.as_deref_mut());
        }
        if let Some(mut observation) = observation.filter(|_| is_answered) {
            observation.status = status;
            self.state.learner.offer(*observation);
        }
        for event in self.passed.take() {
            self.store(Event { status, ..event });
        }
    }

    fn store(&self, event: Event) {
        let is_noted = event.outcome == Outcome::Noted;
        if !self.state.recorder.record(with_group_keys(event)) {
            self.state.metrics.events_collapsed.inc();
            self.client.filter(|_| !is_noted).into_iter().for_each(note_flood);
        }
    }

    fn event(&self, outcome: Outcome, reason: Reason, detail: Detail, rule: Option<&str>) -> Event {
        let mut event = Event::new(outcome, reason, detail);
        event.rule = rule.map(str::to_owned);
        (event.client, event.body_seen) = (self.client, self.body_seen);
        event.site = self.site.name.to_string();
        if let Some(head) = self.head {
            event.method = head.method.chars().take(24).collect();
            event.path = mask::loggable_path(&head.target);
        }
        self.state.metrics.count(&event);
        event
    }
}

impl ResponseFilter for Transaction<'_> {
    fn on_status(&self, status: u16) {
        self.tracked.as_ref().inspect(|tracked| tracked.answer(status));
        self.state.access.count_answer(self.pending.take(), status, self.started);
        self.store_passed(Some(status));
    }

    fn hold_limit(&self) -> Option<u64> {
        self.guard.as_ref().map(|guard| guard.max_size())
    }

    async fn replace(&self, reply: &Reply<'_>, body: &[u8]) -> Option<Page> {
        watching::good_copy(self.guard.as_ref()?, self.head?, reply, body).await
    }

    fn fail(&self, error: Error) -> Page {
        self.refuse(error.into())
    }
}

/// This also runs when the application never answers, or the client leaves first.
impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        self.store_passed(None);
        if self.head.is_some() {
            self.site.metrics.duration.observe(self.started.elapsed().as_secs_f64());
        }
    }
}
