//! What a client's other requests say about those that were flagged.

use bartizan_event::History;

use super::rows::{Row, Rows, distinct};
use super::traffic::top_level;
use crate::Proposal;

/// A regular client has sent this many ordinary requests, and this many for each flagged one.
const LEAST_HISTORY: u64 = 10;
const ORDINARY_PER_FLAGGED: u64 = 2;
/// A client is scanning if it was flagged in more fields than this, whatever its history.
const MOST_FIELDS: usize = 12;
/// One whose requests were mostly flagged is scanning if that was in more places than this.
const MOST_PLACES: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Standing {
    /// It mostly uses the site.
    Regular,
    /// It has done too little to tell.
    Unknown,
    /// It was flagged all over the site, or probed for secrets.
    Scanner,
}

/// By client's number.
pub(super) fn of_clients(all: &Rows) -> Vec<Standing> {
    let mut rows = Vec::from_iter(&all.rows);
    rows.sort_unstable_by_key(|row| row.client);
    rows.chunk_by(|a, b| a.client == b.client).map(|own| of_client(own, all)).collect()
}

fn of_client(own: &[&Row], all: &Rows) -> Standing {
    let (mut requests, mut fields, mut places) = (0, Vec::new(), Vec::new());
    // Its requests for secrets that were refused, less those that were served.
    let (mut missed_secrets, mut asked_root_for_secret) = (0, false);
    for row in own {
        let cause = all.cause(row);
        requests += if cause.has_findings { row.requests } else { 0 };
        let Some(first) = cause.findings().next() else { continue };
        // A cookie or a header is one place on all routes.
        let travels = cause.findings().all(|it| Proposal::field_travels(it.field));
        let route = (!travels).then_some(first.path);
        fields.extend(cause.findings().map(|it| top_level(it.field)));
        places.push((route, first.field));
        // A repository or a share may hold a `.env` that its users open. The site's root holds none.
        if cause.asks_for_secret() {
            asked_root_for_secret |= route.is_some_and(|route| route.starts_with("/."));
            missed_secrets += row.rejected.cast_signed() - row.accepted.cast_signed();
        }
    }
    let History { ordinary, flagged } = all.histories[own[0].client];
    let flagged = flagged.max(requests);
    if asked_root_for_secret || missed_secrets > 0 || distinct(fields).len() > MOST_FIELDS {
        Standing::Scanner
    } else if ordinary >= LEAST_HISTORY.max(ORDINARY_PER_FLAGGED * flagged) {
        Standing::Regular
    } else if ordinary < flagged && distinct(places).len() > MOST_PLACES {
        Standing::Scanner
    } else {
        Standing::Unknown
    }
}
