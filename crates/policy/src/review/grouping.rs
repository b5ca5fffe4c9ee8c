//! Merges the narrowest exclusions of many events into a few proposals.
//!
//! Only clients of one standing shape a proposal, so an attack never widens the one for a customer.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use bartizan_event::Class;

use super::standing::{Standing, Standings};
use super::{Row, Traffic, routes};
use crate::{Flagged, Proposal};

/// A cookie or header that is flagged on this many routes gets one proposal for every route.
const MANY_ROUTES: usize = 3;
/// Without a history, it takes this many clients to show that a field is meant for any code.
const MANY_CLIENTS: usize = 3;
/// The traffic is searched for so many routes, first for those of regular clients.
const MOST_GENERALISED: usize = 300;

/// A proposal, and the rows that it covers. The first row is one that shaped it.
#[derive(Default)]
pub(super) struct Draft {
    pub rule: Option<Proposal>,
    pub rows: Vec<usize>,
}

/// Finds each route's variable parts once.
struct Routes<'a> {
    traffic: &'a Traffic,
    known: HashMap<[&'a str; 4], String>,
}

pub(super) fn group(rows: &[Row], standings: &Standings<'_>, traffic: &Traffic) -> Vec<Draft> {
    let mut unproposed = BTreeMap::<(&str, &str), Draft>::new();
    let mut tiers = BTreeMap::<(Standing, &str), Vec<usize>>::new();
    for (at, row @ Row { events, rule }) in rows.iter().enumerate() {
        let standing = standings[&*events.clients];
        let is_probe = row.asks_for_secret() && standing != Standing::Regular;
        if is_probe || rule.is_none() {
            let key = if is_probe { Class::Secret.as_str() } else { &events.key };
            unproposed.entry((&events.site, key)).or_default().rows.push(at);
        } else {
            tiers.entry((standing, &events.site)).or_default().push(at);
        }
    }
    let (mut drafts, mut routes) = (Vec::new(), Routes { traffic, known: HashMap::new() });
    for ((standing, site), mut own) in tiers {
        take_covered(&mut drafts, rows, site, &mut own);
        drafts.extend(by_field(rows, &own, standing, &mut routes));
    }
    drafts.into_iter().chain(unproposed.into_values()).collect()
}

/// Moves rows to the earlier proposals that would let them pass, where the operator should see them.
fn take_covered(drafts: &mut [Draft], rows: &[Row], site: &str, own: &mut Vec<usize>) {
    let on_site = drafts.iter_mut().filter(|draft| rows[draft.rows[0]].events.site == site);
    for draft in on_site.take(MOST_GENERALISED) {
        let Some(Ok(exclusion)) = draft.rule.as_ref().map(Proposal::exclusion) else { continue };
        let is_covered = |at: &mut usize| {
            rows[*at].rule.iter().flat_map(Proposal::findings).all(|it| exclusion.would_cover(&it))
        };
        draft.rows.extend(own.extract_if(.., is_covered));
    }
}

fn by_field<'a>(
    rows: &'a [Row],
    own: &[usize],
    standing: Standing,
    routes: &mut Routes<'a>,
) -> Vec<Draft> {
    let findings = || {
        own.iter().flat_map(|&at| {
            rows[at].rule.iter().flat_map(Proposal::findings).map(move |it| (at, it))
        })
    };
    let is_regular = standing == Standing::Regular;
    let fields = BTreeSet::from_iter(findings().map(|(_, it)| it.field).filter(|_| is_regular));
    let mut merged = BTreeMap::<(&str, Option<String>), (Proposal, BTreeSet<usize>)>::new();
    for (at, found @ Flagged { method, path, class, .. }) in findings() {
        let field = enclosing(found.field, &fields);
        let route = match standing {
            Standing::Scanner => path.to_owned(),
            _ => routes.generalised(&rows[at].events.site, found),
        };
        // Regular clients get one proposal for a field, which lists its routes.
        let is_whole_field = is_regular || Proposal::field_travels(field);
        let (rule, covered) =
            merged.entry((field, (!is_whole_field).then(|| route.clone()))).or_default();
        rule.methods.insert(method.to_owned());
        rule.routes.insert(route);
        rule.fields.insert(field.to_owned());
        rule.classes.insert(class.to_owned());
        covered.insert(at);
    }

    // Fields that were flagged together, or by regular clients on the same routes, share a proposal.
    let mut joined = BTreeMap::<_, (Proposal, BTreeSet<usize>)>::new();
    for (mut rule, covered) in merged.into_values() {
        let clients = BTreeSet::from_iter(covered.iter().map(|&at| &rows[at].events.clients));
        let is_trusted =
            is_regular || standing == Standing::Unknown && clients.len() >= MANY_CLIENTS;
        if is_trusted && has_several_languages(&rule) {
            rule.classes.clear();
        }
        if rule.travels() && rule.routes.len() >= MANY_ROUTES {
            rule = rule.on_every_route();
        }
        drop_covered_routes(&mut rule);
        let requests = (!is_regular).then(|| covered.clone());
        let key = (rule.methods.clone(), rule.routes.clone(), rule.classes.is_empty(), requests);
        let (all, all_covered) =
            joined.entry(key).or_insert_with(|| (rule.clone(), BTreeSet::new()));
        all.fields.extend(rule.fields);
        all.classes.extend(rule.classes);
        all_covered.extend(covered);
    }
    let draft = |(rule, rows)| Draft { rule: Some(rule), rows: Vec::from_iter(rows) };
    joined.into_values().map(draft).collect()
}

/// Whether a parameter took code of several kinds, and so will take others too.
fn has_several_languages(rule: &Proposal) -> bool {
    let languages = rule.classes.iter().filter(|class| *class != Class::Anomaly.as_str());
    languages.count() > 1 && !rule.fields.contains("path")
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

fn drop_covered_routes(rule: &mut Proposal) {
    for wide in rule.routes.clone().into_iter().filter(|route| route.contains(['{', '*'])) {
        let alone = Proposal { routes: [wide.clone()].into(), ..Proposal::default() };
        let Some(exclusion) = alone.exclusion().ok().filter(|_| rule.routes.contains(&wide)) else {
            continue;
        };
        let class = Class::Xss.as_str();
        rule.routes.retain(|path| {
            *path == wide
                || path.ends_with("**") && !wide.ends_with("**")
                || !exclusion.would_cover(&Flagged { method: "GET", path, field: "path", class })
        });
    }
}

impl<'a> Routes<'a> {
    fn generalised(&mut self, site: &'a str, found: Flagged<'a>) -> String {
        let key = [site, found.method, found.path, found.field];
        if self.known.len() < MOST_GENERALISED && !self.known.contains_key(&key) {
            self.known.insert(key, routes::generalise(self.traffic.of_site(site), &found));
        }
        self.known.get(&key).map_or(found.path, String::as_str).to_owned()
    }
}
