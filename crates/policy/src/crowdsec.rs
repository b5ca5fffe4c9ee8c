//! Reads CrowdSec's AppSec rule files as virtual patches.
//!
//! A rule means here what it means to CrowdSec's own engine, or it is skipped: an unknown key, zone,
//! transform or kind of match is never guessed at.

use std::ops::RangeInclusive;

use bartizan_detect::Class;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::bias::Bias;
use crate::matcher::field::{Check, FieldTest, Name, Zones};
use crate::matcher::value::{Anchor, Predicate, Text, Transform};
use crate::matcher::{Condition, Test, Tree};
use crate::{Action, Mode, Rule};

/// Why a rule of a file is skipped.
#[derive(Debug, thiserror::Error)]
pub enum Unsupported {
    /// With the YAML reader's message.
    #[error("it is no AppSec rule file: {0}")]
    Unreadable(String),
    /// It has no `name` or no `rules`.
    #[error("it is no AppSec rule file: it has no `{0}`")]
    Missing(&'static str),
    /// It is written in ModSecurity's language.
    #[error("SecLang rules are not read")]
    SecLang,
    /// With what the word is, and the word.
    #[error("the {0} {1:?} is not supported")]
    Word(&'static str, String),
    /// With what is lacking.
    #[error("a condition has no {0}")]
    Incomplete(&'static str),
    /// With the pattern.
    #[error("the pattern {0:?} is not supported")]
    Pattern(String),
}

/// Each rule of a file, or why it is skipped.
pub fn virtual_patches(yaml: &str, mode: Mode) -> Vec<Result<Rule, Unsupported>> {
    match serde_saphyr::from_multiple::<Document>(yaml) {
        Ok(documents) if documents.is_empty() => vec![Err(Unsupported::Missing("rules"))],
        Ok(documents) => documents.into_iter().flat_map(|it| it.patches(mode)).collect(),
        Err(error) => vec![Err(Unsupported::Unreadable(error.without_snippet().to_string()))],
    }
}

/// Its other keys, such as `labels`, do not change what matches.
#[derive(Deserialize)]
struct Document {
    name: Option<String>,
    description: Option<String>,
    rules: Option<Vec<Node>>,
    seclang_rules: Option<IgnoredAny>,
    seclang_files_rules: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Node {
    and: Vec<Node>,
    or: Vec<Node>,
    zones: Vec<String>,
    variables: Vec<String>,
    transform: Vec<String>,
    #[serde(rename = "match")]
    comparison: Option<Comparison>,
    #[serde(rename = "name")]
    _name: IgnoredAny,
    #[serde(rename = "severity")]
    _severity: IgnoredAny,
    /// It picks a parser, and every body is read by the parser that fits it anyway.
    #[serde(rename = "body_type")]
    _body_type: IgnoredAny,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Comparison {
    #[serde(rename = "type")]
    kind: String,
    value: Option<String>,
    #[serde(default)]
    not: bool,
}

impl Document {
    fn patches(self, mode: Mode) -> Vec<Result<Rule, Unsupported>> {
        let Some(name) = self.name.filter(|name| !name.is_empty()) else {
            return vec![Err(Unsupported::Missing("name"))];
        };
        let action =
            Action::Patch(self.description.unwrap_or_else(|| name.clone()).trim().to_owned());
        let (mut conditions, mut patches) = (Vec::new(), Vec::new());
        if self.seclang_rules.is_some() || self.seclang_files_rules.is_some() {
            patches.push(Err(Unsupported::SecLang));
        }
        for node in self.rules.iter().flatten() {
            match node.condition() {
                Ok(condition) => conditions.push(condition),
                Err(why) => patches.push(Err(why)),
            }
        }
        if !conditions.is_empty() {
            let matcher = Tree::Any(conditions).into();
            patches.push(Ok(Rule {
                name: Some(name.into()),
                mode,
                action,
                text: "".into(),
                matcher,
            }));
        } else if patches.is_empty() {
            patches.push(Err(Unsupported::Missing("rules")));
        }
        patches
    }
}

impl Node {
    /// Its own test, each under `and`, and one under `or` must hold.
    fn condition(&self) -> Result<Condition, Unsupported> {
        let each =
            |nodes: &[Self]| nodes.iter().map(Self::condition).collect::<Result<Vec<_>, _>>();
        let mut all = each(&self.and)?;
        if !self.or.is_empty() {
            all.push(Tree::Any(each(&self.or)?));
        }
        if all.is_empty() || !self.zones.is_empty() || self.comparison.is_some() {
            all.push(self.own_test()?);
        }
        Ok(Tree::All(all))
    }

    fn own_test(&self) -> Result<Condition, Unsupported> {
        let comparison = self.comparison.as_ref().ok_or(Unsupported::Incomplete("`match`"))?;
        if self.zones.is_empty() {
            return Err(Unsupported::Incomplete("`zones`"));
        }
        let is_count = self.transform.iter().any(|name| name == "count");
        if is_count && self.variables.is_empty() {
            return Err(Unsupported::Incomplete("`variables` to count"));
        }
        let transforms =
            self.transform.iter().filter(|name| !["", "count"].contains(&name.as_str()));
        let transforms: Vec<_> =
            transforms.map(|name| transform(name)).collect::<Result<_, _>>()?;
        let checks = if is_count { comparison.of_count()? } else { vec![comparison.of_value()?] };

        // Each zone and variable is tested apart, which matters for a count.
        let mut any = Vec::new();
        for zone_name in &self.zones {
            let (zones, has_names) = zone(zone_name)?;
            let names = self.variables.iter().filter(|_| has_names).map(|it| variable(it, zones));
            let mut names: Vec<_> = names.collect::<Result<_, _>>()?;
            names.extend(names.is_empty().then_some(Name::Any));
            for (name, check) in
                names.iter().flat_map(|name| checks.iter().map(move |it| (name, it)))
            {
                let (name, check, transforms) = (name.clone(), check.clone(), transforms.clone());
                let test = FieldTest { zones, name, transforms, check, bias: Bias::Possibly };
                any.push(Tree::Leaf(Test::Field(test)));
            }
        }
        Ok(Tree::Any(any))
    }
}

impl Comparison {
    /// With `not`, some value must fail. A field that is absent has no value, and does not match.
    fn of_value(&self) -> Result<Check, Unsupported> {
        let literal =
            |anchor| Ok(Predicate::Text(Text::literal(anchor, &[self.value()?.to_owned()], false)));
        let test = Tree::Leaf(match self.kind.as_str() {
            "equals" => literal(Anchor::Equals)?,
            "startsWith" => literal(Anchor::Prefix)?,
            "endsWith" => literal(Anchor::Suffix)?,
            "contains" => literal(Anchor::Contains)?,
            "regex" => Predicate::Text(pattern("(?m)", self.value()?)?),
            "libinjectionSQL" => Predicate::Attack(Class::Sqli),
            "libinjectionXSS" => Predicate::Attack(Class::Xss),
            _ => Predicate::Number(self.range()?),
        });
        Ok(Check::Value(if self.not { Tree::Not(Box::new(test)) } else { test }))
    }

    /// One of them must hold.
    fn of_count(&self) -> Result<Vec<Check>, Unsupported> {
        let (start, end) = self.range()?.into_inner();
        let ranges = match self.not {
            true => vec![(0, start.saturating_sub(1)), (end.saturating_add(1), i64::MAX)],
            false => vec![(start, end)],
        };
        let counts =
            ranges.into_iter().filter(|&(start, end)| end >= 0 && start <= u32::MAX.into());
        let count = |number: i64| number.clamp(0, u32::MAX.into()) as u32;
        Ok(counts.map(|(start, end)| Check::Count(count(start)..=count(end))).collect())
    }

    fn range(&self) -> Result<RangeInclusive<i64>, Unsupported> {
        let number = || {
            let value = self.value()?;
            value.parse::<i64>().map_err(|_| Unsupported::Word("number", value.to_owned()))
        };
        Ok(match self.kind.as_str() {
            "eq" | "equals" => number()?..=number()?,
            "gt" => number()?.saturating_add(1)..=i64::MAX,
            "gte" => number()?..=i64::MAX,
            "lt" => i64::MIN..=number()?.saturating_sub(1),
            "lte" => i64::MIN..=number()?,
            other => return Err(Unsupported::Word("match type", other.to_owned())),
        })
    }

    fn value(&self) -> Result<&str, Unsupported> {
        self.value
            .as_deref()
            .filter(|value| !value.is_empty())
            .ok_or(Unsupported::Incomplete("`value`"))
    }
}

/// With whether its fields have names.
fn zone(name: &str) -> Result<(Zones, bool), Unsupported> {
    Ok(match name {
        "METHOD" => (Zones::METHOD, false),
        "URI" => (Zones::PATH, false),
        "URI_FULL" => (Zones::TARGET, false),
        "RAW_BODY" => (Zones::RAW_BODY, false),
        "ARGS" => (Zones::QUERY, true),
        "ARGS_NAMES" => (Zones::QUERY_NAMES, true),
        "BODY_ARGS" => (Zones::BODY_ARGS, true),
        "BODY_ARGS_NAMES" => (Zones::BODY_ARG_NAMES, true),
        "HEADERS" => (Zones::HEADERS, true),
        "HEADERS_NAMES" => (Zones::HEADER_NAMES, true),
        "COOKIES" => (Zones::COOKIES, true),
        "COOKIES_NAMES" => (Zones::COOKIE_NAMES, true),
        "FILENAMES" | "FILES" => (Zones::FILE_NAMES, true),
        "FILES_NAMES" => (Zones::FILE_FIELDS, true),
        _ => return Err(Unsupported::Word("zone", name.to_owned())),
    })
}

/// A name in any letter case, or a pattern between slashes.
fn variable(name: &str, zone: Zones) -> Result<Name, Unsupported> {
    Ok(match name.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) {
        Some(inner) => Name::Matching(pattern("(?i)", inner)?),
        None if zone == Zones::HEADERS => Name::Header(name.to_ascii_lowercase()),
        None => Name::Matching(Text::literal(Anchor::Equals, &[name.to_owned()], true)),
    })
}

fn transform(name: &str) -> Result<Transform, Unsupported> {
    Ok(match name.to_ascii_lowercase().replace('_', "").as_str() {
        "lowercase" => Transform::Lowercase,
        "uppercase" => Transform::Uppercase,
        "trim" => Transform::Trim,
        "urldecode" => Transform::UrlDecode,
        "normalizepath" => Transform::NormalizePath,
        "b64decode" => Transform::Base64Decode,
        "htmlentitydecode" => Transform::HtmlEntityDecode,
        "length" => Transform::Length,
        _ => return Err(Unsupported::Word("transform", name.to_owned())),
    })
}

fn pattern(flags: &str, re2: &str) -> Result<Text, Unsupported> {
    Text::pattern(&format!("{flags}{}", from_re2(re2)))
        .map_err(|_| Unsupported::Pattern(re2.to_owned()))
}

/// Escapes what is text to RE2 and syntax to the `regex` crate: `\<` and `\>`, a brace that opens
/// no repetition, and `[`, `&&`, `~~` and `--` within a class.
fn from_re2(re2: &str) -> String {
    let (mut out, mut rest, mut class_start) = (String::new(), re2, None);
    while let Some(next) = rest.chars().next() {
        let up_to = |end: &str| rest.find(end).map(|at| at + end.len());
        let is_repetition = || {
            let inside = rest[1..].split_once('}').map_or("", |(inside, _)| inside);
            inside.starts_with(|it: char| it.is_ascii_digit())
                && inside.splitn(2, ',').all(|number| number.bytes().all(|it| it.is_ascii_digit()))
        };
        let mut length = next.len_utf8();
        match (next, class_start) {
            ('\\', _) if rest[1..].starts_with(['<', '>']) => {
                rest = &rest[1..];
            }
            ('\\', _) if rest[1..].starts_with("x{") => length = up_to("}").unwrap_or(1),
            ('\\', _) => length += rest[1..].chars().next().map_or(0, char::len_utf8),
            ('{', None) if !is_repetition() => out.push('\\'),
            ('[', None) => {
                length += usize::from(rest[1..].starts_with('^'));
                class_start = Some(out.len() + length);
            }
            ('[', Some(_))
                if rest.starts_with("[:")
                    && let Some(end) = up_to(":]") =>
            {
                length = end
            }
            (']', Some(start)) if out.len() > start => class_start = None,
            ('[' | ']' | '&' | '~', Some(_)) => out.push('\\'),
            ('-', Some(_)) if out.ends_with('-') && !out.ends_with("\\-") => out.push('\\'),
            _ => {}
        }
        out.push_str(&rest[..length]);
        rest = &rest[length..];
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_means_what_it_does_in_re2() {
        for (re2, matching, other) in [
            (r"\<b\>", "<b>", "b"),
            (r"\${{a{2}}", "${{aa}", "${{a}"),
            (r"^[a&&b]$", "&", "c"),
            (r"^[[\]]+[^]x]$", "[]y", "[]]"),
            (r"^[[:digit:]~~]$", "~", "d"),
            (r"^[+--]\x{41}$", ",A", ".A"),
            (r"a.b", "a\nb", "ab"),
        ] {
            let text = pattern("", re2).unwrap();
            assert!(text.matches(matching.as_bytes()) && !text.matches(other.as_bytes()), "{re2}");
        }
    }
}
