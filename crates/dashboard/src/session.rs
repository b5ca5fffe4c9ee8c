//! One browser's sign-in.
//!
//! Browsers send a host's cookies to all of its ports, and the guarded site may be on one of them.
//! So each session has a random key, its pages are under `/s/KEY`, and its cookie is for that path
//! alone. Another port never learns the path, so it is never sent the cookie, and the cookie opens
//! nothing without the key.

use std::io;
use std::time::Duration;

use axum::body::to_bytes;
use axum::extract::Request;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE, LOCATION, SET_COOKIE};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::Response;
use bartizan_event::Time;
use bartizan_store::Store;

use crate::access::text;
use crate::done::Notice;
use crate::params::query_of;
use crate::token::{Token, random_text, same};

const LIFETIME: Duration = Duration::from_hours(7 * 24);
const COOKIE: &str = "bartizan_session";
/// Carries a [`Notice`] from an action to the next page.
const NOTICE_COOKIE: &str = "bartizan_notice";
const NOTICE_LIFETIME: Duration = Duration::from_mins(1);
/// Browsers drop a cookie of over 4,096 bytes.
const LONGEST_NOTICE: usize = 3800;

/// The session that a request's address names, which its cookie has yet to prove.
#[derive(Clone)]
pub struct Session {
    key: String,
    is_tls: bool,
}

impl Session {
    /// A new one, with the `Set-Cookie` header that proves it.
    pub fn begin(token: &Token, headers: &HeaderMap) -> io::Result<(Self, HeaderValue)> {
        let this = Self::new(random_text::<8>()?, headers);
        let cookie = this.cookie(COOKIE, &this.sealed(token, COOKIE, "", LIFETIME), LIFETIME);
        Ok((this, cookie))
    }

    /// Takes `/s/KEY` off a request's address. It must run before the request is routed.
    pub async fn take_from_address(mut request: Request) -> Request {
        let target = request.uri().to_string();
        if let Some((key, page)) = target.strip_prefix("/s/").and_then(|it| it.split_once('/'))
            && let Ok(page) = format!("/{page}").parse()
        {
            *request.uri_mut() = page;
            let session = Self::new(key.to_owned(), request.headers());
            request.extensions_mut().insert(session);
        }
        request
    }

    /// Whether the request has its cookie, and nobody has signed out of it on any replica.
    pub async fn is_proved(
        &self,
        token: &Token,
        headers: &HeaderMap,
        store: &Store,
    ) -> bartizan_store::Result<bool> {
        let has_cookie = self.unsealed(token, COOKIE, headers).is_some();
        Ok(has_cookie && !store.is_claimed(&self.revocation()).await?)
    }

    /// Ends it everywhere, and returns the `Set-Cookie` header that deletes its cookie.
    pub async fn end(&self, store: &Store) -> bartizan_store::Result<HeaderValue> {
        store.claim(&self.revocation(), LIFETIME).await?;
        Ok(self.cookie(COOKIE, "", Duration::ZERO))
    }

    /// What its pages' addresses start with.
    pub fn base(&self) -> String {
        format!("/s/{}", self.key)
    }

    /// What its forms must send back. Another site cannot read it.
    pub fn csrf_token(&self, token: &Token) -> String {
        token.sign("form", &self.key)
    }

    /// What the action before this request did.
    pub fn notice(&self, token: &Token, headers: &HeaderMap) -> Option<Notice> {
        serde_urlencoded::from_str(self.unsealed(token, NOTICE_COOKIE, headers)?).ok()
    }

