use std::fmt;
use std::sync::Arc;

use bartizan_request::{Field, Place};
use memchr::memmem;

use crate::EndpointId;
use crate::read::shape::{CONTROL, marks};

/// How one request departs from its site's profile.
#[derive(Clone, Debug, PartialEq)]
pub struct Anomaly {
    pub site: Arc<str>,
    /// The ready endpoint that the request was for. `None` if there is none, as for an unknown path.
    pub endpoint: Option<EndpointId>,
    /// Never empty; the gravest is first.
    pub deviations: Vec<Deviation>,
    /// How many requests that endpoint has checked.
    pub(crate) checked: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Deviation {
    pub feature: Feature,
    pub likely: Likely,
    pub place: Place,
    /// The parameter, with indexes and tokens as `*`. The client may have chosen this text.
    pub name: String,
    /// A sentence that starts with the name, if there is one, and holds no value.
    pub explanation: String,
    /// Equal for deviations that one change to the site would explain.
    pub(crate) cause: u64,
}

/// The paper's six features of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Feature {
    /// The path, the method and the parameters' names.
    Identifier,
    Length,
    Count,
    Encoding,
    SensitiveCharacters,
    Type,
}

/// What a deviation suggests, from the gravest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likely {
    CrossSiteScripting,
    SqlInjection,
    CommandInjection,
    Traversal,
    HeaderInjection,
    Overflow,
    LeftoverProbe,
    Probe,
    Tampering,
}

impl Anomaly {
    /// The field of the gravest deviation, such as `body:price`.
    pub fn field(&self) -> String {
        self.deviations.first().map(|first| first.field().label()).unwrap_or_default()
    }

    /// From a half up, with the number of deviations. It ranks anomalies, and is no probability.
    pub fn score(&self) -> f32 {
        1.0 - 0.5 / self.deviations.len() as f32
    }

    /// The features that fired, each once.
    pub fn features(&self) -> Vec<Feature> {
        let fired = |feature: &Feature| self.deviations.iter().any(|one| one.feature == *feature);
        Feature::ALL.into_iter().filter(fired).collect()
    }
}

/// The explanation, then the features and the likely attack in brackets.
impl fmt::Display for Anomaly {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((first, rest)) = self.deviations.split_first() else { return Ok(()) };
        out.write_str(&first.explanation)?;
        if !rest.is_empty() {
            write!(out, "; and {} more", rest.len())?;
        }
        let features: Vec<_> = self.features().into_iter().map(Feature::as_str).collect();
        write!(out, " ({}: likely {})", features.join(", "), first.likely.as_str())
    }
}

impl Deviation {
    /// The field that it is about, without a text, for exclusions to match.
    pub fn field(&self) -> Field<'_> {
        Field { place: self.place, name: self.name.as_bytes(), ..Field::of_value(b"") }
    }
}

impl Feature {
    pub const ALL: [Self; 6] = [
        Self::Identifier,
        Self::Length,
        Self::Count,
        Self::Encoding,
        Self::SensitiveCharacters,
        Self::Type,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Identifier => "identifier",
            Self::Length => "length",
            Self::Count => "parameter count",
            Self::Encoding => "encoding",
            Self::SensitiveCharacters => "sensitive characters",
            Self::Type => "parameter type",
        }
    }
}

impl Likely {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::CrossSiteScripting => "cross-site scripting",
            Self::SqlInjection => "SQL injection",
            Self::CommandInjection => "command injection",
            Self::Traversal => "path traversal",
            Self::HeaderInjection => "header injection",
            Self::Overflow => "buffer overflow",
            Self::LeftoverProbe => "a probe for a backup file",
            Self::Probe => "a probe",
            Self::Tampering => "parameter tampering",
        }
    }

    /// `unseen` are the characters that the parameter never had.
    pub(crate) fn of_value(value: &[u8], unseen: u64, is_huge: bool) -> Self {
        let has = |texts: &[&[u8]]| texts.iter().any(|text| memmem::find(value, text).is_some());
        match unseen {
            _ if unseen & marks(b"<>") != 0 => Self::CrossSiteScripting,
            _ if unseen & marks(b"'\"") != 0 => Self::SqlInjection,
            _ if unseen & marks(b";`|") != 0 => Self::CommandInjection,
            _ if has(&[b"../", b"..\\"]) => Self::Traversal,
            _ if unseen & (CONTROL | marks(b"%")) != 0 && has(&[b"\n", b"%0A", b"%0a"]) => {
                Self::HeaderInjection
            }
            _ if is_huge => Self::Overflow,
            _ => Self::Tampering,
        }
    }
}
