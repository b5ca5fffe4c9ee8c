//! Findings that the operator says are no attack.

use std::sync::Arc;

use bartizan_detect::Class;
use bartizan_values::List;
use serde::Deserialize;

use crate::Clients;
use crate::bias::Bias;
use crate::matcher::Matcher;
use crate::matcher::keys::table_with_keys;
use crate::pattern::{FieldPattern, RoutePattern, split_label};

/// What is remembered of a request with a finding.
#[derive(Clone, Copy, Debug)]
pub struct Flagged<'a> {
    /// As it was sent.
    pub method: &'a str,
    /// Without the query, and with tokens masked.
    pub path: &'a str,
    /// The finding's, such as `query:q`.
    pub field: &'a str,
    /// The finding's, such as `sqli`.
    pub class: &'a str,
}

/// Findings that are no attack on this site. A key left out does not narrow it.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Table")]
pub struct Exclusion {
    matcher: Matcher,
    fields: Option<List<FieldPattern>>,
    classes: Option<List<Class>>,
    is_narrow: bool,
    /// [Where it is written](Self::written_in).
    pub origin: Arc<str>,
    /// Its keys, if the configuration file has them.
    pub text: Arc<str>,
}

table_with_keys! {
    struct Table {
        #[serde(alias = "field")]
        fields: Option<List<FieldPattern>>,
        #[serde(alias = "class")]
        classes: Option<List<Class>>,
    }
}

impl From<Table> for Exclusion {
    fn from(mut table: Table) -> Self {
        let (keys, Table { fields, classes, .. }) = (table.keys(), table);
        let is_narrow = keys.is_narrow() || fields.is_some() || classes.is_some();
        Self {
            matcher: keys.condition(Bias::Surely).into(),
            fields,
            classes,
            is_narrow,
            origin: Arc::default(),
            text: Arc::default(),
        }
    }
}

impl Exclusion {
    /// Whether it would surely have dropped a past finding, as far as an event can tell.
    pub fn would_cover(&self, past: &Flagged<'_>) -> bool {
        let (place, name) = split_label(past.field);
        past.class.parse().is_ok_and(|class| self.covers(place, name.as_bytes(), class))
            && self.matcher.matches_recorded(past.method, past.path)
    }

    /// With its routes moved under a site's path.
    pub fn under(&self, prefix: &RoutePattern) -> Self {
        Self { matcher: self.matcher.clone().under(prefix), ..self.clone() }
    }

    /// Notes where it is written, such as `the preset grafana`, for an operator who asks why.
    pub fn written_in(self, origin: String) -> Arc<Self> {
        Arc::new(Self { origin: origin.into(), ..self })
    }

    /// What its hits are counted under. Its text stays the same when its line does not.
    pub fn id(&self) -> &Arc<str> {
        if self.text.is_empty() { &self.origin } else { &self.text }
    }

    /// Why it must not be used, although each of its keys can be read.
    pub fn problem(&self) -> Option<&'static str> {
        (!self.is_narrow).then_some(
            "this exclusion would hide every attack: give it a `route`, `field`, `class` or \
             `clients`, or set `mode = \"monitor\"`",
        )
    }

    /// The sets of clients that it names.
    pub fn clients(&self) -> impl Iterator<Item = &Clients> {
        self.matcher.clients()
    }

    /// `place` is as a field's label writes it.
    pub(crate) fn covers(&self, place: &str, name: &[u8], class: Class) -> bool {
        // Who may ask for any file may ask for a hidden one.
        let includes =
            |own: &Class| *own == class || (*own, class) == (Class::Traversal, Class::Secret);
        self.classes.as_ref().is_none_or(|classes| classes.iter().any(includes))
            && self
                .fields
                .as_ref()
                .is_none_or(|fields| fields.iter().any(|it| it.covers(place, name)))
    }

    pub(crate) fn may_cover_address(&self) -> bool {
        self.fields.as_ref().is_none_or(|fields| fields.iter().any(FieldPattern::is_in_address))
    }

    pub(crate) fn covers_every_class(&self) -> bool {
        self.classes.is_none()
    }
}

impl AsRef<Matcher> for Exclusion {
    fn as_ref(&self) -> &Matcher {
        &self.matcher
    }
}
