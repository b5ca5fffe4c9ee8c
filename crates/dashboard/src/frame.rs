//! What surrounds every page: the navigation, and the mode in force.

use askama::Template;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::response::Html;
use bartizan_event::printable_lines;
use bartizan_policy::Mode;
use bartizan_server::sites::SiteStatus;
use bartizan_store::Store;

use crate::access::Visit;
use crate::done::Notice;
use crate::selection::Selection;
use crate::{App, Failure};

pub type Page = Result<Html<String>, Failure>;

pub struct Section {
    pub name: &'static str,
    pub path: &'static str,
    /// The outline of its icon, on a grid of 24 by 24.
    pub icon: &'static str,
}

pub const SECTIONS: &[Section] = &[
    Section { name: "Overview", path: "/", icon: "M4 20V11M10 20V4M16 20v-6M21 20H3" },
    Section {
        name: "Events",
        path: "/events",
        icon: "M9 6h11M9 12h11M9 18h11M4 6h1M4 12h1M4 18h1",
    },
    Section { name: "Review", path: "/review", icon: "M4 5h16v14H4zM8.5 12l2.5 2.5 4.5-5" },
    Section { name: "Exclusions", path: "/exclusions", icon: "M4 5h16l-6 8v6l-4-2v-4z" },
    Section {
        name: "Clients",
        path: "/clients",
        icon: "M8 8a4 4 0 1 0 8 0a4 4 0 1 0-8 0M5 20a7 5 0 0 1 14 0",
    },
    Section {
        name: "Rules",
        path: "/rules",
        icon: "M4 12a8 8 0 1 0 16 0a8 8 0 1 0-16 0M6.5 6.5l11 11",
    },
    Section { name: "Sites", path: "/sites", icon: "M12 3l8 3v6c0 4-3 7.5-8 9c-5-1.5-8-5-8-9V6z" },
    Section {
        name: "Endpoints",
        path: "/endpoints",
        icon: "M6 3v14h9M6 8h9M15 5.5h5v5h-5zM15 14.5h5v5h-5z",
    },
    Section { name: "Pages", path: "/pages", icon: "M6 3h8l4 4v14H6zM9 12h6M9 16h6" },
    Section { name: "Models", path: "/models", icon: "M12 4l9 5-9 5-9-5zM3 14l9 5 9-5" },
];

pub struct Frame {
    pub app: App,
    /// For a hidden field in each form.
    pub csrf_token: String,
    /// What the last action did.
    pub notice: Option<Notice>,
    pub sites: Vec<SiteStatus>,
    /// The filters that every link takes along.
    pub scope: Selection,
    /// False until the first request has come.
    pub has_traffic: bool,
    section: String,
}

impl FromRequestParts<App> for Frame {
    type Rejection = Failure;

    async fn from_request_parts(head: &mut Parts, app: &App) -> Result<Self, Failure> {
        let Visit { csrf_token, notice } = head.extensions.remove().unwrap_or_default();
        let section = format!("/{}", head.uri.path().split('/').nth(1).unwrap_or_default());
        let given = serde_urlencoded::from_str::<Selection>(head.uri.query().unwrap_or_default());
        let (scope, sites) = (given.unwrap_or_default().scope(), app.server.sites());
        let has_traffic = app.server.store().has_traffic().await?;
        Ok(Self { app: app.clone(), csrf_token, notice, sites, scope, has_traffic, section })
    }
}

impl Frame {
    pub fn store(&self) -> &Store {
        self.app.server.store()
    }

    pub fn is_in(&self, section: &Section) -> bool {
        self.section == section.path
    }

    pub fn monitored_sites(&self) -> Vec<&str> {
        let monitored = self.sites.iter().filter(|site| site.mode == Mode::Monitor);
        monitored.map(|it| &*it.site.name).collect()
    }

    /// Why the scope can match nothing, if a mistake in it explains that.
    pub fn scope_mistake(&self) -> Option<String> {
        let site = self.scope.get("site");
        if self.scope.ends_before_it_starts() {
            return Some("This period ends before it starts.".to_owned());
        }
        (!site.is_empty() && self.sites.iter().all(|it| it.site.name != site))
            .then(|| format!("No site is called {site}."))
    }

    /// Its tone and its words.
    pub fn mode(&self) -> (&str, String) {
        match (self.monitored_sites().len(), self.sites.len()) {
            _ if !self.has_traffic => ("noted", "Waiting for traffic".to_owned()),
            (0, _) => ("good", "Blocking".to_owned()),
            (some, all) if some == all => ("monitored", "Monitoring only".to_owned()),
            (some, all) => ("monitored", format!("Blocking on {} of {all} sites", all - some)),
        }
    }
}

/// Templates escape markup. Characters that would hide or reorder text are spelled out here.
pub fn render(page: &impl Template) -> Html<String> {
    let html = page.render().unwrap_or_else(|error| error.to_string());
    Html(printable_lines(&html))
}
