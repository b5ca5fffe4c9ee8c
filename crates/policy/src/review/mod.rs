//! After a trial in monitor mode: the would-be blocks, grouped into proposed exclusions and ranked.
//!
//! Each client gets a [`Standing`] from what else it did. The findings of clients with the same
//! standing are grouped by field, with the route's variable parts taken from the site's [`Traffic`].

mod grouping;
mod routes;
mod standing;
mod traffic;

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};

use bartizan_event::{Event, EventGroup, Reason};
use bartizan_profile::{ClientDigest, Visit};
use serde::Serialize;

use crate::site::holding_on;
use crate::{Proposal, Site, SiteExclusion};
use grouping::Draft;
pub use standing::History;
use standing::Standing;
pub use traffic::Traffic;

/// It takes this many clients, each with this many requests, to suggest that a cookie is the site's own.
const COOKIE_CLIENTS: usize = 3;
const COOKIE_REQUESTS: u64 = 3;
/// The traffic is searched once for each route, so a flood of flagged paths must not fill it.
const MOST_ROWS_AS_TRAFFIC: usize = 10_000;

/// Takes the groups of stored events one by one, and then ranks those that are not excluded yet.
#[derive(Default)]
pub struct Review {
    /// How many would-be blocks were added.
    pub requests: u64,
    /// How many of them are excluded by now.
    pub excluded: u64,
    histories: HashMap<String, History>,
    rows: Vec<Row>,
}

/// One client's would-be blocks under one narrowest exclusion.
struct Row {
    events: EventGroup,
    rule: Option<Proposal>,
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
    /// `histories` are by client, as events name it.
    pub fn new(histories: HashMap<String, History>) -> Self {
        Self { histories, ..Self::default() }
    }

    /// Takes one client's events. It leaves them out if a site's file or a stored exclusion covers
    /// them by now.
    pub fn add(&mut self, events: EventGroup, sites: &[Site], stored: &[SiteExclusion]) {
        self.requests += events.requests;
        let rule: Option<Proposal> = serde_json::from_str(&events.key).ok();
        let site = sites.iter().find(|it| *it.name == events.site);
        let is_excluded = |rule: &Proposal| {
            rule.findings().all(|finding| {
                site.is_some_and(|site| site.file_excludes(&finding))
                    || holding_on(&events.site, stored).any(|rule| rule.would_cover(&finding))
            })
        };
        if rule.as_ref().is_some_and(is_excluded) {
            self.excluded += events.requests;
        } else {
            self.rows.push(Row { events, rule });
        }
    }

    /// The routes that the sites served, in a sample and in the events. Scanners have no say in it.
    pub fn traffic<'a>(&self, sites: &[Site], sample: impl Iterator<Item = Visit<'a>>) -> Traffic {
        let standings = standing::of_clients(&self.rows, &self.histories);
        let scanners = standings.iter().filter(|(_, standing)| **standing == Standing::Scanner);
        let scanners: HashSet<ClientDigest> =
            scanners.filter_map(|(client, _)| client.parse().ok().map(ClientDigest::of)).collect();
        let mut traffic = Traffic::default();
        for visit in sample.filter(|it| it.client().is_none_or(|key| !scanners.contains(&key))) {
            traffic.add_visit(sites, visit);
        }
        let standing = |row: &Row| standings[&*row.events.clients];
        let mut served = Vec::from_iter(self.rows.iter().filter(|row| {
            standing(row) != Standing::Scanner && row.events.accepted >= row.events.rejected
        }));
        served.sort_by_key(|row| standing(row));
        for Row { events, rule } in served.into_iter().take(MOST_ROWS_AS_TRAFFIC) {
            let findings = rule.iter().flat_map(Proposal::findings);
            findings.for_each(|finding| traffic.add_flagged(&events.site, &finding));
        }
        traffic
    }

    /// The first `most` groups, and how many there are. First comes what a limit or a denial would
    /// refuse to ordinary clients, then likely false alarms, and then the rest by their clients' history.
    pub fn ranked(&self, traffic: &Traffic, most: usize) -> (Vec<Group<String>>, usize) {
        let standings = standing::of_clients(&self.rows, &self.histories);
        let drafts = grouping::group(&self.rows, &standings, traffic);
        let mut groups = Vec::from_iter(drafts.into_iter().map(|draft| {
            let EventGroup { has_findings, key, .. } = &self.rows[draft.rows[0]].events;
            let group = self.summarise(draft, &standings);
            // A challenge for scanning follows from the findings, and ends with them.
            let is_setting = !has_findings && key != Reason::Scanning.as_str();
            (is_setting && group.ordinary_clients > 0, group)
        }));
        groups.sort_by_key(|(is_first, it)| {
            let by_history = (it.likely_false_alarm, it.regular_clients, it.history);
            Reverse((*is_first, by_history, it.ordinary_clients, it.requests))
        });
        let count = groups.len();
        let shown = groups.into_iter().take(most).map(|(_, mut group)| {
            group.opens =
                group.rule.iter().flat_map(|it| traffic.opened(&group.site, it)).collect();
            group
        });
        (shown.collect(), count)
    }

    fn summarise(
        &self,
        Draft { rule, rows }: Draft,
        standings: &standing::Standings<'_>,
    ) -> Group<String> {
        let all = || rows.iter().map(|&at| &self.rows[at].events);
        let sum = |count: fn(&EventGroup) -> u64| all().map(count).sum::<u64>();
        let clients = BTreeSet::from_iter(all().map(|it| &*it.clients));
        let ordinary = || clients.iter().filter(|&it| standings[it] != Standing::Scanner);
        let regular_clients =
            clients.iter().filter(|&it| standings[it] == Standing::Regular).count();
        let (requests, ordinary_clients) = (sum(|it| it.requests), ordinary().count());

        // A cookie comes with every request, so its clients have no other history.
        let is_site_cookie =
            rule.as_ref().is_some_and(|it| it.fields.iter().all(|it| it.starts_with("cookie:")))
                && ordinary_clients >= COOKIE_CLIENTS
                && requests >= COOKIE_REQUESTS * clients.len() as u64;
        let trusted = if is_site_cookie { ordinary_clients } else { regular_clients };
        let of_ordinary = all().filter(|it| standings[&*it.clients] != Standing::Scanner);
        let (accepted, rejected) =
            of_ordinary.fold((0, 0), |sums, it| (sums.0 + it.accepted, sums.1 + it.rejected));
        let first = &self.rows[rows[0]].events;
        Group {
            site: first.site.clone(),
            likely_false_alarm: rule.is_some()
                && 2 * trusted >= clients.len()
                && accepted >= 4 * rejected,
            rule,
            requests,
            clients: clients.len(),
            ordinary_clients,
            regular_clients,
            history: ordinary()
                .filter_map(|&it| self.histories.get(it))
                .map(|it| it.ordinary)
                .sum(),
            accepted: sum(|it| it.accepted),
            rejected: sum(|it| it.rejected),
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
