use crate::{CacheScope, SiteHosts, Steps, VerdictCache, WorkBudget};

/// A longer name is inspected whole, but shortened where it labels a field.
pub(crate) const MAX_NAME_LEN: usize = 256;

pub(crate) fn shortened(name: &[u8]) -> &[u8] {
    &name[..name.len().min(MAX_NAME_LEN)]
}

/// One decoded piece of a request.
#[derive(Clone, Copy, Debug)]
pub struct Field<'a> {
    /// The part of the request that it came from.
    pub place: Place,
    /// The parameter, cookie or header, with the path into nested data: `queries[0].rawSql`.
    pub name: &'a [u8],
    /// Whether `text` is a value or a name.
    pub role: Role,
    /// The decoded bytes, which need not be UTF-8.
    pub text: &'a [u8],
    /// The encodings that were removed to get `text`.
    pub steps: Steps,
    /// The site's own hosts, which tell a link to the site itself from one that leads elsewhere.
    pub site_hosts: Option<&'a SiteHosts>,
    /// What the request may still cost. See [`Field::charge`].
    pub budget: Option<&'a WorkBudget>,
    /// A sink that has a cache lends it to its detector here.
    pub cache: Option<&'a VerdictCache>,
}

impl<'a> Field<'a> {
    /// The value of a nameless query parameter.
    pub fn of_value(text: &'a [u8]) -> Self {
        Self {
            place: Place::Query,
            name: b"",
            role: Role::Value,
            text,
            steps: Steps::default(),
            site_hosts: None,
            budget: None,
            cache: None,
        }
    }

    /// Charges the request for work that a sink is about to do on this field, and returns whether
    /// it may be done. After `false` the request is refused.
    pub fn charge(&self, nanoseconds: usize) -> bool {
        self.budget.is_none_or(|budget| budget.spend(nanoseconds))
    }

    /// The field as people and exclusions name it: `path`, `query:q`, `header:user-agent`.
    pub fn label(&self) -> String {
        match self.name {
            [] => self.place.as_str().to_owned(),
            name => format!("{}:{}", self.place.as_str(), String::from_utf8_lossy(name)),
        }
    }
}

/// What a field's text is to its parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// The parameter's value.
    Value,
    /// The parameter's own name, or a JSON key.
    Name,
    /// The name of an uploaded file.
    FileName,
}

/// The part of the request that a field came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// The target before its `?`.
    Path,
    /// A parameter of the query string.
    Query,
    /// One cookie.
    Cookie,
    /// Any header but `Cookie`.
    Header,
    /// The body, or a part of it.
    Body,
}

impl Place {
    /// The name that labels and exclusions use.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Path => "path",
            Self::Query => "query",
            Self::Cookie => "cookie",
            Self::Header => "header",
            Self::Body => "body",
        }
    }
}

/// Receives each field as soon as it is whole.
pub trait FieldSink {
    /// Takes one reading of one name or value. A value may have several readings.
    fn field(&mut self, field: &Field<'_>);

    /// Takes each value of the query and the body, even an empty one, as its form or JSON spells
    /// it. No further encoding has been removed, and the cache never skips this call.
    fn parameter(&mut self, _place: Place, _name: &[u8], _value: &[u8]) {}

    /// As [`parameter`](Self::parameter), for what only some applications read as one: `b` in
    /// `a=1;b=2`, or `b` in a form whose text is also JSON.
    fn second_reading(&mut self, _place: Place, _name: &[u8], _value: &[u8]) {}

    /// Whether no further field could make the request pass. The extractor then soon stops, even
    /// within a piece of the body, and may report [`ExtractError::Work`](crate::ExtractError::Work).
    fn is_decided(&self) -> bool {
        false
    }

    /// The cache with which to skip text that this sink has passed before. With `None`, the sink
    /// is shown every field.
    fn cache_scope(&self) -> Option<CacheScope<'_>> {
        None
    }
}

impl<F: FnMut(&Field<'_>)> FieldSink for F {
    fn field(&mut self, field: &Field<'_>) {
        self(field);
    }
}
