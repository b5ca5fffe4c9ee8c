//! The answer to an action: what it did, and how to undo it.
//!
//! An action is a `POST` route that takes [`Params`](crate::params::Params) and returns [`Done`].
//! Its address names the version of the thing that the operator saw, and repeating it changes
//! nothing more. A browser is sent back to a page, which shows the notice once. The same route under
//! `/api` answers with the notice as JSON.

use axum::Extension;
use axum::extract::Request;
use axum::http::Method;
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use serde::{Deserialize, Serialize};

use crate::{Failure, sections};

/// What an action's handler returns.
pub type Action = Result<Done, Failure>;

pub struct Done {
    back: String,
    notice: Notice,
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Notice {
    pub message: String,
    /// The address of the action that undoes it.
    pub undo: Option<String>,
}

impl Done {
    /// `back` is the page that a browser goes to. `message` is in whole sentences.
    pub fn new(back: impl Into<String>, message: impl Into<String>) -> Self {
        Self { back: back.into(), notice: Notice { message: message.into(), undo: None } }
    }

    /// With the address of the action that undoes it, if one does.
    pub fn undo(mut self, action: impl Into<Option<String>>) -> Self {
        self.notice.undo = action.into();
        self
    }
}

impl IntoResponse for Done {
    fn into_response(self) -> Response {
        (Extension(self.notice), Redirect::to(&self.back)).into_response()
    }
}

/// Serves each action under `/api` too. It must run before the request is routed.
pub async fn serve_as_api(mut request: Request, next: Next) -> Response {
    let target = request.uri().to_string();
    let action = target.strip_prefix("/api/").filter(|_| request.method() == Method::POST);
    let Some(Ok(action)) = action.map(|action| format!("/{action}").parse()) else {
        return next.run(request).await;
    };
    *request.uri_mut() = action;
    let mut response = next.run(request).await;
    if !response.status().is_redirection() {
        return response;
    }
    let Notice { message, undo } = response.extensions_mut().remove().unwrap_or_default();
    sections::json(&Notice { message, undo: undo.map(|action| format!("/api{action}")) })
}
