//! The outcome of one check of a page.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::inventory::Change;
use crate::model::Passage;

/// How a page is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// As before, or changed as it usually changes.
    Ok,
    /// Changed in an unusual way, with no sign of harm.
    Changed,
    /// It looks as before, but what it runs or where it sends data has changed.
    Tampered,
    /// Replaced, or showing something that an attacker added.
    Defaced,
    /// The real page did not come.
    Unreachable,
}

/// Why a page is not `ok`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The page model takes it for a defacement.
    Content,
    /// Next to nothing of the earlier versions is left.
    Replaced,
    /// New text reads like a defacer's message.
    Message,
    /// It redirects to this new host.
    Redirect(String),
    /// A new element covers the page.
    Overlay,
    /// New hidden text holds spam or links to unknown hosts.
    HiddenSpam,
    /// The shield answered with the last good copy.
    Shielded,
    /// Its inventory has changed in these unusual ways.
    Tampered(Vec<Change>),
    /// A release of the site has changed its scripts in these ways.
    Released(Vec<Change>),
    /// It loads scripts or frames from these new hosts. Only release 0.1.0 stored this.
    NewScripts(Vec<String>),
    /// It changed more than it usually does.
    Unusual,
    /// It shows nothing.
    Empty,
    /// It is an error or maintenance page, with a status of success.
    ErrorPage,
    /// It is a bot challenge, such as a CAPTCHA.
    Challenge,
    /// The server answered with this status.
    Status(u16),
    /// No page came, for this reason.
    Failed(String),
}

/// What one check found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// `None` if the page is `ok`.
    pub cause: Option<Cause>,
    /// The text behind it.
    pub passages: Vec<Passage>,
}

impl Verdict {
    /// The changes to the page's inventory that it is about.
    pub fn changes(&self) -> &[Change] {
        match &self.cause {
            Some(Cause::Tampered(changes) | Cause::Released(changes)) => changes,
            _ => &[],
        }
    }

    /// Whether it is about the same thing as `other`, whatever else has changed on the page.
    pub fn is_same_trouble(&self, other: &Self) -> bool {
        match (&self.cause, &other.cause) {
            (Some(Cause::Tampered(a)), Some(Cause::Tampered(b))) => {
                a.iter().map(|it| &it.id).eq(b.iter().map(|it| &it.id))
            }
            (a, b) => {
                let texts = other.passages.iter().map(|it| &it.text);
                a == b && self.passages.iter().map(|it| &it.text).eq(texts)
            }
        }
    }

    /// Whether it is trouble, and yet about a page that could be the right one.
    pub fn is_acceptable(&self) -> bool {
        !self.state().is_good()
            && !matches!(self.cause, Some(Cause::Status(_) | Cause::Failed(_) | Cause::Shielded))
    }

    /// The state that follows from the cause.
    pub fn state(&self) -> State {
        use Cause::*;
        match self.cause {
            None => State::Ok,
            Some(Released(_) | NewScripts(_) | Unusual) => State::Changed,
            Some(Tampered(_)) => State::Tampered,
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
    /// Every state.
    pub const ALL: [Self; 5] =
        [Self::Ok, Self::Changed, Self::Tampered, Self::Defaced, Self::Unreachable];

    /// Whether a baseline may learn from a page in this state.
    pub fn is_good(self) -> bool {
        matches!(self, Self::Ok | Self::Changed)
    }

    /// Whether somebody seems to have attacked the page.
    pub fn is_attacked(self) -> bool {
        matches!(self, Self::Tampered | Self::Defaced)
    }

    /// Its name in JSON, metrics and the database.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Changed => "changed",
            Self::Tampered => "tampered",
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
            Self::Tampered(changes) | Self::Released(changes) => {
                let first = changes.first().map_or("", |change| &change.text);
                match changes.len() {
                    ..=1 => write!(out, "{first}"),
                    2 => write!(out, "{first}; and another change"),
                    count => write!(out, "{first}; and {} other changes", count - 1),
                }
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
