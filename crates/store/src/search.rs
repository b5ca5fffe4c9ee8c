//! Finds events, newest first.

use std::fmt::{self, Display};
use std::str::FromStr;

use sqlx::Row;

use crate::event;
use crate::sql::Sql;
use crate::{Event, Filter, Result, Store, Time};

/// One call looks through this many events at most, so its time does not grow with the store.
const SCAN_LIMIT: i64 = 25_000;
/// A [test](Filter::test) may let few events through, so it is given many.
pub(crate) const TESTED_AT_ONCE: u32 = 2000;
const ID_LENGTH: usize = 16;
const IDS_AT_ONCE: usize = 500;
/// How many parts of a text are tried as an id.
const MOST_IDS: usize = 64;

/// One page of a search.
pub struct Found {
    /// The newest first.
    pub events: Vec<Event>,
    /// Where to go on, unless every event has been looked at.
    pub next: Option<Cursor>,
}

/// Where the next page of a search starts.
#[derive(Clone, Debug)]
pub struct Cursor {
    /// The search has reached back to this time.
    pub time: Time,
    id: String,
}

impl Store {
    /// The event with this id. Letter case and surrounding spaces are ignored.
    pub async fn event(&self, id: &str) -> Result<Option<Event>> {
        Ok(self.events(&[&id.trim().to_lowercase()]).await?.pop())
    }

    /// The events that have these ids, in no order.
    pub async fn events(&self, ids: &[&str]) -> Result<Vec<Event>> {
        let mut events = Vec::new();
        for ids in ids.chunks(IDS_AT_ONCE) {
            let mut sql = Sql::new("SELECT ");
            sql.push(event::COLUMNS).push(" FROM events WHERE id IN ").list(ids.iter().copied());
            for row in sql.query().fetch_all(self.pool().await?).await? {
                events.push(event::read(&row)?);
            }
        }
        Ok(events)
    }

    /// The parts of a text that could be an event's id.
    pub fn ids_in(text: &str) -> Vec<&str> {
        let runs = text.split(|letter: char| !letter.is_ascii_hexdigit());
        let ids =
            runs.flat_map(|run| (ID_LENGTH..=run.len()).map(|end| &run[end - ID_LENGTH..end]));
        ids.take(MOST_IDS).collect()
    }

    /// The first event whose id is anywhere in a text, such as a pasted block page.
    pub async fn event_in(&self, text: &str) -> Result<Option<Event>> {
        for id in Self::ids_in(text) {
            if let Some(event) = self.event(id).await? {
                return Ok(Some(event));
            }
        }
        Ok(None)
    }

    /// How far back one search looks, unless it reaches the start of the filter's time.
    pub async fn reach(&self, filter: &Filter) -> Result<Option<Time>> {
        let mut sql = Sql::new("SELECT time");
        filter.write_indexed(&mut sql);
        sql.push(" ORDER BY time DESC LIMIT 1 OFFSET ").bind(SCAN_LIMIT);
        let row = sql.query().fetch_optional(self.pool().await?).await?;
        Ok(row.map(|row| row.try_get(0)).transpose()?.map(Time))
    }

    /// Up to `most` events. There may be fewer, or none, while more lie further on.
    pub async fn search(&self, filter: &Filter, from: Option<&Cursor>, most: u32) -> Result<Found> {
        let mut filter = filter.clone();
        filter.until = from.map(|from| from.time).into_iter().chain(filter.until).min();
        let reach = if filter.is_indexed() { None } else { self.reach(&filter).await? };
        filter.since = reach.or(filter.since);

        let mut sql = Sql::new("SELECT ");
        filter.write(sql.push(event::COLUMNS));
        if let Some(from) = from {
            sql.push(" AND (time < ").bind(from.time.0).push(" OR id < ").text(&from.id).push(")");
        }
        sql.push(" ORDER BY time DESC, id DESC LIMIT ").bind(i64::from(most));
        let rows = sql.query().fetch_all(self.pool().await?).await?;
        let mut events = rows.iter().map(event::read).collect::<Result<Vec<_>>>()?;

        let next = match events.last() {
            Some(last) if events.len() == most as usize => Some(Cursor::after(last)),
            _ => reach.map(Cursor::before),
        };
        events.retain(|event| filter.test.as_ref().is_none_or(|test| test(event)));
        Ok(Found { events, next })
    }

    /// As [`search`](Self::search), but it goes on until it has `most` events or has seen all.
    pub async fn search_all(
        &self,
        filter: &Filter,
        from: Option<&Cursor>,
        most: u32,
    ) -> Result<Found> {
        let at_once = if filter.test.is_some() { most.max(TESTED_AT_ONCE) } else { most };
        let mut all = self.search(filter, from, at_once).await?;
        while all.next.is_some() && all.events.len() < most as usize {
            let Found { events, next } = self.search(filter, all.next.as_ref(), at_once).await?;
            all.events.extend(events);
            all.next = next;
        }
        if all.events.len() > most as usize {
            all.events.truncate(most as usize);
            all.next = all.events.last().map(Cursor::after);
        }
        Ok(all)
    }
}

impl Cursor {
    /// Where the events that are older than `time` start.
    pub fn before(time: Time) -> Self {
        Self { time: Time(time.0 - 1), id: "z".into() }
    }

    fn after(event: &Event) -> Self {
        Self { time: event.time, id: event.id.clone() }
    }
}

impl Display for Cursor {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}-{}", self.time.0, self.id)
    }
}

impl FromStr for Cursor {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let (time, id) = text.split_once('-').unwrap_or((text, ""));
        Ok(Self { time: Time(time.parse()?), id: id.to_owned() })
    }
}
