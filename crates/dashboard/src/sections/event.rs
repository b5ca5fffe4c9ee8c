//! One event: why it was flagged, and what to do about it.

use askama::Template;
use axum::Router;
use axum::extract::Path;
use axum::response::Response;
use axum::routing::{get, post};
use bartizan_event::{Event, Finding, Outcome, Reason, mask};
use bartizan_policy::{Flagged, Proposal};
use bartizan_server::clients::Standing;
use bartizan_server::deployment::{ConfiguredRule, RuleKind};
use bartizan_server::exclusions::{self, Coverage, StoredExclusion};
use bartizan_store::{ExclusionDraft, Filter, Label};
use serde::{Deserialize, Serialize};

use crate::done::{Action, Done};
use crate::frame::{Frame, Page, render};
use crate::params::{Params, query_of};
use crate::selection::Selection;
use crate::{App, Failure, words};

#[derive(Template)]
#[template(path = "event.html")]
struct Explained {
    frame: Frame,
    event: Event,
    /// Its own address.
    back: String,
    /// For the exclusion that is proposed.
    note: String,
    /// `None` where no field decided, or the request would pass anyway.
    offer: Option<Offer>,
    in_force: Option<StoredExclusion>,
    is_excluded_by_file: bool,
    /// A later request of its client to its endpoint that the exclusions did not let through.
    still_flagged: Option<Event>,
    standing: Option<Standing>,
    /// Those that can have matched.
    rules: Vec<ConfiguredRule>,
    label: Option<Label>,
}

/// An exclusion for the event: the one in force, or else the one that is proposed.
struct Offer {
    rule: Proposal,
    /// The past events that it covers, or why it would not do.
    coverage: Result<Coverage, bartizan_server::Error>,
}

/// How the operator has changed the narrowest exclusion.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Widening {
    route: String,
    every_route: bool,
    every_class: bool,
    #[serde(skip_serializing_if = "String::is_empty")]
    note: String,
    /// It only shows what it would cover.
    #[serde(skip_serializing)]
    preview: bool,
}

#[derive(Deserialize, Serialize)]
struct Confirmation {
    /// `None` takes it back.
    label: Option<Label>,
}

pub fn routes() -> Router<App> {
    Router::new()
        .route("/events/{id}", get(page))
        .route("/events/{id}/exclude", post(exclude))
        .route("/events/{id}/confirm", post(confirm))
        .route("/api/events/{id}", get(one))
}

async fn page(frame: Frame, Path(id): Path<String>, Params(widening): Params<Widening>) -> Page {
    let (store, event) = (frame.store(), find(&frame, &id).await?);
    let (server, deployment) = (&frame.app.server, frame.app.server.deployment());
    let in_force = exclusions::covering(store, &event).await?;
    let in_force = in_force.filter(|it| exclusions::check(&deployment, &it.draft()).is_ok());
    let proposed = Proposal::for_event(&event).ok().filter(|_| event.reason != Reason::NearMiss);
    let mut offer = None;
    if let Some(rule) = proposed {
        let rule =
            in_force.as_ref().map_or_else(|| widening.of(rule), |stored| stored.rule.clone());
        let site = in_force.as_ref().map_or(Some(&*event.site), |stored| stored.site.as_deref());
        let coverage = match check(&frame, &event, &rule) {
            Err(why) if in_force.is_none() => Err(why),
            _ => Ok(exclusions::coverage(store, site, &rule).await?),
        };
        offer = Some(Offer { rule, coverage });
    }
    let policy = server.policy();
    let site = policy.sites().iter().find(|site| *site.name == event.site);
    let is_excluded_by_file = offer.is_some()
        && site.is_some_and(|site| Flagged::of(&event).all(|finding| site.file_excludes(&finding)));
    let still_flagged = match &in_force {
        Some(stored) => still_flagged(&frame, &event, stored).await?,
        None => None,
    };
    let standing = match event.client {
        Some(client) => Some(server.clients().standing(client).await?),
        None => None,
    };
    let rules =
        deployment.rules.iter().filter(|rule| can_have_matched(rule, &event)).cloned().collect();
    let (label, back) = (store.label(&event.id).await?, address(&event));
    let note = widening.note;
    Ok(render(&Explained {
        frame,
        event,
        back,
        note,
        offer,
        in_force,
        is_excluded_by_file,
        still_flagged,
        standing,
        rules,
        label,
    }))
}

fn check(frame: &Frame, event: &Event, rule: &Proposal) -> Result<(), bartizan_server::Error> {
    rule.check_event(event)?;
    let draft = ExclusionDraft { site: Some(&event.site), rule, note: "" };
    exclusions::check(&frame.app.server.deployment(), &draft)
}

async fn still_flagged(
    frame: &Frame,
    event: &Event,
    stored: &StoredExclusion,
) -> Result<Option<Event>, Failure> {
    let filter = Filter {
        client: event.client.map(Into::into),
        endpoint: Some(event.endpoint.clone()),
        site: Some(event.site.clone()),
        outcomes: vec![Outcome::Blocked, Outcome::Monitored],
        since: Some(stored.time),
        ..Filter::default()
    };
    let latest = frame.store().search(&filter, None, 1).await?.events.pop();
    let Some(latest) = latest.filter(|it| it.finding().is_some()) else { return Ok(None) };
    Ok(exclusions::covering(frame.store(), &latest).await?.is_none().then_some(latest))
}

