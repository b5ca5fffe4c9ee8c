use anyhow::Context;
use bartizan_alerts::{Channels, Notice, Severity, digest};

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
    /// Send a test to every channel in --config
    Test,
    /// Send the digest of the last day now
    Digest,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let channels = Channels::new(&args.store.config()?.alerts)?;
    anyhow::ensure!(!channels.is_empty(), "no channel is set: give --config a file with [alerts]");
    let notice = match args.action {
        Action::Test => Notice::new("test", Severity::Info, "This is a test")
            .line("Alerts from Bartizan will arrive here."),
        Action::Digest => {
            digest(&args.store.open()?).await?.context("nothing was flagged in the last day")?
        }
    };
    let mut failures = Vec::new();
    for (channel, outcome) in channels.send_once(notice).await {
        match outcome {
            Ok(()) => say(format!("Sent to {channel}."))?,
            Err(why) => failures.push(format!("cannot alert {channel}: {why}")),
        }
    }
    anyhow::ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}
