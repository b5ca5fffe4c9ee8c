use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Passage;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// As before, or changed as it usually changes.
    Ok,
    /// Changed in an unusual way, with no sign of harm.
    Changed,
    Defaced,
    Unreachable,
}

/// Why a page is not `ok`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Content,
    Replaced,
    Message,
    Redirect(String),
    Overlay,
    HiddenSpam,
    /// The firewall before it answered with the last good copy.
    Shielded,
    NewScripts(Vec<String>),
    Unusual,
    Empty,
    ErrorPage,
    Challenge,
    Status(u16),
    /// No page came, for this reason.
    Failed(String),
}

/// What one check found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub cause: Option<Cause>,
    /// The text behind it.
    pub passages: Vec<Passage>,
}

impl Verdict {
    pub fn state(&self) -> State {
        use Cause::*;
        match self.cause {
            None => State::Ok,
            Some(NewScripts(_) | Unusual) => State::Changed,
            Some(Content | Replaced | Message | Redirect(_) | Overlay | HiddenSpam | Shielded) => {
                State::Defaced
            }
            Some(Empty | ErrorPage | Challenge | Status(_) | Failed(_)) => State::Unreachable,
        }
    }
}

impl From<Cause> for Verdict {
    fn from(cause: Cause) -> Self {
        Self { cause: Some(cause), passages: Vec::new() }
    }
}

impl State {
    pub const ALL: [Self; 4] = [Self::Ok, Self::Changed, Self::Defaced, Self::Unreachable];

    /// Whether a baseline may learn from a page in this state.
    pub fn is_good(self) -> bool {
        matches!(self, Self::Ok | Self::Changed)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Changed => "changed",
            Self::Defaced => "defaced",
            Self::Unreachable => "unreachable",
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Content => write!(out, "it reads like a defacement"),
            Self::Replaced => write!(out, "another page has replaced it"),
            Self::Message => write!(out, "a defacer's message was added"),
            Self::Redirect(host) => write!(out, "it now sends visitors to {host}"),
            Self::Overlay => write!(out, "a new element covers the whole page"),
            Self::HiddenSpam => write!(out, "hidden spam was added"),
            Self::Shielded => write!(out, "the shield is serving the last good copy"),
            Self::NewScripts(hosts) => {
                write!(out, "a new script or frame from {}", hosts.join(", "))
            }
            Self::Unusual => write!(out, "it changed more than it usually does"),
            Self::Empty => write!(out, "the page is empty"),
            Self::ErrorPage => write!(out, "it is an error or maintenance page"),
            Self::Challenge => write!(out, "it is a challenge for robots"),
            Self::Status(status) => write!(out, "the server answered {status}"),
            Self::Failed(reason) => write!(out, "{reason}"),
        }
    }
}
