//! The report on monitor mode.

use askama::Template;
use axum::Router;
use axum::routing::get;
use bartizan_event::Time;
use bartizan_server::exclusions::{Report, Scope, report};

use super::event::Widening;
use crate::frame::{Frame, Page, render};
use crate::selection::Selection;
use crate::{App, words};

/// `bartizan report` reads them all.
const LATEST: u32 = 5000;

#[derive(Template)]
#[template(path = "review.html")]
struct Review {
    frame: Frame,
    report: Report,
}

pub fn routes() -> Router<App> {
    Router::new().route("/review", get(page))
}

async fn page(frame: Frame) -> Page {
    let policy = frame.app.server.policy();
    let scope = Scope { since: Time(0), latest: LATEST, most_groups: 30, sites: policy.sites() };
    let report = report(frame.store(), scope).await?;
    Ok(render(&Review { frame, report }))
}
