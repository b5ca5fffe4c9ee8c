use std::io;

use anyhow::{Context, ensure};
use bartizan_event::printable;
use bartizan_profile::{EndpointView, Forgotten};
use bartizan_server::{ProfileSummary, dismiss, forget, relearn};

use super::{StoreArgs, say, write_json};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// List each endpoint as a line of JSON, with what was learned
    #[arg(long)]
    json: bool,
    /// Only this host of the profile
    #[arg(long, value_name = "HOST", global = true)]
    site: Option<String>,
    #[command(flatten)]
    store: StoreArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Block the anomalies on an endpoint that is ready
    Enforce(Choice),
    /// Go back to only recording an endpoint's anomalies
    Record(Choice),
    /// Take one learned thing out of the profile: an endpoint, a parameter, or a character
    Forget(Thing),
    /// Accept a new release: add what the site's traffic shows from now on to what is known
    Relearn,
    /// Answer a proposal to relearn: the site has not changed
    Dismiss,
    /// Forget what was learned and enforced, and go back to `--profile` or to none
    Reset,
}

#[derive(clap::Args)]
struct Choice {
    /// Such as POST, or "POST /cart" in place of both
    #[arg(required_unless_present = "all")]
    method: Option<String>,
    /// As the list shows it, such as /users/{id}
    route: Option<String>,
    /// Every endpoint; for `enforce`, those that are ready now
    #[arg(long, conflicts_with = "method")]
    all: bool,
}

#[derive(clap::Args)]
struct Thing {
    /// Such as POST
    method: String,
    /// As the list shows it, such as /users/{id}
    route: String,
    /// Only this parameter, such as body:admin
    field: Option<String>,
    /// Only that the parameter may hold this: a mark such as -, or letters, digits or spaces
    #[arg(long, requires = "field", allow_hyphen_values = true)]
    character: Option<String>,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let store = args.store.open()?;
    if let Some(Action::Reset) = args.action {
        store.reset_profile().await?;
        return say("The stored profile is forgotten, and no endpoint is enforced.");
    }
    let mut summary = ProfileSummary::read(&store).await?;
    ensure!(
        summary.origin.is_some(),
        "there is no profile yet: `serve` learns one from its first requests, unless `learn = false`"
    );
    if let Some(site) = &args.site {
        summary.sites.retain(|view| view.site.eq_ignore_ascii_case(site));
        summary.releases.retain(|release| release.site.eq_ignore_ascii_case(site));
        ensure!(!summary.sites.is_empty(), "the profile has no site {site:?}");
    }
    let proposed: Vec<_> = summary.releases.iter().map(|release| &release.site).collect();
    match args.action {
        Some(Action::Enforce(choice)) => {
            let ready = choice.among(&summary)?.filter(|it| it.ready).map(|it| it.id.clone());
            let ready: Vec<_> = ready.collect();
            ensure!(!ready.is_empty(), "not ready: that takes more requests, from more clients");
            store.enforce(&ready, true).await?;
            ready.iter().try_for_each(|id| say(format!("Anomalies are blocked on {id}")))
        }
        Some(Action::Record(choice)) => {
            let ids: Vec<_> = choice.among(&summary)?.map(|it| it.id.clone()).collect();
            store.enforce(&ids, false).await?;
            ids.iter().try_for_each(|id| say(format!("Anomalies are only recorded on {id}")))
        }
        Some(Action::Forget(Thing { method, route, field, character })) => {
            let choice = Choice { method: Some(method), route: Some(route), all: false };
            let mut chosen = choice.among(&summary)?;
            let endpoint = chosen.next().filter(|_| chosen.next().is_none());
            let endpoint = endpoint.context("there are several sites: name one with --site")?;
            let field = field.map(|name| label(endpoint, name));
            let thing = Forgotten { endpoint: endpoint.id.clone(), field, character };
            ensure!(
                summary.has(&thing),
                "the profile does not hold {thing}. {}",
                learned(endpoint)
            );
            forget(&store, thing).await?;
            say(
                "It is forgotten. Where the checks cover it, it is an anomaly again, and is not learned \
                 until you run `bartizan endpoints relearn`.",
            )
        }
        Some(Action::Relearn) => {
            let known = summary.sites.iter().map(|view| &view.site).collect();
            let sites: Vec<_> = if proposed.is_empty() { known } else { proposed };
            ensure!(!sites.is_empty(), "nothing has been learned yet");
            ensure!(sites.len() == 1, "there are several sites: name one with --site");
            relearn(&store, sites[0]).await?;
            say(
                "Live traffic now adds to what is known of the site. `bartizan endpoints` shows how far.",
            )
        }
        Some(Action::Dismiss) => {
            ensure!(!proposed.is_empty(), "there is no proposal to relearn");
            for site in proposed {
                dismiss(&store, site).await?;
            }
            say("Its anomalies count again.")
        }
        _ if args.json => {
            summary.listing().iter().try_for_each(|it| write_json(&mut io::stdout(), it))
        }
        _ => list(&summary),
    }
}

