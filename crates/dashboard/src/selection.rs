//! The events that a page is about, as its address names them.

use std::collections::BTreeMap;
use std::str::FromStr;

use bartizan_event::{Outcome, Time};
use bartizan_policy::{Proposal, typed_endpoint};
use bartizan_server::exclusions;
use bartizan_store::{Filter, Period, Subnet};
use serde::Deserialize;

use crate::chart::Range;
use crate::params::query_of;
use crate::{Failure, words};

/// Each filter's key and its label.
const FILTERS: [(&str, &str); 11] = [
    ("range", "Period"),
    ("since", "From"),
    ("until", "To"),
    ("site", "Site"),
    ("endpoint", "Endpoint"),
    ("client", "Client"),
    ("outcome", "Outcome"),
    ("class", "Class"),
    ("rule", "Rule"),
    ("covers", "Covered by"),
    ("q", "Text"),
];
/// So many of the first go along with every link.
const SCOPE: usize = 6;
const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

/// Each value that was given, as text. An empty one does not narrow the search.
#[derive(Clone, Default, Deserialize)]
#[serde(from = "BTreeMap<String, String>")]
pub struct Selection(BTreeMap<String, String>);

/// One filter, as a page shows it.
pub struct Chip {
    pub key: &'static str,
    pub label: &'static str,
    pub value: String,
}

impl From<BTreeMap<String, String>> for Selection {
    fn from(given: BTreeMap<String, String>) -> Self {
        let mut this = given.iter().fold(Self::default(), |all, (key, value)| all.with(key, value));
        if this.has("since") || this.has("until") {
            this = this.with("range", "");
        }
        // An address or a request in the search box takes the place of any other filter of its kind.
        let typed = this.get("q");
        let is_request =
            typed.split_once(" /").is_some_and(|(method, _)| METHODS.contains(&method));
        match typed.parse::<Subnet>() {
            Ok(client) => this.with("q", "").with("client", client),
            Err(_) if is_request => this.with("q", "").with("endpoint", typed),
            Err(_) => this,
        }
    }
}

impl Selection {
    /// The events of which an exclusion drops a finding.
    pub fn covered_by(site: Option<&str>, rule: &Proposal) -> Self {
        let rule = serde_json::to_string(rule).unwrap_or_default();
        Self::default().with("site", site.unwrap_or_default()).with("covers", rule)
    }

