//! Which checks an endpoint makes, and what the others wait for.

use std::fmt;

use serde::Serialize;

use crate::endpoint::Endpoint;
use crate::fit::{self, READY, STRICT};
use crate::parameter::Parameter;
use crate::read::shape::{DIGIT, PREFIX, SPACE, marks};

/// One kind of check on one endpoint. A kind that is active for some fields only is listed twice.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CheckView {
    /// What it objects to, such as "an unknown parameter".
    pub check: &'static str,
    /// Such as `body:price`; or `query` or `body`, for a check on all of that.
    pub fields: Vec<String>,
    /// Such as "about 30 more requests". `None` if it is active.
    pub waits_for: Option<String>,
}

impl CheckView {
    /// Whether it blocks on an endpoint that is not enforced.
    pub fn blocks_by_default(&self) -> bool {
        self.check == INJECTION_CHECK
    }
}

/// Such as `a negative number in body:price: waits for about 10 more requests`.
impl fmt::Display for CheckView {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_FIELDS: usize = 4;
        let (named, others) = self.fields.split_at(self.fields.len().min(MOST_FIELDS));
        write!(out, "{} in {}", self.check, named.join(", "))?;
        if !others.is_empty() {
            write!(out, " and {} more", others.len())?;
        }
        self.waits_for.iter().try_for_each(|what| write!(out, ": waits for {what}"))
    }
}

/// The name of the check that blocks without being enforced.
const INJECTION_CHECK: &str = "an injection with a new character";

struct ValueCheck {
    name: &'static str,
    /// The evidence that it takes, or `None` if it does not apply to the parameter.
    needs: fn(&Parameter) -> Option<u32>,
    is_active: fn(&Parameter) -> bool,
}

const VALUE_CHECKS: [ValueCheck; 8] = [
    ValueCheck {
        name: INJECTION_CHECK,
        needs: |it| {
            let needed = if it.seen_characters & SPACE == 0 { READY } else { fit::FOR_KINDS };
            (usize::from(it.seen_lengths.1) <= PREFIX && !it.is_password()).then_some(needed)
        },
        is_active: Parameter::is_guarded,
    },
    ValueCheck {
        name: "a value that is far too long",
        needs: |_| Some(fit::FOR_LENGTH),
        is_active: |it| it.lengths.1 < u32::MAX,
    },
    ValueCheck {
        name: "a new kind of character",
        needs: |it| {
            Some(if it.seen_characters == DIGIT { fit::FOR_NUMBER } else { fit::FOR_KINDS })
        },
        is_active: |it| it.traits.is_some(),
    },
    ValueCheck {
        name: "a negative number",
        needs: |it| (it.seen_characters & !marks(b".") == DIGIT).then_some(fit::FOR_KINDS),
        is_active: |it| it.traits.is_some_and(|traits| traits.characters & marks(b"-") == 0),
    },
    ValueCheck {
        name: "a value outside its list",
        needs: |it| (!it.choices.is_empty()).then_some(0),
        is_active: |_| true,
    },
    ValueCheck {
        name: "any new punctuation",
        needs: |_| Some(fit::FOR_EXACT),
        is_active: |it| it.traits.is_some_and(|traits| traits.characters == it.seen_characters),
    },
    ValueCheck {
        name: "a missing parameter",
        needs: |it| (it.presence >= 1.0 && !it.name.starts_with("segment ")).then_some(STRICT),
        is_active: |it| it.is_required,
    },
    ValueCheck {
        name: "characters in a new order",
        needs: |_| Some(fit::FOR_ORDER),
        is_active: |it| it.traits.is_some_and(|traits| traits.pairs != u64::MAX),
    },
];

/// A check's state on one field: `None` if it is active, and else the evidence that it lacks.
type Lack = Option<u32>;

/// Reads the rules that decide, and asks the evidence only for what they wait for.
pub(crate) fn checks(endpoint: &Endpoint) -> Vec<CheckView> {
    let until_ready = READY.saturating_sub(endpoint.evidence());
    let lack = |is_active: bool, needed: u32, evidence: u32| {
        (!is_active).then(|| needed.saturating_sub(evidence).max(until_ready))
    };
    let mut views = Vec::new();
    for check in &VALUE_CHECKS {
        let is_on = endpoint.is_ready || check.name == INJECTION_CHECK && endpoint.is_guarded();
        let fields = endpoint.fields().filter(|(_, it)| it.is_judged() || !it.is_password());
        let fields = fields.filter_map(|(field, parameter)| {
            let share = (endpoint.evidence() as f32 * parameter.presence) as u32;
            let evidence = parameter.evidence.map_or(share, |own| own.min(endpoint.evidence()));
            let is_active = is_on && (check.is_active)(parameter);
            Some((field, lack(is_active, (check.needs)(parameter)?, evidence)))
        });
        views.extend(summarise(check.name, fields.collect()));
    }
    let parts = [("query", &endpoint.query), ("body", &endpoint.body)];
    let parts = parts.into_iter().filter(|(_, part)| part.is_shown).map(|(place, part)| {
        let needed = fit::evidence_to_close(part.parameters.len());
        (place.to_owned(), lack(endpoint.is_ready && part.is_closed, needed, endpoint.evidence()))
    });
    // An empty query closes sooner than a form, so each part tells its own wait.
    views.extend(parts.flat_map(|part| summarise("an unknown parameter", vec![part])));
    views.sort_by_key(|view| view.waits_for.is_some());
    views
}

fn summarise(check: &'static str, fields: Vec<(String, Lack)>) -> impl Iterator<Item = CheckView> {
    let view = |is_included: fn(&Lack) -> bool| {
        let own = Vec::from_iter(fields.iter().filter(|(_, lack)| is_included(lack)));
        let waits_for = own.iter().map(|(_, lack)| *lack).min()?.map(|lack| match lack {
            0 => "the traffic to stop varying".to_owned(),
            1 => "one more request".to_owned(),
            more => format!("about {more} more requests"),
        });
        let fields = own.into_iter().map(|(field, _)| field.clone()).collect();
        Some(CheckView { check, fields, waits_for })
    };
    [
        view(Option::is_none),
        view(|lack| lack.is_some_and(|it| it > 0)),
        view(|lack| *lack == Some(0)),
    ]
    .into_iter()
    .flatten()
}
