//! After a trial in monitor mode: the would-be blocks, grouped into proposed exclusions and ranked.
//!
//! Each client gets a [`Standing`] from what else it did. The findings of clients with the same
//! standing are grouped by field, with the route's variable parts taken from the site's [`Traffic`].

mod grouping;
mod prefix;
mod routes;
mod rows;
mod standing;
mod traffic;

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::OnceLock;

use bartizan_event::{Event, EventGroup};
use bartizan_profile::{ClientDigest, Visit};
use serde::Serialize;

use crate::site::holding_on;
use crate::{Proposal, Site, SiteExclusion};
use grouping::Draft;
use rows::{Cause, Row, Rows, distinct};
use standing::Standing;
pub use traffic::Traffic;

/// It takes this many clients, each with this many requests, to suggest that a cookie is the site's own.
const COOKIE_CLIENTS: usize = 3;
const COOKIE_REQUESTS: u64 = 3;
/// A flood of flagged paths must not fill the traffic. Those of regular clients come first.
const MOST_AS_TRAFFIC: usize = 10_000;

/// Takes the groups of stored events one by one, and then ranks those that are not excluded yet.
#[derive(Default)]
pub struct Review {
    /// How many would-be blocks were added.
    pub requests: u64,
    /// How many of them are excluded by now.
    pub excluded: u64,
    all: Rows,
    /// By client's number.
    standings: OnceLock<Vec<Standing>>,
}

/// Would-be blocks that one exclusion would let pass.
#[derive(Debug, Serialize)]
pub struct Group<E = Event> {
    /// The configured site's name.
    pub site: String,
    /// `None` for a limit, a denial, a probe for secrets, or a path that no one route holds.
    #[serde(flatten)]
    pub rule: Option<Proposal>,
    /// How many there were.
    pub requests: u64,
    /// How many clients sent them.
    pub clients: usize,
    /// Those of the clients that were not also flagged all over the site.
    pub ordinary_clients: usize,
    /// Those of the clients that have a long ordinary history.
    pub regular_clients: usize,
    /// The requests that the ordinary clients sent besides, which nothing flagged or refused.
    pub history: u64,
    /// Requests that the application answered with a status under 400.
    pub accepted: u64,
    /// Requests that it answered with any other.
    pub rejected: u64,
    /// A hint from who sent the requests. Only the operator knows.
    pub likely_false_alarm: bool,
    /// The paths in the site's traffic that the rule's wildcards stand for.
    pub opens: Vec<String>,
    /// One of the events, or at first its id.
    pub example: E,
}

impl Review {
    /// Leaves out the findings that a site's file or a stored exclusion covers by now.
    pub fn add(&mut self, group: EventGroup, sites: &[Site], stored: &[SiteExclusion]) {
        let EventGroup { site, key, has_findings, events } = group;
        let requests: u64 = events.iter().map(|it| it.requests).sum();
        let (site, mut cause) =
            (sites.iter().find(|it| *it.name == site), Cause::new(site, key, has_findings));
        let is_left = cause.drop_excluded(|name, finding| {
            site.is_some_and(|site| site.file_excludes(finding))
                || holding_on(name, stored).any(|rule| rule.would_cover(finding))
        });
        self.requests += requests;
        if is_left {
            self.all.add(cause, events);
        } else {
            self.excluded += requests;
        }
        self.standings.take();
    }

