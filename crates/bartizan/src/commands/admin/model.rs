use std::io;
use std::path::{Path, PathBuf};

use anyhow::Context;
use bartizan_detect::{Audited, Detector};
use bartizan_server::models::{self, Overrides};
use bartizan_store::{Difference, Promotion, Store, Trial};

use super::{Listing, Outcome, StoreArgs, replay, say, write_json};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Write each verdict in which the candidate has differed as a line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Run a candidate in shadow beside the model in force
    Try {
        /// A model file, or built-in for this release's own
        model: PathBuf,
    },
    /// List the verdicts that a candidate would change in logs or captures
    Compare(replay::Args),
    /// End the trial of the candidate
    Stop,
    /// Go on with the trial that was ended
    Resume,
    /// Put a model in force
    Promote {
        /// A model file, or built-in [default: the candidate]
        model: Option<PathBuf>,
        /// Even though its audit found a backdoor
        #[arg(long)]
        allow_backdoored: bool,
        /// Even though, in shadow, it would have blocked much of what passed
        #[arg(long)]
        force: bool,
    },
    /// List the latest promotions
    History(Listing),
    /// Undo a promotion
    Rollback {
        /// Its number in the history [default: that of the one in force]
        number: Option<i64>,
    },
    /// Undo a rollback
    Restore {
        /// The promotion's number in the history
        number: i64,
    },
    /// Go back to the model that `serve` is configured with
    Reset,
}

pub async fn run(args: Args) -> anyhow::Result<Outcome> {
    let store = || args.store.open();
    let Some(action) = args.action else {
        return status(&store()?, args.json).await.map(|()| Outcome::NothingFound);
    };
    match action {
        Action::Compare(wanted) => return replay::compare(&args.store, wanted).await,
        Action::Try { model } => {
            let (name, file) = named_file(&model)?;
            let model = store()?.start_trial(&name, &file).await?;
            say(format!(
                "{model} runs in shadow. `bartizan model` lists the verdicts that differ."
            ))?;
        }
        Action::Stop => {
            let store = store()?;
            if let Some(Trial { model, since, .. }) = store.trial().await? {
                store.set_trial_ended(since, true).await?;
                say(format!("The trial of {model} has ended. To undo it: bartizan model resume"))?;
            }
            say("No candidate runs in shadow.")?;
        }
        Action::Resume => {
            let store = store()?;
            let trial = store.latest_trial().await?.context("there is no trial to resume")?;
            store.set_trial_ended(trial.since, false).await?;
            say(format!("{} runs in shadow.", trial.model))?;
        }
        Action::Promote { model, allow_backdoored, force } => {
            promote(&store()?, model.as_deref(), Overrides { allow_backdoored, force }).await?;
        }
        Action::History(listing) => {
            listing.print(&store()?.promotions().await?, history_line, "No model was promoted.")?;
        }
        Action::Rollback { number } => {
            let store = store()?;
            let number = number.or(store.promotion_in_force().await?.map(|it| it.number));
            let number =
                number.context("no model was promoted, so there is nothing to roll back")?;
            store.set_rolled_back(number, true).await?;
            say_change(&store, "restore", Some(number)).await?;
        }
        Action::Restore { number } => {
            let store = store()?;
            store.set_rolled_back(number, false).await?;
            say_change(&store, "rollback", Some(number)).await?;
        }
        Action::Reset => {
            let store = store()?;
            say_change(&store, "rollback", store.promote(None).await?).await?;
        }
    }
    Ok(Outcome::NothingFound)
}

async fn promote(store: &Store, model: Option<&Path>, overrides: Overrides) -> anyhow::Result<()> {
    let (name, file) = match model {
        Some(path) => named_file(path)?,
        None => {
            let trial = store.trial().await?.context("there is no candidate: name a model")?;
            (trial.model.name, store.model_file(&trial.model.id).await?)
        }
    };
    let number = models::promote(store, &name, &file, overrides).await?;
    if models::read(&file)?.audited() == Audited::Never {
        eprintln!("This model was never audited for backdoors.");
    }
    say_change(store, "rollback", number).await
}

/// `undo` is the command that takes the promotion's number.
async fn say_change(store: &Store, undo: &str, number: Option<i64>) -> anyhow::Result<()> {
    say(models::describe_change(store).await?)?;
    number.map_or(Ok(()), |number| say(format!("To undo it: bartizan model {undo} {number}")))
}

fn history_line(Promotion { number, time, model, rolled_back }: &Promotion) -> String {
    let model = model.as_ref().map_or("the configured model".into(), ToString::to_string);
    let end = rolled_back.map(|time| format!(", rolled back at {time}")).unwrap_or_default();
    format!("{number:3}  {time}  {model}{end}")
}

async fn status(store: &Store, json: bool) -> anyhow::Result<()> {
    let differences = store.differences().await?;
    if json {
        return differences.iter().try_for_each(|(_, it)| write_json(&mut io::stdout(), it));
    }
    match store.promoted().await? {
        Some(model) => say(format!("In force: {model}"))?,
        None => say("In force: the model that `serve` is configured with")?,
    }
    let Some(Trial { model, since, compared, skipped, would_block, would_pass, .. }) =
        store.trial().await?
    else {
        return say("No candidate runs in shadow.");
    };
    say(format!("In shadow: {model}, since {since}"))?;
    say(format!(
        "Compared {compared}, skipped {skipped}: it would block {would_block} more and pass \
         {would_pass} more."
    ))?;
    differences.iter().try_for_each(|(time, it)| say(format!("{time} {}", line(it))))
}

pub fn line(difference: &Difference) -> String {
    let Difference { change, method, path, class, score, field, evidence } = difference;
    let change = change.words();
    format!("{change:11} {class} {score:.2}  {method} {path:.80}  [{field:.60}] {evidence:.160}")
}

/// The built-in model is named by its release, since the next one's is another.
fn named_file(path: &Path) -> anyhow::Result<(String, Vec<u8>)> {
    let mut name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    if path == Path::new(Detector::BUILT_IN) {
        name += concat!(" ", env!("CARGO_PKG_VERSION"));
    }
    Ok((name, Detector::load(path)?.to_file().to_bytes()))
}
