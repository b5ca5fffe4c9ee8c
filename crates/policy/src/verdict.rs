use std::sync::Arc;

use bartizan_event::{Class, Context, Finding, mask};
use bartizan_profile::Anomaly;
use bartizan_request::ExtractError;

/// What a request turned out to be.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// All of it was read, and nothing was found.
    Clean,
    /// With the span that scored highest.
    Attack(Finding),
    /// Nothing was found, but not all of the request could be read.
    OverLimit(ExtractError),
    /// Nothing was found, but a denial matched. With its name, if it has one.
    Denied(Option<Arc<str>>),
}

/// An anomaly as a finding, whose evidence is the explanation.
pub fn anomaly_finding(anomaly: &Anomaly) -> Finding {
    let fields = anomaly.deviations.iter().map(|deviation| mask::label(&deviation.field()));
    let flagged = Vec::from_iter(fields.map(|field| (field, Class::Anomaly)));
    // The explanation starts with a parameter's name, which the client chose.
    let name = anomaly.deviations.first().map_or("", |first| &first.name);
    Finding {
        class: Class::Anomaly,
        score: anomaly.score(),
        field: flagged.first().map(|(field, _)| field.clone()).unwrap_or_default(),
        evidence: anomaly.to_string().replacen(name, &mask::whole(name.as_bytes()), 1),
        context: Box::new(Context { flagged, ..Context::default() }),
    }
}
