//! Which parts of a route are names that vary, as far as the site's traffic shows.

use std::collections::{BTreeMap, BTreeSet};

use bartizan_profile::ValueDigest;

use super::traffic::{Endpoint, Fields, ID, SiteTraffic, segments_of, top_level};
use crate::Flagged;
use crate::pattern::Type;

const ANY: &str = "{name}";
/// A part varies if so many other values of it lead to the same field. It takes more if nothing
/// follows the part and nothing was flagged there, since a form's field may serve several pages.
const TWINS: usize = 2;
const TWINS_AT_THE_END: usize = 8;
/// It also varies if another value has so many of the same folders below it: fewer if that value
/// leads to the same field too.
const SHARED_FOLDERS: usize = 5;
const SHARED_FOLDERS_OF_TWIN: usize = 3;
/// Each such file is a program of its own.
const SCRIPTS: [&str; 9] = ["php", "asp", "aspx", "ashx", "jsp", "do", "action", "cgi", "cfm"];

type Peer<'a> = (&'a Endpoint, &'a Fields);

struct Search<'a> {
    traffic: &'a SiteTraffic,
    method: &'a str,
    field: &'a str,
    segments: Vec<String>,
    /// The endpoints whose paths start as the route does so far.
    peers: Vec<Peer<'a>>,
}

/// The finding's route, with a wildcard for each part that varies.
pub(super) fn generalise(traffic: &SiteTraffic, found: &Flagged<'_>) -> String {
    let (method, field, segments) = (found.method, top_level(found.field), segments_of(found.path));
    // A route keeps a fixed part, so there is nothing to search for.
    if segments.len() < 2 {
        return found.path.to_owned();
    }
    let mut search =
        Search { traffic, method, field, segments, peers: traffic.endpoints.iter().collect() };
    let narrowest = Vec::from_iter(found.path.split('/').filter(|segment| !segment.is_empty()));
    let mut route = Vec::<String>::new();
    while let Some(own) = narrowest.get(route.len()) {
        let at = route.len();
        if at > 0 && search.is_file_path(at) {
            route.push("**".into());
            break;
        }
        let wildcards = search.wildcards(at);
        let (segment, is_fixed) = (&search.segments[at], wildcards.is_empty());
        search
            .peers
            .retain(|((path, _), _)| path.get(at).is_some_and(|it| !is_fixed || it == segment));
        route.extend(if is_fixed { vec![(*own).to_owned()] } else { wildcards });
    }
    // Without any fixed part, the route would hold pages of every kind.
    if route.iter().all(|part| part.starts_with(['{', '*'])) {
        return found.path.to_owned();
    }
    format!("/{}", route.join("/"))
}

impl Search<'_> {
    /// For the segment `at`, and perhaps the next. Empty if it is fixed.
    fn wildcards(&self, at: usize) -> Vec<String> {
        let segment = &self.segments[at];
        if segment == ID || extension(segment).is_some_and(|it| SCRIPTS.contains(&it)) {
            return Vec::new();
        }
        let spellings = [segment.clone(), segment.replace(['-', '_'], " ")];
        if spellings.iter().any(|it| self.traffic.names.contains(&ValueDigest::of(it.as_bytes()))) {
            return vec![ANY.into()];
        }
        // A word that comes again below different names, as `issues` does, belongs to the application.
        let with_segment = self.peers.iter().filter(|((path, _), _)| path.get(at) == Some(segment));
        let is_repeated =
            BTreeSet::from_iter(with_segment.map(|((path, _), _)| &path[..at])).len() > 1;
        let varying =
            [1, 2].into_iter().filter(|_| !is_repeated).find_map(|length| self.varying(at, length));
        // The client of a PUT chooses the file's name.
        let upload =
            extension(segment).filter(|_| self.method == "PUT" && at + 1 == self.segments.len());
        varying.or_else(|| upload.map(|it| vec![format!("{ANY}.{it}")])).unwrap_or_default()
    }

    /// Whether the segments from `at` on are the path of a user's file: a form sent them as one, or
    /// files with the same field lie both here and in folders below.
    fn is_file_path(&self, at: usize) -> bool {
        let rest = self.segments[at..].join("/");
        let is_file = |path: &[String]| {
            path.last().and_then(|last| extension(last)).is_some_and(|it| !SCRIPTS.contains(&it))
        };
        let files = self.peers.iter().filter(|&&peer| self.takes_field(peer) && is_file(&peer.0.0));
        let depths = BTreeSet::from_iter(files.map(|((path, _), _)| path.len()));
        self.traffic.paths.contains(&ValueDigest::of(rest.as_bytes()))
            || is_file(&self.segments)
                && depths.contains(&(at + 1))
                && depths.last() > Some(&(at + 1))
    }

    /// Wildcards for `length` segments from `at` on, if other values of them are used in the same way.
    fn varying(&self, at: usize, length: usize) -> Option<Vec<String>> {
        let end = at + length;
        let (own, tail) = (self.segments.get(at..end)?, &self.segments[end..]);
        let mut by_value = BTreeMap::<&[String], Vec<Peer<'_>>>::new();
        for &peer in self.peers.iter().filter(|((path, _), _)| path.len() >= end) {
            by_value.entry(&peer.0.0[at..end]).or_default().push(peer);
        }
        let below =
            BTreeSet::from_iter(by_value.remove(own)?.into_iter().map(|peer| &peer.0.0[end..]));
        by_value
            .retain(|value, _| value.iter().zip(own).all(|(other, own)| other != own && own != ID));

        let (mut twins, mut flagged, mut is_alike) = (vec![own], 0, false);
        for (value, peers) in &by_value {
            let twin =
                peers.iter().find(|&&peer| peer.0.0[end..] == *tail && self.takes_field(peer));
            let shared =
                peers.iter().map(|peer| &peer.0.0[end..]).filter(|tail| below.contains(tail));
            let folders =
                BTreeSet::from_iter(shared.filter_map(<[_]>::first).filter(|it| *it != ID));
            is_alike |= folders.len()
                >= if twin.is_some() { SHARED_FOLDERS_OF_TWIN } else { SHARED_FOLDERS };
            flagged +=
                usize::from(twin.is_some_and(|(_, fields)| fields.flagged.contains(self.field)));
            twins.extend(twin.map(|_| *value));
        }
        let needed = if tail.is_empty() && flagged < TWINS { TWINS_AT_THE_END } else { TWINS };
        let are_slugs = |part: usize| {
            !is_alike && twins.iter().all(|it| Type::Slug.admits(it[part].as_bytes()))
        };
        let wildcard = |part| if are_slugs(part) { Type::Slug.wildcard() } else { ANY }.to_owned();
        (is_alike || twins.len() > needed).then(|| (0..length).map(wildcard).collect())
    }

    fn takes_field(&self, ((_, method), fields): Peer<'_>) -> bool {
        method == self.method && fields.sent.contains(self.field)
    }
}

fn extension(segment: &str) -> Option<&str> {
    let (stem, extension) = segment.rsplit_once('.')?;
    let is_plain = extension.bytes().all(|byte| byte.is_ascii_alphanumeric());
    (!stem.is_empty() && (1..=8).contains(&extension.len()) && is_plain).then_some(extension)
}
