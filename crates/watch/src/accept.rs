//! Accepts a version that was not good, and undoes that.

use std::time::Duration;

use bartizan_event::Time;
use bartizan_pages::{Cause, Inventory, Page, Verdict, digest};
use bartizan_store::PageChange;

use crate::status::{Alarm, BASELINE, COPY, HTML, INVENTORY, Report, Status, Undo, pack};
use crate::{Error, History, Result, blocking};

/// For this long, a change that was accepted on one page is accepted on the rest of its site.
const SHARED_ACCEPTANCE: Duration = Duration::from_secs(24 * 3600);
/// The files that an acceptance replaces, and the names that they are kept under for an undo.
const REPLACED: [(&str, &str); 2] = [(BASELINE, "earlier baseline"), (COPY, "earlier copy")];
/// How many acceptances a page's history marks.
const MOST_MARKS: usize = 100;

/// What accepting a version did, or undoing that.
#[derive(Debug)]
pub struct Acceptance {
    /// How the page is now.
    pub page: Report,
    /// The other pages that had the same changes.
    pub others: Vec<Report>,
}

impl History {
    /// Takes a version, by default the latest, as good. If the page still has that trouble, its
    /// alarm ends and the version becomes the shield's copy, and so it goes for each other page of
    /// the site that has only those changes. An earlier version is only allowed to come back.
    pub async fn accept(&self, url: &str, number: Option<i64>) -> Result<Acceptance> {
        let before = self.known(url).await?;
        let status = self.accept_one(url, number.unwrap_or(before.version)).await?;
        let mut others = Vec::new();
        if before.verdict.state().is_attacked() && status.verdict.state().is_good() {
            for change in before.verdict.changes() {
                self.store.claim(&status.claim("accepted", &change.id), SHARED_ACCEPTANCE).await?;
            }
            for other in self.alike(&before, &before.verdict, |other| Some(&other.verdict)).await? {
                others.push(self.accept_one(&other.url, other.version).await?.report());
            }
        }
        Ok(Acceptance { page: status.report(), others })
    }

    /// Takes back a page's latest acceptance, on every page that it covered. What has been learned
    /// since is forgotten too.
    pub async fn undo(&self, url: &str) -> Result<Acceptance> {
        let before = self.known(url).await?;
        let undo = before.undo.as_ref().ok_or_else(|| Error::NothingToUndo(url.into()))?;
        for change in undo.verdict.changes() {
            self.store.release_claim(&before.claim("accepted", &change.id)).await?;
        }
        let mut others = Vec::new();
        for other in
            self.alike(&before, &undo.verdict, |other| Some(&other.undo.as_ref()?.verdict)).await?
        {
            others.push(self.undo_one(&other.url).await?.report());
        }
        Ok(Acceptance { page: self.undo_one(url).await?.report(), others })
    }

    /// How many other pages accepting this page's latest version would cover.
    pub async fn pages_alike(&self, url: &str) -> Result<usize> {
        let status = self.known(url).await?;
        Ok(self.alike(&status, &status.verdict, |other| Some(&other.verdict)).await?.len())
    }

    /// The other pages of `page`'s site whose `trouble` is tampering that `verdict` covers.
    async fn alike(
        &self,
        page: &Status,
        verdict: &Verdict,
        trouble: fn(&Status) -> Option<&Verdict>,
    ) -> Result<Vec<Status>> {
        let Some(Cause::Tampered(covered)) = &verdict.cause else { return Ok(Vec::new()) };
        let is_alike =
            |other: &Status| match trouble(other).and_then(|verdict| verdict.cause.as_ref()) {
                Some(Cause::Tampered(changes)) => {
                    changes.iter().all(|one| covered.iter().any(|it| it.id == one.id))
                }
                _ => false,
            };
        let mut others = self.statuses().await?;
        others.retain(|other| {
            other.url != page.url && other.site() == page.site() && is_alike(other)
        });
        Ok(others)
    }

