//! What is guarded, and each site's mode.

use askama::Template;
use axum::Router;
use axum::routing::{get, post};
use bartizan_policy::Mode;
use bartizan_server::sites;
use serde::{Deserialize, Serialize};

use crate::App;
use crate::done::{Action, Done};
use crate::frame::{Frame, Page, render};
use crate::params::{Params, query_of};

#[derive(Template)]
#[template(path = "sites.html")]
struct Sites {
    frame: Frame,
}

#[derive(Deserialize, Serialize)]
struct Switch {
    site: String,
    mode: Mode,
}

pub fn routes() -> Router<App> {
    Router::new()
        .route("/sites", get(page))
        .route("/sites/switch", post(switch))
        .route("/api/sites", get(async |frame: Frame| super::json(&frame.sites)))
}

async fn page(frame: Frame) -> Page {
    Ok(render(&Sites { frame }))
}

async fn switch(frame: Frame, Params(Switch { site, mode }): Params<Switch>) -> Action {
    let (server, policy) = (&frame.app.server, frame.app.server.policy());
    let (before, _) = sites::switch(frame.store(), &server.deployment(), &site, Some(mode)).await?;
    server.wait_for_change(&policy).await;
    let done = Done::new("/sites", sites::describe(&site, mode));
    let undo = format!("/sites/switch?{}", query_of(Switch { site, mode: before }));
    Ok(done.undo((before != mode).then_some(undo)))
}
