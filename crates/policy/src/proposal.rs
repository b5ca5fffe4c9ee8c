//! The narrowest exclusion that lets a flagged request, and others like it, pass.

use std::collections::BTreeSet;
use std::fmt::{self, Display};

use bartizan_request::Place;
use serde::{Deserialize, Serialize};

use crate::Exclusion;
use crate::path::Readings;
use crate::pattern::split_label;

/// What is remembered of a request with a finding.
#[derive(Clone, Copy, Debug)]
pub struct Flagged<'a> {
    pub method: &'a str,
    pub path: &'a str,
    pub field: &'a str,
    pub class: &'a str,
}

/// An exclusion as text, with the keys of an `[[exclude]]` table. An empty one does not narrow it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Proposal {
    pub methods: BTreeSet<String>,
    pub routes: BTreeSet<String>,
    pub fields: BTreeSet<String>,
    pub classes: BTreeSet<String>,
}

impl Proposal {
    /// `None` for a path that steps up with `..`, to which no exclusion by route applies.
    pub fn narrowest(flagged: &Flagged<'_>) -> Option<Self> {
        let mut proposal = Self {
            methods: [flagged.method.to_owned()].into(),
            routes: [route_template(flagged.path)].into(),
            ..Self::default()
        };
        proposal.include(flagged.field, flagged.class);
        proposal.exclusion().is_ok_and(|rule| rule.would_cover(flagged)).then_some(proposal)
    }

    /// Widens it to another finding of the same request.
    pub fn include(&mut self, field: &str, class: &str) {
        self.fields.insert(field_template(field));
        self.classes.insert(class.to_owned());
    }

    /// Whether it names only cookies and headers, which a browser sends to every route.
    pub fn travels(&self) -> bool {
        let is_sent_along = |field: &String| matches!(split_label(field), (Place::Cookie | Place::Header, name) if !name.is_empty());
        self.fields.iter().all(is_sent_along)
    }

    pub fn on_every_route(self) -> Self {
        Self { methods: BTreeSet::new(), routes: BTreeSet::new(), ..self }
    }

    /// The rule as the firewall applies it, or what is wrong with it.
    pub fn exclusion(&self) -> Result<Exclusion, String> {
        let lists = self.keys().map(|(key, values)| {
            (key.to_owned(), values.iter().cloned().collect::<Vec<_>>().into())
        });
        let rule: Exclusion = toml::Value::Table(lists.collect())
            .try_into()
            .map_err(|error: toml::de::Error| error.message().to_owned())?;
        rule.problem().map_or(Ok(rule), Err)
    }

    fn keys(&self) -> impl Iterator<Item = (&str, &BTreeSet<String>)> {
        let Self { methods, routes, fields, classes } = self;
        [("methods", methods), ("routes", routes), ("fields", fields), ("classes", classes)]
            .into_iter()
            .filter(|(_, values)| !values.is_empty())
    }
}

/// In words: `sqli in body:sql of POST /reports/{id}`.
impl Display for Proposal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |values: &BTreeSet<String>, if_none: &str| match values.is_empty() {
            true => if_none.to_owned(),
            false => Vec::from_iter(values.iter().map(String::as_str)).join(", "),
        };
        let place = [list(&self.methods, ""), list(&self.routes, "every route")].join(" ");
        let (classes, fields) = (list(&self.classes, "anything"), list(&self.fields, "any field"));
        write!(out, "{classes} in {fields} of {}", place.trim_start())
    }
}

/// A path with its ids and free text replaced: `/posts/{id}/comments`.
pub fn route_template(path: &str) -> String {
    let readings = Readings::of(path.as_bytes());
    let segments = readings.iter().next().into_iter().flatten().map(|segment| {
        let segment = String::from_utf8_lossy(segment);
        match segment.rsplit_once('.') {
            Some((stem, ending)) if is_id(stem) && is_word(ending) => format!("{{id}}.{ending}"),
            _ if is_id(&segment) => "{id}".to_owned(),
            _ if segment.split('.').all(is_name) => segment.into_owned(),
            _ => "{text}".to_owned(),
        }
    });
    format!("/{}", Vec::from_iter(segments).join("/"))
}

/// A field with its array indexes, ids and odd keys replaced: `body:queries[*].sql`.
fn field_template(label: &str) -> String {
    const BREAKS: [char; 3] = ['.', '[', ']'];
    let Some((place, name)) = label.split_once(':') else { return label.to_owned() };
    let steps = name.split_inclusive(BREAKS).map(|part| {
        let step = part.trim_end_matches(BREAKS);
        let masked_end = step.find('*').map(|star| &step[..star]);
        let kept = match masked_end {
            Some(start) if is_name(start) => format!("{start}*"),
            None if is_name(step) && !is_id(step) => step.to_owned(),
            _ => "*".to_owned(),
        };
        kept + &part[step.len()..]
    });
    format!("{place}:{}", String::from_iter(steps))
}

/// A number, a UUID, a hash, a slug with a number of its own, or a token that was masked.
fn is_id(text: &str) -> bool {
    let digits = text.bytes().filter(u8::is_ascii_digit).count();
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_*".contains(&byte))
        && (is_number(text)
            || text.contains("****")
            || text.split(['-', '_']).any(|part| part.len() >= 3 && is_number(part))
            || (text.len() >= 7 && digits >= 3))
}

fn is_name(text: &str) -> bool {
    text.chars().all(|letter| letter.is_alphanumeric() || "-_~@$:".contains(letter))
}

fn is_word(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphabetic())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proposed(path: &str, field: &str) -> Option<String> {
        Proposal::narrowest(&Flagged { method: "POST", path, field, class: "sqli" })
            .map(|proposal| proposal.to_string())
    }

    #[test]
    fn ids_and_indexes_are_generalised_and_names_are_not() {
        for (path, template) in [
            ("/api/v2/posts/17/comments", "/api/v2/posts/{id}/comments"),
            ("/u/0e1f4c3a-77aa-4b1e-9c3d-5a6b7c8d9e0f", "/u/{id}"),
            ("/reset/********************/", "/reset/{id}"),
            ("/orders/ORD-2041.json", "/orders/{id}.json"),
            ("/oauth2/wp-admin/post.php", "/oauth2/wp-admin/post.php"),
            ("/wiki/select%20*%20from", "/wiki/{text}"),
            ("/**", "/{text}"),
            ("/", "/"),
        ] {
            assert_eq!(route_template(path), template);
        }
        assert_eq!(
            proposed("/d/7", "body:queries[12].rawSql").unwrap(),
            "sqli in body:queries[*].rawSql of POST /d/{id}"
        );
        assert_eq!(proposed("/a/../b", "query:q"), None);
    }

    #[test]
    fn a_proposal_for_any_text_covers_its_own_request_and_no_other_field() {
        let mut rng = fastrand::Rng::with_seed(1);
        let parts = ["a", "12", "*", "{", "}", "/", ".", "[", "]", "%20", "é", "\"", ":", "-"];
        let mut made = 0;
        for _ in 0..3000 {
            let mut text = || String::from_iter((0..6).map(|_| rng.choice(parts).unwrap()));
            let (path, field) = (format!("/{}", text()), format!("body:x.{}", text()));
            let flagged = Flagged { method: "PUT", path: &path, field: &field, class: "xss" };
            let Some(proposal) = Proposal::narrowest(&flagged) else { continue };
            let rule = proposal.exclusion().unwrap();
            assert!(!rule.would_cover(&Flagged { field: "body:y", ..flagged }), "{proposal}");
            made += 1;
        }
        assert!(made > 2900, "{made}");
    }
}
