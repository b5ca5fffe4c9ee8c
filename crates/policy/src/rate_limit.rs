//! What a rate limit allows, and what it counts.

use std::num::NonZeroU32;
use std::time::Duration;

use serde::Deserialize;

use crate::pattern::{FieldPattern, PatternError, split_label};

/// How often some requests may be made.
#[derive(Clone, Debug)]
pub struct Allowance {
    /// The size of a burst.
    pub(crate) requests: NonZeroU32,
    /// The time in which a whole burst is earned again.
    pub(crate) per: Duration,
    /// The same for as long as the rule is, so that a reload forgets no count.
    pub(crate) key: u64,
    /// Each of its values has a count, in place of each client.
    pub(crate) by: Option<Parameter>,
    /// If there are any, only the requests that are answered so count.
    pub(crate) statuses: Vec<Status>,
    /// Whether a request past the limit is challenged, and not refused outright.
    pub(crate) challenges: bool,
}

/// `email`, `query:key` or `body:user.name`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Parameter(pub FieldPattern);

#[derive(Debug, thiserror::Error)]
pub(crate) enum ParameterError {
    #[error("`by` names a parameter: write \"email\", \"query:key\" or \"body:user.name\"")]
    Place,
    #[error(transparent)]
    Pattern(#[from] PatternError),
}

impl TryFrom<String> for Parameter {
    type Error = ParameterError;

    fn try_from(text: String) -> Result<Self, ParameterError> {
        match split_label(&text) {
            ("query" | "body", name) if !name.is_empty() => Ok(Self(text.try_into()?)),
            // Without a place, the names of places are those of parameters.
            _ if !text.contains(':') && !text.is_empty() => {
                Ok(Self(FieldPattern::parameter(&text)?))
            }
            _ => Err(ParameterError::Place),
        }
    }
}

/// The status of an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "toml::Value")]
pub(crate) struct Status(pub u16);

impl TryFrom<toml::Value> for Status {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        match value.as_integer() {
            Some(status @ 100..600) => Ok(Self(status as u16)),
            _ => Err("write a status as 404, and several as [401, 403]"),
        }
    }
}
