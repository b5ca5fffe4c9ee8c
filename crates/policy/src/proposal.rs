//! The narrowest exclusion that lets a flagged request, and others like it, pass.

use std::collections::BTreeSet;
use std::fmt::{self, Display};

use bartizan_profile::ProposedExclusion;
use bartizan_request::path::Readings;
use serde::{Deserialize, Serialize};

use crate::pattern::{Type, split_label};
use crate::template::{field_pattern, route_pattern};
use crate::{Exclusion, Flagged};

/// An exclusion as text, with the keys of an `[[exclude]]` table. An empty one does not narrow it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Proposal {
    /// Such as `POST`.
    pub methods: BTreeSet<String>,
    /// Such as `/posts/{id:int}`.
    pub routes: BTreeSet<String>,
    /// Such as `body:html`.
    pub fields: BTreeSet<String>,
    /// Such as `xss`.
    pub classes: BTreeSet<String>,
}

/// Why there is no exclusion to propose, or why a proposed one would not do.
#[derive(Debug, thiserror::Error)]
pub enum ProposalError {
    /// With the event's kind.
    #[error("no field decided this event ({0}), so no exclusion applies")]
    NoField(&'static str),
    /// One of its keys cannot be read, or it would hide every attack.
    #[error("{0}")]
    Invalid(String),
    /// With the exclusion and the finding, in words.
    #[error("{0} does not cover this request, which has {1}")]
    NotCovered(String, String),
    /// The path holds `..`.
    #[error("its path steps up with `..`, and no exclusion by route applies to such a path")]
    DotSegments,
    /// Servers disagree on the path.
    #[error(
        "servers read its path in different ways, since it holds a NUL, `\\`, `;` or an encoded \
         `/`: name a route that ends in /** before that part"
    )]
    AmbiguousPath,
}

impl Proposal {
    /// The exclusion for one finding. [`check`](Self::check) it: no one route holds a path that servers read in different ways.
    pub fn narrowest(flagged: &Flagged<'_>) -> Self {
        let mut proposal = Self {
            methods: [flagged.method.to_owned()].into(),
            routes: [route_pattern(flagged.path)].into(),
            ..Self::default()
        };
        proposal.include(flagged.field, flagged.class);
        proposal
    }

    /// What a profile proposes, with its ids as typed wildcards.
    pub fn learned(ProposedExclusion { endpoint, field, classes, .. }: &ProposedExclusion) -> Self {
        Self {
            methods: [endpoint.method.clone()].into(),
            routes: [endpoint.route.replace("{id}", Type::Token.wildcard())].into(),
            fields: [field_pattern(field)].into(),
            classes: classes.iter().cloned().collect(),
        }
    }

    /// Why it would not drop this finding, if it would not.
    pub fn check(&self, flagged: &Flagged<'_>) -> Result<(), ProposalError> {
        if self.exclusion()?.would_cover(flagged) {
            return Ok(());
        }
        let readings = Readings::of(flagged.path.as_bytes());
        let Flagged { method, path, field, class } = flagged;
        Err(if self.routes.is_empty() || !(readings.climbs || readings.differ()) {
            ProposalError::NotCovered(
                self.to_string(),
                format!("{class} in {field} of {method} {path}"),
            )
        } else if readings.climbs {
            ProposalError::DotSegments
        } else {
            ProposalError::AmbiguousPath
        })
    }

    /// Widens it to another finding of the same request.
    pub fn include(&mut self, field: &str, class: &str) {
        self.fields.insert(field_pattern(field));
        self.classes.insert(class.to_owned());
    }

    /// Whether it names only cookies and headers, which a browser sends to every route.
    pub fn travels(&self) -> bool {
        self.fields.iter().all(|field| Self::field_travels(field))
    }

    pub(crate) fn field_travels(field: &str) -> bool {
        matches!(split_label(field), ("cookie" | "header", name) if !name.is_empty())
    }

    /// Without its methods and routes.
    pub fn on_every_route(self) -> Self {
        Self { methods: BTreeSet::new(), routes: BTreeSet::new(), ..self }
    }

    /// The rule as the firewall applies it, or what is wrong with it.
    pub fn exclusion(&self) -> Result<Exclusion, ProposalError> {
        let lists = self.keys().map(|(key, values)| {
            (key.to_owned(), values.iter().cloned().collect::<Vec<_>>().into())
        });
        let rule: Exclusion = toml::Value::Table(lists.collect())
            .try_into()
            .map_err(|error: toml::de::Error| ProposalError::Invalid(error.message().to_owned()))?;
        rule.problem().map_or(Ok(rule), |why| Err(ProposalError::Invalid(why.to_owned())))
    }

    fn keys(&self) -> impl Iterator<Item = (&str, &BTreeSet<String>)> {
        let Self { methods, routes, fields, classes } = self;
        [("methods", methods), ("routes", routes), ("fields", fields), ("classes", classes)]
            .into_iter()
            .filter(|(_, values)| !values.is_empty())
    }
}

