use std::fmt::Display;
use std::io;
use std::time::Duration;

use bartizan_policy::{Finding, Verdict};

use crate::http::Malformed;

/// Why a request is refused, or would be but for monitor mode.
#[derive(Debug)]
pub struct Objection {
    pub reason: Reason,
    pub status: u16,
    /// For the client. It holds nothing that the client wrote.
    pub message: String,
    /// For the operator alone.
    pub cause: Option<String>,
    pub finding: Option<Box<Finding>>,
    pub retry_after: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Attack,
    Anomaly,
    OverLimit,
    Denied,
    Banned,
    RateLimited,
    Malformed,
    Timeout,
    UnknownSite,
    /// The client left before its request was whole, as when an upload is cancelled.
    Abandoned,
    /// The application's fault.
    Upstream,
    /// Our own fault.
    Internal,
}

impl Reason {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Attack => "attack",
            Self::Anomaly => "anomaly",
            Self::OverLimit => "over_limit",
            Self::Denied => "denied",
            Self::Banned => "banned",
            Self::RateLimited => "rate_limited",
            Self::Malformed => "malformed",
            Self::Timeout => "timeout",
            Self::UnknownSite => "unknown_site",
            Self::Abandoned => "abandoned",
            Self::Upstream => "upstream",
            Self::Internal => "internal",
        }
    }
}

impl Objection {
    pub fn of_verdict(verdict: Verdict) -> Option<Self> {
        match verdict {
            Verdict::Clean => None,
            Verdict::OverLimit(limit) => Some(Self::new(Reason::OverLimit, limit.status(), limit)),
            Verdict::Attack(finding) => Some(Self {
                finding: Some(Box::new(finding)),
                ..Self::new(Reason::Attack, 403, "the request looked like an attack")
            }),
        }
    }

    pub fn anomaly(finding: Finding) -> Self {
        Self {
            finding: Some(Box::new(finding)),
            ..Self::new(Reason::Anomaly, 403, "the request was unlike those that this page takes")
        }
    }

    pub fn head_over(limit: u64) -> Self {
        Self::new(
            Reason::OverLimit,
            431,
            format_args!("the address and headers exceed {limit} bytes"),
        )
    }

    pub fn body_over(limit: u64) -> Self {
        Self::new(Reason::OverLimit, 413, format_args!("the body exceeds {limit} bytes"))
    }

    pub fn spool_full() -> Self {
        Self::new(Reason::OverLimit, 413, "there is no room for the body at the moment")
            .because("`server_limits.spool` is used up")
            .lasting(Duration::from_secs(30))
    }

    pub fn denied() -> Self {
        Self::new(Reason::Denied, 403, "the site does not accept this request")
    }

    pub fn banned(left: Duration) -> Self {
        Self::new(Reason::Banned, 403, "this address is refused for a while").lasting(left)
    }

    pub fn rate_limited(wait: Duration) -> Self {
        Self::new(Reason::RateLimited, 429, "this address sent too many requests").lasting(wait)
    }

    pub fn slow_client() -> Self {
        Self::new(Reason::Timeout, 408, "the request took too long to arrive")
    }

    pub fn cut_short() -> Self {
        Self::new(Reason::Abandoned, 400, "the request ended early")
    }

    pub fn unknown_site() -> Self {
        Self::new(Reason::UnknownSite, 421, "no site has this host and path")
    }

    pub fn upstream(address: impl Display, error: &io::Error) -> Self {
        let status = if error.kind() == io::ErrorKind::TimedOut { 504 } else { 502 };
        Self::new(Reason::Upstream, status, "the application did not answer")
            .because(format_args!("{address}: {error}"))
    }

    pub fn internal(cause: impl Display) -> Self {
        Self::new(Reason::Internal, 503, "the request could not be checked").because(cause)
    }

    fn new(reason: Reason, status: u16, message: impl Display) -> Self {
        let message = message.to_string();
        Self { reason, status, message, cause: None, finding: None, retry_after: None }
    }

    fn because(self, cause: impl Display) -> Self {
        Self { cause: Some(cause.to_string()), ..self }
    }

    fn lasting(self, time: Duration) -> Self {
        Self { retry_after: Some(time), ..self }
    }
}

impl From<Malformed> for Objection {
    fn from(Malformed(what): Malformed) -> Self {
        Self::new(Reason::Malformed, 400, what)
    }
}
