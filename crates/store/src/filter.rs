//! Which events are meant, and the SQL that finds them.

use std::collections::BTreeSet;
use std::sync::Arc;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::event::{json, network};
use crate::sql::Sql;
use crate::{Event, Outcome, Subnet, Time};

/// Each takes a pass over the text, and SQLite limits how deeply calls nest.
const MOST_REPLACED: usize = 80;

/// A test that SQL cannot make.
pub type EventTest = Arc<dyn Fn(&Event) -> bool + Send + Sync>;

/// Which events to find. A field that is `None` or empty matches all.
#[derive(Clone, Default)]
pub struct Filter {
    /// A client or a network.
    pub client: Option<Subnet>,
    /// A method and a route, as [`Event::endpoint`] has them.
    pub endpoint: Option<String>,
    /// A class, or a reason that is no attack.
    pub kind: Option<String>,
    /// What became of the request.
    pub outcomes: Vec<Outcome>,
    /// The configured site's name.
    pub site: Option<String>,
    /// The name of the rule that matched.
    pub rule: Option<String>,
    /// Part of the path, the field or the evidence, in any letter case.
    pub text: Option<String>,
    /// The kinds that `text` names. Their events match without holding it.
    pub text_kinds: Vec<&'static str>,
    /// The earliest time.
    pub since: Option<Time>,
    /// The latest time.
    pub until: Option<Time>,
    /// It is applied to what the other fields find.
    pub test: Option<EventTest>,
}

impl Filter {
    /// `FROM` and `WHERE` for the events that one index yields, in the order of time.
    pub(crate) fn write_indexed(&self, sql: &mut Sql) {
        sql.push(" FROM events WHERE time BETWEEN ").bind(self.since.map_or(0, |time| time.0));
        sql.push(" AND ").bind(self.until.map_or(i64::MAX, |time| time.0));
        if let Some((column, value)) = self.equalities().first() {
            sql.push(" AND ").push(column).push(" = ").text(value);
        }
    }

    /// `FROM` and `WHERE` for all fields but `test`.
    pub(crate) fn write(&self, sql: &mut Sql) {
        self.write_indexed(sql);
        // `|| ''` keeps the database from picking another index than that one.
        for (column, value) in self.equalities().iter().skip(1) {
            sql.push(" AND ").push(column).push(" || '' = ").text(value);
        }
        if self.outcomes.len() > 1 {
            sql.push(" AND outcome || '' IN ").list(self.outcomes.iter().map(|it| it.as_str()));
        }
        if let Some(site) = &self.site {
            sql.push(" AND site = ").text(site);
        }
        if let Some(subnet) = self.client.filter(|subnet| subnet.client().is_none()) {
            subnet.write_condition(sql.push(" AND "));
        }
        if let Some(rule) = &self.rule {
            let pattern = containing(&format!("\"rule\":{}", json(rule)));
            sql.push(" AND context LIKE ").text(&pattern).push(" ESCAPE '!'");
        }
        if let Some(text) = &self.text {
            write_search(sql.push(" AND ("), text);
            if !self.text_kinds.is_empty() {
                sql.push(" OR kind || '' IN ").list(self.text_kinds.iter().copied());
            }
            sql.push(")");
        }
    }

    /// Whether one index yields just the events that [`write`](Self::write) finds.
    pub(crate) fn is_indexed(&self) -> bool {
        self.equalities().len() <= 1
            && self.outcomes.len() <= 1
            && self.client.is_none_or(|subnet| subnet.client().is_some())
            && [&self.site, &self.rule, &self.text].iter().all(|it| it.is_none())
    }

    /// Indexed columns and their wanted values, the most selective first.
    fn equalities(&self) -> Vec<(&'static str, String)> {
        let outcome = self.outcomes.first().filter(|_| self.outcomes.len() == 1);
        let all = [
            ("network", self.client.and_then(Subnet::client).map(|client| network(Some(client)))),
            ("endpoint", self.endpoint.clone()),
            ("kind", self.kind.as_deref().map(str::to_lowercase)),
            ("outcome", outcome.map(|outcome| outcome.as_str().to_owned())),
        ];
        all.into_iter().filter_map(|(column, value)| Some((column, value?))).collect()
    }
}

/// SQL's `lower` may know ASCII alone, so the other forms of each letter are replaced one by one. So
/// are their percent-encodings, which a path keeps.
fn write_search(sql: &mut Sql, text: &str) {
    let folded = String::from_iter(text.chars().map(fold));
    let letters = BTreeSet::from_iter(folded.chars());
    // No letter past these has a case.
    let candidates =
        ('\u{80}'..='\u{1e943}').filter(|_| !text.is_ascii()).filter(|it| is_cased(*it));
    let variants = candidates.filter(|&it| fold(it) != it && letters.contains(&fold(it)));
    let variants = Vec::from_iter(variants.take(MOST_REPLACED));
    // Whoever types a `%` means the text as it is stored.
    let encoded =
        letters.iter().chain(&variants).filter(|it| !text.contains('%') && is_encoded(**it));
    let encoded = Vec::from_iter(encoded.take(MOST_REPLACED - variants.len()));

    let finish_replace = |sql: &mut Sql, form: &str, letter: char| {
        sql.push(", ").text(form).push(", ").text(&fold(letter).to_string()).push(")");
    };
    encoded.iter().for_each(|_| _ = sql.push("replace("));
    sql.push("lower(");
    variants.iter().for_each(|_| _ = sql.push("replace("));
    sql.push("path || ' ' || field || ' ' || evidence");
    variants.iter().for_each(|&letter| finish_replace(sql, &letter.to_string(), letter));
    sql.push(")");
    for &letter in encoded {
        let form = utf8_percent_encode(&letter.to_string(), NON_ALPHANUMERIC).to_string();
        finish_replace(sql, &form.to_lowercase(), letter);
    }
    sql.push(" LIKE ").text(&containing(&folded)).push(" ESCAPE '!'");
}

/// Whether clients may percent-encode it in a path.
fn is_encoded(letter: char) -> bool {
    !letter.is_ascii_alphanumeric() && !"/-._~".contains(letter)
}

fn is_cased(letter: char) -> bool {
    letter.is_lowercase() || letter.is_uppercase()
}

/// The one letter that stands for all cases of this one: `σ` for `Σ` and `ς` too.
fn fold(letter: char) -> char {
    let upper = Some(letter.to_uppercase()).filter(|upper| upper.len() == 1);
    let upper = upper.and_then(|mut upper| upper.next()).unwrap_or(letter);
    upper.to_lowercase().next().unwrap_or(letter)
}

/// The `LIKE` pattern for any text that holds this one, with `!` as its escape.
fn containing(text: &str) -> String {
    format!("%{}%", text.replace('!', "!!").replace('%', "!%").replace('_', "!_"))
}
