use std::collections::HashSet;

use serde::{Deserialize, Serialize};

/// Hashes of things that a page has had, the latest first. The oldest are forgotten.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Memory(Vec<u32>);

impl Memory {
    /// How many are kept beyond those of the latest version.
    const EARLIER: usize = 1500;

    pub fn learn(&mut self, present: impl IntoIterator<Item = u32>) {
        let mut seen = HashSet::new();
        let mut kept: Vec<_> = present.into_iter().filter(|&hash| seen.insert(hash)).collect();
        kept.extend(self.0.iter().filter(|hash| !seen.contains(hash)).take(Self::EARLIER));
        self.0 = kept;
    }

    pub fn recall(&self) -> HashSet<u32> {
        self.0.iter().copied().collect()
    }
}
