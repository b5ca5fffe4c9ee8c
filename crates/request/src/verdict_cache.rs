use std::fmt;
use std::hash::Hash;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const SLOTS: usize = 1 << 14;
const RESULTS: usize = 1 << 13;

/// Recent headers, cookies and values in which a sink found nothing. Most of a request repeats an
/// earlier one, and need not be decoded again. It also holds [results](Self::result) for the sink.
///
/// It keeps only hashes, under a secret key, so nobody can craft an attack that passes for one.
pub struct VerdictCache {
    hasher: ahash::RandomState,
    slots: Box<[AtomicU64]>,
    /// Each result, and its key XORed with it. Half of another thread's write then fits no key.
    results: Box<[[AtomicU64; 2]]>,
}

/// A sink's cache, and what the extractor needs to know to use it safely.
pub struct CacheScope<'a> {
    /// Shared by all requests.
    pub cache: &'a VerdictCache,
    /// A hash of the settings that affect the sink's verdicts, such as its threshold.
    pub settings: u64,
    /// How many findings the sink has made in this request, excluded ones too.
    pub findings: usize,
}

/// Without the key.
impl fmt::Debug for VerdictCache {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("VerdictCache").finish_non_exhaustive()
    }
}

impl Default for VerdictCache {
    fn default() -> Self {
        Self {
            hasher: ahash::RandomState::new(),
            slots: (0..SLOTS).map(|_| AtomicU64::new(0)).collect(),
            results: (0..RESULTS).map(|_| Default::default()).collect(),
        }
    }
}

impl VerdictCache {
    /// What `compute` yields, or recently yielded for the same `input`. Values that differ only in
    /// their ids and numbers look alike to a sink's costly steps.
    pub fn result(&self, input: impl Hash, compute: impl FnOnce() -> u64) -> u64 {
        let key = self.key(input);
        let [stored, check] = &self.results[key as usize % RESULTS];
        let known = stored.load(Relaxed);
        if check.load(Relaxed) ^ known == key {
            return known;
        }
        let result = compute();
        stored.store(result, Relaxed);
        check.store(key ^ result, Relaxed);
        result
    }

    pub(crate) fn key(&self, of: impl Hash) -> u64 {
        self.hasher.hash_one(of)
    }

    pub(crate) fn has(&self, key: u64) -> bool {
        self.slots[key as usize % SLOTS].load(Relaxed) == key
    }

    pub(crate) fn add(&self, key: u64) {
        self.slots[key as usize % SLOTS].store(key, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_that_crowd_the_cache_get_each_inputs_own_result() {
        let (cache, square) = (VerdictCache::default(), |input: u64| input * input);
        assert_eq!([cache.result(7, || 49), cache.result(7, || 0)], [49, 49]);
        let ask = || {
            for input in (0..3 * RESULTS as u64).cycle().take(100_000) {
                assert_eq!(cache.result(input, || square(input)), square(input));
            }
        };
        std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(ask)));
    }
}
