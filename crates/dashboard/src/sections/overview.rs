//! Traffic and blocks over a period, and what waits for the operator.

use askama::Template;
use axum::Router;
use axum::response::Response;
use axum::routing::get;
use bartizan_event::{Event, Time};
use bartizan_pages::State;
use bartizan_server::exclusions;
use bartizan_store::{Bar, Filter, Period, Store, Subject};
use bartizan_watch::History;

use super::events::within_reach;
use crate::chart::{Chart, Range, percent, steps};
use crate::frame::{Frame, Page, render};
use crate::params::Params;
use crate::selection::Selection;
use crate::{App, Failure, words};

const RANKED: u32 = 6;
/// Each with its key in JSON and as a filter, and its heading.
const SUBJECTS: [(Subject, &str, &str); 3] = [
    (Subject::Class, "class", "Top classes"),
    (Subject::Client, "client", "Top clients"),
    (Subject::Endpoint, "endpoint", "Top endpoints"),
];

#[derive(Template)]
#[template(path = "overview.html")]
struct Overview {
    frame: Frame,
    alarms: Vec<Alarm>,
    selection: Selection,
    source: Source,
    /// Whether some counts of the period have no site, and so are left out.
    lacks_sites: bool,
    total: Bar,
    chart: Chart,
    rankings: Vec<(&'static str, Vec<Rank>)>,
    events: Vec<Event>,
}

#[derive(Template)]
#[template(path = "welcome.html")]
struct Welcome {
    frame: Frame,
    alarms: Vec<Alarm>,
}

/// Its tone, where it leads, and its words.
type Alarm = (&'static str, &'static str, String);

struct Rank {
    name: String,
    link: String,
    requests: u64,
    share: f64,
}

/// Where a selection's counts come from.
struct Source {
    filter: Filter,
    start: Time,
    period: Period,
    /// The tallies know only whole periods and sites. Anything else is counted from the events.
    is_tallied: bool,
    /// How far back those are read, if older ones are left out.
    reach: Option<Time>,
}

pub fn routes() -> Router<App> {
    Router::new()
        .route("/", get(page))
        .route("/api/traffic", get(traffic))
        .route("/api/rankings", get(rankings))
}

async fn page(frame: Frame, Params(given): Params<Selection>) -> Page {
    let (store, selection) = (frame.store(), given.scope().bounded()?);
    let source = Source::of(store, &selection.with("all", given.get("all"))).await?;
    let alarms = alarms(&frame).await?;
    if !frame.has_traffic {
        return Ok(render(&Welcome { frame, alarms }));
    }
    let mut rankings = Vec::new();
    for (subject, key, heading) in SUBJECTS {
        let top = source.top(store, subject).await?;
        let most = top.first().map_or(0, |first| first.1);
        let rank = |(name, requests): (String, u64)| {
            let counted = selection.with("outcome", "blocked,monitored").with(key, &name);
            let link = match subject {
                Subject::Client => format!("/events/from/{name}{}", selection.query()),
                _ => format!("/events{}", counted.query()),
            };
            Rank {
                name: words::title(&name).into(),
                link,
                requests,
                share: percent(requests, most),
            }
        };
        rankings.push((heading, top.into_iter().map(rank).collect()));
    }
    let lacks_sites = source.is_tallied
        && selection.has("site")
        && Bar::sum(&store.traffic(source.period, Some("")).await?).requests > 0;
    let (bars, events) =
        (source.bars(store).await?, store.search(&source.filter, None, 8).await?.events);
    let (total, chart) = (Bar::sum(&bars), Chart::of(&bars, source.period));
    Ok(render(&Overview {
        frame,
        alarms,
        selection,
        source,
        lacks_sites,
        total,
        chart,
        rankings,
        events,
    }))
}

/// What waits for the operator on other pages.
async fn alarms(frame: &Frame) -> Result<Vec<Alarm>, Failure> {
    let store = frame.store();
    let (pages, mut alarms) = (History::new(store.clone()).pages().await?, Vec::new());
    for state in [State::Defaced, State::Tampered, State::Unreachable] {
        let text = match pages.iter().filter(|page| page.state == state).count() {
            0 => continue,
            count => format!("{} {}", words::count(count, "watched page"), state.as_str()),
        };
        alarms.push((super::pages::tone(&state), "/pages", text));
    }
    if !store.releases().await?.is_empty() {
        let text = "A site seems to have a new release, and may need relearning";
        alarms.push(("monitored", "/endpoints", text.to_owned()));
    }
    let (stored, deployment) = (exclusions::list(store).await?, frame.app.server.deployment());
    match stored
        .iter()
        .filter(|it| exclusions::check_site(&deployment, &it.draft()).is_err())
        .count()
    {
        0 => {}
        count => {
            let text =
                format!("{} not in force, for want of a site", words::count(count, "exclusion"));
            alarms.push(("monitored", "/exclusions", text));
        }
    }
    Ok(alarms)
}

async fn traffic(frame: Frame, Params(given): Params<Selection>) -> Result<Response, Failure> {
    let source = Source::of(frame.store(), &given.scope().bounded()?.with("all", true)).await?;
    Ok(super::json(&source.bars(frame.store()).await?))
}

async fn rankings(frame: Frame, Params(given): Params<Selection>) -> Result<Response, Failure> {
    let source = Source::of(frame.store(), &given.scope().bounded()?.with("all", true)).await?;
    let mut rankings = serde_json::Map::new();
    for (subject, key, _) in SUBJECTS {
        rankings.insert(key.into(), serde_json::json!(source.top(frame.store(), subject).await?));
    }
    Ok(super::json(&rankings))
}

impl Source {
    async fn of(store: &Store, selection: &Selection) -> Result<Self, Failure> {
        let ((start, period), filter) = (steps(selection)?, selection.filter()?);
        let is_tallied =
            selection.has("range") && !selection.has("client") && !selection.has("endpoint");
        let (filter, reach) = if is_tallied {
            (filter, None)
        } else {
            within_reach(store, selection, &filter).await?
        };
        Ok(Self { filter, start, period, is_tallied, reach })
    }

    async fn bars(&self, store: &Store) -> bartizan_store::Result<Vec<Bar>> {
        match self.is_tallied {
            true => store.traffic(self.period, self.filter.site.as_deref()).await,
            false => store.timeline(&self.filter, self.start, self.period).await,
        }
    }

    async fn top(
        &self,
        store: &Store,
        subject: Subject,
    ) -> bartizan_store::Result<Vec<(String, u64)>> {
        match self.is_tallied {
            true => store.top(subject, self.period, self.filter.site.as_deref(), RANKED).await,
            false => store.ranking(&self.filter, subject, RANKED).await,
        }
    }
}

impl Welcome {
    /// A request to the first site that its detector flags.
    fn trial_command(&self) -> String {
        let deployment = self.frame.app.server.deployment();
        let address = deployment.addresses.first().map_or("", String::as_str);
        let address = address.replace("//0.0.0.0", "//127.0.0.1").replace("//[::]", "//[::1]");
        let host = deployment.sites.first().and_then(|site| site.hosts.first());
        let host = host.map(|host| format!(" -H 'Host: {}'", host.replace('*', "www")));
        let query = "-G --data-urlencode 'q=<script>alert(1)</script>'";
        format!("curl -i {address}/{} {query}", host.unwrap_or_default())
    }
}

impl Overview {
    fn share_blocked(&self) -> f64 {
        percent(self.total.blocked, self.total.requests.max(self.total.blocked))
    }
}
