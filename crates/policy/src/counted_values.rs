//! The values by which rate limits count, as one request gives them.

use std::sync::Arc;

use bartizan_request::Place;

use crate::matcher::Matches;
use crate::rate_limit::Parameter;
use crate::table::digest;
use crate::{Action, Rule};

/// Values of one parameter that are counted in one request. Further ones share one count.
const MOST_VALUES: usize = 16;

/// Hashes of the values by which one request's rate limits count.
#[derive(Debug, Default)]
pub struct CountedValues(Vec<(Arc<Rule>, Vec<u64>)>);

impl CountedValues {
    /// Ready for the rules that have matched, or still may.
    pub(crate) fn for_rules(rules: &Matches<Rule>) -> Self {
        let all = rules.matched.iter().chain(rules.waiting());
        let counting = all.filter(|rule| rule.counts_by().is_some());
        Self(counting.map(|rule| (Arc::clone(rule), Vec::new())).collect())
    }

    pub(crate) fn parameter(&mut self, place: Place, name: &[u8], value: &[u8]) {
        for (rule, values) in &mut self.0 {
            if values.len() <= MOST_VALUES
                && rule.counts_by().is_some_and(|by| by.0.covers(place.as_str(), name))
            {
                // Applications take `Ann@example.com ` for the same account as `ann@example.com`.
                let folded = || digest(value.trim_ascii().to_ascii_lowercase());
                let value = if values.len() < MOST_VALUES { folded() } else { 0 };
                values.extend((!values.contains(&value)).then_some(value));
            }
        }
    }

    pub(crate) fn of(&self, rule: &Rule) -> &[u64] {
        let own = self.0.iter().find(|(known, _)| std::ptr::eq(&**known, rule));
        own.map_or(&[], |(_, values)| values)
    }
}

impl Rule {
    /// The parameter that must be read before this rule can act.
    pub(crate) fn counts_by(&self) -> Option<&Parameter> {
        match &self.action {
            Action::Limit(allowance) => allowance.by.as_ref(),
            _ => None,
        }
    }
}
