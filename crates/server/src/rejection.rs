//! Why a request is refused, and the page that tells the client.

use std::sync::Arc;
use std::time::Duration;

use bartizan_config::Dialect;
use bartizan_event::{Detail, Finding, Reason};
use bartizan_policy::{Cause, Hold, Refusal, Verdict};
use bartizan_proxy::http::Head;
use bartizan_proxy::{Error, Page, reason_phrase};
use bartizan_request::ExtractError;

/// nginx drops the body of a refusal. It is given the challenge in this header, and asks again with it.
const RELAY: &str = "X-Bartizan-Challenge";
/// What a rule's challenge tells a client that is no browser, although waiting will not help it.
const CHALLENGE_RETRY: Duration = Duration::from_mins(10);

/// Why a request is refused, or would be but for monitor mode.
#[derive(Debug)]
pub struct Rejection {
    pub reason: Reason,
    pub status: u16,
    /// The name of the rule that matched.
    pub rule: Option<Arc<str>>,
    /// For the client. It holds nothing that the client wrote.
    message: String,
    /// For the operator alone, where there is more to say.
    detail: Option<Box<Detail>>,
    retry_after: Option<Duration>,
    /// For a challenge, what a browser makes its pass of.
    pub token: Option<Box<str>>,
}

impl Rejection {
    pub fn of_verdict(verdict: Verdict) -> Option<Self> {
        match verdict {
            Verdict::Clean => None,
            Verdict::OverLimit(ambiguous @ ExtractError::Ambiguous(_)) => {
                Some(Self::new(Reason::Malformed, ambiguous.status(), ambiguous))
            }
            Verdict::OverLimit(limit) => Some(Self::new(Reason::OverLimit, limit.status(), limit)),
            Verdict::Attack(finding) => {
                let attack = Self::new(Reason::Attack, 403, "the request looked like an attack");
                Some(
                    attack.by_rule(finding.rule().map(Arc::from)).because(Detail::Finding(finding)),
                )
            }
            Verdict::Denied(name) => Some(Self::from(Refusal::Denied).by_rule(name)),
        }
    }

    pub fn anomaly(finding: Finding) -> Self {
        Self::new(Reason::Anomaly, 403, "the request was unlike those that this page takes")
            .because(Detail::Finding(finding))
    }

    pub fn unknown_site() -> Self {
        Self::new(Reason::UnknownSite, 421, "no site has this host and path")
    }

    /// Whether a browser can get past it by earning a pass.
    pub fn is_challenge(&self) -> bool {
        matches!(self.reason, Reason::Scanning | Reason::Guessing | Reason::Challenged)
    }

    /// The page of a challenge, if that is what nginx is asking for.
    pub fn relayed_challenge(dialect: Dialect, head: &Head<'_>) -> Option<Page> {
        // A question about a request always has this header, whatever the client sends.
        if dialect != Dialect::Nginx || head.header("x-original-uri").is_some() {
            return None;
        }
        // It goes into the page, so it may hold nothing but what was given out.
        let is_ours = |byte: &u8| byte.is_ascii_hexdigit() || b". ".contains(byte);
        let relayed = head.header(RELAY).filter(|value| value.iter().all(is_ours))?;
        let mut parts = str::from_utf8(relayed).ok()?.split(' ');
        let (token, seconds, id) = (parts.next()?, parts.next()?.parse().ok()?, parts.next()?);
        let challenge = Self::challenge(Reason::Challenged, Duration::from_secs(seconds));
        Some(Self { token: Some(token.into()), ..challenge }.page(id, Some(head), None))
    }

    /// Adds what nginx needs to [ask for a challenge's page](Self::relayed_challenge).
    pub fn with_relay(&self, page: Page, id: &str) -> Page {
        match (&self.token, self.retry_seconds()) {
            (Some(token), Some(wait)) => page.with(RELAY, format!("{token} {wait} {id}")),
            _ => page,
        }
    }

    pub fn by_rule(self, rule: Option<Arc<str>>) -> Self {
        Self { rule, ..self }
    }

    pub fn detail(&self) -> Detail {
        self.detail.as_deref().cloned().unwrap_or_else(|| Detail::Message(self.message.clone()))
    }

