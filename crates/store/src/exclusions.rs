//! The exclusions that the operator made with a click or a command.

use std::collections::{BTreeSet, HashSet};

use bartizan_policy::Proposal;
use serde::Serialize;

use crate::event::json;
use crate::sql::storable;
use crate::{Error, Event, Filter, Result, Store, Time, Topic, new_id};

/// How many of the latest events of a class are tried against an exclusion.
const TRIED: u32 = 2000;

#[derive(Clone, Debug, Serialize)]
pub struct StoredExclusion {
    pub id: String,
    pub time: Time,
    /// `None` for every site.
    pub site: Option<String>,
    #[serde(flatten)]
    pub rule: Proposal,
    /// The event that it was made for.
    pub event: Option<String>,
}

/// The past events that an exclusion would have prevented.
pub struct Coverage {
    pub events: Vec<Event>,
    /// False if older events were not tried.
    pub is_complete: bool,
}

impl StoredExclusion {
    /// Whether it drops every finding of an event.
    pub fn covers(&self, event: &Event) -> bool {
        event.class().is_some()
            && self.holds_on(&event.site)
            && self
                .rule
                .exclusion()
                .is_ok_and(|rule| event.findings().all(|it| rule.would_cover(&it)))
    }

    pub(crate) fn holds_on(&self, site: &str) -> bool {
        self.site.as_ref().is_none_or(|own| own == site)
    }
}

impl Coverage {
    /// The latest events, with those whose text differs first: an attack among them should show.
    pub fn sample(&self, most: usize) -> Vec<&Event> {
        let mut seen = HashSet::new();
        let (distinct, repeats): (Vec<_>, Vec<_>) =
            self.events.iter().partition(|event| seen.insert(&event.evidence));
        distinct.into_iter().chain(repeats).take(most).collect()
    }
}

impl Store {
    /// The newest first.
    pub async fn exclusions(&self) -> Result<Vec<StoredExclusion>> {
        const ALL: &str = "SELECT id, time, site, rule, event FROM exclusions ORDER BY time DESC";
        let filled = |text: String| (!text.is_empty()).then_some(text);
        let read = |(id, time, site, rule, event): (String, i64, String, String, String)| {
            let (time, rule) = (Time(time), serde_json::from_str(&rule)?);
            Ok(StoredExclusion { id, time, site: filled(site), rule, event: filled(event) })
        };
        sqlx::query_as(ALL).fetch_all(self.pool().await?).await?.into_iter().map(read).collect()
    }

    /// Puts a rule in force everywhere, and returns its id. The same rule is stored only once.
    pub async fn exclude(
        &self,
        site: Option<&str>,
        rule: &Proposal,
        event: Option<&str>,
    ) -> Result<String> {
        const ADD: &str = "INSERT INTO exclusions VALUES ($1, $2, $3, $4, $5)
            ON CONFLICT (site, rule) DO UPDATE SET time = exclusions.time RETURNING id";
        rule.exclusion().map_err(Error::Refused)?;
        let mut change = self.begin().await?;
        let add = sqlx::query_scalar(ADD).bind(new_id()[..8].to_owned()).bind(Time::now().0);
        let add = add.bind(storable(site.unwrap_or_default())).bind(json(rule));
        let id = add.bind(storable(event.unwrap_or_default())).fetch_one(&mut *change).await?;
        self.publish(change, &[Topic::EXCLUSIONS]).await?;
        Ok(id)
    }

    /// "This was not an attack". It confirms nothing for training: the script that an editor may
    /// save is still an attack in every other field.
    pub async fn pardon(&self, event: &Event, rule: &Proposal) -> Result<String> {
        event.check(rule)?;
        self.exclude(Some(&event.site), rule, Some(&event.id)).await
    }

    pub async fn remove_exclusion(&self, id: &str) -> Result<()> {
        let mut change = self.begin().await?;
        let remove = sqlx::query("DELETE FROM exclusions WHERE id = $1").bind(storable(id));
        if remove.execute(&mut *change).await?.rows_affected() == 0 {
            return Err(Error::refused(format!("no exclusion has the id {id:?}")));
        }
        self.publish(change, &[Topic::EXCLUSIONS]).await
    }

    pub async fn coverage(&self, site: Option<&str>, rule: &Proposal) -> Result<Coverage> {
        let exclusion = rule.exclusion().map_err(Error::Refused)?;
        let only =
            |values: &BTreeSet<String>| values.first().filter(|_| values.len() == 1).cloned();
        // What every covered path starts with, whatever its ids and its spelling.
        let start = only(&rule.routes).map(|route| {
            let plain = |c: &char| c.is_ascii_alphanumeric() || "/-_.".contains(*c);
            route.chars().take_while(plain).collect::<String>().trim_end_matches('/').to_owned()
        });
        let filter = Filter {
            site: site.map(str::to_owned),
            kind: only(&rule.classes),
            text: start,
            ..Filter::default()
        };
        let mut found = self.search(&filter, None, TRIED).await?;
        found.events.retain(|event| event.findings().any(|it| exclusion.would_cover(&it)));
        Ok(Coverage { events: found.events, is_complete: found.next.is_none() })
    }
}
