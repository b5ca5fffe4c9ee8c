//! Which parts of a route are names that vary, as far as the site's traffic shows.

use std::borrow::Cow;

use ahash::{HashMap, HashMapExt};
use bartizan_profile::ValueDigest;

use super::prefix::{Peer, Prefix};
use super::traffic::{ID, SiteTraffic, Traffic, segments_of, top_level};
use crate::Flagged;
use crate::pattern::Type;

/// The traffic is searched for so many routes, first for those of regular clients.
const MOST_GENERALISED: usize = 300;
const ANY: &str = "{name}";
/// A part varies if so many other values of it lead to the same field. It takes more if nothing
/// follows the part and nothing was flagged there, since a form's field may serve several pages.
const TWINS: usize = 2;
const TWINS_AT_THE_END: usize = 8;
/// So many other values are enough to tell a part's type.
const MOST_TWINS: usize = 64;
/// It also varies if another value has so many of the same folders below it: fewer if that value
/// leads to the same field too.
const SHARED_FOLDERS: usize = 5;
const SHARED_FOLDERS_OF_TWIN: usize = 3;
/// Each such file is a program of its own.
const SCRIPTS: [&str; 9] = ["php", "asp", "aspx", "ashx", "jsp", "do", "action", "cgi", "cfm"];

/// Finds each route's variable parts once.
pub(super) struct Routes<'a> {
    traffic: &'a Traffic,
    /// By site.
    roots: HashMap<&'a str, Prefix<'a>>,
    known: HashMap<[&'a str; 4], String>,
}

struct Search<'a> {
    traffic: &'a SiteTraffic,
    method: &'a str,
    field: &'a str,
    segments: Vec<String>,
}

impl<'a> Routes<'a> {
    pub fn new(traffic: &'a Traffic) -> Self {
        Self { traffic, roots: HashMap::new(), known: HashMap::new() }
    }

    /// The finding's route, with a wildcard for each part that varies.
    pub fn generalised(&mut self, site: &'a str, found: Flagged<'a>) -> Cow<'a, str> {
        let key = [site, found.method, found.path, found.field];
        if self.known.len() < MOST_GENERALISED && !self.known.contains_key(&key) {
            let (traffic, segments) = (self.traffic.of_site(site), segments_of(found.path));
            let root = self.roots.entry(site).or_insert_with(|| Prefix::root(traffic));
            let (method, field) = (found.method, top_level(found.field));
            self.known
                .insert(key, Search { traffic, method, field, segments }.run(found.path, root));
        }
        self.known.get(&key).map_or(found.path.into(), |route| route.clone().into())
    }
}

impl<'a> Search<'a> {
    fn run(&self, path: &str, mut prefix: &mut Prefix<'a>) -> String {
        let narrowest = Vec::from_iter(path.split('/').filter(|segment| !segment.is_empty()));
        let mut route = Vec::<String>::new();
        while let Some(own) = narrowest.get(route.len()) {
            let at = route.len();
            if at > 0 && self.is_file_path(prefix) {
                route.push("**".into());
                break;
            }
            let wildcards = self.wildcards(prefix);
            if wildcards.is_empty() {
                prefix = prefix.then(Some(&self.segments[at]));
                route.push((*own).to_owned());
            }
            for wildcard in wildcards {
                prefix = prefix.then(None);
                route.push(wildcard);
            }
        }
        // Without any fixed part, the route would hold pages of every kind.
        if route.iter().all(|part| part.starts_with(['{', '*'])) {
            return path.to_owned();
        }
        format!("/{}", route.join("/"))
    }

