//! The requests under one proposal. A scanner makes very many of these, so each stays small.

use std::collections::HashMap;

use bartizan_policy::Proposal;

use crate::event::json;

/// What is flagged alike on this many routes gets one proposal for them all.
const MANY_ROUTES: usize = 3;

/// A number for each client, from 0.
pub(super) type Clients = HashMap<String, usize>;

type Row = (String, String, i64, i64, i64, String, String, i64);

pub(super) struct Count {
    pub site: String,
    /// A proposal as JSON, or else the kind of the events.
    rule: String,
    /// The proposals that it could be merged into.
    wider: Vec<String>,
    /// No field decided, but a limit or a denial.
    pub is_by_setting: bool,
    pub requests: u64,
    pub accepted: u64,
    pub rejected: u64,
    pub clients: Vec<usize>,
    /// An event's id.
    pub example: String,
}

impl Count {
    pub fn read(row: Row, known: &mut Clients) -> Self {
        let (site, rule, requests, accepted, rejected, example, clients, findings) = row;
        let [requests, accepted, rejected] = [requests, accepted, rejected].map(i64::cast_unsigned);
        let clients = Vec::from_iter(clients.split(' ').map(|client| {
            let next = known.len();
            *known.entry(client.to_owned()).or_insert(next)
        }));
        let (wider, is_by_setting) = (Vec::new(), findings == 0);
        Self { site, rule, wider, is_by_setting, requests, accepted, rejected, clients, example }
    }

    pub fn has_rule(&self) -> bool {
        self.rule.starts_with('{')
    }

    pub fn rule(&self) -> Option<Proposal> {
        serde_json::from_str(&self.rule).ok()
    }

    pub fn widening_to(self, wider: &[Proposal]) -> Self {
        Self { wider: wider.iter().map(json).collect(), ..self }
    }

    fn add(&mut self, other: Self) {
        self.requests += other.requests;
        self.accepted += other.accepted;
        self.rejected += other.rejected;
        self.clients.extend(other.clients);
    }
}

/// Afterwards each count names a client once.
pub(super) fn merge_routes(counts: Vec<Count>) -> Vec<Count> {
    let mut routes = HashMap::<_, usize>::new();
    for count in &counts {
        for wider in &count.wider {
            *routes.entry((count.site.clone(), wider.clone())).or_default() += 1;
        }
    }
    let (mut merged, mut places) = (Vec::<Count>::with_capacity(counts.len()), HashMap::new());
    for count in counts {
        let mut keys = count.wider.iter().map(|wider| (count.site.clone(), wider.clone()));
        match keys.find(|key| routes[key] >= MANY_ROUTES) {
            None => merged.push(count),
            Some(key) => match places.get(&key) {
                Some(&at) => Count::add(&mut merged[at], count),
                None => {
                    places.insert(key.clone(), merged.len());
                    merged.push(Count { rule: key.1, ..count });
                }
            },
        }
    }
    for count in &mut merged {
        count.clients.sort_unstable();
        count.clients.dedup();
    }
    merged
}
