use std::net::IpAddr;

use super::{StoreArgs, say};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    store: StoreArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the banned clients (the default)
    List,
    /// Let a client in again
    Lift { client: IpAddr },
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let store = args.store.open()?;
    let Some(Action::Lift { client }) = args.action else {
        return store
            .bans()
            .await?
            .iter()
            .try_for_each(|(who, end)| say(format!("{who} until {end}")));
    };
    anyhow::ensure!(store.lift_ban(client).await?, "{client} is not banned");
    say(format!("{client} is no longer banned."))
}
