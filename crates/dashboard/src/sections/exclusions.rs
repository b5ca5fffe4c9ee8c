//! The exclusions, with their hits, and the editing of stored ones.

use std::collections::BTreeSet;

use askama::Template;
use axum::Router;
use axum::extract::Path;
use axum::response::Response;
use axum::routing::{get, post};
use bartizan_event::Event;
use bartizan_policy::{Flagged, Proposal};
use bartizan_server::deployment::{ConfiguredExclusion, Used};
use bartizan_server::exclusions::{self, Coverage, Listed, StoredExclusion};
use serde::{Deserialize, Serialize};

use crate::done::{Action, Done};
use crate::frame::{Frame, Page, render};
use crate::params::{Params, query_of};
use crate::selection::Selection;
use crate::{App, Failure, words};

#[derive(Template)]
#[template(path = "exclusions.html")]
struct Exclusions {
    frame: Frame,
    exclusions: Vec<Used<Listed>>,
    configured: Vec<Used<ConfiguredExclusion>>,
}

#[derive(Template)]
#[template(path = "exclusion.html")]
struct Editor {
    frame: Frame,
    stored: StoredExclusion,
    /// The exclusion as its form holds it.
    form: Edit,
    /// `None` if its rule cannot be read.
    coverage: Option<Coverage>,
}

/// A part that is not given stays as it is. A list has an item on each line.
#[derive(Deserialize, Serialize)]
struct Edit {
    revision: Option<i64>,
    /// Empty for every site.
    site: Option<String>,
    methods: Option<String>,
    routes: Option<String>,
    fields: Option<String>,
    classes: Option<String>,
    note: Option<String>,
}

#[derive(Deserialize, Serialize)]
struct Which {
    revision: Option<i64>,
    /// The event to go back to.
    event: Option<String>,
}

pub fn routes() -> Router<App> {
    Router::new()
        .route("/exclusions", get(page))
        .route("/exclusions/{id}/remove", post(|frame, id, it| set_removed(frame, id, it, true)))
        .route("/exclusions/{id}/restore", post(|frame, id, it| set_removed(frame, id, it, false)))
        .route("/exclusions/{id}", get(editor))
        .route("/exclusions/{id}/edit", post(edit))
        .route("/api/exclusions", get(list))
        .route("/api/exclusions/configured", get(list_configured))
}

async fn page(frame: Frame) -> Page {
    let deployment = frame.app.server.deployment();
    let exclusions = exclusions::listed(frame.store(), &deployment).await?;
    let configured = deployment.used_exclusions(frame.store()).await?;
    Ok(render(&Exclusions { frame, exclusions, configured }))
}

async fn list(frame: Frame) -> Result<Response, Failure> {
    Ok(super::json(&exclusions::listed(frame.store(), &frame.app.server.deployment()).await?))
}

async fn list_configured(frame: Frame) -> Result<Response, Failure> {
    Ok(super::json(&frame.app.server.deployment().used_exclusions(frame.store()).await?))
}

async fn editor(frame: Frame, Path(id): Path<String>) -> Page {
    let stored: StoredExclusion = frame.store().exclusion(&id).await?;
    let coverage = match stored.rule.exclusion() {
        Ok(_) => {
            Some(exclusions::coverage(frame.store(), stored.site.as_deref(), &stored.rule).await?)
        }
        Err(_) => None,
    };
    Ok(render(&Editor { frame, form: Edit::to(&stored), stored, coverage }))
}

async fn edit(frame: Frame, Path(id): Path<String>, Params(edit): Params<Edit>) -> Action {
    let old: StoredExclusion = frame.store().exclusion(&id).await?;
    let (rule, kept) = (edit.applied_to(old.rule.clone()), old.draft());
    let draft = kept.replacing(&rule, edit.site.as_deref(), edit.note.as_deref());
    exclusions::check(&frame.app.server.deployment(), &draft)?;
    let new = frame.store().edit_exclusion(&id, edit.revision, draft).await?;
    let message =
        format!("Saved. It excludes {rule}, on {}.", new.site.as_deref().unwrap_or("every site"));
    let undo = query_of(Edit { revision: Some(new.revision), ..Edit::to(&old) });
    let undo = (new.revision != old.revision).then(|| format!("/exclusions/{id}/edit?{undo}"));
    Ok(Done::new(format!("/exclusions/{id}"), message).undo(undo))
}

async fn set_removed(
    frame: Frame,
    Path(id): Path<String>,
    Params(Which { revision, event }): Params<Which>,
    is_removed: bool,
) -> Action {
    let now: StoredExclusion =
        frame.store().set_exclusion_removed(&id, revision, is_removed).await?;
    let event = event.filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit()));
    let back = event.as_ref().map_or("/exclusions".to_owned(), |id| format!("/events/{id}"));
    let (verb, undo) = if is_removed { ("Removed", "restore") } else { ("Restored", "remove") };
    let done = Done::new(back, format!("{verb} the exclusion of {}.", now.rule));
    let which = query_of(Which { revision: Some(now.revision), event });
    Ok(done.undo(format!("/exclusions/{id}/{undo}?{which}")))
}

/// The notice for a new exclusion. One that was made for another event cannot be undone from it.
pub(super) fn added(back: &str, stored: &StoredExclusion, event: &Event) -> Done {
    let StoredExclusion { id, rule, revision, .. } = stored;
    if stored.event.as_ref() != Some(&event.id) {
        return Done::new(back, format!("An earlier exclusion covers {rule} already."));
    }
    let left = Flagged::of(event).filter(|finding| rule.check(finding).is_err());
    let left = String::from_iter(
        left.map(|it| format!(" It does not cover {} in {}.", it.class, it.field)),
    );
    let event = back.starts_with("/events").then(|| event.id.clone());
    let which = query_of(Which { revision: Some(*revision), event });
    Done::new(back, format!("Excluded {rule}.{left}"))
        .undo(format!("/exclusions/{id}/remove?{which}"))
}

impl Edit {
    /// What turns any exclusion into this one.
    fn to(stored: &StoredExclusion) -> Self {
        let Proposal { methods, routes, fields, classes } = &stored.rule;
        let lines = |items: &BTreeSet<String>| Some(Vec::from_iter(items.clone()).join("\n"));
        let [methods, routes, fields, classes] = [methods, routes, fields, classes].map(lines);
        let [site, note] =
            [&stored.site, &stored.note].map(|it| Some(it.clone().unwrap_or_default()));
        Self { revision: Some(stored.revision), site, methods, routes, fields, classes, note }
    }

    fn applied_to(&self, mut rule: Proposal) -> Proposal {
        for (part, given) in [
            (&mut rule.methods, self.methods.as_deref().map(str::to_uppercase)),
            (&mut rule.routes, self.routes.clone()),
            (&mut rule.fields, self.fields.clone()),
            (&mut rule.classes, self.classes.as_deref().map(str::to_lowercase)),
        ] {
            if let Some(text) = given {
                *part = text
                    .lines()
                    .map(str::trim)
                    .filter(|it| !it.is_empty())
                    .map(Into::into)
                    .collect();
            }
        }
        rule
    }

    /// Each list's key, label and text.
    fn lists(&self) -> [(&str, &str, &str); 4] {
        [
            ("methods", "Methods", &self.methods),
            ("routes", "Routes", &self.routes),
            ("fields", "Fields", &self.fields),
            ("classes", "Classes", &self.classes),
        ]
        .map(|(key, label, text)| (key, label, text.as_deref().unwrap_or_default()))
    }
}
