//! What a guard knows without asking the database.

use std::collections::VecDeque;
use std::sync::Arc;

use bartizan_pages::{Baseline, State};
use tokio::time::Instant;

use super::{Copy, Exchange, LEARN, REFRESH};
use crate::Status;

#[derive(Default)]
pub(super) struct Memory {
    pub status: Status,
    pub baseline: Arc<Baseline>,
    pub copy: Option<Arc<Copy>>,
    /// The digests of the latest public responses, and whether each was defaced.
    pub verdicts: VecDeque<(String, bool)>,
    /// The digests of the latest good responses, personal ones too, learned from or not.
    pub good: VecDeque<String>,
    pub refreshed: Option<Instant>,
    pub learned: Option<Instant>,
}

impl Memory {
    pub fn is_fresh(&self) -> bool {
        self.refreshed.is_some_and(|at| at.elapsed() < REFRESH)
    }

    /// Whether these bytes were found good, and nothing would be learned from them now.
    pub fn has_no_need_of(&self, digest: &str, exchange: &Exchange<'_>) -> bool {
        self.status.verdict.state() != State::Defaced
            && self.good.iter().any(|known| known == digest)
            && (self.learned.is_some_and(|at| at.elapsed() < LEARN) || exchange.is_personal())
    }

    /// Whether these bytes were found defaced, and whether the page is known to be so now.
    pub fn recall(&self, digest: &str) -> Option<(bool, bool)> {
        let (_, is_defaced) = self.verdicts.iter().find(|(known, _)| known == digest)?;
        Some((*is_defaced, self.status.verdict.state() == State::Defaced))
    }
}
