//! What is stored about watched pages, for people to read.

use std::collections::HashSet;
use std::time::Duration;

use bartizan_event::Time;
use bartizan_pages::{Baseline, Inventory, Passage, State, Verdict};
use bartizan_store::{PageChange, Store};
use serde::Serialize;
use similar::{ChangeTag, TextDiff};

use crate::status::{BASELINE, INVENTORY, OUTLINE, SCREENSHOT};
use crate::{Error, Report, Result, Status, blocking};

/// The stored states and versions of pages, which are named as [`PageUrl`](crate::PageUrl) shows them.
#[derive(Clone)]
pub struct History {
    pub(crate) store: Store,
}

/// One entry of a page's history.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Version {
    /// From 1.
    pub number: i64,
    /// When it was first seen.
    pub time: Time,
    /// What it was judged to be.
    pub state: State,
    /// Why it was not `ok`.
    pub reason: Option<String>,
    /// The text behind the verdict.
    pub passages: Vec<Passage>,
    /// Each change to the page's inventory that `reason` sums up.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<String>,
    /// Whether it is `ok` because the operator said so. `reason` then says what was found.
    pub accepted: bool,
    /// Whether [`History::accept`] would take it.
    #[serde(skip)]
    pub can_accept: bool,
    /// Whether [`History::undo`] would take back its acceptance.
    #[serde(skip)]
    pub can_undo: bool,
}

/// A line of a page's text. It is an attacker's, so show it only as text.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "change", content = "text", rename_all = "lowercase")]
pub enum DiffLine {
    /// In both versions.
    Same(String),
    /// Only in the good version.
    Removed(String),
    /// Only in this version.
    Added(String),
    /// Unchanged lines are left out here.
    Gap,
}

impl History {
    /// Reads and writes the pages in `store`.
    pub fn new(store: Store) -> Self {
        Self { store }
    }

    /// Every page that is watched or shielded, by address.
    pub async fn pages(&self) -> Result<Vec<Report>> {
        Ok(self.statuses().await?.iter().filter(|it| !it.is_removed).map(Status::report).collect())
    }

    /// The addresses of the pages that have been removed from the configuration.
    pub async fn removed(&self) -> Result<Vec<String>> {
        Ok(self.statuses().await?.into_iter().filter(|it| it.is_removed).map(|it| it.url).collect())
    }

    /// How one page is now. `None` if it has been removed from the configuration.
    pub async fn page(&self, url: &str) -> Result<Option<Report>> {
        Ok(Some(self.known(url).await?).filter(|it| !it.is_removed).map(|it| it.report()))
    }

    /// The versions that are kept, the latest first.
    pub async fn versions(&self, url: &str) -> Result<Vec<Version>> {
        let status = self.known(url).await?;
        let version = |(number, time, verdict): (_, _, Verdict)| {
            let accepted = status.accepted.contains(&number);
            Version {
                number,
                time,
                state: if accepted { State::Ok } else { verdict.state() },
                reason: verdict.cause.as_ref().map(ToString::to_string),
                changes: verdict.changes().iter().map(|change| change.text.clone()).collect(),
                accepted,
                can_accept: !accepted && verdict.is_acceptable(),
                can_undo: status.undo.as_ref().is_some_and(|undo| undo.number == number),
                passages: verdict.passages,
            }
        };
        Ok(self.verdicts(url).await?.into_iter().map(version).collect())
    }

    /// How the text of a version, by default the latest, differs from the good version before it.
    /// Changes to its code are in its [`Version`].
    pub async fn diff(&self, url: &str, number: Option<i64>) -> Result<Vec<DiffLine>> {
        let number = number.unwrap_or(self.known(url).await?.version);
        let new = self.file(url, number, OUTLINE).await?;
        let new = new.ok_or_else(|| Error::UnknownVersion { url: url.into(), number })?;
        let versions = self.versions(url).await?;
        let before = versions.iter().find(|old| old.number < number && old.state.is_good());
        let old =
            self.file(url, before.map_or(0, |old| old.number), OUTLINE).await?.unwrap_or_default();
        Ok(blocking(move || diff(&String::from_utf8_lossy(&old), &String::from_utf8_lossy(&new)))
            .await)
    }

