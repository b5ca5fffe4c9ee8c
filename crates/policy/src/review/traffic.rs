//! The paths that each site has served, and the names that its users have given to things.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::{Arc, LazyLock};

use bartizan_event::{Class, mask};
use bartizan_profile::{ValueDigest, Visit};
use percent_encoding::percent_decode_str;

use super::Group;
use crate::matcher::RuleSet;
use crate::{Exclusion, Flagged, Proposal, Site};

/// Stands for any id in a path.
pub(super) const ID: &str = "{id}";
/// How many of the paths that a proposal opens are listed.
const MOST_OPENED: usize = 20;

/// What a review knows of the sites' ordinary use.
#[derive(Default)]
pub struct Traffic(BTreeMap<String, SiteTraffic>);

#[derive(Default)]
pub(super) struct SiteTraffic {
    pub endpoints: BTreeMap<Endpoint, Fields>,
    /// Values that forms sent as a name or a title.
    pub names: HashSet<ValueDigest>,
    /// Values that they sent as a file's path.
    pub paths: HashSet<ValueDigest>,
}

/// A path's decoded segments, and a method.
pub(super) type Endpoint = (Vec<String>, String);

/// The [top-level](top_level) fields that an endpoint was sent.
#[derive(Default)]
pub(super) struct Fields {
    pub sent: BTreeSet<String>,
    pub flagged: BTreeSet<String>,
}

impl Traffic {
    /// The label of each sign that names a request which the site has served.
    pub fn shown<'a, L>(
        &self,
        site: &Site,
        signs: impl Iterator<Item = (L, &'a Exclusion)>,
    ) -> Vec<L> {
        let (mut labels, signs): (Vec<_>, Vec<_>) =
            signs.map(|(label, sign)| (Some(label), Arc::new(sign.under(&site.path)))).unzip();
        let mut shown = Vec::new();
        self.of_site(&site.name)
            .for_each_covered(signs, |at, _, _| shown.extend(labels[at].take()));
        shown
    }

    pub(super) fn of_site(&self, name: &str) -> &SiteTraffic {
        static NONE: LazyLock<SiteTraffic> = LazyLock::new(SiteTraffic::default);
        self.0.get(name).unwrap_or(&NONE)
    }

    pub(super) fn add_visit(&mut self, sites: &[Site], visit: Visit<'_>) {
        let segments = Vec::from_iter(visit.segments().map(|it| it.unwrap_or(ID).to_owned()));
        let Some(site) = site_of(sites, visit.host(), &segments) else { return };
        let site = self.0.entry(site.name.to_string()).or_default();
        let fields = site.endpoints.entry((segments, visit.method().to_owned())).or_default();
        // An account that is called `admin` says nothing of the folder `/admin`.
        let is_sign_in = visit.parameters().any(|(_, name, _)| name.contains("pass"));
        for (in_body, name, value) in visit.parameters() {
            let place = if in_body { "body" } else { "query" };
            fields.sent.insert(format!("{place}:{}", top_level(&name)));
            let name = name.trim_end_matches(']').to_ascii_lowercase();
            if !in_body || is_sign_in {
                continue;
            } else if name.ends_with("path") {
                site.paths.insert(value);
            } else if ["name", "title", "slug"].iter().any(|word| name.ends_with(word)) {
                site.names.insert(value);
            }
        }
    }

    pub(super) fn add_flagged(&mut self, site: &str, found: &Flagged<'_>) {
        let endpoints = &mut self.0.entry(site.to_owned()).or_default().endpoints;
        let fields =
            endpoints.entry((segments_of(found.path), found.method.to_owned())).or_default();
        fields.sent.insert(top_level(found.field).to_owned());
        fields.flagged.insert(top_level(found.field).to_owned());
    }

    /// Gives each group the known paths that its routes hold besides their own text.
    pub(super) fn list_opened(&self, groups: &mut [Group<String>]) {
        for (name, site) in &self.0 {
            let own = groups.iter_mut().filter(|group| group.site == *name);
            let (rules, mut opens): (Vec<_>, Vec<_>) =
                own.filter_map(|it| Some((wide_part(it.rule.as_ref()?)?, &mut it.opens))).unzip();
            site.for_each_covered(rules, |rule, method, path| {
                // A flagged path may be known only as its pattern.
                if opens[rule].len() < MOST_OPENED && !path.contains("{name") {
                    opens[rule].push(format!("{method} {}", mask::whole(path.as_bytes())));
                }
            });
        }
    }
}

impl SiteTraffic {
    /// Calls `each` with a rule's number, and the method and the path of each endpoint that it covers.
    fn for_each_covered(
        &self,
        rules: Vec<Arc<Exclusion>>,
        mut each: impl FnMut(usize, &str, &str),
    ) {
        let rules = RuleSet::new(rules);
        for ((segments, method), fields) in self.endpoints.iter().filter(|_| !rules.is_empty()) {
            let (path, class) = (&format!("/{}", segments.join("/")), Class::Xss.as_str());
            for (number, rule) in rules.for_past_path(path) {
                let mut fields = fields.sent.iter().map(String::as_str).chain(["path"]);
                if fields.any(|field| rule.would_cover(&Flagged { method, path, field, class })) {
                    each(number, method, path);
                }
            }
        }
    }
}

/// The routes of a rule that stand for more than ids, if it has any.
fn wide_part(rule: &Proposal) -> Option<Arc<Exclusion>> {
    let is_wide = |route: &&String| route.contains("{name") || route.ends_with("**");
    let routes = BTreeSet::from_iter(rule.routes.iter().filter(is_wide).cloned());
    let wide = Proposal { methods: rule.methods.clone(), routes, ..Proposal::default() };
    wide.exclusion().ok().map(Arc::new)
}

/// `body:user` for `body:user[bio]`.
pub(super) fn top_level(field: &str) -> &str {
    field.split(['.', '[']).next().unwrap_or(field)
}

/// Those of a proposal's route, as a sample would hold them.
pub(super) fn segments_of(route: &str) -> Vec<String> {
    let read = |segment: &str| match segment.contains("{id:") {
        true => ID.to_owned(),
        false => percent_decode_str(segment).decode_utf8_lossy().into_owned(),
    };
    route.split('/').filter(|segment| !segment.is_empty()).map(read).collect()
}

/// The site with the closest host, and then the longest path.
fn site_of<'a>(sites: &'a [Site], host: &str, segments: &[String]) -> Option<&'a Site> {
    let path = Vec::from_iter(segments.iter().map(|it| it.as_bytes().into()));
    let closeness = |site: &Site| {
        let names = site.hosts.iter().map(|pattern| &pattern.0);
        let matching =
            names.filter(|it| it.strip_prefix('*').map_or(*it == host, |end| host.ends_with(end)));
        matching.map(String::len).max().or(site.hosts.is_empty().then_some(0))
    };
    let possible = sites.iter().filter(|site| site.path.is_prefix_of(&path));
    let ranked = possible.filter_map(|site| Some(((closeness(site)?, site.path.depth()), site)));
    ranked.max_by_key(|(rank, _)| *rank).map(|(_, site)| site)
}
