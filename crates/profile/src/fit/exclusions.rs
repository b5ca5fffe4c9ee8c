//! Finds the fields in which a site's own users send what the detector takes for attacks.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Group, Seen, novelty};
use crate::EndpointId;
use crate::read::shape::SENSITIVE;

/// The clients, and the different texts, that it takes.
const MANY: u32 = 5;

/// An exclusion for the operator to consider. Nothing applies it unasked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProposedExclusion {
    #[serde(flatten)]
    pub endpoint: EndpointId,
    /// As an exclusion names it: `body:queries[*].sql`.
    pub field: String,
    pub classes: Vec<String>,
    /// The clients that it would have let through; requests, if the source named no clients.
    pub clients: u32,
}

/// A botnet is many clients too. So most of the endpoint's users must send such text, or some must
/// send code-like text there that the detector passed.
pub(super) fn propose(endpoint: &EndpointId, group: &Group<'_>) -> Vec<ProposedExclusion> {
    let flagged = Group(group.flagged().copied().collect());
    let by_field =
        flagged.split(|seen| seen.observation.flag.as_ref().map(|flag| flag.field.as_str()));
    let users = novelty::support(group.witnesses());
    let proposals = by_field.into_iter().filter_map(|(field, Group(requests))| {
        let (place, name) =
            field?.split_once(':').filter(|(place, _)| matches!(*place, "query" | "body"))?;
        let flags = || requests.iter().flat_map(|seen| &seen.observation.flag);
        let texts: BTreeSet<u16> = flags().map(|flag| flag.text).collect();
        let clients = novelty::support(requests.iter().map(|seen| seen.witness));
        let sends_code = |seen: &&Seen<'_>| {
            seen.observation.values.iter().any(|value| {
                let is_field = value.in_body == (place == "body")
                    && seen.observation.name_of(value) == name.as_bytes();
                is_field && value.shape.traits.characters & SENSITIVE != 0
            })
        };
        let coders = novelty::support(group.normal().filter(sends_code).map(|seen| seen.witness));
        let is_usual = users > 0 && clients >= users || coders >= MANY.max(users / 10);
        // Where no request was ever clean, only the site's own answer says that the page is real.
        let is_served = users == 0
            && requests.iter().all(|seen| matches!(seen.observation.status, Some(200..300)));
        let is_varied = texts.len() >= MANY as usize;
        let classes: BTreeSet<&str> = flags().map(|flag| flag.class.as_str()).collect();
        (clients >= MANY && is_varied && (is_usual || is_served)).then(|| ProposedExclusion {
            endpoint: endpoint.clone(),
            field: format!("{place}:{name}"),
            classes: classes.into_iter().map(str::to_owned).collect(),
            clients,
        })
    });
    proposals.collect()
}
