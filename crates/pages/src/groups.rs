//! Splits that keep a group's pages together, in whichever file they are.

use crate::hash;

/// True for about `share` of all groups.
pub fn is_held_out(group: &str, share: f64, seed: u64) -> bool {
    position(group, seed) < share
}

pub fn fold_of(group: &str, folds: usize, seed: u64) -> usize {
    (position(group, seed) * folds as f64) as usize
}

/// From 0 up to 1.
fn position(group: &str, seed: u64) -> f64 {
    f64::from(hash::mix(hash::of(group), hash::spread(seed))) / 2_f64.powi(32)
}
