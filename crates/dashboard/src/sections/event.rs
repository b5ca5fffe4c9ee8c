//! One event: why it was flagged, and what to do about it.

use askama::Template;
use axum::Router;
use axum::extract::{Path, Query};
use axum::response::Response;
use axum::routing::{get, post};
use bartizan_event::{Event, Finding, mask};
use bartizan_policy::{Flagged, Proposal, ProposalError};
use bartizan_server::exclusions::{self, Coverage, StoredExclusion};
use bartizan_store::Label;
use serde::{Deserialize, Serialize};

use crate::done::{Action, Done};
use crate::frame::{Frame, Page, render};
use crate::params::{Params, query_of};
use crate::{App, Failure, words};

#[derive(Template)]
#[template(path = "event.html")]
struct Explained {
    frame: Frame,
    event: Event,
    /// `None` where no field decided.
    offer: Option<Offer>,
    in_force: Option<StoredExclusion>,
    is_excluded_by_file: bool,
    label: Option<Label>,
}

/// An exclusion for the event.
struct Offer {
    rule: Proposal,
    /// The past events that it covers, or why it would not do.
    coverage: Result<Coverage, ProposalError>,
}

/// How the operator has changed the narrowest exclusion.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Widening {
    route: String,
    every_route: bool,
    every_class: bool,
}

#[derive(Deserialize)]
struct Origin {
    #[serde(default)]
    from_review: bool,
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
    let mut offer = None;
    if let Ok(rule) = Proposal::for_event(&event).map(|rule| widening.of(rule)) {
        let coverage = match rule.check_event(&event) {
            Ok(()) => Ok(exclusions::coverage(store, Some(&event.site), &rule).await?),
            Err(why) => Err(why),
        };
        offer = Some(Offer { rule, coverage });
    }
    let in_force = exclusions::covering(store, &event).await?;
    let policy = frame.app.server.policy();
    let site = policy.sites().iter().find(|site| *site.name == event.site);
    let is_excluded_by_file = offer.is_some()
        && site.is_some_and(|site| Flagged::of(&event).all(|finding| site.file_excludes(&finding)));
    let label = store.label(&event.id).await?;
    Ok(render(&Explained { frame, event, offer, in_force, is_excluded_by_file, label }))
}

async fn one(frame: Frame, Path(id): Path<String>) -> Result<Response, Failure> {
    Ok(super::json(&find(&frame, &id).await?))
}

async fn exclude(
    frame: Frame,
    Path(id): Path<String>,
    Query(origin): Query<Origin>,
    Params(widening): Params<Widening>,
) -> Action {
    let event = find(&frame, &id).await?;
    let rule = widening.of(Proposal::for_event(&event).map_err(Failure::refused)?);
    let stored = exclusions::add_for(frame.store(), &event, &rule).await?;
    let back = if origin.from_review { "/review".into() } else { address(&event) };
    Ok(super::exclusions::added(&back, &stored, Some(&event.id)))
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
    pub fn to(rule: &Proposal) -> Self {
        Self {
            route: rule.routes.first().cloned().unwrap_or_default(),
            every_route: rule.routes.is_empty(),
            every_class: rule.classes.is_empty(),
        }
    }

    pub fn query(&self) -> String {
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
