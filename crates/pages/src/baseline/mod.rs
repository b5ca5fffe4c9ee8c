//! What a page is normally like, and the verdict on a new version of it.

mod likeness;
mod memory;
mod novelty;
mod stand_in;
mod verdict;

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::html::{Look, Page};
use crate::lists::{self, Lists};
use crate::{PageModel, hash};
use likeness::Likeness;
use memory::Memory;
use novelty::Novelty;
pub use verdict::{Cause, State, Verdict};

const KIND: &str = "page baseline";
const VERSION: u32 = 1;
/// With less than this share of every remembered version left, a page is another page.
const REPLACED: f32 = 0.15;
/// With less than this left, it is judged as a whole too.
const ESTRANGED: f32 = 0.5;

/// Starts empty, and then the classifier alone decides.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    /// Of the latest good versions, the latest first.
    digests: Vec<String>,
    /// Of the latest good versions that differ much from each other.
    likenesses: Vec<Likeness>,
    /// How surprising the latest changes were.
    surprises: Vec<f32>,
    texts: Memory,
    /// The places whose text has changed.
    churning: Memory,
    link_hosts: Memory,
    script_hosts: Memory,
    redirects: Memory,
    overlays: Memory,
}

#[derive(Debug, thiserror::Error)]
pub enum BaselineError {
    #[error("the baseline is damaged: {0}")]
    Damaged(#[from] serde_json::Error),
    #[error("this is a {0:?}, and not a page baseline")]
    OtherKind(String),
    #[error("the baseline has format version {0}, and this release reads version {VERSION}")]
    OtherVersion(u32),
}

impl Baseline {
    /// Whether these exact bytes are a good version, in which case there is nothing to judge.
    pub fn knows(&self, digest: &str) -> bool {
        self.digests.iter().any(|known| known == digest)
    }

    /// Judges a page that `host` served with `status`.
    pub fn judge(&self, model: &PageModel, page: &Page, status: u16, host: &str) -> Verdict {
        let likeness = Likeness::of(page);
        let kept = self.likenesses.iter().map(|old| old.kept_in(&likeness)).fold(0.0, f32::max);
        let novelty = Novelty::new(self, page);
        if kept < REPLACED || kept < ESTRANGED && novelty.new_blocks().next().is_some() {
            let judgement = model.judge(page);
            if judgement.defaced {
                return Verdict { cause: Some(Cause::Content), passages: judgement.passages };
            }
        }
        let latest = self.likenesses.first();
        let is_success = (200..300).contains(&status);
        let old_length = latest.map_or(0, |latest| latest.text_length);
        let has_shrunk = likeness.text_length * 3 < old_length && old_length > 1000;
        let stand_in = stand_in::find(page, old_length > 0)
            .filter(|cause| kept < REPLACED || has_shrunk || *cause == Cause::Empty);
        // Another page is all new, so only an intact one can have something injected.
        let is_intact = kept >= REPLACED && (is_success && stand_in.is_none() || kept >= ESTRANGED);
        if let Some(injection) = is_intact.then(|| novelty.injection(model, host)).flatten() {
            return injection;
        }
        let cause = match latest {
            _ if !is_success => Some(Cause::Status(status)),
            _ if stand_in.is_some() => stand_in,
            None => None,
            Some(_) if kept < REPLACED => Some(Cause::Replaced),
            Some(_) => self.change(page, &likeness, &novelty),
        };
        Verdict { cause, passages: Vec::new() }
    }

    /// Takes a version as good: one whose verdict [is good](State::is_good), or that a person accepts.
    pub fn learn(&mut self, page: &Page, digest: &str) {
        let likeness = Likeness::of(page);
        let mut churning = novelty::lists(page);
        if !self.likenesses.is_empty() {
            let novelty = Novelty::new(self, page);
            let surprise = self.surprise(&likeness, &novelty);
            churning.extend(novelty.new_blocks().map(|block| block.place));
            if surprise > 0.0 {
                push_front(&mut self.surprises, surprise, 8);
            }
        }
        self.churning.learn(churning);
        self.likenesses.retain(|old| old.kept_in(&likeness) < 0.8);
        push_front(&mut self.likenesses, likeness.sampled(), 4);
        self.digests.retain(|known| known != digest);
        push_front(&mut self.digests, digest.to_owned(), 16);
        self.texts.learn(page.blocks.iter().map(novelty::text_key));
        self.link_hosts.learn(page.link_hosts.iter().map(|host| hash::of(host)));
        self.script_hosts.learn(page.script_hosts.iter().map(|host| hash::of(host)));
        self.redirects.learn(page.redirects.iter().map(|host| hash::of(host)));
        let overlays = page.regions.iter().filter(|region| region.look == Look::Covering);
        self.overlays.learn(overlays.map(|region| region.place));
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(&(KIND, VERSION, self)).expect("a baseline is plain JSON")
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, BaselineError> {
        let (kind, version, content): (String, u32, &serde_json::value::RawValue) =
            serde_json::from_slice(bytes)?;
        match version {
            _ if kind != KIND => Err(BaselineError::OtherKind(kind)),
            VERSION => Ok(serde_json::from_str(content.get())?),
            _ => Err(BaselineError::OtherVersion(version)),
        }
    }

    fn change(&self, page: &Page, likeness: &Likeness, novelty: &Novelty<'_>) -> Option<Cause> {
        let known = self.script_hosts.recall();
        let hosts = page.script_hosts.iter().filter(|host| !known.contains(&hash::of(host)));
        let hosts: Vec<_> = hosts.take(10).cloned().collect();
        if !hosts.is_empty() {
            return Some(Cause::NewScripts(hosts));
        }
        let usual = self.surprises.iter().copied().fold(0.0, f32::max);
        let limit = (2.0 * usual).clamp(0.05, 0.5);
        (self.surprise(likeness, novelty) > limit).then_some(Cause::Unusual)
    }

    /// New text where there is usually none, lost text, or a lost layout, from 0 to 1.
    fn surprise(&self, likeness: &Likeness, novelty: &Novelty<'_>) -> f32 {
        let loss = |old: &Likeness| {
            let text = 1.0 - likeness.text_length as f32 / old.text_length.max(1) as f32;
            // Lists grow and shrink, and their items differ in layout.
            let text = if old.text_length < 1000 { 0.0 } else { text };
            (text.max(old.layout_lost_in(likeness)) - 0.3).max(0.0)
        };
        novelty.surprise().max(self.likenesses.iter().map(loss).fold(1.0, f32::min))
    }
}

fn push_front<T>(list: &mut Vec<T>, item: T, most: usize) {
    list.insert(0, item);
    list.truncate(most);
}

/// How many phrases of a list are in the lower-case `text`.
fn mentions(list: &str, text: &str) -> usize {
    static PHRASES: LazyLock<Lists> =
        LazyLock::new(|| lists::parse(&[include_str!("phrases.txt")]));
    // "Specialist" holds a drug's name.
    let starts_word = |(at, _)| !text[..at].ends_with(|letter: char| letter.is_ascii_alphabetic());
    let is_in =
        |phrase: &str| text.match_indices(phrase).any(|found| list != "spam" || starts_word(found));
    PHRASES[list].iter().filter(|phrase| is_in(phrase)).count()
}
