use anyhow::ensure;
use bartizan_detect::Detector;
use bartizan_event::Time;
use bartizan_policy::Policy;
use bartizan_server::StoredOverrides;
use bartizan_server::clients::{ClientAdmin, Restriction};
use bartizan_store::{Allowed, Store, Subnet};
use bartizan_values::{Period, parse};

use super::{Listing, StoreArgs, say};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    store: StoreArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Refuse a client for a while; a longer ban that it has stays
    Add {
        /// Its address; an IPv6 address stands for its /64
        #[arg(value_name = "ADDRESS")]
        client: Subnet,
        /// How long, such as 30m, 12h or 7d
        #[arg(long = "for", value_name = "TIME", default_value = "24h", value_parser = parse::<Period>)]
        duration: Period,
    },
    /// End a client's ban and its challenge
    Lift {
        /// Its address, or a network for all clients in it
        client: Subnet,
    },
    /// List the clients that are challenged for scanning or guessing
    Challenged(Listing),
    /// Never deny, limit, challenge or ban a client; its attacks are still blocked
    Allow {
        /// An address or a network
        client: Subnet,
        /// Why, for the list
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
    },
    /// Take `allow` back
    Disallow {
        /// As `allowed` lists it
        client: Subnet,
    },
    /// List the clients that were allowed here or in the dashboard
    Allowed(Listing),
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let store = args.store.open()?;
    let admin = || client_admin(&args.store, &store);
    match args.action {
        None => args.listing.print(&admin().await?.bans().await?, line, "No client is banned."),
        Some(Action::Challenged(listing)) => {
            listing.print(&admin().await?.challenges().await?, line, "No client is challenged.")
        }
        Some(Action::Add { client, duration }) => {
            let (outcome, new) = admin().await?.ban(client, Time::now() + duration.0).await?;
            say(outcome)?;
            new.map_or(Ok(()), |_| say(format!("To undo it: bartizan bans lift {client}")))
        }
        Some(Action::Lift { client }) => {
            let ended = admin().await?.lift(client, None).await?;
            ensure!(!ended.is_empty(), "{client} is not banned or challenged");
            ended.iter().try_for_each(|it| say(format!("Lifted: {}", line(it))))
        }
        Some(Action::Allow { client, note }) => {
            store.allow(client, &note.unwrap_or_default()).await?;
            say(format!("{client} is allowed. To undo it: bartizan bans disallow {client}"))
        }
        Some(Action::Disallow { client }) => {
            ensure!(
                store.disallow(client).await?.is_some(),
                "`bans allowed` does not list {client}"
            );
            say(format!("{client} is off the list. To undo it: bartizan bans allow {client}"))
        }
        Some(Action::Allowed(listing)) => {
            let line = |Allowed { client, time, note }: &Allowed| {
                format!("{client} since {time}  {}", note.as_deref().unwrap_or_default())
            };
            listing.print(&store.allowed().await?, line, "No client was allowed.")
        }
    }
}

/// The modes and proxies are those of `serve`, and `allow` is that of `--config`.
async fn client_admin(args: &StoreArgs, store: &Store) -> anyhow::Result<ClientAdmin> {
    let settings = StoredOverrides::read(store).await?.over(&args.config_with_rules()?);
    let policy = Policy::configured(Detector::embedded().into(), settings).into();
    let deployment = args.deployment(store).await?;
    let sites = bartizan_server::sites::list(store, &deployment).await?;
    Ok(ClientAdmin { store: store.clone(), policy, sites, deployment: deployment.into() })
}

fn line(Restriction { client, until, cause, not_enforced }: &Restriction) -> String {
    let cause = cause.as_ref().map(|cause| format!(", for {cause}")).unwrap_or_default();
    let remark = not_enforced.map(|why| format!(", but not enforced, since {why}"));
    format!("{} until {until}{cause}{}", Subnet::from(*client), remark.unwrap_or_default())
}