    /// A PNG image of a version that was rendered and was not `ok`.
    pub async fn screenshot(&self, url: &str, number: Option<i64>) -> Result<Option<Vec<u8>>> {
        self.file(url, number.unwrap_or(self.known(url).await?.version), SCREENSHOT).await
    }

    /// What a version ran and where it sent, by default the latest. For a good version, it is the
    /// list of the latest good one.
    pub async fn inventory(&self, url: &str, number: Option<i64>) -> Result<Inventory> {
        let number = number.unwrap_or(self.known(url).await?.version);
        match self.file(url, number, INVENTORY).await? {
            Some(json) => Ok(serde_json::from_slice(&json)?),
            None => Ok(self.baseline(url).await?.inventory().cloned().unwrap_or_default()),
        }
    }

    /// Marks the pages that a configuration once listed, and that are not in `listed`, as removed.
    /// Their history stays, and a later check brings them back.
    pub async fn keep_only(&self, listed: &HashSet<String>) -> Result<()> {
        let stays = |it: &Status| it.is_ad_hoc || it.is_removed || listed.contains(&it.url);
        for mut status in self.statuses().await? {
            while status.revision > 0 && !stays(&status) {
                let page = Status { is_removed: true, shield: None, ..status.clone() }.stored()?;
                self.store.change_page(PageChange { page, ..PageChange::default() }).await?;
                // A check that was under way may have come first.
                status = self.status(&status.url).await?;
            }
        }
        Ok(())
    }

    /// Deletes a page's baseline, history and copy.
    pub async fn forget(&self, url: &str) -> Result<()> {
        self.store
            .forget_page(url)
            .await?
            .then_some(())
            .ok_or_else(|| Error::UnknownPage(url.into()))
    }

    /// Blank for a page that is not stored.
    pub(crate) async fn status(&self, url: &str) -> Result<Status> {
        let blank = || Ok(Status { url: url.to_owned(), ..Status::default() });
        self.store.page(url).await?.map_or_else(blank, Status::read)
    }

    pub(crate) async fn baseline(&self, url: &str) -> Result<Baseline> {
        let bytes = self.file(url, 0, BASELINE).await?;
        Ok(bytes.map(|bytes| Baseline::from_bytes(&bytes)).transpose()?.unwrap_or_default())
    }

    pub(crate) async fn file(&self, url: &str, number: i64, name: &str) -> Result<Option<Vec<u8>>> {
        let packed = self.store.page_file(url, number, name).await?;
        // An undo leaves an empty file where there had been none.
        Ok(packed
            .filter(|packed| !packed.is_empty())
            .map(|packed| zstd::decode_all(&packed[..]))
            .transpose()?)
    }

    pub(crate) async fn statuses(&self) -> Result<Vec<Status>> {
        self.store.pages().await?.into_iter().map(Status::read).collect()
    }

    /// Each version's number, time and verdict, the latest first.
    pub(crate) async fn verdicts(&self, url: &str) -> Result<Vec<(i64, Time, Verdict)>> {
        let read =
            |(number, time, json): (_, _, String)| Ok((number, time, serde_json::from_str(&json)?));
        self.store.page_versions(url).await?.into_iter().map(read).collect()
    }

    pub(crate) async fn known(&self, url: &str) -> Result<Status> {
        Status::read(self.store.page(url).await?.ok_or_else(|| Error::UnknownPage(url.into()))?)
    }
}

fn diff(old: &str, new: &str) -> Vec<DiffLine> {
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(old, new);
    let mut lines = Vec::new();
    for group in diff.grouped_ops(2) {
        lines.extend((!lines.is_empty()).then_some(DiffLine::Gap));
        lines.extend(group.iter().flat_map(|step| diff.iter_changes(step)).map(|change| {
            let text = change.value().trim_end().to_owned();
            match change.tag() {
                ChangeTag::Equal => DiffLine::Same(text),
                ChangeTag::Delete => DiffLine::Removed(text),
                ChangeTag::Insert => DiffLine::Added(text),
            }
        }));
    }
    lines
}
