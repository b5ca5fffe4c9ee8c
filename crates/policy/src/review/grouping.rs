//! Merges the narrowest exclusions of many events into a few proposals.
//!
//! Only clients of one standing shape a proposal, so an attack never widens the one for a customer.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bartizan_event::Class;

use super::routes::Routes;
use super::rows::{Key, Rows, distinct};
use super::standing::Standing;
use super::traffic::Traffic;
use crate::matcher::RuleSet;
use crate::{Flagged, Proposal};

/// A cookie or header that is flagged on this many routes gets one proposal for every route.
const MANY_ROUTES: usize = 3;
/// Without a history, it takes this many clients to show that a field is meant for any code.
const MANY_CLIENTS: usize = 3;
/// So many of a site's proposals take in the rows that they cover, first those of regular clients.
const MOST_COVERING: usize = 300;

/// The keys of a proposal, and the rows that it covers. Few drafts are ever shown, so
/// they borrow their text.
#[derive(Default)]
pub(super) struct Draft<'a> {
    methods: Vec<&'a str>,
    routes: Vec<Cow<'a, str>>,
    /// Empty if there is nothing to propose.
    pub fields: Vec<&'a str>,
    classes: Vec<&'a str>,
    /// The first is one that shaped it.
    pub rows: Vec<usize>,
}

/// A row's finding, with the field and the route that would be proposed for it.
struct Widened<'a> {
    row: usize,
    found: Flagged<'a>,
    route: Cow<'a, str>,
    /// Whether all of its field's routes share a proposal.
    is_whole_field: bool,
}

pub(super) fn group<'a>(
    all: &'a Rows,
    standings: &[Standing],
    traffic: &'a Traffic,
) -> Vec<Draft<'a>> {
    let mut unproposed = BTreeMap::<(&str, &str), Draft<'_>>::new();
    let mut tiers = BTreeMap::<(Standing, &str), Vec<usize>>::new();
    for (at, row) in all.rows.iter().enumerate() {
        let (cause, standing) = (all.cause(row), standings[row.client]);
        let name = match &cause.key {
            Key::Name(name) => name,
            _ if cause.asks_for_secret() && standing != Standing::Regular => Class::Secret.as_str(),
            _ => {
                tiers.entry((standing, &cause.site)).or_default().push(at);
                continue;
            }
        };
        unproposed.entry((&cause.site, name)).or_default().rows.push(at);
    }
    let (mut drafts, mut routes) = (Vec::new(), Routes::new(traffic));
    for ((standing, site), mut own) in tiers {
        take_covered(&mut drafts, all, site, &mut own);
        drafts.append(&mut by_field(all, &own, standing, &mut routes));
    }
    drafts.extend(unproposed.into_values());
    drafts
}

/// Moves rows to the earlier proposals that would let them pass, where the operator should see them.
fn take_covered(drafts: &mut [Draft<'_>], all: &Rows, site: &str, own: &mut Vec<usize>) {
    let on_site = drafts.iter_mut().filter(|draft| all.cause_at(draft.rows[0]).site == site);
    let (rules, mut drafts): (Vec<_>, Vec<_>) = on_site
        .take(MOST_COVERING)
        .filter_map(|draft| Some((Arc::new(draft.proposal()?.exclusion().ok()?), draft)))
        .unzip();
    let rules = RuleSet::new(rules);
    own.retain(|&at| {
        let findings = || all.cause_at(at).findings();
        let mut candidates = rules.for_past_path(findings().next().map_or("", |it| it.path));
        let covering = candidates.find(|(_, rule)| findings().all(|it| rule.would_cover(&it)));
        covering.map(|(number, _)| drafts[number].rows.push(at)).is_none()
    });
}

fn by_field<'a>(
    all: &'a Rows,
    own: &[usize],
    standing: Standing,
    routes: &mut Routes<'a>,
) -> Vec<Draft<'a>> {
    let findings =
        || own.iter().flat_map(|&at| all.cause_at(at).findings().map(move |it| (at, it)));
    let is_regular = standing == Standing::Regular;
    let fields = BTreeSet::from_iter(findings().map(|(_, it)| it.field).filter(|_| is_regular));
    let mut widened = Vec::from_iter(findings().map(|(row, found)| {
        let field = enclosing(found.field, &fields);
        let route = match standing {
            Standing::Scanner => found.path.into(),
            _ => routes.generalised(&all.cause_at(row).site, found),
        };
        // Regular clients get one proposal for a field, which lists its routes.
        let is_whole_field = is_regular || Proposal::field_travels(field);
        Widened { row, found: Flagged { field, ..found }, route, is_whole_field }
    }));
    widened.sort_by(|a, b| a.key().cmp(&b.key()));

    let mut drafts = Vec::from_iter(widened.chunk_by(|a, b| a.key() == b.key()).map(|alike| {
        let mut draft = Draft::of(alike);
        if draft.has_several_languages()
            && (is_regular
                || standing == Standing::Unknown
                    && all.clients_of(&draft.rows).len() >= MANY_CLIENTS)
        {
            draft.classes.clear();
        }
        if Proposal::field_travels(draft.fields[0]) && draft.routes.len() >= MANY_ROUTES {
            (draft.methods, draft.routes) = Default::default();
        }
        draft.drop_covered_routes();
        draft
    }));

    // Fields that were flagged together, or by regular clients on the same routes, share a proposal.
    drafts.sort_by(|a, b| a.scope(is_regular).cmp(&b.scope(is_regular)));
    drafts.dedup_by(|later, first| {
        let is_same = later.scope(is_regular) == first.scope(is_regular);
        if is_same {
            first.fields.append(&mut later.fields);
            first.classes.append(&mut later.classes);
            first.rows.extend(later.rows.iter().filter(|_| is_regular));
        }
        is_same
    });
    for draft in drafts.iter_mut().filter(|draft| is_regular && draft.fields.len() > 1) {
        draft.rows = distinct(std::mem::take(&mut draft.rows));
    }
    drafts
}

