use bartizan_store::Store;

use super::{StoreArgs, say};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    store: StoreArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Copy everything into an empty database, and leave the source as it is
    Move {
        /// postgres://USER:PASSWORD@HOST/NAME, or sqlite:FILE
        #[arg(long, value_name = "URL")]
        to: String,
    },
}

pub async fn run(Args { action: Action::Move { to }, store }: Args) -> anyhow::Result<()> {
    let target = Store::new(Some(&to), &store.config()?.data_dir())?;
    let tables = store.open()?.copy_into(&target).await?;
    target.close().await;
    for (table, rows) in tables.into_iter().filter(|&(_, rows)| rows > 0) {
        say(format!("{rows:>9} {table}"))?;
    }
    say("All is copied. Give `serve` the new --database.")
}
