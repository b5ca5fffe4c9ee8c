use anyhow::ensure;
use bartizan_policy::Proposal;
use bartizan_server::exclusions::{self, StoredExclusion};
use bartizan_store::Store;

use super::{Listing, StoreArgs, events, place, say};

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
    /// Put in force the narrowest exclusion for an event, or one given by flags
    Add(Box<Add>),
    /// Take exclusions back
    Remove {
        /// As the list shows them
        #[arg(value_name = "ID", required = true)]
        ids: Vec<String>,
    },
    /// Put back exclusions that were removed in the last week
    Restore {
        /// As the list showed them
        #[arg(value_name = "ID", required = true)]
        ids: Vec<String>,
    },
}

#[derive(clap::Args)]
struct Add {
    /// The event that was no attack. Flags replace parts of its proposal
    #[arg(value_name = "EVENT")]
    event: Option<String>,
    /// Such as POST; this and the next three can be repeated
    #[arg(long)]
    method: Vec<String>,
    /// Such as /posts/{id}
    #[arg(long)]
    route: Vec<String>,
    /// Such as body:files[*].code
    #[arg(long)]
    field: Vec<String>,
    /// Such as sqli
    #[arg(long)]
    class: Vec<String>,
    /// For any method and route, as suits a cookie or a header
    #[arg(long, conflicts_with_all = ["method", "route"])]
    every_route: bool,
    /// For any class, as suits a field that is meant for code
    #[arg(long, conflicts_with = "class")]
    every_class: bool,
    /// The name of a site in --config [default: the event's, or every site]
    #[arg(long, value_name = "NAME", conflicts_with = "event")]
    site: Option<String>,
    /// Show the exclusion and the past events that it covers, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let store = args.store.open()?;
    match args.action {
        None => {
            let line = |it: &StoredExclusion| {
                format!("{}  {}: {}", it.id, it.site.as_deref().unwrap_or("every site"), it.rule)
            };
            args.listing.print(
                &exclusions::list(&store).await?,
                line,
                "No exclusion is stored.",
            )?;
        }
        Some(Action::Add(wanted)) => {
            if let Some(name) = &wanted.site {
                let sites = args.store.config()?.policy().sites;
                let names = Vec::from_iter(sites.iter().map(|site| &*site.name));
                ensure!(
                    names.contains(&name.as_str()),
                    "--config has no site {name:?}, only {}",
                    names.join(", ")
                );
            }
            add(&store, *wanted).await?;
        }
        Some(Action::Remove { ids }) => {
            for id in ids {
                let StoredExclusion { rule, .. } =
                    store.set_exclusion_removed(&id, None, true).await?;
                say(format!("Exclusion {id} is removed: {rule}"))?;
                say(format!("To undo it: bartizan exclusions restore {id}"))?;
            }
        }
        Some(Action::Restore { ids }) => {
            for id in ids {
                let StoredExclusion { rule, .. } =
                    store.set_exclusion_removed(&id, None, false).await?;
                say(format!("Exclusion {id} is in force: {rule}"))?;
            }
        }
    }
    Ok(())
}

async fn add(store: &Store, wanted: Add) -> anyhow::Result<()> {
    let event = match &wanted.event {
        Some(id) => Some(place::event(store, id).await?),
        None => None,
    };
    let mut rule = match &event {
        Some(event) => Proposal::for_event(event)?,
        None => Proposal::default(),
    };
    for (part, given) in [
        (&mut rule.methods, wanted.method.iter().map(|it| it.to_uppercase()).collect()),
        (&mut rule.routes, wanted.route),
        (&mut rule.fields, wanted.field),
        (&mut rule.classes, wanted.class.iter().map(|it| it.to_lowercase()).collect()),
    ] {
        if !given.is_empty() {
            *part = given.into_iter().collect();
        }
    }
    if wanted.every_route {
        rule = rule.on_every_route();
    }
    if wanted.every_class {
        rule.classes.clear();
    }
    ensure!(rule != Proposal::default(), "name an event, or give --route, --field or --class");
    event.iter().try_for_each(|event| rule.check_event(event))?;

    let site = event.as_ref().map(|event| event.site.clone()).or(wanted.site);
    let covered = exclusions::coverage(store, site.as_deref(), &rule).await?;
    let bound = if covered.is_complete { "" } else { "at least " };
    say(format!("Exclude {rule}"))?;
    say(format!("Past events that it covers: {bound}{}", covered.events.len()))?;
    covered.sample(10).into_iter().try_for_each(|it| say(format!("  {}", events::line(it))))?;
    let StoredExclusion { id, .. } = match &event {
        _ if wanted.dry_run => return say("Nothing was changed."),
        Some(event) => exclusions::add_for(store, event, &rule).await?,
        None => exclusions::add(store, site.as_deref(), &rule).await?,
    };
    say(format!("It is in force. To undo it: bartizan exclusions remove {id}"))
}
