use bartizan_detect::Class;
use bartizan_profile::Anomaly;
use bartizan_request::Exceeded;

use crate::redact;

/// What a request turned out to be.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Clean,
    Attack(Finding),
    /// Nothing was found, but not all of the request could be read.
    OverLimit(Exceeded),
}

/// The span that decided a verdict.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub class: Class,
    pub score: f32,
    /// As [`Field::label`](bartizan_request::Field::label) writes it. The client chose this text.
    pub field: String,
    /// The start of the decoded span, with secrets masked. The client chose this text.
    pub evidence: String,
    pub context: Box<Context>,
}

impl From<&Anomaly> for Finding {
    fn from(anomaly: &Anomaly) -> Self {
        let fields = anomaly.deviations.iter().map(|deviation| redact::label(&deviation.field()));
        let flagged = Vec::from_iter(fields.map(|field| (field, Class::Anomaly)));
        Self {
            class: Class::Anomaly,
            score: anomaly.score(),
            field: flagged.first().map(|(field, _)| field.clone()).unwrap_or_default(),
            evidence: redact::explanation(anomaly),
            context: Box::new(Context { flagged, ..Context::default() }),
        }
    }
}

/// What else explains a finding. The client chose its text, and secrets in it are masked.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Context {
    /// A few characters of the field on each side of the evidence.
    pub before: String,
    pub after: String,
    /// The layers that were taken off the field, outermost first.
    pub decoding: Vec<&'static str>,
    /// Every field and class that was flagged, since an exclusion must cover them all.
    pub flagged: Vec<(String, Class)>,
}
