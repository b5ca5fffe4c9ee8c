//! The denials, rate limits and virtual patches, with their hits.

use askama::Template;
use axum::Router;
use axum::response::Response;
use axum::routing::get;
use bartizan_policy::Mode;
use bartizan_server::deployment::{ConfiguredRule, Used};

use crate::frame::{Frame, Page, render};
use crate::{App, Failure, words};

#[derive(Template)]
#[template(path = "rules.html")]
struct Rules {
    frame: Frame,
    rules: Vec<Used<ConfiguredRule>>,
}

pub fn routes() -> Router<App> {
    Router::new().route("/rules", get(page)).route("/api/rules", get(list))
}

async fn page(frame: Frame) -> Page {
    let rules = frame.app.server.deployment().used_rules(frame.store()).await?;
    Ok(render(&Rules { frame, rules }))
}

async fn list(frame: Frame) -> Result<Response, Failure> {
    Ok(super::json(&frame.app.server.deployment().used_rules(frame.store()).await?))
}

impl Rules {
    fn only_records(&self, rule: &ConfiguredRule) -> bool {
        let is_own = |name: &String| rule.site.as_ref().is_none_or(|site| site == name);
        let mut sites = self.frame.sites.iter().filter(|it| is_own(&it.site.name));
        rule.mode == Mode::Monitor || sites.all(|site| site.mode == Mode::Monitor)
    }
}
