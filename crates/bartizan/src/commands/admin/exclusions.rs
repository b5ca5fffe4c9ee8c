use anyhow::ensure;
use bartizan_policy::Proposal;
use bartizan_server::deployment::{ConfiguredExclusion, Used};
use bartizan_server::exclusions::{self, Listed, StoredExclusion};
use bartizan_store::{ExclusionDraft, Store};

use super::output::hits;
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
    /// Replace parts of an exclusion
    Edit(Box<Edit>),
    /// List those of the configuration file and its presets
    Configured(Listing),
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
    #[command(flatten)]
    parts: Parts,
    /// The name of a site [default: the event's, or every site]
    #[arg(long, value_name = "NAME", conflicts_with = "event")]
    site: Option<String>,
    /// Show the exclusion and the past events that it covers, and change nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
struct Edit {
    /// As the list shows it
    id: String,
    #[command(flatten)]
    parts: Parts,
    /// Move it to this site, or with "" to every site
    #[arg(long, value_name = "NAME")]
    site: Option<String>,
}

#[derive(clap::Args)]
struct Parts {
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
    /// Why it is safe, for the list
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let store = args.store.open()?;
    match args.action {
        None => {
            let listed = exclusions::listed(&store, &args.store.deployment(&store).await?).await?;
            args.listing.print(&listed, line, "No exclusion is stored.")?;
        }
        Some(Action::Configured(listing)) => {
            let listed = args.store.deployment(&store).await?.used_exclusions(&store).await?;
            let line = |Used { item, usage }: &Used<ConfiguredExclusion>| {
                format!("{} ({})  {}", item.origin, hits(usage), item.text.replace('\n', ", "))
            };
            listing.print(&listed, line, "The configuration has no exclusion.")?;
        }
        Some(Action::Add(wanted)) => add(&args.store, &store, *wanted).await?,
        Some(Action::Edit(wanted)) => edit(&args.store, &store, *wanted).await?,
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

fn line(Used { item, usage }: &Used<Listed>) -> String {
    let StoredExclusion { id, site, rule, note, .. } = &item.stored;
    let state =
        item.not_in_force.as_ref().map_or(hits(usage), |why| format!("NOT IN FORCE: {why}"));
    let note = note.as_ref().map(|note| format!("  {note}")).unwrap_or_default();
    format!("{id}  {}: {rule}  ({state}){note}", site.as_deref().unwrap_or("every site"))
}

async fn add(args: &StoreArgs, store: &Store, wanted: Add) -> anyhow::Result<()> {
    let event = match &wanted.event {
        Some(id) => Some(place::event(store, id).await?),
        None => None,
    };
    let proposed = event.as_ref().map(Proposal::for_event).transpose()?;
    let rule = wanted.parts.applied_to(proposed.unwrap_or_default());
    ensure!(rule != Proposal::default(), "name an event, or give --route, --field or --class");
    event.iter().try_for_each(|event| rule.check_event(event))?;

    let site = event.as_ref().map(|event| event.site.clone()).or(wanted.site);
    let note = wanted.parts.note.as_deref().unwrap_or_default();
    let draft = ExclusionDraft { site: site.as_deref(), rule: &rule, note };
    check(args, store, &draft).await?;
    let covered = exclusions::coverage(store, site.as_deref(), &rule).await?;
    let bound = if covered.is_complete { "" } else { "at least " };
    say(format!("Exclude {rule}"))?;
    say(format!("Past events that it covers: {bound}{}", covered.events.len()))?;
    covered.sample(10).into_iter().try_for_each(|it| say(format!("  {}", events::line(it))))?;
    if wanted.dry_run {
        return say("Nothing was changed.");
    }
    let stored = store.add_exclusion(draft, event.as_ref()).await?;
    match stored.event == event.map(|event| event.id) {
        true => {
            say(format!("It is in force. To undo it: bartizan exclusions remove {}", stored.id))
        }
        false => say(format!("It was in force already, as {}.", stored.id)),
    }
}

async fn edit(args: &StoreArgs, store: &Store, wanted: Edit) -> anyhow::Result<()> {
    let old: StoredExclusion = store.exclusion(&wanted.id).await?;
    let (rule, kept) = (wanted.parts.applied_to(old.rule.clone()), old.draft());
    let draft = kept.replacing(&rule, wanted.site.as_deref(), wanted.parts.note.as_deref());
    check(args, store, &draft).await?;
    let new = store.edit_exclusion(&old.id, Some(old.revision), draft).await?;
    for (when, it) in [("Before", old), ("Now", new)] {
        say(format!("{when}: {}, on {}", it.rule, it.site.as_deref().unwrap_or("every site")))?;
    }
    Ok(())
}

/// The site or the patch that it names may be in a file that `serve` has not read yet.
async fn check(
    args: &StoreArgs,
    store: &Store,
    draft: &ExclusionDraft<'_, Proposal>,
) -> anyhow::Result<()> {
    let Err(why) = exclusions::check(&args.deployment(store).await?, draft) else { return Ok(()) };
    Ok(args.next_deployment()?.map_or(Err(why), |next| exclusions::check(&next, draft))?)
}

impl Parts {
    fn applied_to(&self, mut rule: Proposal) -> Proposal {
        for (part, given) in [
            (&mut rule.methods, self.method.iter().map(|it| it.to_uppercase()).collect()),
            (&mut rule.routes, self.route.clone()),
            (&mut rule.fields, self.field.clone()),
            (&mut rule.classes, self.class.iter().map(|it| it.to_lowercase()).collect()),
        ] {
            if !given.is_empty() {
                *part = given.into_iter().collect();
            }
        }
        if self.every_class {
            rule.classes.clear();
        }
        if self.every_route { rule.on_every_route() } else { rule }
    }
}