    /// Gives the event's id, and not the class or field, which would guide an attacker.
    pub fn page(&self, id: &str, head: Option<&Head<'_>>, own_html: Option<&str>) -> Page {
        let Self { status, ref message, .. } = *self;
        let accept = head.and_then(|head| head.header("accept")).unwrap_or_default();
        let accepts = |kind: &[u8]| memchr::memmem::find(accept, kind).is_some();
        let html = |template: &str, parts: [(&str, &str); 2]| {
            let start = template.replace("{{event}}", id);
            let html = parts.iter().fold(start, |html, (key, text)| html.replace(key, text));
            Page::new(status, Page::HTML, html)
        };
        let page = if let Some(token) = self.token.as_deref().filter(|_| accepts(b"text/html")) {
            let is_form = head.is_some_and(|head| head.method != "GET");
            let form = if is_form { "" } else { "hidden" };
            html(include_str!("challenge.html"), [("{{token}}", token), ("{{form}}", form)])
        } else if accepts(b"text/html") {
            let title = if status == 403 { "Request blocked" } else { reason_phrase(status) };
            let template = own_html.unwrap_or(include_str!("refusal.html"));
            html(template, [("{{title}}", title), ("{{reason}}", message)])
        } else if accepts(b"json") {
            let json = serde_json::json!({ "status": status, "message": message, "event": id });
            Page::new(status, "application/json", json.to_string())
        } else {
            Page::new(
                status,
                Page::TEXT,
                format!("{}: {message}. Event {id}\n", reason_phrase(status)),
            )
        };
        let page = page.with("X-Bartizan-Event", id);
        match self.retry_seconds() {
            Some(seconds) => page.with("Retry-After", seconds.to_string()),
            None => page,
        }
    }

    fn retry_seconds(&self) -> Option<u128> {
        self.retry_after.map(|time| time.as_millis().div_ceil(1000))
    }

    fn challenge(reason: Reason, wait: Duration) -> Self {
        Self::new(reason, 429, "for now, this request is taken only from a browser").lasting(wait)
    }

    fn new(reason: Reason, status: u16, message: impl ToString) -> Self {
        Self {
            reason,
            status,
            rule: None,
            message: message.to_string(),
            detail: None,
            retry_after: None,
            token: None,
        }
    }

    fn because(self, detail: Detail) -> Self {
        Self { detail: Some(Box::new(detail)), ..self }
    }

    fn lasting(self, time: Duration) -> Self {
        Self { retry_after: Some(time), ..self }
    }
}

impl From<Refusal> for Rejection {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Challenged(wait) => {
                Self::challenge(Reason::Challenged, wait.unwrap_or(CHALLENGE_RETRY))
            }
            Refusal::Denied | Refusal::Trapped => {
                Self::new(Reason::Denied, 403, "the site does not accept this request")
            }
            Refusal::Banned(left) => {
                Self::new(Reason::Banned, 403, "this address is refused for a while").lasting(left)
            }
            Refusal::RateLimited(wait) => {
                Self::new(Reason::RateLimited, 429, "there were too many requests like this one")
                    .lasting(wait)
            }
        }
    }
}

impl From<Hold> for Rejection {
    fn from(Hold { cause, left }: Hold) -> Self {
        let reason = if cause.is_guessing() { Reason::Guessing } else { Reason::Scanning };
        let why = match cause {
            Cause::Scanning => "the client sent different attacks, probes or missing paths",
            Cause::Trap => "the client asked for a trap",
            Cause::Guessing => "the client tried many passwords or accounts",
            Cause::AccountGuessed => "many passwords were tried for this account",
        };
        Self::challenge(reason, left).because(Detail::Message(why.into()))
    }
}

impl From<Error> for Rejection {
    fn from(error: Error) -> Self {
        let of = |reason| Self::new(reason, error.status(), &error);
        match &error {
            Error::Malformed(_) => of(Reason::Malformed),
            Error::HeadTooLarge(_) | Error::BodyTooLarge(_) => of(Reason::OverLimit),
            Error::SpoolFull => of(Reason::OverLimit)
                .because(Detail::Message("`server_limits.spool` is used up".into()))
                .lasting(Duration::from_secs(30)),
            Error::SlowClient => of(Reason::Timeout),
            Error::Abandoned => of(Reason::Abandoned),
            Error::Upstream(address, cause) => {
                of(Reason::Upstream).because(Detail::Message(format!("{address}: {cause}")))
            }
            Error::Internal(cause) => {
                of(Reason::Internal).because(Detail::Message(cause.to_string()))
            }
        }
    }
}