/// The findings that a proposal's keys stand for, with its templates as their paths and fields.
pub(crate) fn combinations<'a>(
    [methods, routes, fields, classes]: [impl Iterator<Item = &'a String> + Clone; 4],
) -> impl Iterator<Item = Flagged<'a>> {
    let places = methods.flat_map(move |method| routes.clone().map(move |path| (method, path)));
    let kinds = fields.flat_map(move |field| classes.clone().map(move |class| (field, class)));
    places.flat_map(move |(method, path)| {
        kinds.clone().map(move |(field, class)| Flagged { method, path, field, class })
    })
}

/// In words: `sqli in body:sql of POST /reports/{id:int}`.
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

#[cfg(test)]
mod tests {
    use super::*;

    fn flagged(path: &str) -> Flagged<'_> {
        Flagged { method: "POST", path, field: "body:queries[12].rawSql", class: "sqli" }
    }

    #[test]
    fn ids_and_indexes_are_generalised() {
        let proposal = Proposal::narrowest(&flagged("/d/7"));
        assert_eq!(
            proposal.to_string(),
            "sqli in body:queries[{id:int}].rawSql of POST /d/{id:int}"
        );
        proposal.check(&flagged("/d/8")).unwrap();
        assert!(
            proposal.check(&flagged("/e/8")).unwrap_err().to_string().contains("does not cover")
        );
    }

    #[test]
    fn a_part_is_widened_only_to_others_of_its_type() {
        let uuid = "/u/0e1f4c3a-77aa-4b1e-9c3d-5a6b7c8d9e0f";
        for (path, alike, other) in [
            ("/tickets/42", "/tickets/7", "/tickets/search"),
            ("/best-of-2024", "/best-of-2024/", "/login"),
            ("/u/********-****-****-****-************", uuid, "/u/me"),
            ("/r/********************", "/r/9f8e7d6c5b4a39281706", "/r/new.9f8e7d6c5b4a39281706"),
            ("/app.****************.js", "/app.9f8e7d6c5b4a3928.js", "/app.admin.js"),
            ("/orders/ORD-2041.json", "/orders/ORD-2042.json", "/orders/all.json"),
            ("/Hello%20World", "/Good%20day", "/login"),
            ("/users/:id", "/users/%3aid", "/users/admin"),
        ] {
            let proposal = Proposal::narrowest(&flagged(path));
            [path, alike].iter().for_each(|it| proposal.check(&flagged(it)).unwrap());
            assert!(proposal.check(&flagged(other)).is_err(), "{proposal}");
        }
        for (field, alike, other) in [
            ("body:question_101", "body:question_101.text", "body:password"),
            ("body:Your message", "body:Your message", "body:Your name"),
            ("body:Name*", "body:Name*", "body:Names"),
            ("body:user[0]", "body:user[12]", "body:user[role]"),
            ("cookie:wp_****************", "cookie:wp_9f8e7d6c5b4a3928", "cookie:wp_lang"),
            ("body", "body", "body:password"),
        ] {
            let named = |field| Flagged { field, ..flagged("/") };
            let proposal = Proposal::narrowest(&named(field));
            [field, alike].iter().for_each(|it| proposal.check(&named(it)).unwrap());
            assert!(proposal.check(&named(other)).is_err(), "{proposal}");
            let Proposal { methods, routes, fields, classes } = &proposal;
            let mut findings = combinations([methods, routes, fields, classes].map(BTreeSet::iter));
            assert!(findings.all(|own| proposal.check(&own).is_ok()), "{proposal}");
        }
    }

    #[test]
    fn an_ambiguous_path_is_refused_for_its_own_cause_and_can_be_covered_more_widely() {
        for path in ["/d/a%00b/c", "/d/a%2Fb", "/d/a\\b", "/d/a%252Fb", "/d/;x/b"] {
            let proposal = Proposal::narrowest(&flagged(path));
            assert!(
                proposal.check(&flagged(path)).unwrap_err().to_string().contains("NUL"),
                "{path}"
            );
            let wider = Proposal { routes: ["/d/**".to_owned()].into(), ..proposal };
            wider.check(&flagged(path)).unwrap();
        }
        let climbing = flagged("/a/../b");
        assert!(
            Proposal::narrowest(&climbing)
                .check(&climbing)
                .unwrap_err()
                .to_string()
                .contains("`..`")
        );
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
            let proposal = Proposal::narrowest(&flagged);
            if proposal.check(&flagged).is_err() {
                let readings = Readings::of(path.as_bytes());
                assert!(readings.climbs || readings.differ(), "{proposal} for {path} {field}");
                continue;
            }
            let rule = proposal.exclusion().unwrap();
            assert!(!rule.would_cover(&Flagged { field: "body:y", ..flagged }), "{proposal}");
            made += 1;
        }
        assert!(made > 2800, "{made}");
    }
}
