//! Rules: which requests, and what is done about them.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::num::NonZeroU32;
use std::sync::Arc;

use bartizan_event::{Class, Context, Finding};
use bartizan_values::{List, Period};
use serde::Deserialize;

use crate::bias::Bias;
use crate::matcher::Matcher;
use crate::matcher::keys::{Keys, table_with_keys};
use crate::rate_limit::{Parameter, Status};
use crate::{Allowance, Clients, Mode};

/// What is done about the requests that match something.
#[derive(Clone, Debug)]
pub struct Rule {
    /// Its events and metrics carry it.
    pub name: Option<Arc<str>>,
    /// [`Mode::Monitor`] only records what it would do, even on a site that blocks.
    pub mode: Mode,
    /// What it does.
    pub action: Action,
    /// Its keys, as the configuration file has them.
    pub text: Arc<str>,
    pub(crate) matcher: Matcher,
}

/// What a [`Rule`] does. Of the rules that a request matches, denials act first.
#[derive(Clone, Debug)]
pub enum Action {
    /// Refuses the request, whatever it holds.
    Deny,
    /// Refuses the request, and holds its client as if it were scanning.
    Trap,
    /// Challenges the request, unless it shows a pass.
    Challenge,
    /// Refuses the request if its client has made too many like it.
    Limit(Allowance),
    /// Takes the request for the exploit that this describes, unless an exclusion covers it.
    Patch(String),
}

impl Rule {
    /// Every rule but an exclusion tightens the firewall, so any reading of a request can match it.
    pub(crate) fn new(keys: Keys, name: Option<String>, mode: Mode, action: Action) -> Self {
        Self {
            name: name.map(Into::into),
            mode,
            action,
            text: Arc::default(),
            matcher: keys.condition(Bias::Possibly).into(),
        }
    }

    /// What its hits are counted under.
    pub fn id(&self) -> &Arc<str> {
        self.name.as_ref().unwrap_or(&self.text)
    }

    /// Whether all that it can do is challenge a request, so that it leaves one with a pass alone.
    pub fn only_challenges(&self) -> bool {
        matches!(self.action, Action::Challenge | Action::Limit(Allowance { challenges: true, .. }))
    }

    /// The sets of clients that it names.
    pub fn clients(&self) -> impl Iterator<Item = &Clients> {
        self.matcher.clients()
    }

    /// What a virtual patch reports. Its field is `rule:NAME`, by which an exclusion names it.
    pub fn finding(&self) -> Option<Finding> {
        let Action::Patch(description) = &self.action else { return None };
        let field = format!("{}:{}", Finding::RULE, self.name.as_deref()?);
        let context =
            Context { flagged: vec![(field.clone(), Class::Exploit)], ..Context::default() };
        let (evidence, context) = (description.clone(), Box::new(context));
        Some(Finding { class: Class::Exploit, score: 1.0, field, evidence, context })
    }
}

impl AsRef<Matcher> for Rule {
    fn as_ref(&self) -> &Matcher {
        &self.matcher
    }
}

/// A `[[deny]]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "DenialTable")]
pub struct Denial(pub Rule);

table_with_keys! {
    struct DenialTable {
        name: Option<String>,
        #[serde(default)]
        mode: Mode,
        #[serde(default)]
        action: DenialAction,
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum DenialAction {
    #[default]
    Block,
    Challenge,
    Trap,
}

impl From<DenialTable> for Denial {
    fn from(mut table: DenialTable) -> Self {
        let action = match table.action {
            DenialAction::Block => Action::Deny,
            DenialAction::Challenge => Action::Challenge,
            DenialAction::Trap => Action::Trap,
        };
        Self(Rule::new(table.keys(), table.name, table.mode, action))
    }
}

impl Denial {
    /// Why it must not be used, although each of its keys can be read.
    pub fn problem(&self) -> Option<&'static str> {
        (self.0.matcher.is_unconditional() && !matches!(self.0.action, Action::Challenge))
            .then_some("this would deny every request: give it `clients`, a `route` or a `method`")
    }
}

/// A `[[rate_limit]]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "RateLimitTable")]
pub struct RateLimit(pub Rule);

table_with_keys! {
    struct RateLimitTable {
        name: Option<String>,
        #[serde(default)]
        mode: Mode,
        requests: NonZeroU32,
        per: Period,
        by: Option<Parameter>,
        #[serde(default, alias = "status")]
        statuses: List<Status>,
        #[serde(default)]
        action: LimitAction,
    }
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum LimitAction {
    #[default]
    Block,
    Challenge,
}

impl From<RateLimitTable> for RateLimit {
    fn from(mut table: RateLimitTable) -> Self {
        let allowance = Allowance {
            requests: table.requests,
            per: table.per.0,
            key: 0,
            by: table.by.take(),
            statuses: table.statuses.to_vec(),
            challenges: table.action == LimitAction::Challenge,
        };
        Self(Rule::new(table.keys(), table.name, table.mode, Action::Limit(allowance)))
    }
}

impl RateLimit {
    /// The rule, with counts of its own. `site` is empty for a rule of every site.
    pub fn counted_for(&self, site: &str) -> Rule {
        let (mut rule, mut hasher) = (self.0.clone(), DefaultHasher::new());
        // A compiled pattern has no hash, but prints as it was written.
        (site, format!("{rule:?}")).hash(&mut hasher);
        if let Action::Limit(allowance) = &mut rule.action {
            allowance.key = hasher.finish();
        }
        rule
    }
}
