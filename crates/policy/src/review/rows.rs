//! The would-be blocks that a review reads. A flood brings very many, so each cause and client is held once.

use std::mem::take;
use std::slice;

use ahash::HashMap;
use bartizan_event::{Class, GroupedEvent, History, Reason};
use serde::Deserialize;

use crate::Flagged;
use crate::proposal::combinations;

#[derive(Default)]
pub(super) struct Rows {
    pub rows: Vec<Row>,
    pub causes: Vec<Cause>,
    /// Each client's number, by its name in events.
    pub clients: HashMap<String, usize>,
    /// By client's number.
    pub histories: Vec<History>,
}

/// One client's would-be blocks with one cause.
pub(super) struct Row {
    pub cause: usize,
    pub client: usize,
    pub requests: u64,
    pub accepted: u64,
    pub rejected: u64,
    pub example: String,
}

/// What was flagged on one site, or the limit or denial that applied there.
pub(super) struct Cause {
    pub site: String,
    pub has_findings: bool,
    pub key: Key,
}

pub(super) enum Key {
    /// Their narrowest exclusion. A [`Proposal`](crate::Proposal) takes many times the memory.
    Rule(Keys),
    /// That of a limit, a denial or a rule, or a class for which no one exclusion would do.
    Name(String),
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Keys {
    methods: Box<[String]>,
    routes: Box<[String]>,
    fields: Box<[String]>,
    classes: Box<[String]>,
}

impl Rows {
    pub fn add(&mut self, cause: Cause, mut events: Vec<GroupedEvent>) {
        events.sort_unstable_by(|a, b| (&a.client, &b.id).cmp(&(&b.client, &a.id)));
        for own in events.chunk_by_mut(|a, b| a.client == b.client) {
            let client = *self.clients.entry(take(&mut own[0].client)).or_insert_with(|| {
                self.histories.push(own[0].history);
                self.histories.len() - 1
            });
            let answers = || own.iter().filter_map(|event| event.status);
            self.rows.push(Row {
                cause: self.causes.len(),
                client,
                requests: own.iter().map(|event| event.requests).sum(),
                accepted: answers().filter(|&status| status < 400).count() as u64,
                rejected: answers().filter(|&status| status >= 400).count() as u64,
                example: take(&mut own[0].id),
            });
        }
        self.causes.push(cause);
    }

    pub fn cause(&self, row: &Row) -> &Cause {
        &self.causes[row.cause]
    }

    /// That of the row with this number.
    pub fn cause_at(&self, at: usize) -> &Cause {
        self.cause(&self.rows[at])
    }

    /// The clients of the rows with these numbers, each once.
    pub fn clients_of(&self, rows: &[usize]) -> Vec<usize> {
        distinct(rows.iter().map(|&at| self.rows[at].client))
    }
}

impl Cause {
    /// `key` is as an [`EventGroup`](bartizan_event::EventGroup) has it.
    pub fn new(site: String, key: String, has_findings: bool) -> Self {
        let key = serde_json::from_str(&key).map_or(Key::Name(key), Key::Rule);
        Self { site, has_findings, key }
    }

    /// Drops each field whose findings are all excluded on the site. Returns whether any cause is left.
    pub fn drop_excluded(&mut self, is_excluded: impl Fn(&str, &Flagged<'_>) -> bool) -> bool {
        let Key::Rule(Keys { methods, routes, fields, classes }) = &mut self.key else {
            return true;
        };
        let is_left = |field: &String| {
            let keys = [methods, routes, slice::from_ref(field), classes].map(<[_]>::iter);
            !combinations(keys).all(|finding| is_excluded(&self.site, &finding))
        };
        *fields = take(fields).into_iter().filter(is_left).collect();
        !fields.is_empty()
    }

    /// With the rule's templates as their paths and fields.
    pub fn findings(&self) -> impl Iterator<Item = Flagged<'_>> {
        combinations(match &self.key {
            Key::Rule(it) => [&it.methods, &it.routes, &it.fields, &it.classes].map(|it| it.iter()),
            Key::Name(_) => Default::default(),
        })
    }

    pub fn asks_for_secret(&self) -> bool {
        self.findings().any(|it| it.class == Class::Secret.as_str())
    }

    /// Whether it is a limit or a denial. A challenge for scanning follows from the findings, and
    /// ends with them.
    pub fn is_setting(&self) -> bool {
        !self.has_findings && !matches!(&self.key, Key::Name(it) if it == Reason::Scanning.as_str())
    }
}

/// In order, and each once.
pub(super) fn distinct<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort_unstable();
    items.dedup();
    items
}
