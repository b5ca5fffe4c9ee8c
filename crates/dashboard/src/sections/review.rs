//! The report on monitor mode.

use askama::Template;
use axum::Router;
use axum::response::Response;
use axum::routing::{get, post};
use bartizan_event::{Event, Time};
use bartizan_policy::Proposal;
use bartizan_server::exclusions;
use bartizan_server::review::{Report, Scope, report};
use serde::{Deserialize, Serialize};

use crate::done::Action;
use crate::frame::{Frame, Page, render};
use crate::params::{Params, query_of};
use crate::selection::Selection;
use crate::{App, Failure, words};

/// `bartizan report` reads them all.
const LATEST: u32 = 5000;
const MOST_GROUPS: usize = 30;

#[derive(Template)]
#[template(path = "review.html")]
struct Review {
    frame: Frame,
    report: Report,
}

/// A proposal as the operator saw it, since later traffic may change what the review proposes.
#[derive(Deserialize, Serialize)]
struct Acceptance {
    /// The id of the group's example.
    event: String,
    /// As JSON.
    rule: String,
}

pub fn routes() -> Router<App> {
    Router::new()
        .route("/review", get(page))
        .route("/review/exclude", post(accept))
        .route("/api/review", get(list))
}

async fn page(frame: Frame) -> Page {
    Ok(render(&Review { report: latest(&frame).await?, frame }))
}

async fn list(frame: Frame) -> Result<Response, Failure> {
    Ok(super::json(&latest(&frame).await?))
}

async fn accept(frame: Frame, Params(Acceptance { event, rule }): Params<Acceptance>) -> Action {
    let rule = serde_json::from_str(&rule).map_err(|_| Failure::invalid("rule", &rule))?;
    let event = frame.store().event(&event).await?;
    let event = event.ok_or(Failure::not_found("This group's example has expired."))?;
    let stored = exclusions::add_for(frame.store(), &event, &rule, "").await?;
    Ok(super::exclusions::added("/review", &stored, &event))
}

async fn latest(frame: &Frame) -> Result<Report, Failure> {
    let policy = frame.app.server.policy();
    let scope =
        Scope { since: Time(0), latest: LATEST, most_groups: MOST_GROUPS, sites: policy.sites() };
    Ok(report(frame.store(), scope).await?)
}

fn acceptance(example: &Event, rule: &Proposal) -> String {
    let rule = serde_json::to_string(rule).unwrap_or_default();
    query_of(Acceptance { event: example.id.clone(), rule })
}