impl Choice {
    fn among<'a>(
        &self,
        summary: &'a ProfileSummary,
    ) -> anyhow::Result<impl Iterator<Item = &'a EndpointView>> {
        let named = self.method.as_deref().map(|first| {
            let both = self.route.as_deref().map(|route| (first, route));
            both.or(first.split_once(' ')).context("name a method and a route, as in POST /cart")
        });
        let named = named.transpose()?;
        let is_chosen = move |EndpointView { id, .. }: &&EndpointView| {
            named.is_none_or(|(method, route)| {
                method.eq_ignore_ascii_case(&id.method)
                    && route.trim_end_matches('/') == id.route.trim_end_matches('/')
            })
        };
        let mut chosen = summary.endpoints().filter(is_chosen).peekable();
        ensure!(
            chosen.peek().is_some(),
            "there is no such endpoint: `bartizan endpoints` lists them"
        );
        Ok(chosen)
    }
}

/// `body:price` for `price`, if no other parameter has that name.
fn label(endpoint: &EndpointView, name: String) -> String {
    let fields = endpoint.parameters.iter().map(|it| &it.field);
    let mut named = fields.filter(|it| it.split_once(':').is_some_and(|(_, own)| own == name));
    named.next().filter(|_| named.next().is_none()).cloned().unwrap_or_else(|| name.clone())
}

/// The parameters that can be forgotten, each with its characters.
fn learned(endpoint: &EndpointView) -> String {
    let own = endpoint.parameters.iter().filter(|it| !it.field.starts_with("path:"));
    let own = Vec::from_iter(own.map(|it| format!("{} ({})", it.field, it.characters.join(" "))));
    match own.is_empty() {
        true => "It has no parameters there".to_owned(),
        false => format!("It has {}", printable(&own.join(", "), 1000)),
    }
}

fn list(summary: &ProfileSummary) -> anyhow::Result<()> {
    for endpoint in summary.endpoints() {
        let state = match (endpoint.ready, summary.is_enforced(endpoint)) {
            (false, _) => "not ready",
            (true, false) => "ready",
            (true, true) => "enforced",
        };
        let EndpointView { id, requests, .. } = endpoint;
        say(format!("{state:<10}{requests:>7} requests  {} {}  {}", id.method, id.route, id.site))?;
        if endpoint.ready || endpoint.active_checks() > 0 {
            endpoint
                .checks
                .iter()
                .try_for_each(|it| say(format!("  {:<9}{it}", summary.effect(endpoint, it))))?;
        }
    }
    summary.why_nothing_is_ready().into_iter().chain(summary.monitor_notice()).try_for_each(say)?;
    summary.releases.iter().try_for_each(|release| {
        say(format!("A new release? {}. Answer with `relearn` or `dismiss`.", release.change))
    })
}
