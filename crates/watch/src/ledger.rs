//! Judges a page against what is stored, and stores what follows from the verdict.

use std::sync::Arc;
use std::time::Duration;

use bartizan_alerts::{Alerter, Notice};
use bartizan_event::Time;
use bartizan_pages::{Baseline, Cause, Inventory, Kind, Page, PageModel, State, Verdict, digest};
use bartizan_store::{PageChange, Store};

use crate::copy::Copy;
use crate::fetch::{Failure, Fetched};
use crate::status::{BASELINE, COPY, HTML, INVENTORY, OUTLINE, SCREENSHOT, Status, pack};
use crate::{History, PageUrl, Report, Result, Settings, alarm, blocking};

/// For this long after a change was reported on one page, other pages of the site do not report it.
/// With a longer interval, it is two rounds.
const SHARED_ALERT: Duration = Duration::from_secs(3600);

/// Stores verdicts, learns from good pages and raises alerts. Clones share everything.
#[derive(Clone)]
pub struct Ledger {
    pub(crate) history: History,
    pub(crate) model: Arc<PageModel>,
    alerter: Alerter,
    unreachable_after: Duration,
    shared_alert: Duration,
    is_ad_hoc: bool,
    on_new_state: fn(Report),
}

/// A verdict that is not stored yet.
pub(crate) struct Finding {
    pub verdict: Verdict,
    /// Absent if no page came, or if it was the latest good one.
    pub seen: Option<Snapshot>,
}

/// A page that came, with all that is needed to learn from it or keep it as evidence.
pub(crate) struct Snapshot {
    pub fetched: Fetched,
    pub page: Page,
    pub inventory: Inventory,
    pub baseline: Arc<Baseline>,
    /// For [`Status::files`] and [`Status::context_digest`]. The shield has neither.
    pub context: (Vec<(Kind, String)>, String),
    pub copy: Option<Arc<Copy>>,
}

impl Snapshot {
    pub fn parse(fetched: Fetched, baseline: Arc<Baseline>) -> Self {
        let page = Page::parse(&fetched.html());
        let inventory = Inventory::of(&page);
        Self { fetched, page, inventory, baseline, context: Default::default(), copy: None }
    }

    pub fn judge(self, model: &PageModel, url: &PageUrl) -> Finding {
        let (Self { fetched, page, inventory, baseline, .. }, host) = (&self, url.authority());
        let verdict = match page.redirects() {
            [target, ..] if fetched.is_redirect() => baseline
                .judge_redirect(target, host)
                .unwrap_or_else(|| Cause::from(Failure::OtherHost(target.clone())).into()),
            // Unlike a page that scripts fill, no bytes at all cannot be accepted as the right page.
            _ if fetched.is_success() && fetched.body.trim_ascii().is_empty() => {
                Cause::Failed("the answer is empty".into()).into()
            }
            _ if !baseline.knows(&fetched.digest) => {
                baseline.judge_with(model, page, inventory, fetched.status, host)
            }
            _ if fetched.is_success() => baseline.judge_known(page, inventory, host),
            _ => Cause::Status(fetched.status).into(),
        };
        Finding { verdict, seen: Some(self) }
    }

    /// Learns from a good page, and keeps a bad one as evidence. A page whose text is as it was,
    /// and differs only in its tokens, makes no version.
    fn into_change(self, old: &Verdict, mut status: Status) -> Result<(Status, PageChange)> {
        let (state, outline) = (status.verdict.state(), self.page.outline());
        let is_same = digest(outline.as_bytes()) == status.outline_digest;
        let is_new_state = status.version == 0 || state != old.state();
        let is_news = match state {
            State::Ok => !is_same || status.version != status.good_version,
            State::Changed => true,
            State::Tampered => !old.is_same_trouble(&status.verdict),
            State::Defaced => !is_same || is_new_state,
            State::Unreachable => is_new_state,
        };
        let mut change = PageChange::default();
        if is_news {
            add_version(&mut status, &mut change, outline.as_bytes())?;
        }
        let mut keep =
            |number, name, content: &[u8]| change.files.push((number, name, pack(content)));
        if state.is_good() {
            status.good_digest.clone_from(&self.fetched.digest);
            (status.files, status.context_digest) = self.context;
            if is_news || !self.baseline.covers(&self.inventory) {
                let mut baseline = Arc::unwrap_or_clone(self.baseline);
                baseline.learn_with(&self.page, &self.inventory, &self.fetched.digest);
                keep(0, BASELINE, &baseline.to_bytes());
            }
            if let Some(copy) = self.copy.map(|copy| copy.to_bytes()).transpose()?
                && std::mem::replace(&mut status.copy_digest, digest(&copy)) != status.copy_digest
            {
                keep(0, COPY, &copy);
            }
        } else if is_news {
            let html = format!("{}\n{}", self.fetched.digest, self.fetched.html());
            keep(status.version, HTML, html.as_bytes());
            keep(status.version, INVENTORY, &serde_json::to_vec(&self.inventory)?);
            if let Some(copy) = self.copy.filter(|_| state.is_attacked()) {
                keep(status.version, COPY, &copy.to_bytes()?);
            }
        }
        if let Some(image) = self.fetched.screenshot.filter(|_| is_news && state != State::Ok) {
            keep(status.version, SCREENSHOT, &image);
        }
        Ok((status, change))
    }
}

