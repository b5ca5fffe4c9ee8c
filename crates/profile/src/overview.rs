//! A profile as people read it. Routes and names came from clients: show them as text.

use std::cmp::Reverse;

use serde::Serialize;

use crate::endpoint::Endpoint;
use crate::forget::character_names;
use crate::parameter::Parameter;
use crate::{CheckView, EndpointId, Profile, ProposedExclusion, progress};

/// One site of a profile.
#[derive(Clone, Debug, Serialize)]
pub struct SiteView {
    /// Empty if the source named no host.
    pub site: String,
    /// How many requests the sample held.
    pub requests: u64,
    /// The share of them whose path nobody else asked for.
    pub new_paths: f64,
    /// The busiest first.
    pub endpoints: Vec<EndpointView>,
    /// Exclusions for the operator to consider.
    pub exclusions: Vec<ProposedExclusion>,
}

/// One endpoint of a site.
#[derive(Clone, Debug, Serialize)]
pub struct EndpointView {
    /// Its site, method and route.
    #[serde(flatten)]
    pub id: EndpointId,
    /// Whether enough was seen to judge its parameters.
    pub ready: bool,
    /// How many requests the sample held.
    pub requests: u64,
    /// How many clients sent them. `None` if the source named no clients.
    pub clients: Option<u64>,
    /// Of `query` and `body`, those that the source showed.
    pub shown: Vec<&'static str>,
    /// Of `query` and `body`, those where a new name is an anomaly.
    pub closed: Vec<&'static str>,
    /// Whether labelled attacks trained an SVM for it.
    pub has_svm: bool,
    /// The path's wildcards, then the query's and the body's parameters.
    pub parameters: Vec<ParameterView>,
    /// The active checks, and then those that wait.
    pub checks: Vec<CheckView>,
}

/// One parameter of an endpoint.
#[derive(Clone, Debug, Serialize)]
pub struct ParameterView {
    /// Such as `query:page`.
    pub field: String,
    /// Such as "2 to 4 digits".
    pub learned: String,
    /// What its values were made of, such as `digits` and `-`.
    pub characters: Vec<String>,
    /// The share of requests that had it.
    pub presence: f32,
    /// Whether leaving it out is an anomaly.
    pub required: bool,
    /// False if it was too rare or too varied for any value to be an anomaly.
    pub judged: bool,
}

impl Profile {
    /// Every site, by name.
    pub fn overview(&self) -> Vec<SiteView> {
        let views = self.sites.iter().map(|(name, site)| {
            let mut endpoints: Vec<_> = site.root.all_endpoints().into_iter().map(view).collect();
            endpoints.sort_by_key(|endpoint| Reverse(endpoint.requests));
            SiteView {
                site: name.to_string(),
                requests: site.requests,
                new_paths: site.new_paths,
                endpoints,
                exclusions: site.exclusions.clone(),
            }
        });
        views.collect()
    }
}

impl EndpointView {
    /// How many of its checks wait for nothing.
    pub fn active_checks(&self) -> usize {
        self.checks.iter().filter(|check| check.waits_for.is_none()).count()
    }
}

fn view(endpoint: &Endpoint) -> EndpointView {
    let parts = [("query", &endpoint.query), ("body", &endpoint.body)];
    let describe = |(field, parameter): (String, &Parameter)| ParameterView {
        field,
        learned: parameter.describe(),
        characters: character_names(parameter.seen_characters),
        presence: parameter.presence,
        required: parameter.is_required,
        judged: endpoint.is_ready && parameter.is_judged(),
    };
    EndpointView {
        id: endpoint.id.clone(),
        ready: endpoint.is_ready,
        requests: endpoint.requests,
        clients: endpoint.clients,
        shown: parts.iter().filter(|(_, part)| part.is_shown).map(|(place, _)| *place).collect(),
        closed: parts
            .iter()
            .filter(|(_, part)| endpoint.is_ready && part.is_closed)
            .map(|(place, _)| *place)
            .collect(),
        has_svm: endpoint.classifier.is_some(),
        parameters: endpoint.fields().map(describe).collect(),
        checks: progress::checks(endpoint),
    }
}
