//! The profile in force: what each endpoint takes, and where anomalies are blocked.

use askama::Template;
use axum::Router;
use axum::extract::Path;
use axum::response::Response;
use axum::routing::{get, post};
use bartizan_policy::Proposal;
use bartizan_profile::{EndpointId, EndpointView, Forgotten, ProposedExclusion, SiteView};
use bartizan_server::{ProfileSummary, exclusions};
use serde::Deserialize;

use crate::done::{Action, Done};
use crate::frame::{Frame, Page, render};
use crate::params::{Params, query_of};
use crate::{App, Failure, words};

const PAGE: &str = "/endpoints";
const ON_RELEARNING: &str =
    "What is known stays known. Each endpoint raises no anomaly until it has had 20 more requests.";
/// Of all sites together, the busiest first. A search finds the others.
const MOST_SHOWN: usize = 300;

#[derive(Template)]
#[template(path = "endpoints.html")]
struct Endpoints {
    frame: Frame,
    summary: ProfileSummary,
    adopted: Vec<(Option<String>, Proposal)>,
    search: String,
}

#[derive(Deserialize)]
struct Search {
    #[serde(default)]
    q: String,
}

#[derive(Deserialize)]
struct Site {
    site: String,
}

#[derive(Deserialize)]
struct Place {
    #[serde(flatten)]
    endpoint: EndpointId,
    field: Option<String>,
    character: Option<String>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Switch {
    Enforce,
    Record,
}

pub fn routes() -> Router<App> {
    Router::new()
        .route(PAGE, get(page))
        .route("/endpoints/set/{switch}", post(set))
        .route("/endpoints/adopt", post(adopt))
        .route("/endpoints/relearn", post(relearn))
        .route("/endpoints/forget", post(forget))
        .route("/endpoints/dismiss", post(dismiss))
        .route("/api/endpoints", get(list))
}

async fn page(frame: Frame, Params(Search { q }): Params<Search>) -> Page {
    let summary = ProfileSummary::read(frame.store()).await?;
    let adopted = exclusions::list(frame.store()).await?.into_iter().map(|it| (it.site, it.rule));
    Ok(render(&Endpoints { summary, adopted: adopted.collect(), search: q, frame }))
}

async fn list(frame: Frame) -> Result<Response, Failure> {
    Ok(super::json(&ProfileSummary::read(frame.store()).await?.listing()))
}

async fn set(frame: Frame, Path(switch): Path<Switch>, Params(id): Params<EndpointId>) -> Action {
    let (summary, is_on) = (ProfileSummary::read(frame.store()).await?, switch == Switch::Enforce);
    if is_on && !summary.endpoints().any(|known| known.id == id && known.ready) {
        return Err(Failure::refused("The profile has no such endpoint that is ready."));
    }
    frame.store().enforce(std::slice::from_ref(&id), is_on).await?;
    let (state, undo) = if is_on { ("blocked", "record") } else { ("only recorded", "enforce") };
    let done = Done::new(PAGE, format!("Anomalies are {state} on {id}."));
    Ok(done.undo(format!("/endpoints/set/{undo}?{}", query_of(&id))))
}

async fn adopt(frame: Frame, Params(Place { endpoint, field, .. }): Params<Place>) -> Action {
    let summary = ProfileSummary::read(frame.store()).await?;
    let mut proposals = summary.sites.iter().flat_map(|site| &site.exclusions);
    let proposed =
        proposals.find(|it| it.endpoint == endpoint && Some(&it.field) == field.as_ref());
    let proposed = proposed.ok_or(Failure::refused("The profile no longer proposes this."))?;
    let (site, rule) = exclusion(&frame, proposed);
    let id = exclusions::add(frame.store(), site.as_deref(), &rule).await?.id;
    Ok(Done::new(PAGE, format!("Excluded {rule}.")).undo(format!("/exclusions/{id}/remove")))
}

async fn forget(
    frame: Frame,
    Params(Place { endpoint, field, character }): Params<Place>,
) -> Action {
    let thing = Forgotten { endpoint, field, character: character.filter(|it| !it.is_empty()) };
    if !ProfileSummary::read(frame.store()).await?.has(&thing) {
        return Ok(Done::new(PAGE, format!("The profile does not hold {thing}.")));
    }
    let message = format!("Forgot {thing}.");
    bartizan_server::forget(frame.store(), thing).await?;
    Ok(Done::new(PAGE, message))
}

async fn relearn(frame: Frame, Params(Site { site }): Params<Site>) -> Action {
    bartizan_server::relearn(frame.store(), &site).await?;
    Ok(Done::new(PAGE, "Live traffic now adds to what is known of the site."))
}

async fn dismiss(frame: Frame, Params(Site { site }): Params<Site>) -> Action {
    bartizan_server::dismiss(frame.store(), &site).await?;
    Ok(Done::new(PAGE, "Those deviations are anomalies again, and are not learned."))
}

/// With the configured site that serves its host, or none if the profile knows no host.
fn exclusion(frame: &Frame, proposed: &ProposedExclusion) -> (Option<String>, Proposal) {
    let (EndpointId { site, route, .. }, rule) = (&proposed.endpoint, Proposal::learned(proposed));
    ((!site.is_empty()).then(|| frame.app.server.site_of(site, route).to_string()), rule)
}

fn host(site: &str) -> &str {
    if site.is_empty() { "Any host" } else { site }
}

impl Endpoints {
    fn proposals(&self) -> Vec<(&ProposedExclusion, Proposal)> {
        let all = self.summary.sites.iter().flat_map(|site| &site.exclusions);
        let rules = all.map(|proposed| (proposed, exclusion(&self.frame, proposed)));
        let open = rules.filter(|(_, rule)| !self.adopted.contains(rule));
        open.map(|(proposed, (_, rule))| (proposed, rule)).collect()
    }

    fn shown(&self) -> Vec<(&SiteView, Vec<&EndpointView>)> {
        let (mut room, mut shown) = (MOST_SHOWN, Vec::new());
        for site in &self.summary.sites {
            let found =
                site.endpoints.iter().filter(|it| it.id.to_string().contains(self.search.trim()));
            let found: Vec<_> = found.take(room).collect();
            room -= found.len();
            shown.extend((!found.is_empty()).then_some((site, found)));
        }
        shown
    }

    fn ready(site: &SiteView) -> usize {
        site.endpoints.iter().filter(|endpoint| endpoint.ready).count()
    }
}
