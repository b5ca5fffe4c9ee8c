use bartizan_policy::Mode;
use bartizan_server::sites::{self, SiteStatus};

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
    /// Block a site's attacks, whatever its configuration says
    Block(Which),
    /// Only record them
    Monitor(Which),
    /// Go back to the mode that it is configured with
    Reset(Which),
}

#[derive(clap::Args)]
struct Which {
    /// As the list shows it
    name: String,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let store = args.store.open()?;
    let deployment = args.store.deployment(&store).await?;
    let (Which { name }, mode) = match args.action {
        None => return args.listing.print(&sites::list(&store, &deployment).await?, line, ""),
        Some(Action::Block(which)) => (which, Some(Mode::Block)),
        Some(Action::Monitor(which)) => (which, Some(Mode::Monitor)),
        Some(Action::Reset(which)) => (which, None),
    };
    let (before, after) = sites::switch(&store, &deployment, &name, mode).await?;
    say(sites::describe(&name, after))?;
    if before != after {
        say(format!("To undo it: bartizan sites {before} {name}"))?;
    }
    Ok(())
}

fn line(SiteStatus { site, mode }: &SiteStatus) -> String {
    let remark = if *mode == site.configured_mode { "" } else { "  (switched)" };
    format!("{mode:8} {}  {}{remark}", site.name, site.upstreams.join(", "))
}
