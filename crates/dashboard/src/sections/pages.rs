//! Watched pages. What a page held is shown only as lines of text, or as a picture.

use askama::Template;
use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use bartizan_pages::{Inventory, Item, State};
use bartizan_watch::{DiffLine, History, Report, ShieldReport, Version};
use serde::{Deserialize, Serialize};

use crate::done::{Action, Done};
use crate::frame::{Frame, Page, render};
use crate::params::{Params, query_of};
use crate::{App, Failure, words};

const MOST_PAGES: usize = 300;
const MOST_LINES: usize = 2000;

#[derive(Template)]
#[template(path = "pages.html")]
struct Pages {
    frame: Frame,
    pages: Vec<Report>,
    /// Those that the configuration no longer lists.
    removed: Vec<String>,
    search: String,
}

#[derive(Template)]
#[template(path = "page.html")]
struct OnePage {
    frame: Frame,
    url: String,
    versions: Vec<Version>,
    shown: Version,
    diff: Vec<DiffLine>,
    has_screenshot: bool,
    /// `None` if it has been removed from the configuration.
    page: Option<Report>,
    inventory: Inventory,
    /// Whether it is the trouble that the page has now, and how many other pages have it too.
    is_current: bool,
    pages_alike: usize,
}

#[derive(Deserialize)]
struct Search {
    #[serde(default)]
    q: String,
}

#[derive(Deserialize, Serialize)]
struct Which {
    url: String,
    version: Option<i64>,
}

pub fn routes() -> Router<App> {
    Router::new()
        .route("/pages", get(all))
        .route("/pages/history", get(one))
        .route("/pages/screenshot", get(screenshot))
        .route("/pages/accept", post(accept))
        .route("/pages/undo", post(undo))
        .route("/api/pages", get(list))
        .route("/api/pages/history", get(details))
}

/// Those in trouble come first.
async fn all(frame: Frame, Params(Search { q }): Params<Search>) -> Page {
    let mut pages = history(&frame).pages().await?;
    let is_found = |url: &String| url.to_lowercase().contains(&q.trim().to_lowercase());
    pages.retain(|page| is_found(&page.url));
    let order = [State::Defaced, State::Tampered, State::Unreachable, State::Changed, State::Ok];
    pages.sort_by_key(|page| order.iter().position(|state| *state == page.state));
    let mut removed = history(&frame).removed().await?;
    removed.retain(is_found);
    Ok(render(&Pages { frame, pages, removed, search: q }))
}

async fn list(frame: Frame) -> Result<Response, Failure> {
    Ok(super::json(&history(&frame).pages().await?))
}

async fn one(frame: Frame, Params(which): Params<Which>) -> Page {
    Ok(render(&read(frame, which).await?))
}

async fn details(frame: Frame, Params(which): Params<Which>) -> Result<Response, Failure> {
    let OnePage { page, versions, shown, diff, inventory, .. } = read(frame, which).await?;
    let inventory = Vec::from_iter(inventory.items().into_iter().map(Item::listed));
    Ok(super::json(&serde_json::json!({
        "page": page, "versions": versions, "version": shown, "diff": diff, "inventory": inventory,
    })))
}

async fn read(frame: Frame, Which { url, version }: Which) -> Result<OnePage, Failure> {
    let history = history(&frame);
    let versions = history.versions(&url).await?;
    let shown = versions.iter().find(|it| version.is_none_or(|number| it.number == number));
    let shown = shown.cloned().ok_or(Failure::not_found("This version is no longer kept."))?;
    let diff = history.diff(&url, Some(shown.number)).await?;
    let has_screenshot = history.screenshot(&url, Some(shown.number)).await?.is_some();
    let (page, inventory) =
        (history.page(&url).await?, history.inventory(&url, Some(shown.number)).await?);
    let is_current = versions[0].can_accept
        && versions[0].reason == shown.reason
        && versions.iter().all(|later| later.number <= shown.number || !later.state.is_good());
    let pages_alike = if is_current { history.pages_alike(&url).await? } else { 0 };
    Ok(OnePage {
        frame,
        url,
        versions,
        shown,
        diff,
        has_screenshot,
        page,
        inventory,
        is_current,
        pages_alike,
    })
}

async fn screenshot(frame: Frame, Params(which): Params<Which>) -> Result<Response, Failure> {
    let image = history(&frame).screenshot(&which.url, which.version).await?;
    let image = image.ok_or(Failure::not_found("This version has no screenshot."))?;
    Ok(([(CONTENT_TYPE, "image/png")], image).into_response())
}

/// By its number, so that what is accepted is what the operator saw.
async fn accept(frame: Frame, Params(which): Params<Which>) -> Action {
    let version = which.version.ok_or(Failure::refused("Name the version to accept."))?;
    let others = history(&frame).accept(&which.url, Some(version)).await?.others;
    Ok(which.done("accepted", others.len(), "undo"))
}

async fn undo(frame: Frame, Params(mut which): Params<Which>) -> Action {
    let versions = history(&frame).versions(&which.url).await?;
    let meant = versions.iter().find(|it| which.version.map_or(it.can_undo, |at| at == it.number));
    let meant = meant.ok_or(Failure::refused("This page has no such acceptance to undo."))?;
    let mut others = 0;
    if meant.can_undo {
        others = history(&frame).undo(&which.url).await?.others.len();
    } else if meant.accepted {
        return Err(
            bartizan_store::Error::Stale("only a page's latest acceptance can be undone").into()
        );
    }
    which.version = Some(meant.number);
    Ok(which.done("no longer accepted", others, "accept"))
}

impl OnePage {
    fn is_shielded(&self) -> bool {
        self.page.as_ref().is_some_and(|page| page.shield.is_some())
    }
}

impl Which {
    fn done(&self, state: &str, others: usize, undo: &str) -> Done {
        let (query, version) = (query_of(self), self.version.unwrap_or_default());
        let mut message = format!("Version {version} of {} is {state}.", self.url);
        if others > 0 {
            let others = words::count(others, "other page");
            message += &format!(" That goes for the same changes on {others} too.");
        }
        Done::new(format!("/pages/history?{query}"), message).undo(format!("/pages/{undo}?{query}"))
    }
}

fn protection(shield: &ShieldReport) -> String {
    let copy = match (shield.has_copy, &shield.why_no_copy) {
        (true, _) => "Shielded, with a last good copy.".to_owned(),
        (false, Some(why)) => format!("Shielded, but there is no copy to serve: {why}."),
        (false, None) => "Shielded, but there is no copy to serve yet.".to_owned(),
    };
    copy + if shield.visited { "" } else { " No visitor has asked for this address yet." }
}

/// What visitors get of a page that is under attack, with its tone.
fn exposure(page: &Report) -> Option<(&'static str, &'static str)> {
    let has_copy = page.shield.as_ref().is_some_and(|shield| shield.has_copy);
    Some(match (page.state, has_copy) {
        (State::Defaced, true) => ("monitored", "Visitors get the last good copy."),
        (State::Defaced, false) => ("blocked", "Visitors see the defaced page."),
        (State::Tampered, _) => {
            ("blocked", "Visitors get the changed page, since it may be your own deploy.")
        }
        _ => return None,
    })
}

fn history(frame: &Frame) -> History {
    History::new(frame.store().clone())
}

pub(super) fn tone(state: &State) -> &'static str {
    match state {
        State::Ok => "good",
        State::Changed => "noted",
        State::Defaced | State::Tampered => "blocked",
        State::Unreachable => "monitored",
    }
}
