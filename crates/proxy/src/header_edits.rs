//! Headers that the operator sets or removes.

use std::collections::BTreeMap;

use bartizan_request::is_same_header;
use http::{HeaderName, HeaderValue};

use crate::http::{Header, Kind};

/// Changes to the headers of a request or an answer.
#[derive(Clone, Debug, Default)]
pub struct HeaderEdits {
    set: Vec<(String, String)>,
    remove: Vec<String>,
}

/// A header that cannot be set or removed.
#[derive(Debug, thiserror::Error)]
pub enum InvalidEdit {
    /// With its name.
    #[error("the header {0:?} has a character that HTTP does not allow in its name or value")]
    Syntax(String),
    /// With its name.
    #[error("the header {0:?} says how a message is framed or read, so it cannot be changed")]
    Framing(String),
}

impl HeaderEdits {
    /// A header in `set` replaces any that has its name.
    pub fn new(set: BTreeMap<String, String>, remove: Vec<String>) -> Result<Self, InvalidEdit> {
        let removed = remove.iter().map(|name| (name, ""));
        for (name, value) in set.iter().map(|(name, value)| (name, value.as_str())).chain(removed) {
            if name.parse::<HeaderName>().is_err() || value.parse::<HeaderValue>().is_err() {
                return Err(InvalidEdit::Syntax(name.clone()));
            }
            let header = Header::new(name, b"");
            if header.is_hop_by_hop() || matches!(header.kind, Kind::ContentLength | Kind::Content)
            {
                return Err(InvalidEdit::Framing(name.clone()));
            }
        }
        Ok(Self { set: set.into_iter().collect(), remove })
    }

    /// These changes, and then `later`.
    pub fn then(&self, later: &Self) -> Self {
        let kept = self.set.iter().filter(|(name, _)| !later.drops(name));
        let set = kept.chain(&later.set).cloned().collect();
        Self { set, remove: [&self.remove[..], &later.remove].concat() }
    }

    /// Whether a header of this name is removed or replaced. So is a twin such as `X_User` for
    /// `X-User`, since CGI servers read both as one.
    pub(crate) fn drops(&self, name: &str) -> bool {
        let mut names = self.set.iter().map(|(name, _)| name).chain(&self.remove);
        names.any(|own| is_same_header(own.as_bytes(), name.as_bytes()))
    }

    pub(crate) fn added(&self) -> impl Iterator<Item = Header<'_>> {
        self.set.iter().map(|(name, value)| Header::new(name, value.as_bytes()))
    }

    pub(crate) fn apply<'a>(&'a self, headers: &mut Vec<Header<'a>>) {
        if !(self.set.is_empty() && self.remove.is_empty()) {
            headers.retain(|header| !self.drops(header.name));
            headers.extend(self.added());
        }
    }
}
