mod clients;
mod endpoints;
mod event;
mod events;
mod exclusions;
mod models;
mod overview;
mod pages;
mod review;
mod rules;
mod sites;

use axum::Router;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use bartizan_event::printable_json;
use serde::Serialize;

use crate::{App, access};

/// All that needs a sign-in.
pub fn routes() -> Router<App> {
    Router::new()
        .merge(access::sign_out_route())
        .merge(overview::routes())
        .merge(events::routes())
        .merge(event::routes())
        .merge(clients::routes())
        .merge(rules::routes())
        .merge(sites::routes())
        .merge(review::routes())
        .merge(exclusions::routes())
        .merge(endpoints::routes())
        .merge(pages::routes())
        .merge(models::routes())
}

pub fn json_line(value: &impl Serialize) -> String {
    printable_json(serde_json::to_string(value).unwrap_or_default()) + "\n"
}

pub fn json(value: &impl Serialize) -> Response {
    ([(CONTENT_TYPE, "application/json")], json_line(value)).into_response()
}

fn download(name: &str, kind: &str, content: Vec<u8>) -> Response {
    let disposition = format!("attachment; filename=\"{name}\"");
    ([(CONTENT_TYPE, kind), (CONTENT_DISPOSITION, &disposition)], content).into_response()
}
