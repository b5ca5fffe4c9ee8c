use askama::Template;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use bartizan_store::Error;

use crate::frame::render;

/// A page that says why not.
#[derive(Template)]
#[template(path = "failure.html")]
pub struct Failure {
    status: StatusCode,
    why: String,
}

impl Failure {
    pub fn new(status: StatusCode, why: impl ToString) -> Self {
        Self { status, why: why.to_string() }
    }

    pub fn not_found(why: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, why)
    }

    pub fn refused(why: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, why)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(why) => Self::refused(why),
            error => Self::new(StatusCode::SERVICE_UNAVAILABLE, error),
        }
    }
}

impl From<bartizan_watch::Error> for Failure {
    fn from(error: bartizan_watch::Error) -> Self {
        use bartizan_watch::Error::{NothingToAccept, UnknownPage, UnknownVersion};
        match error {
            UnknownPage(_) | UnknownVersion { .. } => Self::new(StatusCode::NOT_FOUND, error),
            NothingToAccept { .. } => Self::refused(error),
            error => Self::new(StatusCode::SERVICE_UNAVAILABLE, error),
        }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.status, render(&self)).into_response()
    }
}
