//! The admin API and its pages. They are rendered here, work without their script, and load
//! nothing from elsewhere.
//!
//! A new section is a module of `sections` with its routes and a template that extends
//! `layout.html`, and a line in `frame::SECTIONS`. `done` says how to write an action.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod access;
mod chart;
mod done;
mod export;
mod failure;
mod frame;
mod params;
mod sections;
mod selection;
mod session;
mod summary;
mod token;
mod words;

use std::io;
use std::sync::Arc;

use axum::body::{Body, to_bytes};
use axum::http::Response;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use axum::{Router, middleware};
use bartizan_server::{AdminHandle, Dashboard};
use tower::ServiceExt;

pub use chart::Range;
pub use export::csv_lines;
use failure::Failure;
pub use summary::{Rankings, Summary};
pub use token::Token;
pub use words::{KINDS, kinds_named};

/// What every page may use.
struct Admin {
    server: AdminHandle,
    token: Token,
}

type App = Arc<Admin>;

/// The dashboard of a running server. It makes the admin token if there is none.
pub fn new(server: AdminHandle) -> io::Result<Dashboard> {
    let app = Arc::new(Admin { token: Token::of(&server.data_dir)?, server });
    let asset = |kind, text: &'static str| get(async move || ([(CONTENT_TYPE, kind)], text));
    let routes = sections::routes()
        .fallback(async || Failure::not_found("There is no such page."))
        .layer(middleware::map_response(failure::reword))
        .layer(middleware::from_fn_with_state(Arc::clone(&app), access::require_sign_in))
        .merge(access::routes())
        .route("/style.css", asset("text/css", include_str!("../assets/style.css")))
        .route("/script.js", asset("text/javascript", include_str!("../assets/script.js")))
        .route("/icon.svg", asset("image/svg+xml", include_str!("../assets/icon.svg")))
        .with_state(app);
    // The last layer sees a request first.
    let router = Router::new()
        .fallback_service(routes)
        .layer(middleware::from_fn(done::serve_as_api))
        .layer(middleware::from_fn(failure::as_json_for_programs))
        .layer(middleware::map_request(session::Session::take_from_address))
        .layer(middleware::map_response(access::confine));
    Ok(Box::new(move |request| {
        let answer = Router::clone(&router).oneshot(request.map(Body::from));
        Box::pin(async {
            let Ok(response) = answer.await;
            let (head, body) = response.into_parts();
            Response::from_parts(head, to_bytes(body, usize::MAX).await.unwrap_or_default().into())
        })
    }))
}