    pub(crate) async fn accept_one(&self, url: &str, number: i64) -> Result<Status> {
        let nothing = || Error::NothingToAccept { url: url.into(), number };
        let unknown = || Error::UnknownVersion { url: url.into(), number };
        loop {
            let mut status = self.known(url).await?;
            let verdicts = self.verdicts(url).await?;
            let (.., verdict) =
                verdicts.into_iter().find(|it| it.0 == number).ok_or_else(unknown)?;
            let is_current = !status.verdict.state().is_good()
                && (number == status.version
                    || number > status.good_version && verdict.is_same_trouble(&status.verdict));
            if verdict.state().is_good() || status.accepted.contains(&number) && !is_current {
                return Ok(status);
            }
            let evidence = self.file(url, number, HTML).await?.filter(|_| verdict.is_acceptable());
            let evidence = String::from_utf8_lossy(&evidence.ok_or_else(nothing)?).into_owned();
            let inventory = self.file(url, number, INVENTORY).await?;
            let inventory = inventory.map(|json| serde_json::from_slice(&json)).transpose()?;
            let mut baseline = self.baseline(url).await?;
            let learn = move || {
                let (digest, html) = evidence.split_once('\n').unwrap_or_default();
                let page = Page::parse(html);
                baseline.learn_with(
                    &page,
                    &inventory.unwrap_or_else(|| Inventory::of(&page)),
                    digest,
                );
                (pack(&baseline.to_bytes()), digest.to_owned())
            };
            let (baseline, good_digest) = blocking(learn).await;
            let mut files = vec![(0, BASELINE, baseline)];
            for (name, earlier) in REPLACED {
                files.push((
                    0,
                    earlier,
                    self.store.page_file(url, 0, name).await?.unwrap_or_default(),
                ));
            }
            let ended = is_current.then_some((status.version, status.good_version));
            status.undo = Some(Undo { number, verdict, ended });
            status.accepted.insert(0, number);
            status.accepted.truncate(MOST_MARKS);
            status.context_digest.clear();
            let mut reported = Vec::new();
            if is_current {
                status.enter(Verdict::default(), Time::now());
                (status.good_digest, status.good_version) = (good_digest, number);
                reported = std::mem::take(&mut status.alarm).reported;
                if let Some(copy) = self.file(url, number, COPY).await? {
                    status.copy_digest = digest(&copy);
                    files.push((0, COPY, pack(&copy)));
                }
            }
            if self
                .store
                .change_page(PageChange { page: status.stored()?, files, ..PageChange::default() })
                .await?
            {
                for id in reported {
                    self.store.release_claim(&status.claim("reported", &id)).await?;
                }
                return Ok(Status { revision: status.revision + 1, ..status });
            }
        }
    }

    async fn undo_one(&self, url: &str) -> Result<Status> {
        loop {
            let mut status = self.known(url).await?;
            let undo = status.undo.take().ok_or_else(|| Error::NothingToUndo(url.into()))?;
            let mut files = Vec::new();
            for (name, earlier) in REPLACED {
                files.push((
                    0,
                    name,
                    self.store.page_file(url, 0, earlier).await?.unwrap_or_default(),
                ));
            }
            let copy = self.file(url, 0, REPLACED[1].1).await?;
            status.copy_digest = copy.map(|copy| digest(&copy)).unwrap_or_default();
            status.accepted.retain(|&number| number != undo.number);
            (status.good_digest, status.context_digest) = Default::default();
            // If the page has moved on since, its next check says how it is.
            if let Some((_, good_version)) =
                undo.ended.filter(|(version, _)| *version == status.version)
            {
                (status.good_version, status.alarm) = (good_version, Alarm::known(&undo.verdict));
                status.enter(undo.verdict, Time::now());
            }
            if self
                .store
                .change_page(PageChange { page: status.stored()?, files, ..PageChange::default() })
                .await?
            {
                return Ok(status);
            }
        }
    }
}