    /// For the segment after `prefix`, and perhaps the next. Empty if it is fixed.
    fn wildcards(&self, prefix: &mut Prefix<'a>) -> Vec<String> {
        let (at, segment) = (prefix.len(), &self.segments[prefix.len()]);
        if segment == ID || extension(segment).is_some_and(|it| SCRIPTS.contains(&it)) {
            return Vec::new();
        }
        let spellings = [segment.clone(), segment.replace(['-', '_'], " ")];
        if spellings.iter().any(|it| self.traffic.names.contains(&ValueDigest::of(it.as_bytes()))) {
            return vec![ANY.into()];
        }
        // A word that comes again below different names, as `issues` does, belongs to the application.
        let with_segment = prefix.parts(1).with_value(&self.segments[at..=at]);
        let start = |peer: &Peer<'a>| &peer.path[..at];
        let is_repeated = with_segment.first().map(start) != with_segment.last().map(start);
        let varying =
            [1, 2].into_iter().filter(|_| !is_repeated).find_map(|it| self.varying(prefix, it));
        // The client of a PUT chooses the file's name.
        let upload =
            extension(segment).filter(|_| self.method == "PUT" && at + 1 == self.segments.len());
        varying.or_else(|| upload.map(|it| vec![format!("{ANY}.{it}")])).unwrap_or_default()
    }

    /// Whether the segments after `prefix` are the path of a user's file: a form sent them as one, or
    /// files with the same field lie both here and in folders below.
    fn is_file_path(&self, prefix: &mut Prefix<'a>) -> bool {
        let (at, is_file) = (prefix.len(), |path: &[String]| {
            path.last().and_then(|last| extension(last)).is_some_and(|it| !SCRIPTS.contains(&it))
        });
        self.traffic.paths.contains(&ValueDigest::of(self.segments[at..].join("/").as_bytes()))
            || is_file(&self.segments) && prefix.nests((self.method, self.field), is_file)
    }

    /// Wildcards for `length` segments after `prefix`, if other values of them are used in the same way.
    fn varying(&self, prefix: &mut Prefix<'a>, length: usize) -> Option<Vec<String>> {
        let (at, end) = (prefix.len(), prefix.len() + length);
        let (own, tail) = (self.segments.get(at..end)?, &self.segments[end..]);
        let parts = prefix.parts(length);
        parts.with_value(own).first()?;
        let is_other =
            |value: &[String]| value.iter().zip(own).all(|(other, own)| other != own && own != ID);
        let twins = parts
            .with_tail(tail)
            .iter()
            .filter(|peer| peer.takes((self.method, self.field)) && is_other(&peer.path[at..end]));
        // Each value counts once, by its first endpoint.
        let twins = twins.take(MOST_TWINS).map(|peer| (&peer.path[at..end], peer.fields));
        let mut twins = Vec::from_iter(twins);
        twins.sort_by_key(|(value, _)| *value);
        twins.dedup_by_key(|(value, _)| *value);

        let is_twin = |value| twins.binary_search_by_key(&value, |(value, _)| *value).is_ok();
        let is_alike =
            parts.shared_folders(own, SHARED_FOLDERS_OF_TWIN).iter().any(|&(value, folders)| {
                is_other(value) && (folders >= SHARED_FOLDERS || is_twin(value))
            });
        let mut flagged = twins.iter().filter(|(_, fields)| fields.flagged.contains(self.field));
        let is_weak = tail.is_empty() && flagged.nth(TWINS - 1).is_none();
        let are_slugs = |part: usize| {
            let mut values = twins.iter().map(|(value, _)| *value).chain([own]);
            !is_alike && values.all(|it| Type::Slug.admits(it[part].as_bytes()))
        };
        let wildcard = |part| if are_slugs(part) { Type::Slug.wildcard() } else { ANY }.to_owned();
        (is_alike || twins.len() >= if is_weak { TWINS_AT_THE_END } else { TWINS })
            .then(|| (0..length).map(wildcard).collect())
    }
}

fn extension(segment: &str) -> Option<&str> {
    let (stem, extension) = segment.rsplit_once('.')?;
    let is_plain = extension.bytes().all(|byte| byte.is_ascii_alphanumeric());
    (!stem.is_empty() && (1..=8).contains(&extension.len()) && is_plain).then_some(extension)
}
