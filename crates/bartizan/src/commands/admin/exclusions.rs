use std::io;

use anyhow::Context;
use bartizan_policy::Proposal;
use bartizan_store::Store;

use super::{StoreArgs, events, place, say, write_json};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// List as JSON Lines
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    store: StoreArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the stored exclusions (the default)
    List,
    /// Put in force the narrowest exclusion for an event, or one given by flags
    Add(Box<Add>),
    /// Take exclusions back
    Remove {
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
    /// The site's name [default: the event's, or every site]
    #[arg(long, value_name = "NAME", conflicts_with = "event")]
    site: Option<String>,
    /// Show the exclusion and the past events that it covers, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let store = args.store.open()?;
    match args.action.unwrap_or(Action::List) {
        Action::List => {
            for stored in store.exclusions().await? {
                let site = stored.site.as_deref().unwrap_or("every site");
                match args.json {
                    true => write_json(&mut io::stdout(), &stored)?,
                    false => say(format!("{}  {site}: {}", stored.id, stored.rule))?,
                }
            }
        }
        Action::Add(wanted) => add(&store, *wanted).await?,
        Action::Remove { ids } => {
            for id in ids {
                store.remove_exclusion(&id).await?;
                say(format!("Exclusion {id} is removed."))?;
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
        Some(event) => event.proposal().context(
            "no exclusion can let this request pass: no field decided it, or its path holds `..`",
        )?,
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

    let site = event.as_ref().map(|event| event.site.clone()).or(wanted.site);
    let covered = store.coverage(site.as_deref(), &rule).await?;
    let bound = if covered.is_complete { "" } else { "at least " };
    say(format!("Exclude {rule}"))?;
    say(format!("Past events that it covers: {bound}{}", covered.events.len()))?;
    covered.sample(10).into_iter().try_for_each(|it| say(format!("  {}", events::line(it))))?;
    let id = match &event {
        _ if wanted.dry_run => return Ok(()),
        Some(event) => store.pardon(event, &rule).await?,
        None => store.exclude(site.as_deref(), &rule, None).await?,
    };
    say(format!("It is in force. To undo it: bartizan exclusions remove {id}"))
}
