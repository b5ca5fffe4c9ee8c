use askama::Template;
use axum::Router;
use axum::extract::Path;
use axum::response::Response;
use axum::routing::{get, post};
use bartizan_server::exclusions::{self, StoredExclusion};
use serde::{Deserialize, Serialize};

use crate::done::{Action, Done};
use crate::frame::{Frame, Page, render};
use crate::params::{Params, query_of};
use crate::{App, Failure, words};

#[derive(Template)]
#[template(path = "exclusions.html")]
struct Exclusions {
    frame: Frame,
    exclusions: Vec<StoredExclusion>,
}

#[derive(Deserialize, Serialize)]
struct Which {
    revision: Option<i64>,
    /// The event to go back to.
    event: Option<String>,
}

pub fn routes() -> Router<App> {
    Router::new()
        .route("/exclusions", get(page))
        .route("/exclusions/{id}/remove", post(|frame, id, it| set_removed(frame, id, it, true)))
        .route("/exclusions/{id}/restore", post(|frame, id, it| set_removed(frame, id, it, false)))
        .route("/api/exclusions", get(list))
}

async fn page(frame: Frame) -> Page {
    Ok(render(&Exclusions { exclusions: exclusions::list(frame.store()).await?, frame }))
}

async fn list(frame: Frame) -> Result<Response, Failure> {
    Ok(super::json(&exclusions::list(frame.store()).await?))
}

async fn set_removed(
    frame: Frame,
    Path(id): Path<String>,
    Params(Which { revision, event }): Params<Which>,
    is_removed: bool,
) -> Action {
    let now: StoredExclusion =
        frame.store().set_exclusion_removed(&id, revision, is_removed).await?;
    let event = event.filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit()));
    let back = event.as_ref().map_or("/exclusions".to_owned(), |id| format!("/events/{id}"));
    let (verb, undo) = if is_removed { ("Removed", "restore") } else { ("Restored", "remove") };
    let done = Done::new(back, format!("{verb} the exclusion of {}.", now.rule));
    let which = query_of(Which { revision: Some(now.revision), event });
    Ok(done.undo(format!("/exclusions/{id}/{undo}?{which}")))
}

/// The notice for a new exclusion. One that was made for another event cannot be undone from it.
pub(super) fn added(back: &str, stored: &StoredExclusion, event: Option<&str>) -> Done {
    let StoredExclusion { id, rule, revision, .. } = stored;
    if stored.event.as_deref() != event {
        return Done::new(back, format!("An earlier exclusion covers {rule} already."));
    }
    let event = event.filter(|_| back.starts_with("/events")).map(str::to_owned);
    let which = query_of(Which { revision: Some(*revision), event });
    Done::new(back, format!("Excluded {rule}.")).undo(format!("/exclusions/{id}/remove?{which}"))
}
