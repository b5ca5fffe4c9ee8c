//! Searching and exporting events.

use std::io::{self, Write};

use askama::Template;
use axum::Router;
use axum::http::header::CONTENT_ENCODING;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use bartizan_event::{Event, Time};
use bartizan_store::{Count, Cursor, Filter, Found, Store, Subnet};
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::access::text;
use crate::chart::Range;
use crate::frame::{Frame, render};
use crate::params::Params;
use crate::selection::Selection;
use crate::summary::within_reach;
use crate::{App, Failure, csv_lines, words};

const SHOWN: u32 = 50;
const EXPORTED_AT_ONCE: u32 = 2000;

#[derive(Template)]
#[template(path = "events.html")]
struct Events {
    frame: Frame,
    selection: Selection,
    events: Vec<Event>,
    next: Option<Cursor>,
    count: Count,
    /// How far back the count goes, if it leaves older events out.
    reach: Option<Time>,
}

pub fn routes() -> Router<App> {
    Router::new()
        .route("/events", get(page))
        .route("/events.csv", get(table))
        .route("/api/events", get(list))
        .route("/api/count", get(count))
}

async fn page(frame: Frame, Params(selection): Params<Selection>) -> Result<Response, Failure> {
    let (store, filter) = (frame.store(), selection.filter()?);
    // People paste the id with the words around it.
    if let Some(event) = store.event_in(selection.get("q")).await? {
        let page = format!("/events/{}{}", event.id, frame.scope.query());
        return Ok(Redirect::to(&page).into_response());
    }
    let from: Option<Cursor> = selection.parsed("from")?;
    let (counted, reach) = within_reach(store, &filter, selection.has("all")).await?;
    // One search covers just what is counted, unless a test thins its page out.
    let Found { events, next } = if reach.is_some() && (from.is_some() || filter.test.is_none()) {
        store.search(&filter, from.as_ref(), SHOWN).await?
    } else {
        store.search_all(&counted, from.as_ref(), SHOWN).await?
    };
    let is_all = from.is_none() && events.len() < SHOWN as usize;
    let count = if is_all { Count::of(&events) } else { store.count(&counted).await? };
    let next = next.or(reach.filter(|_| from.is_none()).map(Cursor::before));
    Ok(render(&Events { frame, selection, events, next, count, reach }).into_response())
}

/// The answer is held in memory, so it is compressed as it is made wherever the client allows that.
async fn table(
    frame: Frame,
    headers: HeaderMap,
    Params(selection): Params<Selection>,
) -> Result<Response, Failure> {
    let (store, filter) = (frame.store(), selection.checked()?.filter()?);
    let download = |table| super::download("events.csv", "text/csv; charset=utf-8", table);
    if !text(&headers, "accept-encoding").contains("gzip") {
        return Ok(download(export(store, &filter, Vec::new()).await?));
    }
    let packed = export(store, &filter, GzEncoder::new(Vec::new(), Compression::new(3))).await?;
    Ok(([(CONTENT_ENCODING, "gzip")], download(packed.finish().map_err(unwritten)?))
        .into_response())
}

async fn export<W: Write>(store: &Store, filter: &Filter, mut table: W) -> Result<W, Failure> {
    let mut from = None;
    loop {
        let Found { events, next } = store.search(filter, from.as_ref(), EXPORTED_AT_ONCE).await?;
        table.write_all(&csv_lines(&events, from.is_none())).map_err(unwritten)?;
        from = next;
        if from.is_none() {
            return Ok(table);
        }
    }
}

fn unwritten(error: io::Error) -> Failure {
    Failure::new(StatusCode::INTERNAL_SERVER_ERROR, error)
}

async fn list(frame: Frame, Params(selection): Params<Selection>) -> Result<Response, Failure> {
    let selection = selection.checked()?;
    let (store, filter, from) = (frame.store(), selection.filter()?, selection.parsed("from")?);
    let Found { events, next } = match store.event_in(selection.get("q")).await? {
        Some(event) => Found { events: vec![event], next: None },
        None => store.search(&filter, from.as_ref(), 10 * SHOWN).await?,
    };
    let next = next.map(|next| next.to_string());
    Ok(super::json(&serde_json::json!({ "events": events, "next": next })))
}

async fn count(frame: Frame, Params(selection): Params<Selection>) -> Result<Response, Failure> {
    Ok(super::json(&frame.store().count(&selection.checked()?.filter()?).await?))
}

impl Events {
    /// The id that was searched for, which no event has.
    fn unknown_id(&self) -> Option<&str> {
        Store::ids_in(self.selection.get("q")).first().copied()
    }

    /// What else a search that found nothing may have meant: its words, and that search.
    fn other_search(&self) -> Option<(String, Selection)> {
        let (selection, text) = (&self.selection, self.selection.text());
        if text.is_empty() {
            let client = selection.get("client").parse::<Subnet>().ok()?.client()?;
            let other = selection.with("client", "").with("q", format!("\"{client}\""));
            return Some((format!("Search for {client} in what was sent"), other));
        }
        let start = text.trim_end_matches(['.', '*']);
        if let Some(network) = [".0/24", ".0.0/16"]
            .iter()
            .find_map(|end| format!("{start}{end}").parse::<Subnet>().ok())
        {
            let other = selection.with("q", "").with("client", network);
            return Some((format!("Search for the clients in {network}"), other));
        }
        let address = text.parse::<Uri>().ok()?;
        let path = Some(address.path()).filter(|path| path.len() > 1 && *path != text)?;
        Some((format!("Search for the path {path}"), selection.with("q", path)))
    }
}
