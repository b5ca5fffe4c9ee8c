//! One event: why it was flagged, and what to do about it.

use askama::Template;
use axum::extract::Path;
use axum::response::{Redirect, Response};
use axum::routing::{get, post};
use axum::{Form, Router};
use bartizan_policy::{Proposal, WITHHELD};
use bartizan_store::{Coverage, Event, Label, StoredExclusion};
use serde::Deserialize;

use crate::frame::{Frame, Page, render};
use crate::{App, Failure, words};

#[derive(Template)]
#[template(path = "event.html")]
struct Explained {
    frame: Frame,
    event: Event,
    proposal: Option<(Proposal, Coverage)>,
    in_force: Option<StoredExclusion>,
    label: Option<Label>,
}

#[derive(Deserialize)]
struct Pardon {
    #[serde(default)]
    every_route: bool,
    #[serde(default)]
    from_review: bool,
}

#[derive(Deserialize)]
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

async fn page(frame: Frame, Path(id): Path<String>) -> Page {
    let (store, event) = (frame.store(), find(&frame, &id).await?);
    let proposal = match event.proposal() {
        Some(rule) => Some((rule.clone(), store.coverage(Some(&event.site), &rule).await?)),
        None => None,
    };
    let in_force = store.exclusions().await?.into_iter().find(|stored| stored.covers(&event));
    let label = store.label(&event.id).await?;
    Ok(render(&Explained { frame, event, proposal, in_force, label }))
}

async fn one(frame: Frame, Path(id): Path<String>) -> Result<Response, Failure> {
    Ok(super::json(&find(&frame, &id).await?))
}

async fn exclude(
    frame: Frame,
    Path(id): Path<String>,
    Form(pardon): Form<Pardon>,
) -> Result<Redirect, Failure> {
    let event = find(&frame, &id).await?;
    let rule =
        event.proposal().ok_or(Failure::refused("No exclusion can let this request pass."))?;
    let rule = if pardon.every_route && rule.travels() { rule.on_every_route() } else { rule };
    frame.store().pardon(&event, &rule).await?;
    Ok(if pardon.from_review { Redirect::to("/review") } else { back_to(&event) })
}

async fn confirm(
    frame: Frame,
    Path(id): Path<String>,
    Form(Confirmation { label }): Form<Confirmation>,
) -> Result<Redirect, Failure> {
    let event = find(&frame, &id).await?;
    match label {
        Some(label) => frame.store().confirm(&event, label).await?,
        None => frame.store().retract(&event.id).await?,
    }
    Ok(back_to(&event))
}

async fn find(frame: &Frame, id: &str) -> Result<Event, Failure> {
    let why = "No stored event has this id. It may have expired, or been counted in a flood.";
    frame.store().event(id).await?.ok_or_else(|| Failure::not_found(why))
}

fn back_to(event: &Event) -> Redirect {
    Redirect::to(&format!("/events/{}", event.id))
}

impl Explained {
    fn is_withheld(&self) -> bool {
        self.event.evidence == WITHHELD
    }

    /// How the field was reached, from the request inwards.
    fn layers(&self) -> Vec<&str> {
        let place = match self.event.field.split(':').next() {
            Some("path") => "Path, URL-decoded",
            Some("query") => "Query parameter, URL-decoded",
            Some("cookie") => "Cookie",
            Some("header") => "Header",
            _ => "Body, parsed",
        };
        [place].into_iter().chain(self.event.context.decoding.iter().map(String::as_str)).collect()
    }
}