    /// The routes that the sites served, in a sample and in the events. Scanners have no say in it.
    pub fn traffic<'a>(&self, sites: &[Site], sample: impl Iterator<Item = Visit<'a>>) -> Traffic {
        let standings = self.standings();
        let scanners =
            self.all.clients.iter().filter(|(_, at)| standings[**at] == Standing::Scanner);
        let scanners: HashSet<ClientDigest> =
            scanners.filter_map(|(client, _)| client.parse().ok().map(ClientDigest::of)).collect();
        let mut traffic = Traffic::default();
        for visit in sample.filter(|it| it.client().is_none_or(|key| !scanners.contains(&key))) {
            traffic.add_visit(sites, visit);
        }
        let is_served =
            |row: &&Row| standings[row.client] != Standing::Scanner && row.accepted >= row.rejected;
        let served = self.all.rows.iter().filter(is_served);
        let served = distinct(served.map(|row| (standings[row.client], row.cause)));
        for cause in served.into_iter().take(MOST_AS_TRAFFIC).map(|(_, at)| &self.all.causes[at]) {
            cause.findings().for_each(|finding| traffic.add_flagged(&cause.site, &finding));
        }
        traffic
    }

    /// The first `most` groups, and how many there are. First comes what a limit or a denial would
    /// refuse to ordinary clients, then likely false alarms, and then the rest by their clients' history.
    pub fn ranked(&self, traffic: &Traffic, most: usize) -> (Vec<Group<String>>, usize) {
        let mut drafts = grouping::group(&self.all, self.standings(), traffic);
        drafts.sort_by_cached_key(|draft| {
            let it = self.summarise(draft);
            let is_first = self.all.cause_at(draft.rows[0]).is_setting() && it.ordinary_clients > 0;
            let by_history = (it.likely_false_alarm, it.regular_clients, it.history);
            Reverse((is_first, by_history, it.ordinary_clients, it.requests))
        });
        let shown = |draft: &Draft<'_>| Group { rule: draft.proposal(), ..self.summarise(draft) };
        let mut groups = Vec::from_iter(drafts.iter().take(most).map(shown));
        traffic.list_opened(&mut groups);
        (groups, drafts.len())
    }

    fn standings(&self) -> &[Standing] {
        self.standings.get_or_init(|| standing::of_clients(&self.all))
    }

    /// Without the rule, which only a group that is shown needs.
    fn summarise(&self, Draft { fields, rows, .. }: &Draft<'_>) -> Group<String> {
        let (standings, all) = (self.standings(), || rows.iter().map(|&at| &self.all.rows[at]));
        let sum = |count: fn(&Row) -> u64| all().map(count).sum::<u64>();
        let clients = self.all.clients_of(rows);
        let ordinary = || clients.iter().filter(|&&it| standings[it] != Standing::Scanner);
        let regular_clients =
            clients.iter().filter(|&&it| standings[it] == Standing::Regular).count();
        let (requests, ordinary_clients) = (sum(|it| it.requests), ordinary().count());

        // A cookie comes with every request, so its clients have no other history.
        let is_site_cookie = fields.iter().all(|it| it.starts_with("cookie:"))
            && ordinary_clients >= COOKIE_CLIENTS
            && requests >= COOKIE_REQUESTS * clients.len() as u64;
        let trusted = if is_site_cookie { ordinary_clients } else { regular_clients };
        let of_ordinary = all().filter(|it| standings[it.client] != Standing::Scanner);
        let (accepted, rejected) =
            of_ordinary.fold((0, 0), |sums, it| (sums.0 + it.accepted, sums.1 + it.rejected));
        let first = &self.all.rows[rows[0]];
        Group {
            site: self.all.cause(first).site.clone(),
            rule: None,
            requests,
            clients: clients.len(),
            ordinary_clients,
            regular_clients,
            history: ordinary().map(|&it| self.all.histories[it].ordinary).sum(),
            accepted: sum(|it| it.accepted),
            rejected: sum(|it| it.rejected),
            likely_false_alarm: !fields.is_empty()
                && 2 * trusted >= clients.len()
                && accepted >= 4 * rejected,
            opens: Vec::new(),
            example: first.example.clone(),
        }
    }
}

impl Group<String> {
    /// The group as the operator sees it.
    pub fn with_example(self, example: Event) -> Group {
        let Self {
            site, rule, requests, clients, ordinary_clients, regular_clients, history, ..
        } = self;
        let Self { accepted, rejected, likely_false_alarm, opens, .. } = self;
        Group {
            site,
            rule,
            requests,
            clients,
            ordinary_clients,
            regular_clients,
            history,
            accepted,
            rejected,
            likely_false_alarm,
            opens,
            example,
        }
    }
}

impl Group {
    /// Who sent it, in a sentence.
    pub fn senders(&self) -> String {
        let kinds = [
            (self.regular_clients, "with a long ordinary history"),
            (self.ordinary_clients - self.regular_clients, "with little or no ordinary history"),
            (self.clients - self.ordinary_clients, "flagged all over the site"),
        ];
        let present = kinds.into_iter().filter(|(count, _)| *count > 0);
        Vec::from_iter(present.map(|(count, kind)| format!("{count} {kind}"))).join(", ")
    }
}