impl Widened<'_> {
    fn key(&self) -> (&str, Option<&str>) {
        (self.found.field, (!self.is_whole_field).then_some(&self.route))
    }
}

impl<'a> Draft<'a> {
    /// `None` for limits, denials and probes for secrets.
    pub fn proposal(&self) -> Option<Proposal> {
        let owned = |texts: &[&str]| texts.iter().map(|&it| it.to_owned()).collect();
        (!self.fields.is_empty()).then(|| Proposal {
            methods: owned(&self.methods),
            routes: self.routes.iter().map(Cow::to_string).collect(),
            fields: owned(&self.fields),
            classes: owned(&self.classes),
        })
    }

    /// For findings in one field.
    fn of(alike: &[Widened<'a>]) -> Self {
        Self {
            methods: distinct(alike.iter().map(|it| it.found.method)),
            routes: distinct(alike.iter().map(|it| it.route.clone())),
            fields: vec![alike[0].found.field],
            classes: distinct(alike.iter().map(|it| it.found.class)),
            rows: distinct(alike.iter().map(|it| it.row)),
        }
    }

    /// What two drafts must have in common to become one.
    fn scope(&self, is_regular: bool) -> impl Ord + use<'_, 'a> {
        (&self.methods, &self.routes, self.classes.is_empty(), (!is_regular).then_some(&self.rows))
    }

    /// Whether a parameter took code of several kinds, and so will take others too.
    fn has_several_languages(&self) -> bool {
        let languages = self.classes.iter().filter(|class| **class != Class::Anomaly.as_str());
        languages.count() > 1 && self.fields != ["path"]
    }

    fn drop_covered_routes(&mut self) {
        if self.routes.len() < 2 {
            return;
        }
        for wide in self.routes.clone().into_iter().filter(|route| route.contains(['{', '*'])) {
            let alone = Proposal { routes: [wide.to_string()].into(), ..Proposal::default() };
            let Some(exclusion) = alone.exclusion().ok().filter(|_| self.routes.contains(&wide))
            else {
                continue;
            };
            let class = Class::Xss.as_str();
            self.routes.retain(|path| {
                *path == wide
                    || path.ends_with("**") && !wide.ends_with("**")
                    || !exclusion.would_cover(&Flagged {
                        method: "GET",
                        path,
                        field: "path",
                        class,
                    })
            });
        }
    }
}

/// The flagged field that holds this one. Failing that, an array's element if several of its parts
/// were flagged, as a notebook's `cells[3].source` and `cells[3].outputs` are.
fn enclosing<'a>(field: &'a str, flagged: &BTreeSet<&str>) -> &'a str {
    let starts = || field.match_indices(['.', '[']).map(|(at, _)| &field[..at]);
    let has_other_part = |element: &&str| {
        let mut parts = flagged.range(*element..).take_while(|other| other.starts_with(element));
        element.ends_with("}]") && parts.any(|other| *other != field)
    };
    starts()
        .find(|start| flagged.contains(start))
        .or_else(|| starts().find(has_other_part))
        .unwrap_or(field)
}
