use anyhow::Context;
use bartizan_dashboard::Token;
use bartizan_policy::config::Address;

use super::{StoreArgs, say};

#[derive(clap::Args)]
pub struct Args {
    /// The admin address that `serve` announced [default: 127.0.0.1:8481]
    #[arg(long, value_name = "ADDR")]
    admin: Option<Address>,
    #[command(flatten)]
    store: StoreArgs,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let config = args.store.config()?;
    let token = Token::existing(&config.data_dir())
        .context("start `serve` first, and give the same --data-dir")?;
    say(token.link(args.admin.or(config.admin).map_or(bartizan_proxy::USUAL_ADMIN, |at| at.0)))
}
