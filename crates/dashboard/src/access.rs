//! Who may see and change things: a bearer of the token, or a browser that was signed in with it.

use askama::Template;
use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::header::{self, HeaderMap, HeaderValue};
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Extension, Router};
use serde::Deserialize;

use crate::done::Notice;
use crate::frame::render;
use crate::params::{Params, is_own_page};
use crate::session::Session;
use crate::token::same;
use crate::{App, Failure};

const CONTENT_POLICY: &str = "default-src 'none'; style-src 'self'; img-src 'self'; \
    script-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// What a page needs of the browser's session. It is blank for a bearer of the token.
#[derive(Clone, Default)]
pub struct Visit {
    /// What the forms of the page must send back.
    pub csrf_token: String,
    pub notice: Option<Notice>,
}

#[derive(Default, Deserialize)]
struct Submitted {
    csrf_token: String,
}

#[derive(Deserialize)]
struct Given {
    token: Option<String>,
    next: Option<String>,
}

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn<'a> {
    was_wrong: bool,
    /// The page that was asked for.
    next: &'a str,
}

pub fn routes() -> Router<App> {
    Router::new().route("/sign-in", get(sign_in).post(sign_in))
}

pub fn sign_out_route() -> Router<App> {
    Router::new().route("/sign-out", post(sign_out))
}

pub async fn require_sign_in(
    State(app): State<App>,
    request: Request,
    next: Next,
) -> Result<Response, Failure> {
    if bearer(request.headers()).is_some_and(|given| app.token.is(given)) {
        return Ok(next.run(request).await);
    }
    let ((mut head, mut body), token) = (request.into_parts(), &app.token);
    let only_reads = matches!(head.method, Method::GET | Method::HEAD);
    let session = match head.extensions.get::<Session>() {
        Some(it) if it.is_proved(token, &head.headers, app.server.store()).await? => it.clone(),
        _ if only_reads => return Ok(ask_to_sign_in(false, &head.uri.to_string())),
        _ => return Ok(ask_to_sign_in(false, "/")),
    };
    let csrf_token = session.csrf_token(token);
    if !only_reads {
        let form = to_bytes(body, usize::MAX).await.unwrap_or_default();
        let sent = serde_urlencoded::from_bytes::<Submitted>(&form).unwrap_or_default();
        let is_foreign = text(&head.headers, "sec-fetch-site").ends_with("-site");
        if is_foreign || !same(&sent.csrf_token, &csrf_token) {
            let why = "This form did not come from the dashboard. Open its page again.";
            return Err(Failure::new(StatusCode::FORBIDDEN, why));
        }
        body = Body::from(form);
    }
    head.extensions.insert(Visit { csrf_token, notice: session.notice(token, &head.headers) });
    Ok(session.finish(token, next.run(Request::from_parts(head, body)).await).await)
}

/// Even markup that slipped into a page could run nothing and load nothing.
pub async fn confine(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, CONTENT_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn sign_in(
    State(app): State<App>,
    headers: HeaderMap,
    Params(Given { token, next }): Params<Given>,
) -> Result<Response, Failure> {
    let next = next.as_deref().filter(|next| is_own_page(next)).unwrap_or("/");
    if !token.as_ref().is_some_and(|given| app.token.is(given)) {
        return Ok(ask_to_sign_in(token.is_some(), next));
    }
    let (session, cookie) = Session::begin(&app.token, &headers)
        .map_err(|error| Failure::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    Ok(([(header::SET_COOKIE, cookie)], Redirect::to(&(session.base() + next))).into_response())
}

async fn sign_out(
    State(app): State<App>,
    session: Option<Extension<Session>>,
) -> Result<Response, Failure> {
    let session = session.ok_or(Failure::refused("Only a browser's session can be ended."))?;
    let cookie = session.end(app.server.store()).await?;
    Ok(([(header::SET_COOKIE, cookie)], Redirect::to("/sign-in")).into_response())
}

fn ask_to_sign_in(was_wrong: bool, next: &str) -> Response {
    let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
    let for_programs = Failure::new(StatusCode::UNAUTHORIZED, "Send the admin token as a Bearer.");
    let page = render(&SignIn { was_wrong, next });
    (StatusCode::UNAUTHORIZED, challenge, Extension(for_programs), page).into_response()
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = text(headers, "authorization").split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}

/// Another program on this host may have set a cookie that is not ASCII.
pub fn text<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| str::from_utf8(value.as_bytes()).ok()).unwrap_or_default()
}