    /// Empty if it was not given.
    pub fn get(&self, key: &str) -> &str {
        self.0.get(key).map_or("", String::as_str)
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    /// An empty value takes the key out.
    pub fn with(&self, key: &str, value: impl ToString) -> Self {
        let mut changed = self.clone();
        match value.to_string().trim() {
            "" => changed.0.remove(key),
            value => changed.0.insert(key.to_owned(), value.to_owned()),
        };
        changed
    }

    /// Its filters alone, without its place in the list.
    pub fn filters(&self) -> Self {
        self.only(&FILTERS)
    }

    /// Its period, site, endpoint and client alone.
    pub fn scope(&self) -> Self {
        self.only(&FILTERS[..SCOPE])
    }

    pub fn in_range(&self, range: &str) -> Self {
        self.filters().with("since", "").with("until", "").with("range", range)
    }

    /// With a period, since a chart needs one.
    pub fn bounded(&self) -> Result<Self, Failure> {
        Ok(match self.parsed::<Time>("until")? {
            _ if self.has("since") || self.has("range") => self.clone(),
            Some(until) => self.with("since", until - Period::MONTH.step * Period::MONTH.bars),
            None => self.with("range", Range::Day.key()),
        })
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&String, &String)> {
        self.0.iter()
    }

    /// With its `?`, or empty.
    pub fn query(&self) -> String {
        if self.0.is_empty() { String::new() } else { format!("?{}", query_of(&self.0)) }
    }

    /// A mistyped value is refused, since a search that ignored it would mislead.
    pub fn parsed<T: FromStr>(&self, key: &str) -> Result<Option<T>, Failure> {
        self.read(key, |text| text.parse().ok())
    }

    pub fn range(&self) -> Result<Option<Range>, Failure> {
        self.read("range", Range::named)
    }

    pub fn filter(&self) -> Result<Filter, Failure> {
        let text = |key| self.0.get(key).cloned();
        let kind = |text: &str| words::KINDS.iter().find(|it| it.0.eq_ignore_ascii_case(text));
        let filter = Filter {
            client: self.parsed("client")?,
            endpoint: text("endpoint").as_deref().map(typed_endpoint),
            kind: self.read("class", kind)?.map(|kind| kind.0.to_owned()),
            outcomes: self
                .read("outcome", |text| {
                    text.to_lowercase().split(',').map(str::trim).map(Outcome::named).collect()
                })?
                .unwrap_or_default(),
            site: text("site"),
            rule: text("rule"),
            text: self.has("q").then(|| self.text().to_owned()),
            text_kinds: words::kinds_named(self.get("q")),
            since: self.parsed("since")?.or(self.range()?.map(|range| range.period().start())),
            until: self.parsed("until")?,
            test: None,
        };
        Ok(match self.covering_rule()? {
            Some(rule) => exclusions::narrowed(filter, &rule)?,
            None => filter,
        })
    }

    /// What is searched for. Quotes make text of an address, such as a forged request's target.
    pub fn text(&self) -> &str {
        let unquoted = self.get("q").strip_prefix('"').and_then(|it| it.strip_suffix('"'));
        unquoted.filter(|it| it.parse::<Subnet>().is_ok()).unwrap_or(self.get("q"))
    }

    pub fn ends_before_it_starts(&self) -> bool {
        matches!((self.parsed::<Time>("since"), self.parsed("until")), (Ok(Some(start)), Ok(Some(end))) if start > end)
    }

    /// For a list of events, as a program asks for it. A mistyped key would match too much.
    pub fn checked(self) -> Result<Self, Failure> {
        self.refuse_other(|key| key == "from" || key == "all" || self.filters().has(key))?;
        Ok(self)
    }

    /// As [`checked`](Self::checked), for counts that know only the [`scope`](Self::scope).
    pub fn checked_scope(self) -> Result<Self, Failure> {
        self.refuse_other(|key| key == "all" || self.scope().has(key))?;
        Ok(self.scope())
    }

    pub fn chips(&self) -> Vec<Chip> {
        let chip = |&(key, label): &(&'static str, &'static str)| {
            let text = self.0.get(key)?;
            let value = match key {
                "range" => format!("last {}", self.range().ok()??.label().trim_start_matches("1 ")),
                "since" | "until" => words::moment(text.parse::<Time>().ok()?),
                "endpoint" => typed_endpoint(text),
                "client" => text.parse::<Subnet>().ok()?.to_string(),
                "outcome" => {
                    words::OUTCOMES.iter().find(|it| it.0 == text).map_or(&**text, |it| it.1).into()
                }
                "class" => words::title(&text.to_lowercase()).to_owned(),
                "covers" => self.covering_rule().ok()??.to_string(),
                _ => text.clone(),
            };
            Some(Chip { key, label, value })
        };
        FILTERS.iter().filter_map(chip).collect()
    }

    /// As a `datetime-local` field holds it, in UTC.
    pub fn time_field(&self, key: &str) -> String {
        self.get(key)
            .parse::<Time>()
            .map(|it| format!("{:.19}", it.to_string()))
            .unwrap_or_default()
    }

    fn refuse_other(&self, is_known: impl Fn(&str) -> bool) -> Result<(), Failure> {
        self.0.keys().find(|key| !is_known(key)).map_or(Ok(()), |key| Err(Failure::unknown(key)))
    }

    fn covering_rule(&self) -> Result<Option<Proposal>, Failure> {
        self.read("covers", |text| serde_json::from_str(text).ok())
    }

    fn only(&self, filters: &[(&str, &str)]) -> Self {
        filters.iter().fold(Self::default(), |kept, (key, _)| kept.with(key, self.get(key)))
    }

    fn read<T>(&self, key: &str, read: impl Fn(&str) -> Option<T>) -> Result<Option<T>, Failure> {
        self.0
            .get(key)
            .map(|text| read(text).ok_or_else(|| Failure::invalid(key, text)))
            .transpose()
    }
}
