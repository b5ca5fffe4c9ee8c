//! Most of a request's text repeats an earlier request's: the same user agent, the same cookies.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const SLOTS: usize = 1 << 13;

/// The hashes of recent texts in which the screen suspected nothing. The hash has a secret key, so
/// nobody can craft an attack that passes for one of them.
pub(super) struct Memo {
    hasher: ahash::RandomState,
    slots: Box<[AtomicU64]>,
}

impl Default for Memo {
    fn default() -> Self {
        Self {
            hasher: ahash::RandomState::new(),
            slots: (0..SLOTS).map(|_| AtomicU64::new(0)).collect(),
        }
    }
}

impl Memo {
    /// `screen` says whether it suspected anything.
    pub fn unless_cleared(&self, text: &[u8], screen: impl FnOnce() -> bool) {
        let hash = BuildHasher::hash_one(&self.hasher, text);
        let slot = &self.slots[hash as usize % SLOTS];
        if slot.load(Relaxed) != hash && !screen() {
            slot.store(hash, Relaxed);
        }
    }
}
