//! What `watch` has stored.

use std::path::PathBuf;

use anyhow::Context;
use bartizan_event::printable;
use bartizan_pages::Item;
use bartizan_watch::{Acceptance, DiffLine, History, PageUrl};
use serde_json::json;

use super::judge::page;
use super::show::{self, say};
use super::watch::print;
use crate::commands::Outcome;
use crate::commands::admin::StoreArgs;

#[derive(clap::Args)]
pub struct Args {
    /// Without one, list every page and its state
    #[command(subcommand)]
    action: Option<Action>,
    /// Write JSON Lines
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    store: StoreArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List a page's versions
    History(Named),
    /// Show how a version's text and code differ from the good version before it
    Diff(Numbered),
    /// List what a version runs and where it sends: scripts, frames, forms, headers and accounts
    Inventory(Numbered),
    /// Take a version as good, and the same changes on the other pages of its site
    Accept(Numbered),
    /// Take back a page's latest acceptance
    Undo(Named),
    /// Save the screenshot of a rendered version
    Screenshot {
        #[command(flatten)]
        version: Numbered,
        /// The PNG file to write
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
    },
    /// Delete a page's baseline and history
    Forget(Named),
}

#[derive(clap::Args)]
struct Named {
    /// The page's address, as it was watched
    #[arg(value_parser = page)]
    url: PageUrl,
}

#[derive(clap::Args)]
struct Numbered {
    /// The page's address, as it was watched
    #[arg(value_parser = page)]
    url: PageUrl,
    /// A version's number in the history [default: the latest]
    #[arg(value_name = "VERSION")]
    number: Option<i64>,
}

pub async fn run(Args { action, json, store }: Args) -> anyhow::Result<Outcome> {
    let history = History::new(store.open()?);
    match action {
        None => {
            let pages = history.pages().await?;
            if pages.is_empty() {
                eprintln!("No page has been watched here. `bartizan watch URL` starts.");
            }
            pages.iter().try_for_each(|report| print(report, json))?
        }
        Some(Action::History(Named { url })) => {
            for version in history.versions(&url.to_string()).await? {
                let subject = format!(
                    "{}  version {}{}",
                    version.time,
                    version.number,
                    if version.accepted { ", accepted" } else { "" }
                );
                if json {
                    show::json(&version)?;
                } else {
                    show::verdict(
                        version.state,
                        &subject,
                        version.reason.as_deref(),
                        &version.passages,
                    )?;
                    show::changes(&version.changes)?;
                }
            }
        }
        Some(Action::Diff(Numbered { url, number })) => {
            for line in history.diff(&url.to_string(), number).await? {
                if json { show::json(&line)? } else { say(diff_line(&line))? }
            }
            let mut versions = history.versions(&url.to_string()).await?.into_iter();
            let version = versions.find(|it| number.is_none_or(|number| number == it.number));
            for change in version.map(|it| it.changes).unwrap_or_default() {
                match json {
                    true => show::json(&json!({"change": "code", "text": change}))?,
                    false => say(format!("! {}", printable(&change, 1000)))?,
                }
            }
        }
        Some(Action::Accept(Numbered { url, number })) => {
            print_all(&history.accept(&url.to_string(), number).await?, json)?
        }
        Some(Action::Undo(Named { url })) => {
            print_all(&history.undo(&url.to_string()).await?, json)?
        }
        Some(Action::Inventory(Numbered { url, number })) => {
            for item in history.inventory(&url.to_string(), number).await?.items() {
                let Item { kind, name, hosts, .. } = item;
                if json {
                    show::json(&item.listed())?;
                } else {
                    let hosts = if hosts.is_empty() {
                        String::new()
                    } else {
                        format!("  (names {})", hosts.join(", "))
                    };
                    say(printable(&format!("{:<16}{name}{hosts}", kind.as_str()), 4000))?;
                }
            }
        }
        Some(Action::Screenshot { version: Numbered { url, number }, out }) => {
            let image = history.screenshot(&url.to_string(), number).await?;
            let image =
                image.context("only a rendered version that was not ok has a screenshot")?;
            std::fs::write(&out, image)
                .with_context(|| format!("cannot write {}", out.display()))?;
        }
        Some(Action::Forget(Named { url })) => history.forget(&url.to_string()).await?,
    }
    Ok(Outcome::NothingFound)
}

fn print_all(Acceptance { page, others }: &Acceptance, json: bool) -> anyhow::Result<()> {
    [page].into_iter().chain(others).try_for_each(|report| print(report, json))
}

fn diff_line(line: &DiffLine) -> String {
    let (sign, text) = match line {
        DiffLine::Same(text) => (' ', text.as_str()),
        DiffLine::Removed(text) => ('-', text.as_str()),
        DiffLine::Added(text) => ('+', text.as_str()),
        DiffLine::Gap => (' ', "…"),
    };
    format!("{sign} {}", printable(text, 1000))
}
