use bartizan_policy::Mode;
use bartizan_server::deployment::{ConfiguredRule, Used};

use super::output::hits;
use super::{Listing, StoreArgs};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    store: StoreArgs,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let store = args.store.open()?;
    let rules = args.store.deployment(&store).await?.used_rules(&store).await?;
    args.listing.print(&rules, line, "No rule is configured.")
}

fn line(Used { item, usage }: &Used<ConfiguredRule>) -> String {
    let ConfiguredRule { name, site, action, text, mode, .. } = item;
    let action = action.words();
    let name = name.clone().unwrap_or_else(|| text.replace('\n', ", "));
    let mode = if *mode == Mode::Monitor { "monitor mode; " } else { "" };
    format!(
        "{action:10} {}: {name}  ({mode}{})",
        site.as_deref().unwrap_or("every site"),
        hits(usage)
    )
}