/// An event names its rule, unless that has no name.
fn can_have_matched(rule: &ConfiguredRule, event: &Event) -> bool {
    let does_so = match event.reason {
        Reason::Denied => matches!(rule.action, RuleKind::Deny | RuleKind::Trap),
        Reason::RateLimited => rule.action == RuleKind::RateLimit && !rule.challenges,
        Reason::Challenged => rule.challenges,
        _ => event.rule.is_some(),
    };
    does_so && rule.name == event.rule && rule.site.as_ref().is_none_or(|site| *site == event.site)
}

async fn one(frame: Frame, Path(id): Path<String>) -> Result<Response, Failure> {
    Ok(super::json(&find(&frame, &id).await?))
}

async fn exclude(
    frame: Frame,
    Path(id): Path<String>,
    Params(widening): Params<Widening>,
) -> Action {
    let event = find(&frame, &id).await?;
    if widening.preview {
        let page = format!("{}?{}", address(&event), widening.query());
        return Ok(Done::new(page, "This is a preview. Nothing is excluded yet."));
    }
    let rule = widening.of(Proposal::for_event(&event).map_err(Failure::refused)?);
    check(&frame, &event, &rule)?;
    let stored = exclusions::add_for(frame.store(), &event, &rule, &widening.note).await?;
    Ok(super::exclusions::added(&address(&event), &stored, &event))
}

async fn confirm(
    frame: Frame,
    Path(id): Path<String>,
    Params(Confirmation { label }): Params<Confirmation>,
) -> Action {
    let (store, event) = (frame.store(), find(&frame, &id).await?);
    let earlier = store.label(&event.id).await?;
    match label {
        Some(label) => store.confirm(&event, label).await?,
        None if earlier.is_some() => store.retract(&event.id).await?,
        None => {}
    }
    let state = label.map_or("not kept".into(), |label| format!("kept as {}", label.as_str()));
    let done = Done::new(address(&event), format!("This event's text is {state} for retraining."));
    let undo = format!("{}/confirm?{}", address(&event), query_of(Confirmation { label: earlier }));
    Ok(done.undo((earlier != label).then_some(undo)))
}

async fn find(frame: &Frame, id: &str) -> Result<Event, Failure> {
    let why = "No stored event has this id. It may have expired, or been counted in a flood.";
    frame.store().event(id).await?.ok_or_else(|| Failure::not_found(why))
}

fn address(event: &Event) -> String {
    format!("/events/{}", event.id)
}

impl Widening {
    /// What turns the narrowest exclusion into this one.
    fn to(rule: &Proposal) -> Self {
        Self {
            route: rule.routes.first().cloned().unwrap_or_default(),
            every_route: rule.routes.is_empty(),
            every_class: rule.classes.is_empty(),
            ..Self::default()
        }
    }

    fn query(&self) -> String {
        query_of(self)
    }

    fn of(&self, mut rule: Proposal) -> Proposal {
        if !self.route.trim().is_empty() {
            rule.routes = [self.route.trim().to_owned()].into();
        }
        if self.every_class {
            rule.classes.clear();
        }
        if self.every_route { rule.on_every_route() } else { rule }
    }
}

impl Explained {
    /// What ends a refusal that no exclusion can.
    fn remedy(&self) -> Option<&'static str> {
        Some(match self.event.reason {
            Reason::Denied | Reason::RateLimited | Reason::Challenged => {
                "Change the rule in the configuration file and reload, or allow this client."
            }
            Reason::Banned => {
                "A client is banned by hand, or by `ban` in the configuration after its attacks. \
                 If it is still banned, lift the ban here."
            }
            Reason::Scanning | Reason::Guessing => {
                "A browser passes the challenge by itself. For another client, lift the challenge \
                 here, or allow the client. An account's challenge ends within an hour."
            }
            Reason::OverLimit => "Raise the site's `limits` in the configuration file, and reload.",
            Reason::Timeout => "Raise `timeouts.client` in the configuration file, and reload.",
            Reason::UnknownSite => {
                "Add the host to a `[[site]]`, or give an `upstream` for all other hosts, and reload."
            }
            Reason::Malformed => {
                "Servers would read this request in different ways, or not at all. Mend the client \
                 that sent it."
            }
            _ => return None,
        })
    }

    fn offered_site(&self) -> Option<&str> {
        self.in_force.as_ref().map_or(Some(&self.event.site), |stored| stored.site.as_deref())
    }

    /// Whether its client is still refused or challenged, whatever it sends.
    fn is_client_stopped(&self) -> bool {
        self.standing.as_ref().is_some_and(|it| {
            it.not_enforced.is_none() && (it.banned_until.is_some() || it.challenge.is_some())
        })
    }

    fn is_withheld(&self) -> bool {
        self.event.evidence() == mask::WITHHELD
    }

    /// How the field was reached, from the request inwards.
    fn layers(finding: &Finding) -> Vec<&str> {
        let place = match finding.field.split(':').next() {
            Some("path") => "Path, URL-decoded",
            Some("query") => "Query parameter, URL-decoded",
            Some("cookie") => "Cookie",
            Some("header") => "Header",
            _ => "Body, parsed",
        };
        [place].into_iter().chain(finding.context.decoding.iter().map(String::as_str)).collect()
    }
}
