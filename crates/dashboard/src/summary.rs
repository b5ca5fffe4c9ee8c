//! The Overview's counts and rankings, which the API and the command line give too.

use std::collections::BTreeMap;

use bartizan_event::Time;
use bartizan_store::{Bar, Filter, Period, Result, Store, Subject};
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::chart::Range;

const RANKED: u32 = 6;
/// One more would leave none of the store's connections for new events.
const AT_ONCE: usize = 2;
/// Each with its key in JSON and as a filter.
const SUBJECTS: [(&str, Subject); 3] =
    [("class", Subject::Class), ("client", Subject::Client), ("endpoint", Subject::Endpoint)];

/// The names with the most blocked or monitored requests, by `class`, `client` and `endpoint`.
pub type Rankings = BTreeMap<&'static str, Vec<(String, u64)>>;

/// Counts the requests of a period, a site, an endpoint and a client.
pub struct Summary {
    store: Store,
    pub(crate) filter: Filter,
    start: Time,
    pub(crate) period: Period,
    /// Whether it counts all requests. The tallies know only whole periods and sites, and anything
    /// else is counted from the events.
    pub is_tallied: bool,
    /// How far back those are read, if older ones are left out.
    pub(crate) reach: Option<Time>,
}

impl Summary {
    /// Up to now. Unless `is_whole`, it reads only as many events as it can quickly.
    pub async fn of_range(
        store: &Store,
        filter: Filter,
        range: Range,
        is_whole: bool,
    ) -> Result<Self> {
        let (start, period) = (range.period().start(), range.period());
        let is_tallied = filter.client.is_none() && filter.endpoint.is_none();
        let filter = Filter { since: Some(start), ..filter };
        let this = Self::of_events(store, filter, (start, period), is_whole || is_tallied).await?;
        Ok(Self { is_tallied, ..this })
    }

    pub(crate) async fn of_events(
        store: &Store,
        filter: Filter,
        (start, period): (Time, Period),
        is_whole: bool,
    ) -> Result<Self> {
        let (filter, reach) = within_reach(store, &filter, is_whole).await?;
        Ok(Self { store: store.clone(), filter, start, period, is_tallied: false, reach })
    }

    /// One for each step of the period.
    pub async fn bars(&self) -> Result<Vec<Bar>> {
        match self.is_tallied {
            true => self.store.traffic(self.period, self.filter.site.as_deref()).await,
            false => self.store.timeline(&self.filter, self.start, self.period).await,
        }
    }

    /// The first few of each.
    pub async fn rankings(&self) -> Result<Rankings> {
        let Self { store, filter, period, .. } = self;
        let rank = async |(key, subject)| {
            let top = match self.is_tallied {
                true => store.top(subject, *period, filter.site.as_deref(), RANKED).await?,
                false => store.ranking(filter, subject, RANKED).await?,
            };
            Result::Ok((key, top))
        };
        stream::iter(SUBJECTS.map(rank)).buffer_unordered(AT_ONCE).try_collect().await
    }
}

/// The part of a filter that can be counted quickly, and how far back that is if there is more.
/// With `is_whole`, or for one client, it is the whole filter.
pub async fn within_reach(
    store: &Store,
    filter: &Filter,
    is_whole: bool,
) -> Result<(Filter, Option<Time>)> {
    let is_whole = is_whole || filter.client.is_some_and(|it| it.client().is_some());
    let reach = if is_whole { None } else { store.reach(filter).await? };
    Ok((Filter { since: reach.or(filter.since), ..filter.clone() }, reach))
}
