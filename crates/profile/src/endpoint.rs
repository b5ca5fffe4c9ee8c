//! What was learned about one method and route.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;

pub use bartizan_event::EndpointId;
use serde::{Deserialize, Serialize};

use crate::fit::WELL_KNOWN;
use crate::paper::Classifier;
use crate::parameter::Parameter;
use crate::read::name;

/// An exclusion for the operator to consider. Nothing applies it unasked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProposedExclusion {
    /// Where it would apply.
    #[serde(flatten)]
    pub endpoint: EndpointId,
    /// As an exclusion names it: `body:queries[*].sql`.
    pub field: String,
    /// The classes of attack that the detector reported there.
    pub classes: Vec<String>,
    /// The clients that it would have let through; requests, if the source named no clients.
    pub clients: u32,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Endpoint {
    pub id: EndpointId,
    pub requests: u64,
    /// `None` if the source named no clients.
    pub clients: Option<u64>,
    /// Whether enough was seen to judge its parameters.
    pub is_ready: bool,
    /// Whether it was ready before its site was relearned.
    #[serde(default)]
    pub was_ready: bool,
    /// The requests that count, which are at most ten from each client. Profiles of the first
    /// release do not say.
    #[serde(default)]
    pub evidence: Option<u32>,
    /// The bits of [`spelling`](crate::read::path::spelling) that are normal.
    pub spellings: u8,
    /// The route's wildcards, each with its place among the segments.
    pub wildcards: Vec<(usize, Parameter)>,
    pub query: Part,
    pub body: Part,
    pub classifier: Option<Classifier>,
    /// Requests checked since the profile was loaded.
    #[serde(skip)]
    pub checked: AtomicU64,
    #[serde(skip)]
    pub index: OnceLock<Index>,
}

/// The query or the body.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Part {
    /// Whether the source showed it at all.
    pub is_shown: bool,
    /// Whether new names had stopped turning up.
    pub is_closed: bool,
    pub parameters: Vec<Parameter>,
}

/// What a check needs of an endpoint, laid out for few cache misses.
#[derive(Debug, Default)]
pub(crate) struct Index {
    /// By name, each parameter's place in its part.
    pub places: ahash::HashMap<u64, u32>,
    /// For the query and the body, a bit for each of the first parameters that is always there.
    pub required: [u128; 2],
}

impl Endpoint {
    pub fn part(&self, in_body: bool) -> &Part {
        if in_body { &self.body } else { &self.query }
    }

    /// Whether its requests are checked for breaches.
    pub fn is_guarded(&self) -> bool {
        self.is_ready || self.was_ready
    }

    pub fn evidence(&self) -> u32 {
        self.evidence.unwrap_or(self.requests.try_into().unwrap_or(u32::MAX))
    }

    pub fn is_well_known(&self) -> bool {
        self.evidence() >= WELL_KNOWN
    }

    /// The parameter with this normalised name, and its place in its part.
    #[inline]
    pub fn parameter(&self, in_body: bool, name: &[u8]) -> Option<(u32, &Parameter)> {
        let places = &self.index().places;
        let at = *places.get(&name::key(in_body, name)).or_else(|| {
            // A name that is not UTF-8 is stored as it prints.
            let printed = (!name.is_ascii()).then(|| String::from_utf8_lossy(name))?;
            places.get(&name::key(in_body, printed.as_bytes()))
        })?;
        Some((at, &self.part(in_body).parameters[at as usize]))
    }

    /// The path's wildcards, then the query's and the body's parameters, each with its label.
    pub fn fields(&self) -> impl Iterator<Item = (String, &Parameter)> {
        let wildcards = self.wildcards.iter().map(|(_, wildcard)| ("path", wildcard));
        let query = self.query.parameters.iter().map(|one| ("query", one));
        let all =
            wildcards.chain(query).chain(self.body.parameters.iter().map(|one| ("body", one)));
        all.map(|(place, parameter)| (format!("{place}:{}", parameter.name), parameter))
    }

    pub fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let mut index = Index::default();
            for in_body in [false, true] {
                for (place, parameter) in (0..).zip(&self.part(in_body).parameters) {
                    let of_name = || name::key(in_body, parameter.name.as_bytes());
                    index.places.insert(parameter.key.unwrap_or_else(of_name), place);
                    let bit = u128::from(parameter.is_required).checked_shl(place).unwrap_or(0);
                    index.required[usize::from(in_body)] |= bit;
                }
            }
            index
        })
    }
}

/// A copy is made to be changed, so it has no index yet.
impl Clone for Endpoint {
    fn clone(&self) -> Self {
        Self {
            id: self.id.clone(),
            wildcards: self.wildcards.clone(),
            query: self.query.clone(),
            body: self.body.clone(),
            classifier: self.classifier.clone(),
            checked: 0.into(),
            index: OnceLock::new(),
            ..*self
        }
    }
}
