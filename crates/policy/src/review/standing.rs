//! What a client's other requests say about those that were flagged.

use std::collections::{HashMap, HashSet};

use bartizan_event::Class;

use super::Row;
use super::traffic::top_level;

/// A regular client has sent this many ordinary requests, and this many for each flagged one.
const LEAST_HISTORY: u64 = 10;
const ORDINARY_PER_FLAGGED: u64 = 2;
/// A client is scanning if it was flagged in more fields than this, whatever its history.
const MOST_FIELDS: usize = 12;
/// One whose requests were mostly flagged is scanning if that was in more places than this.
const MOST_PLACES: usize = 3;

/// What one client has sent to the sites that are in monitor mode.
#[derive(Clone, Copy, Debug, Default)]
pub struct History {
    /// Requests that nothing flagged, and that the application accepted.
    pub ordinary: u64,
    /// Requests in which a field was flagged.
    pub flagged: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Standing {
    /// It mostly uses the site.
    Regular,
    /// It has done too little to tell.
    Unknown,
    /// It was flagged all over the site, or probed for secrets.
    Scanner,
}

pub(super) type Standings<'a> = HashMap<&'a str, Standing>;

#[derive(Default)]
struct Findings<'a> {
    requests: u64,
    fields: HashSet<&'a str>,
    /// Routes and fields. A cookie or a header is one place on all routes.
    places: HashSet<(Option<&'a String>, &'a String)>,
    asked_root_for_secret: bool,
    /// Its requests for secrets that were refused, less those that were served.
    missed_secrets: i64,
}

pub(super) fn of_clients<'a>(
    rows: &'a [Row],
    histories: &HashMap<String, History>,
) -> Standings<'a> {
    let mut clients = HashMap::<&str, Findings<'_>>::new();
    for row @ Row { events, rule } in rows {
        let found = clients.entry(&events.clients).or_default();
        found.requests += if events.has_findings { events.requests } else { 0 };
        let Some(rule) = rule else { continue };
        let route = rule.routes.first().filter(|_| !rule.travels());
        found.fields.extend(rule.fields.iter().map(|field| top_level(field)));
        found.places.extend(rule.fields.first().map(|field| (route, field)));
        // A repository or a share may hold a `.env` that its users open. The site's root holds none.
        if row.asks_for_secret() {
            found.asked_root_for_secret |= route.is_some_and(|route| route.starts_with("/."));
            found.missed_secrets += events.rejected.cast_signed() - events.accepted.cast_signed();
        }
    }
    let standing = |client: &str, found: Findings<'_>| {
        let History { ordinary, flagged } = histories.get(client).copied().unwrap_or_default();
        let flagged = flagged.max(found.requests);
        let needed = LEAST_HISTORY.max(ORDINARY_PER_FLAGGED * flagged);
        let has_probed = found.asked_root_for_secret || found.missed_secrets > 0;
        match found {
            _ if has_probed || found.fields.len() > MOST_FIELDS => Standing::Scanner,
            _ if ordinary >= needed => Standing::Regular,
            _ if ordinary < flagged && found.places.len() > MOST_PLACES => Standing::Scanner,
            _ => Standing::Unknown,
        }
    };
    clients.into_iter().map(|(client, found)| (client, standing(client, found))).collect()
}

impl Row {
    pub(super) fn asks_for_secret(&self) -> bool {
        self.rule.as_ref().is_some_and(|rule| rule.classes.contains(Class::Secret.as_str()))
    }
}
