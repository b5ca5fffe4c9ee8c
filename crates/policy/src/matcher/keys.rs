//! The keys by which a table of the configuration says which requests it is about.

use std::collections::BTreeMap;

use bartizan_values::List;
use serde::Deserialize;

use super::field::{Check, FieldTest, Name, Zones};
use super::value::{Anchor, Predicate, Text};
use super::{Condition, Matcher, Test, Tree};
use crate::bias::Bias;
use crate::pattern::{PatternError, RoutePattern};

/// Declares a table with the matcher's keys beside its own. `#[serde(flatten)]` would lose the
/// line numbers of errors, and let a misspelt key pass.
macro_rules! table_with_keys {
    ($(#[$meta:meta])* $visibility:vis struct $name:ident { $($own:tt)* }) => {
        $crate::matcher::keys::table_with_keys! { @with $(#[$meta])* $visibility struct $name { $($own)* }
            #[serde(alias = "method")]
            methods: bartizan_values::List<$crate::matcher::Method>,
            #[serde(alias = "route")]
            routes: bartizan_values::List<$crate::RoutePattern>,
            #[serde(alias = "client")]
            clients: $crate::Clients,
            #[serde(alias = "header")]
            headers: $crate::matcher::keys::ByName,
            #[serde(alias = "cookie")]
            cookies: $crate::matcher::keys::ByName,
            query: $crate::matcher::keys::ByName,
            body: $crate::matcher::keys::ByName,
            #[serde(alias = "parameter")]
            parameters: $crate::matcher::keys::ByName,
            user_agent: $crate::matcher::keys::Wanted,
            file_name: $crate::matcher::keys::Wanted,
            unless: $crate::matcher::keys::Exceptions,
        }
    };
    (@with $(#[$meta:meta])* $visibility:vis struct $name:ident { $($own:tt)* }
        $($(#[$key_meta:meta])* $key:ident: $kind:ty,)*) => {
        $(#[$meta])*
        #[derive(serde::Deserialize)]
        #[serde(deny_unknown_fields)]
        $visibility struct $name {
            $($(#[$key_meta])* pub(crate) $key: Option<$kind>,)*
            $($own)*
        }

        impl $name {
            /// Takes the matcher's keys out.
            pub(crate) fn keys(&mut self) -> $crate::matcher::keys::Keys {
                $crate::matcher::keys::Keys { $($key: self.$key.take()),* }
            }
        }
    };
}
pub(crate) use table_with_keys;

table_with_keys! {
    /// A request must meet all that are given.
    #[derive(Clone)]
    pub(crate) struct Keys {}
}

pub(crate) type ByName = BTreeMap<String, Wanted>;

/// The tables under `unless`.
#[derive(Clone, Deserialize)]
#[serde(try_from = "List<Keys>")]
pub(crate) struct Exceptions(List<Keys>);

impl TryFrom<List<Keys>> for Exceptions {
    type Error = &'static str;

    fn try_from(tables: List<Keys>) -> Result<Self, Self::Error> {
        let is_empty = |keys: &Keys| {
            Matcher::from(keys.clone().keys().condition(Bias::Surely)).is_unconditional()
        };
        match tables.iter().any(is_empty) {
            true => Err("an empty `unless` would switch its rule off: give it a key, or remove it"),
            false => Ok(Self(tables)),
        }
    }
}

impl Keys {
    /// The cheapest tests come first.
    pub fn condition(self, bias: Bias) -> Condition {
        let mut all = Vec::from_iter(
            [
                self.methods.map(|methods| Test::Methods(methods.to_vec(), bias)),
                self.routes.map(|routes| Test::Routes(routes.to_vec(), bias)),
                self.clients.map(|clients| Test::Clients(clients, bias)),
            ]
            .into_iter()
            .flatten()
            .map(Tree::Leaf),
        );
        let by_name = [
            (Zones::HEADERS, self.user_agent.map(|it| [("user-agent".to_owned(), it)].into())),
            (Zones::HEADERS, self.headers),
            (Zones::COOKIES, self.cookies),
            (Zones::QUERY, self.query),
            (Zones::BODY, self.body),
            (Zones::QUERY | Zones::BODY, self.parameters),
            (Zones::FILE_NAMES, self.file_name.map(|it| [("*".to_owned(), it)].into())),
        ];
        for (zones, table) in by_name {
            for (name, wanted) in table.unwrap_or_default() {
                let name = match (name.split_once('*'), zones) {
                    (Some(("", "")), _) => Name::Any,
                    (Some((start, end)), _) => Name::Wildcard(start.into(), end.into()),
                    (None, Zones::HEADERS) => Name::Header(name.to_ascii_lowercase()),
                    (None, _) => Name::Parameter(name),
                };
                let has_routes = zones.meets(Zones::QUERY | Zones::BODY);
                all.extend(wanted.checks(bias, has_routes).map(|check| {
                    let (name, transforms) = (name.clone(), Vec::new());
                    Tree::Leaf(Test::Field(FieldTest { zones, name, transforms, check, bias }))
                }));
            }
        }
        let exceptions = self.unless.iter().flat_map(|list| list.0.iter().cloned());
        all.extend(
            exceptions.map(|mut it| Tree::Not(Box::new(it.keys().condition(bias.opposite())))),
        );
        Tree::All(all)
    }

    /// Whether it asks for something that most requests lack, as a method alone does not.
    pub fn is_narrow(&self) -> bool {
        let tables = [&self.headers, &self.cookies, &self.body, &self.parameters];
        self.routes.is_some()
            || self.clients.is_some()
            || self.user_agent.is_some()
            || self.file_name.is_some()
            || tables.into_iter().flatten().any(|table| !table.is_empty())
    }
}

/// What a rule asks of a field: `"save"`, `["save", "edit"]`, `false`, or `{ prefix = "wp_" }`.
#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "toml::Value")]
pub(crate) struct Wanted {
    /// Written without a test's name, with the routes among them.
    bare: Option<(Vec<String>, Vec<RoutePattern>)>,
    literals: Vec<(Anchor, Vec<String>)>,
    pattern: Option<Text>,
    count: Option<Count>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
struct Count {
    min: Option<u32>,
    max: Option<u32>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum WantedError {
    #[error(
        "write a value in quotes, several in an array, true or false, or a table of `equals`, \
         `prefix`, `suffix`, `contains`, `pattern`, `present` and `count`"
    )]
    Form,
    #[error("`{0}` takes a value in quotes, or an array of them")]
    NotText(String),
    #[error("write a count as 2, as {{ min = 2 }} or as {{ max = 2 }}")]
    Count,
    #[error("an empty `prefix`, `suffix` or `contains` would match every value: remove it")]
    EmptyPart,
    #[error(transparent)]
    Route(#[from] PatternError),
    #[error(transparent)]
    Pattern(#[from] regex::Error),
}

impl TryFrom<toml::Value> for Wanted {
    type Error = WantedError;

    fn try_from(value: toml::Value) -> Result<Self, WantedError> {
        let texts = |value: toml::Value| value.try_into().ok().map(|it: List<String>| it.to_vec());
        let mut wanted = Self::default();
        let table = match value {
            toml::Value::Table(table) if !table.is_empty() => table,
            toml::Value::Boolean(_) => toml::Table::from_iter([("present".to_owned(), value)]),
            _ => {
                let all = texts(value).ok_or(WantedError::Form)?;
                let routes =
                    all.iter().filter(|it| it.starts_with('/')).cloned().map(TryFrom::try_from);
                let routes = routes.collect::<Result<_, _>>()?;
                return Ok(Self { bare: Some((all, routes)), ..wanted });
            }
        };
        for (key, value) in table {
            let texts = || texts(value.clone()).ok_or_else(|| WantedError::NotText(key.clone()));
            match (key.as_str(), &value) {
                ("equals", _) => wanted.literals.push((Anchor::Equals, texts()?)),
                ("prefix", _) => wanted.literals.push((Anchor::Prefix, texts()?)),
                ("suffix", _) => wanted.literals.push((Anchor::Suffix, texts()?)),
                ("contains", _) => wanted.literals.push((Anchor::Contains, texts()?)),
                ("pattern", _) => {
                    let all = texts()?;
                    // Each alone first, so that an error quotes it as it was written.
                    all.iter().try_for_each(|one| Text::pattern(one).map(drop))?;
                    let choices = Vec::from_iter(all.iter().map(|one| format!("(?:{one})")));
                    let none = Text::literal(Anchor::Equals, &[], false);
                    wanted.pattern = Some(if all.is_empty() {
                        none
                    } else {
                        Text::pattern(&choices.join("|"))?
                    });
                }
                ("present", toml::Value::Boolean(true)) => {
                    _ = wanted.count.get_or_insert(Count { min: Some(1), max: None })
                }
                ("present", toml::Value::Boolean(false)) => {
                    wanted.count = Some(Count { min: None, max: Some(0) })
                }
                ("count", _) => {
                    let exactly =
                        value.clone().try_into().map(|n| Count { min: Some(n), max: Some(n) });
                    let count =
                        exactly.or_else(|_| value.try_into()).map_err(|_| WantedError::Count)?;
                    wanted.count = Some(count);
                }
                _ => return Err(WantedError::Form),
            }
        }
        let mut parts =
            wanted.literals.iter().filter(|(anchor, _)| !matches!(anchor, Anchor::Equals));
        if parts.any(|(_, texts)| texts.iter().any(String::is_empty)) {
            return Err(WantedError::EmptyPart);
        }
        Ok(wanted)
    }
}

impl Wanted {
    /// One value must pass all the tests of text. What tightens the firewall ignores letter case.
    fn checks(self, bias: Bias, has_routes: bool) -> impl Iterator<Item = Check> {
        let literal = |anchor, texts: &[String]| {
            Tree::Leaf(Predicate::Text(Text::literal(anchor, texts, bias == Bias::Possibly)))
        };
        let mut all =
            Vec::from_iter(self.literals.iter().map(|(anchor, texts)| literal(*anchor, texts)));
        all.extend(self.pattern.map(|text| Tree::Leaf(Predicate::Text(text))));
        all.extend(self.bare.map(|(mut texts, routes)| {
            if !has_routes || routes.is_empty() {
                return literal(Anchor::Equals, &texts);
            }
            texts.retain(|text| !text.starts_with('/'));
            Tree::Any(vec![
                literal(Anchor::Equals, &texts),
                Tree::Leaf(Predicate::Routes(routes, bias)),
            ])
        }));
        let count =
            self.count.map(|it| Check::Count(it.min.unwrap_or(0)..=it.max.unwrap_or(u32::MAX)));
        (!all.is_empty()).then(|| Check::Value(Tree::All(all))).into_iter().chain(count)
    }
}
