//! The model in force, the candidate, and the values that are kept for retraining.

use askama::Template;
use axum::Router;
use axum::extract::Path;
use axum::response::Response;
use axum::routing::{get, post};
use bartizan_event::{Class, Time, new_id};
use bartizan_server::models::{self, Overrides};
use bartizan_store::{Change, Difference, Feedback, Label, Promotion, Trial};
use serde::{Deserialize, Serialize};

use crate::done::{Action, Done};
use crate::frame::{Frame, Page, render};
use crate::params::{Params, query_of};
use crate::{App, Failure, words};

const PAGE: &str = "/models";
const MOST_VALUES: usize = 500;

#[derive(Template)]
#[template(path = "models.html")]
struct Models {
    frame: Frame,
    promotions: Vec<Promotion>,
    trial: Option<Trial>,
    differences: Vec<(Time, Difference)>,
    feedback: Vec<Feedback>,
}

#[derive(Deserialize)]
struct WhichPromotion {
    promotion: i64,
}

/// A trial is known by its start.
#[derive(Deserialize)]
struct WhichTrial {
    since: String,
}

#[derive(Deserialize, Serialize)]
struct Value {
    label: Label,
    class: Option<Class>,
    value: String,
    id: Option<String>,
}

pub fn routes() -> Router<App> {
    Router::new()
        .route(PAGE, get(page))
        .route("/api/models", get(status))
        .route("/models/promote/{id}", post(promote))
        .route("/models/stop", post(|frame, which| set_ended(frame, which, true)))
        .route("/models/resume", post(|frame, which| set_ended(frame, which, false)))
        .route("/models/rollback", post(|frame, which| set_rolled_back(frame, which, true)))
        .route("/models/restore", post(|frame, which| set_rolled_back(frame, which, false)))
        .route("/feedback.jsonl", get(download))
        .route("/feedback/add", post(add_value))
        .route("/feedback/{id}/remove", post(remove_value))
}

async fn page(frame: Frame) -> Page {
    Ok(render(&Models::read(frame).await?))
}

async fn status(frame: Frame) -> Result<Response, Failure> {
    let models = Models::read(frame).await?;
    Ok(super::json(&serde_json::json!({
        "in_force": models.name_in_force(),
        "promotions": models.promotions,
        "trial": models.trial,
        "differences": Vec::from_iter(models.differences.iter().map(|(_, it)| it)),
        "confirmed": models.feedback,
    })))
}

/// By its id, so that what is promoted is what the operator saw.
async fn promote(
    frame: Frame,
    Path(id): Path<String>,
    Params(overrides): Params<Overrides>,
) -> Action {
    let store = frame.store();
    let number = match store.trial().await?.filter(|trial| trial.model.id == id) {
        Some(Trial { model, .. }) => {
            models::promote(store, &model.name, &store.model_file(&id).await?, overrides).await?
        }
        None => {
            let in_force = store.promotion_in_force().await?;
            let own = in_force.filter(|it| it.model.as_ref().is_some_and(|model| model.id == id));
            let stale = bartizan_store::Error::Stale("this model is no longer the candidate");
            Some(own.ok_or(stale)?.number)
        }
    };
    let undo = number.map(|number| format!("/models/rollback?promotion={number}"));
    Ok(Done::new(PAGE, models::describe_change(store).await?).undo(undo))
}

async fn set_ended(
    frame: Frame,
    Params(WhichTrial { since }): Params<WhichTrial>,
    is_ended: bool,
) -> Action {
    let since = since.parse().map_err(|_| Failure::invalid("since", &since))?;
    frame.store().set_trial_ended(since, is_ended).await?;
    let model = frame.store().latest_trial().await?.map(|it| it.model.to_string());
    let (state, undo) = if is_ended { ("has ended", "resume") } else { ("goes on", "stop") };
    let done = Done::new(PAGE, format!("The trial of {} {state}.", model.unwrap_or_default()));
    Ok(done.undo(format!("/models/{undo}?since={since}")))
}

async fn set_rolled_back(
    frame: Frame,
    Params(WhichPromotion { promotion }): Params<WhichPromotion>,
    is_rolled_back: bool,
) -> Action {
    frame.store().set_rolled_back(promotion, is_rolled_back).await?;
    let (state, undo) =
        if is_rolled_back { ("rolled back", "restore") } else { ("restored", "rollback") };
    let now = models::describe_change(frame.store()).await?;
    let done = Done::new(PAGE, format!("Promotion {promotion} is {state}. {now}"));
    Ok(done.undo(format!("/models/{undo}?promotion={promotion}")))
}

async fn download(frame: Frame) -> Result<Response, Failure> {
    let lines: String = frame.store().feedback().await?.iter().map(super::json_line).collect();
    Ok(super::download("feedback.jsonl", "application/jsonl", lines.into()))
}

async fn add_value(
    frame: Frame,
    Params(Value { label, class, value, id }): Params<Value>,
) -> Action {
    if value.is_empty() {
        return Err(Failure::invalid("value", ""));
    }
    let earlier = frame.store().feedback().await?.into_iter().find(|it| it.value == value);
    let id = id.or(earlier.map(|it| it.id)).unwrap_or_else(new_id);
    if !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(Failure::invalid("id", &id));
    }
    let done =
        Done::new(PAGE, format!("{value:.80} is kept for retraining as {}.", label.as_str()));
    let done = done.undo(format!("/feedback/{id}/remove"));
    let class = class.map(|class| class.to_string());
    frame.store().add_feedback(&Feedback { label, class, value, id, time: Time::now() }).await?;
    Ok(done)
}

async fn remove_value(frame: Frame, Path(id): Path<String>) -> Action {
    let Some(kept) = frame.store().feedback().await?.into_iter().find(|it| it.id == id) else {
        return Ok(Done::new(PAGE, "This value is not kept for retraining."));
    };
    frame.store().retract(&id).await?;
    let done = Done::new(PAGE, format!("{:.80} is no longer kept for retraining.", kept.value));
    let class = kept.class.and_then(|class| class.parse().ok());
    let again = Value { label: kept.label, class, value: kept.value, id: Some(id) };
    Ok(done.undo(format!("/feedback/add?{}", query_of(again))))
}

impl Models {
    async fn read(frame: Frame) -> Result<Self, Failure> {
        let store = frame.store();
        let (promotions, trial) = (store.promotions().await?, store.trial().await?);
        let (differences, feedback) = (store.differences().await?, store.feedback().await?);
        Ok(Self { frame, promotions, trial, differences, feedback })
    }

    fn in_force(&self) -> Option<&Promotion> {
        self.promotions.iter().find(|promotion| promotion.rolled_back.is_none())
    }

    fn name_in_force(&self) -> String {
        let promoted = self.in_force().and_then(|latest| latest.model.as_ref());
        promoted.map_or_else(|| self.frame.app.server.configured_model(), ToString::to_string)
    }

    fn can_restore(&self, promotion: &Promotion) -> bool {
        self.in_force().is_none_or(|latest| latest.number < promotion.number)
    }

    fn confirmed(&self, label: Label) -> usize {
        self.feedback.iter().filter(|it| it.label == label).count()
    }
}
