//! Traffic and blocks over a period, and what waits for the operator.

use askama::Template;
use axum::Router;
use axum::response::Response;
use axum::routing::get;
use bartizan_event::Event;
use bartizan_pages::State;
use bartizan_server::exclusions;
use bartizan_store::{Bar, Store, Subnet};
use bartizan_watch::History;
use futures_util::future::try_join;

use crate::chart::{Chart, Range, percent, steps};
use crate::frame::{Frame, Page, render};
use crate::params::Params;
use crate::selection::Selection;
use crate::{App, Failure, Summary, words};

#[derive(Template)]
#[template(path = "overview.html")]
struct Overview {
    frame: Frame,
    alarms: Vec<Alarm>,
    selection: Selection,
    summary: Summary,
    /// Whether some counts of the period have no site, and so are left out.
    lacks_sites: bool,
    total: Bar,
    chart: Chart,
    rankings: Vec<(String, Vec<Rank>)>,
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

pub fn routes() -> Router<App> {
    Router::new()
        .route("/", get(page))
        .route("/api/traffic", get(traffic))
        .route("/api/rankings", get(rankings))
}

async fn page(frame: Frame, Params(given): Params<Selection>) -> Page {
    let (store, selection) = (frame.store(), given.scope().bounded()?);
    let summary = summary(store, &selection, given.has("all")).await?;
    let alarms = alarms(&frame).await?;
    if !frame.has_traffic {
        return Ok(render(&Welcome { frame, alarms }));
    }
    let (bars, latest) = try_join(summary.bars(), store.search(&summary.filter, None, 8)).await?;
    let mut rankings = Vec::new();
    for (key, top) in summary.rankings().await? {
        let most = top.first().map_or(0, |first| first.1);
        let rank = |(name, requests): (String, u64)| {
            let counted = selection.with("outcome", "blocked,monitored").with(key, &name);
            let (link, name) = match name.parse::<Subnet>() {
                Ok(client) => {
                    (format!("/events/from/{name}{}", selection.query()), client.to_string())
                }
                Err(_) => (format!("/events{}", counted.query()), words::title(&name).to_owned()),
            };
            Rank { name, link, requests, share: percent(requests, most) }
        };
        let heading = if key == "class" { "Top classes".into() } else { format!("Top {key}s") };
        rankings.push((heading, top.into_iter().map(rank).collect()));
    }
    let lacks_sites = summary.is_tallied
        && selection.has("site")
        && Bar::sum(&store.traffic(summary.period, Some("")).await?).requests > 0;
    let (total, chart) = (Bar::sum(&bars), Chart::of(&bars, summary.period));
    Ok(render(&Overview {
        frame,
        alarms,
        selection,
        summary,
        lacks_sites,
        total,
        chart,
        rankings,
        events: latest.events,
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
    let summary = summary(frame.store(), &given.checked_scope()?.bounded()?, true).await?;
    Ok(super::json(&summary.bars().await?))
}

async fn rankings(frame: Frame, Params(given): Params<Selection>) -> Result<Response, Failure> {
    let summary = summary(frame.store(), &given.checked_scope()?.bounded()?, true).await?;
    Ok(super::json(&summary.rankings().await?))
}

/// Give it a [bounded](Selection::bounded) selection.
async fn summary(store: &Store, selection: &Selection, is_whole: bool) -> Result<Summary, Failure> {
    let filter = selection.filter()?;
    Ok(match selection.range()? {
        Some(range) => Summary::of_range(store, filter, range, is_whole).await?,
        None => Summary::of_events(store, filter, steps(selection)?, is_whole).await?,
    })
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
