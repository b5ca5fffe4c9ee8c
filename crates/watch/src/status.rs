//! What is stored about a page between checks, and what a check reports.

use bartizan_event::Time;
use bartizan_pages::{Kind, Passage, State, Verdict};
use bartizan_store::StoredPage;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::copy::NoCopy;

/// The names of the files that are stored with a page or a version.
pub(crate) const BASELINE: &str = "baseline";
pub(crate) const COPY: &str = "copy";
pub(crate) const OUTLINE: &str = "outline";
pub(crate) const HTML: &str = "html";
pub(crate) const INVENTORY: &str = "inventory";
pub(crate) const SCREENSHOT: &str = "screenshot";

/// Fields that later releases add must have defaults.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Status {
    #[serde(skip)]
    pub url: String,
    #[serde(skip)]
    pub checked: Time,
    #[serde(skip)]
    pub(crate) revision: i64,
    pub verdict: Verdict,
    /// The numbers of the latest version, and of the latest good one. Zero is none.
    pub version: i64,
    pub good_version: i64,
    /// When it entered its state.
    pub(crate) since: i64,
    /// Of the bytes of the latest good version.
    pub(crate) good_digest: String,
    /// Of the text of the latest version.
    pub(crate) outline_digest: String,
    pub(crate) alarm: Alarm,
    /// The scripts and pictures of the latest good version, and a digest of their contents and its
    /// headers. While those and its bytes stay the same, a page need not be parsed.
    pub(crate) files: Vec<(Kind, String)>,
    pub(crate) context_digest: String,
    /// The versions that the operator accepted.
    pub(crate) accepted: Vec<i64>,
    pub(crate) undo: Option<Undo>,
    /// Present while the page is shielded.
    pub(crate) shield: Option<ShieldStatus>,
    /// Of the stored copy. Empty if there is none.
    pub(crate) copy_digest: String,
    /// Whether a command line named it when it was last checked.
    pub(crate) is_ad_hoc: bool,
    /// Whether it has been removed from the configuration.
    pub(crate) is_removed: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ShieldStatus {
    pub is_visited: bool,
    pub no_copy: Option<NoCopy>,
}

/// What the operator has been told about a page.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Alarm {
    /// The trouble that the operator has been told of, and not of its end.
    pub raised: Option<State>,
    pub in_a_row: u32,
    /// When the page last entered that trouble.
    pub troubled: i64,
    /// The ids of the changes that have been dealt with since the page was tampered with.
    pub changes: Vec<String>,
    /// Those that this page was the first of its site to report.
    pub reported: Vec<String>,
}

impl Alarm {
    /// The alarm of a page whose operator knows of `verdict`.
    pub fn known(verdict: &Verdict) -> Self {
        let changes = verdict.changes().iter().map(|change| change.id.clone()).collect();
        Self { raised: Some(verdict.state()), changes, ..Self::default() }
    }

    pub fn is_attack(&self) -> bool {
        self.raised.is_some_and(State::is_attacked)
    }
}

/// What it takes to undo the latest acceptance, beside the earlier baseline and copy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Undo {
    pub number: i64,
    pub verdict: Verdict,
    /// If it ended an alarm: the page's latest version then, and its latest good one.
    pub ended: Option<(i64, i64)>,
}

/// How well the shield can protect a page.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ShieldReport {
    /// Whether there is a last good copy to serve.
    pub has_copy: bool,
    /// Why there is none, if that is known.
    pub why_no_copy: Option<String>,
    /// Whether any request has matched its address. If none does, that may be mistyped.
    pub visited: bool,
}

/// One line of output about a page.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Report {
    /// Its address, without any password.
    pub url: String,
    /// How it is.
    pub state: State,
    /// Why it is not `ok`.
    pub reason: Option<String>,
    /// The text behind the verdict.
    pub passages: Vec<Passage>,
    /// When it was last checked.
    pub time: Time,
    /// When it entered that state.
    pub since: Time,
    /// The number of its latest version.
    pub version: i64,
    /// Seconds for which no page has come, or zero.
    pub staleness: u64,
    /// Each change to its inventory that `reason` sums up.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<String>,
    /// Present if it is shielded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shield: Option<ShieldReport>,
}

impl Status {
    pub fn report(&self) -> Report {
        let (state, since) = (self.verdict.state(), Time(self.since));
        Report {
            url: self.url.clone(),
            state,
            reason: self.verdict.cause.as_ref().map(ToString::to_string),
            passages: self.verdict.passages.clone(),
            time: self.checked,
            since,
            version: self.version,
            staleness: Time::now().since(self.last_seen()).as_secs(),
            changes: self.verdict.changes().iter().map(|change| change.text.clone()).collect(),
            shield: self.shield.as_ref().map(|shield| ShieldReport {
                has_copy: !self.copy_digest.is_empty(),
                why_no_copy: shield
                    .no_copy
                    .filter(|_| self.copy_digest.is_empty())
                    .map(|why| why.to_string()),
                visited: shield.is_visited,
            }),
        }
    }

    /// The host and port, by which pages share their alerts and acceptances.
    pub(crate) fn site(&self) -> &str {
        self.url.split('/').nth(2).unwrap_or_default()
    }

    /// The name of the claim by which all processes know that a change on this site has been
    /// `reported` or `accepted`.
    pub(crate) fn claim(&self, what: &str, change: &str) -> String {
        format!("{what} {} {change}", self.site())
    }

    /// When a page last came, or about when it stopped coming.
    pub(crate) fn last_seen(&self) -> Time {
        if self.verdict.state() == State::Unreachable { Time(self.since) } else { self.checked }
    }

    pub(crate) fn enter(&mut self, verdict: Verdict, now: Time) {
        if self.revision == 0 || verdict.state() != self.verdict.state() {
            self.since = now.0;
        }
        (self.verdict, self.checked) = (verdict, now);
    }

    pub(crate) fn read(StoredPage { url, revision, checked, status }: StoredPage) -> Result<Self> {
        Ok(Self { url, revision, checked, ..serde_json::from_str(&status)? })
    }

    pub(crate) fn stored(&self) -> Result<StoredPage> {
        let status = serde_json::to_string(self)?;
        Ok(StoredPage {
            url: self.url.clone(),
            revision: self.revision,
            checked: self.checked,
            status,
        })
    }
}

pub(crate) fn pack(content: &[u8]) -> Vec<u8> {
    zstd::bulk::compress(content, 1).expect("any bytes compress")
}