impl Ledger {
    /// Judges with `model`, and takes from `settings` how long a page may be unreachable.
    pub fn new(store: Store, alerter: Alerter, model: Arc<PageModel>, settings: &Settings) -> Self {
        let (unreachable_after, is_ad_hoc) = (settings.unreachable_after.0, settings.is_ad_hoc);
        let shared_alert = SHARED_ALERT.max(settings.interval.0.saturating_mul(2));
        Self {
            history: History::new(store),
            model,
            alerter,
            unreachable_after,
            shared_alert,
            is_ad_hoc,
            on_new_state: drop,
        }
    }

    /// `listener` hears of each page that enters a state, whether the watcher or the shield saw it.
    pub fn on_new_state(self, listener: fn(Report)) -> Self {
        Self { on_new_state: listener, ..self }
    }

    /// Stores a finding that was made from `old`, with what `amend` changes of the status, and
    /// raises its alert. If the page was changed meanwhile, as by accepting it, that change stands.
    pub(crate) async fn record(
        &self,
        old: Status,
        finding: Finding,
        amend: impl FnOnce(&mut Status),
    ) -> Result<Status> {
        let store = &self.history.store;
        let mut status = Status { is_removed: false, is_ad_hoc: self.is_ad_hoc, ..old.clone() };
        amend(&mut status);
        // The shield's own verdict says more than the sight of its copy.
        let is_known =
            finding.verdict.cause == Some(Cause::Shielded) && old.verdict.state() == State::Defaced;
        status.enter(if is_known { old.verdict.clone() } else { finding.verdict }, Time::now());
        let mut change = PageChange::default();
        match finding.seen {
            Some(seen) => {
                let before = old.verdict.clone();
                (status, change) = blocking(move || seen.into_change(&before, status)).await?;
            }
            None if status.verdict.state().is_good() && status.version != status.good_version => {
                let outline = self.history.file(&status.url, status.good_version, OUTLINE).await?;
                add_version(&mut status, &mut change, &outline.unwrap_or_default())?;
            }
            None if status.verdict.state() != old.verdict.state() => {
                add_version(&mut status, &mut change, b"")?
            }
            None => {}
        }
        let notice = alarm::update(&mut status, self.unreachable_after);
        if change.files.is_empty() && status == (Status { checked: status.checked, ..old.clone() })
        {
            store.touch_page(&status.url, status.checked).await?;
            return Ok(status);
        }
        if notice.is_some() && status.verdict.state().is_attacked() {
            // The good version is what the incident is compared with.
            change
                .incidents
                .extend([status.version, status.good_version].into_iter().filter(|&it| it > 0));
        }
        let is_accepted = self.is_accepted_elsewhere(&status).await?;
        let notice = self.unless_reported(notice.filter(|_| !is_accepted), &mut status).await?;
        let change = PageChange { page: status.stored()?, pinned: status.good_version, ..change };
        let stored = store.change_page(change).await;
        // Claims end with the alarm that they were made for, or with the failure to store it.
        let [kept, other] =
            if matches!(stored, Ok(true)) { [&status, &old] } else { [&old, &status] };
        for id in other.alarm.reported.iter().filter(|id| !kept.alarm.reported.contains(id)) {
            store.release_claim(&status.claim("reported", id)).await?;
        }
        if !stored? {
            return self.history.status(&status.url).await;
        }
        notice.into_iter().for_each(|notice| self.alerter.raise(notice));
        if is_accepted {
            return Box::pin(self.history.accept_one(&status.url, status.version)).await;
        }
        if old.revision == 0 || status.verdict.state() != old.verdict.state() {
            (self.on_new_state)(status.report());
        }
        Ok(Status { revision: status.revision + 1, ..status })
    }

    /// Whether the operator has just accepted all of a tampered page's changes on other pages.
    async fn is_accepted_elsewhere(&self, status: &Status) -> Result<bool> {
        let Some(Cause::Tampered(changes)) = &status.verdict.cause else { return Ok(false) };
        for change in changes {
            if !self.history.store.is_claimed(&status.claim("accepted", &change.id)).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Drops the alert for a tampered page if other pages of its site have reported every change.
    async fn unless_reported(
        &self,
        notice: Option<Notice>,
        status: &mut Status,
    ) -> Result<Option<Notice>> {
        let (Some(_), Some(Cause::Tampered(changes))) = (&notice, &status.verdict.cause) else {
            return Ok(notice);
        };
        let before = status.alarm.reported.len();
        for change in changes {
            if self
                .history
                .store
                .claim(&status.claim("reported", &change.id), self.shared_alert)
                .await?
            {
                status.alarm.reported.push(change.id.clone());
            }
        }
        Ok(notice.filter(|_| status.alarm.reported.len() > before))
    }
}

fn add_version(status: &mut Status, change: &mut PageChange, outline: &[u8]) -> Result<()> {
    status.version += 1;
    status.outline_digest = digest(outline);
    if status.verdict.state().is_good() {
        status.good_version = status.version;
    }
    change.version = Some((status.version, serde_json::to_string(&status.verdict)?));
    change.files.push((status.version, OUTLINE, pack(outline)));
    Ok(())
}
