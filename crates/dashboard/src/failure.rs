//! Why a request was not served, as a page or as JSON.

use askama::Template;
use axum::Extension;
use axum::extract::Request;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use bartizan_server::models::PromotionError;
use bartizan_store::Error;

use crate::access::bearer;
use crate::frame::render;
use crate::sections::json_line;

/// A page that says why not.
#[derive(Clone, Template)]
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

    pub fn invalid(key: &str, value: &str) -> Self {
        let hint = match key {
            "client" => " Write an address such as 203.0.113.7, or a network such as 10.0.0.0/8.",
            "since" | "until" => {
                " Write a time ago such as 2h, or one in UTC such as 2027-01-31 09:30."
            }
            "range" => " Choose hour, day, week or month.",
            "outcome" => " Choose blocked, monitored or noted.",
            "class" => " Write one such as sqli or xss.",
            "mode" => " Choose block or monitor.",
            "label" => " Choose attack or benign.",
            "for" => " Write a time such as 30m, 12h or 7d, of at most a year.",
            _ => "",
        };
        Self::refused(format!("{value:?} is not a valid `{key}`.{hint}"))
    }

    pub fn unknown(key: &str) -> Self {
        Self::refused(format!("This request takes no parameter called {key:?}."))
    }

    fn title(&self) -> &'static str {
        match self.status {
            StatusCode::NOT_FOUND => "Not found",
            StatusCode::CONFLICT => "This has changed meanwhile",
            status if status.is_server_error() => "Something failed",
            _ => "That did not work",
        }
    }

    /// Errors of other crates are written to follow a command's name.
    fn sentence(&self) -> String {
        let mut letters = self.why.trim_end_matches('.').chars();
        let first = letters.next().unwrap_or_default().to_uppercase();
        format!("{first}{}.", letters.as_str())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(why) => Self::refused(why),
            Error::Stale(_) => Self::new(StatusCode::CONFLICT, error),
            error => Self::new(StatusCode::SERVICE_UNAVAILABLE, error),
        }
    }
}

impl From<bartizan_server::Error> for Failure {
    fn from(error: bartizan_server::Error) -> Self {
        use bartizan_server::Error::{Panicked, Store};
        match error {
            Store(error) => error.into(),
            Panicked(_) => Self::new(StatusCode::INTERNAL_SERVER_ERROR, error),
            _ => Self::refused(error),
        }
    }
}

impl From<PromotionError> for Failure {
    fn from(error: PromotionError) -> Self {
        match error {
            PromotionError::Store(error) => error.into(),
            PromotionError::BlocksMuch(trial) => Self::refused(format!(
                "In shadow, this model would have blocked {} of the {} requests that passed. Read \
                 them on the Models page. If they are attacks, confirm it there, or send `force=true`.",
                trial.would_block, trial.passed
            )),
            error => Self::refused(error),
        }
    }
}

impl From<bartizan_watch::Error> for Failure {
    fn from(error: bartizan_watch::Error) -> Self {
        use bartizan_watch::Error::{NothingToAccept, NothingToUndo, UnknownPage, UnknownVersion};
        match error {
            UnknownPage(_) | UnknownVersion { .. } => Self::new(StatusCode::NOT_FOUND, error),
            NothingToAccept { .. } | NothingToUndo(_) => Self::refused(error),
            error => Self::new(StatusCode::SERVICE_UNAVAILABLE, error),
        }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.status, Extension(self.clone()), render(&self)).into_response()
    }
}

/// Words the framework's own refusals, such as that of a path that is not UTF-8.
pub async fn reword(response: Response) -> Response {
    let status = response.status();
    if status < StatusCode::BAD_REQUEST || response.extensions().get::<Failure>().is_some() {
        return response;
    }
    let why = match status {
        StatusCode::METHOD_NOT_ALLOWED => {
            "Pages are read with GET, and actions are sent with POST."
        }
        _ => "A part of this address is missing or mistyped.",
    };
    Failure::new(status, why).into_response()
}

pub async fn as_json_for_programs(request: Request, next: Next) -> Response {
    let is_program =
        bearer(request.headers()).is_some() || request.uri().path().starts_with("/api/");
    let mut response = next.run(request).await;
    if is_program && let Some(Failure { why, .. }) = response.extensions_mut().remove() {
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        response.headers_mut().remove(CONTENT_LENGTH);
        *response.body_mut() = json_line(&serde_json::json!({ "error": why })).into();
    }
    response
}
