//! The commands that read and change what `serve` has stored.

mod alerts;
mod bans;
mod database;
mod endpoints;
mod events;
mod exclusions;
mod feedback;
mod link;
mod model;
mod output;
mod overview;
mod place;
mod replay;
mod report;
mod rules;
mod sites;

use output::Listing;
pub use output::{say, write_json};
pub use place::{PlaceArgs, StoreArgs};

use super::Outcome;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the link that signs you in to the dashboard
    Dashboard(link::Args),
    /// Count the requests and blocks of a period, and rank their classes, clients and endpoints
    Overview(overview::Args),
    /// Search and export the stored events
    Events(events::Args),
    /// List the stored exclusions, add one for a false alarm, edit it or remove it
    Exclusions(exclusions::Args),
    /// Group what monitor mode would have blocked into proposed exclusions
    Report(report::Args),
    /// Confirm false alarms and misses, and export them for `train --from`
    Feedback(feedback::Args),
    /// Show the model in force, try another, promote it, or roll back
    Model(model::Args),
    /// List the endpoints of the profile in force, enforce them, or relearn a site
    Endpoints(endpoints::Args),
    /// List, add or lift bans and challenges, and allow clients
    Bans(bans::Args),
    /// List the denials, rate limits and virtual patches, with their hits
    Rules(rules::Args),
    /// List the sites, and switch one between monitor and block
    Sites(sites::Args),
    /// Send a test alert, or today's digest
    Alerts(alerts::Args),
    /// Move the stored data into another database
    Database(database::Args),
}

pub fn run(command: Command) -> anyhow::Result<Outcome> {
    block_on(async {
        match command {
            Command::Dashboard(args) => link::run(&args),
            Command::Overview(args) => overview::run(args).await,
            Command::Events(args) => events::run(args).await,
            Command::Exclusions(args) => exclusions::run(args).await,
            Command::Report(args) => report::run(args).await,
            Command::Feedback(args) => feedback::run(args).await,
            Command::Model(args) => return model::run(args).await,
            Command::Endpoints(args) => endpoints::run(args).await,
            Command::Bans(args) => bans::run(args).await,
            Command::Rules(args) => rules::run(args).await,
            Command::Sites(args) => sites::run(args).await,
            Command::Alerts(args) => alerts::run(args).await,
            Command::Database(args) => database::run(args).await,
        }
        .map(|()| Outcome::NothingFound)
    })
}

pub fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work)
}
