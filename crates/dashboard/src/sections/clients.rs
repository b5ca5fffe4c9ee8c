//! The clients that are banned, challenged or allowed, and one client's timeline.

use std::net::IpAddr;

use askama::Template;
use axum::Router;
use axum::extract::Path;
use axum::response::Response;
use axum::routing::{get, post};
use bartizan_event::{Event, Time};
use bartizan_server::clients::{Restriction, Standing};
use bartizan_store::{Allowed, Bar, Subnet};
use bartizan_values::{Period, parse};
use serde::{Deserialize, Serialize};

use crate::chart::{Chart, Range, steps};
use crate::done::{Action, Done};
use crate::frame::{Frame, Page, render};
use crate::params::{Params, is_own_page, query_of};
use crate::selection::Selection;
use crate::{App, Failure, words};

const MOST_SHOWN: usize = 300;

#[derive(Template)]
#[template(path = "clients.html")]
struct Clients {
    frame: Frame,
    lists: Lists,
}

#[derive(Serialize)]
struct Lists {
    bans: Vec<Restriction>,
    challenges: Vec<Restriction>,
    allowed: Vec<Allowed>,
}

#[derive(Template)]
#[template(path = "client.html")]
struct Timeline {
    frame: Frame,
    selection: Selection,
    standing: Standing,
    /// Its own address.
    back: String,
    total: Bar,
    chart: Chart,
    events: Vec<Event>,
}

/// What each action on a client takes.
#[derive(Clone, Deserialize, Serialize)]
struct Order {
    client: Subnet,
    /// The length of a new ban.
    #[serde(rename = "for")]
    duration: Option<String>,
    /// The end of a new ban, or of the one that is to be lifted.
    until: Option<String>,
    note: Option<String>,
    /// The page to go back to.
    back: Option<String>,
}

pub fn routes() -> Router<App> {
    Router::new()
        .route("/clients", get(all))
        .route("/events/from/{client}", get(one))
        .route("/clients/ban", post(ban))
        .route("/clients/lift", post(lift))
        .route("/clients/allow", post(allow))
        .route("/clients/disallow", post(disallow))
        .route("/api/clients", get(list))
        .route("/api/clients/{client}", get(standing))
}

async fn all(frame: Frame) -> Page {
    Ok(render(&Clients { lists: Lists::read(&frame).await?, frame }))
}

async fn list(frame: Frame) -> Result<Response, Failure> {
    Ok(super::json(&Lists::read(&frame).await?))
}

async fn standing(frame: Frame, Path(client): Path<String>) -> Result<Response, Failure> {
    Ok(super::json(&frame.app.server.clients().standing(address(&client)?).await?))
}

async fn one(mut frame: Frame, Path(client): Path<String>) -> Page {
    let client = address(&client)?;
    frame.scope = frame.scope.with("client", "").bounded()?;
    let (store, selection) = (frame.store(), frame.scope.clone());
    let (filter, (start, period)) =
        (selection.with("client", client).filter()?, steps(&selection)?);
    let bars = store.timeline(&filter, start, period).await?;
    let events = store.search_all(&filter, None, 50).await?.events;
    let standing = frame.app.server.clients().standing(client).await?;
    let (total, chart) = (Bar::sum(&bars), Chart::of(&bars, period));
    let back = format!("/events/from/{client}{}", selection.query());
    Ok(render(&Timeline { frame, selection, standing, back, total, chart, events }))
}

async fn ban(frame: Frame, Params(order): Params<Order>) -> Action {
    let length = order.duration.as_deref().unwrap_or("24h");
    let length: Period = parse(length).map_err(|_| Failure::invalid("for", length))?;
    let until = order.until()?.unwrap_or(Time::now() + length.0);
    if until <= Time::now() {
        return Err(Failure::refused("That ban would have ended already."));
    }
    let (message, new) = frame.app.server.clients().ban(order.client, until).await?;
    Ok(order.done(message).undo(new.map(|until| order.reverse("lift", Some(until), None))))
}

async fn lift(frame: Frame, Params(order): Params<Order>) -> Action {
    let ended = frame.app.server.clients().lift(order.client, order.until()?).await?;
    let ban = ended.iter().find(|it| it.cause.is_none() && order.client.client().is_some());
    let done = order.done(format!("{} is neither banned nor challenged.", order.client));
    Ok(done.undo(ban.map(|ban| order.reverse("ban", Some(ban.until), None))))
}

async fn allow(frame: Frame, Params(order): Params<Order>) -> Action {
    let (client, policy) = (order.client, frame.app.server.policy());
    let is_new = frame.store().allow(client, order.note.as_deref().unwrap_or_default()).await?;
    frame.app.server.wait_for_change(&policy).await;
    let done = order.done(format!("{client} is allowed. Its attacks are still blocked."));
    Ok(done.undo(is_new.then(|| order.reverse("disallow", None, None))))
}

async fn disallow(frame: Frame, Params(order): Params<Order>) -> Action {
    let policy = frame.app.server.policy();
    let note = frame.store().disallow(order.client).await?;
    frame.app.server.wait_for_change(&policy).await;
    let done = order.done(format!("{} is not on the list of allowed clients.", order.client));
    Ok(done.undo(note.map(|note| order.reverse("allow", None, Some(note)))))
}

fn address(text: &str) -> Result<IpAddr, Failure> {
    text.parse().map_err(|_| Failure::refused(format!("{text:?} is not a client's address.")))
}

impl Lists {
    async fn read(frame: &Frame) -> Result<Self, Failure> {
        let clients = frame.app.server.clients();
        let (bans, challenges) = (clients.bans().await?, clients.challenges().await?);
        Ok(Self { bans, challenges, allowed: frame.store().allowed().await? })
    }
}

impl Clients {
    fn restrictions(&self) -> [(&str, &str, &[Restriction]); 2] {
        [("bans", "Banned", &self.lists.bans), ("challenges", "Challenged", &self.lists.challenges)]
    }

    /// The end of the ban that the page shows, so that Lift ends no later one.
    fn seen_ban(&self, of: &Restriction) -> Time {
        self.lists.bans.iter().find(|it| it.client == of.client).map_or(Time(0), |ban| ban.until)
    }

    fn name(of: &Restriction) -> Subnet {
        of.client.into()
    }
}

impl Order {
    fn until(&self) -> Result<Option<Time>, Failure> {
        let read = |text: &String| text.parse().map_err(|_| Failure::invalid("until", text));
        self.until.as_ref().map(read).transpose()
    }

    fn done(&self, message: String) -> Done {
        Done::new(self.back.as_deref().filter(|it| is_own_page(it)).unwrap_or("/clients"), message)
    }

    /// The address of another action on the same client.
    fn reverse(&self, action: &str, until: Option<Time>, note: Option<String>) -> String {
        let until = until.map(|until| until.to_string());
        format!(
            "/clients/{action}?{}",
            query_of(Self { duration: None, until, note, ..self.clone() })
        )
    }
}