    /// Moves an answer's links under the session's path, so that no page need know of it, and
    /// keeps an action's notice until a page has shown it.
    pub async fn finish(&self, token: &Token, response: Response) -> Response {
        let ((mut head, mut body), base) = (response.into_parts(), self.base());
        if let Some(page) = head.headers.get_mut(LOCATION) {
            *page = header([base.as_bytes(), page.as_bytes()].concat());
        }
        if let Some(notice) = head.extensions.get() {
            let value = self.sealed(token, NOTICE_COOKIE, &shortened(notice), NOTICE_LIFETIME);
            head.headers.append(SET_COOKIE, self.cookie(NOTICE_COOKIE, &value, NOTICE_LIFETIME));
        }
        if text(&head.headers, CONTENT_TYPE.as_str()).starts_with("text/html") {
            let html = to_bytes(body, usize::MAX).await.unwrap_or_default();
            // Templates escape quotes, so only their own attributes look like this.
            let moved = |html: String, name| {
                html.replace(&format!("{name}=\"/"), &format!("{name}=\"{base}/"))
            };
            let html = String::from_utf8_lossy(&html).into_owned();
            body = ["href", "src", "action"].into_iter().fold(html, moved).into();
            head.headers.remove(CONTENT_LENGTH);
            if head.status == StatusCode::OK {
                head.headers.append(SET_COOKIE, self.cookie(NOTICE_COOKIE, "", Duration::ZERO));
            }
        }
        Response::from_parts(head, body)
    }

    fn new(key: String, headers: &HeaderMap) -> Self {
        Self { key, is_tls: text(headers, "x-forwarded-proto") == "https" }
    }

    fn revocation(&self) -> String {
        format!("signed out {}", self.key)
    }

    /// `Lax`, so that a link in another site's page works. Forms have their own token.
    fn cookie(&self, name: &str, value: &str, lifetime: Duration) -> HeaderValue {
        let (base, seconds) = (self.base(), lifetime.as_secs());
        let secure = if self.is_tls { "; Secure" } else { "" };
        header(format!(
            "{name}={value}; Path={base}/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"
        ))
    }

    /// `TAG.END.CONTENT`, valid for this session and under this name alone.
    fn sealed(&self, token: &Token, name: &str, content: &str, lifetime: Duration) -> String {
        let terms = format!("{}.{content}", (Time::now() + lifetime).0);
        format!("{}.{terms}", self.tag(token, name, &terms))
    }

    fn unsealed<'a>(&self, token: &Token, name: &str, headers: &'a HeaderMap) -> Option<&'a str> {
        text(headers, "cookie").split(';').find_map(|cookie| {
            let (tag, terms) =
                cookie.trim().strip_prefix(name)?.strip_prefix('=')?.split_once('.')?;
            let (end, content) = terms.split_once('.')?;
            let is_current = Time(end.parse().ok()?) > Time::now();
            (is_current && same(tag, &self.tag(token, name, terms))).then_some(content)
        })
    }

    fn tag(&self, token: &Token, name: &str, terms: &str) -> String {
        token.sign(name, &format!("{} {terms}", self.key))
    }
}

/// As a query that fits in a cookie. A character can take twelve bytes there.
fn shortened(notice: &Notice) -> String {
    let whole = query_of(notice);
    if whole.len() <= LONGEST_NOTICE {
        return whole;
    }
    let undo = notice.undo.clone().filter(|undo| query_of([("", undo)]).len() < LONGEST_NOTICE / 2);
    query_of(Notice { message: format!("{:.150}…", notice.message), undo })
}

fn header(text: impl Into<Vec<u8>>) -> HeaderValue {
    HeaderValue::try_from(text.into()).expect("addresses and queries hold no control characters")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cookie_ends_and_cannot_be_extended_or_moved() {
        let session = |key: &str| Session::new(key.into(), &HeaderMap::new());
        let (token, own) = (Token("a".repeat(20)), session("1"));
        let admits = |session: &Session, token, value: &str| {
            let cookie = (axum::http::header::COOKIE, header(format!("a=é; {COOKIE}={value}")));
            session.unsealed(token, COOKIE, &HeaderMap::from_iter([cookie])).is_some()
        };
        let value = own.sealed(&token, COOKIE, "", LIFETIME);
        assert!(admits(&own, &token, &value));
        assert!(!admits(&own, &token, &value.replacen('.', ".1", 1)));
        assert!(!admits(&own, &token, &own.sealed(&token, COOKIE, "", Duration::ZERO)));
        assert!(!admits(&own, &token, &own.sealed(&token, NOTICE_COOKIE, "", LIFETIME)));
        assert!(!admits(&session("2"), &token, &value));
        assert!(!admits(&own, &Token("b".repeat(20)), &value));
    }
}
