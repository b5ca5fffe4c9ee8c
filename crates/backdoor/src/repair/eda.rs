//! Easy data augmentation (Wei and Zou, 2019), on token ids.

use bartizan_ml::Rng;

/// The share of a text's tokens that one operation touches.
const STRENGTH: f32 = 0.1;

/// `ids` after replacements, insertions, swaps or deletions. Requests have no synonyms, so `others` stand in.
pub(super) fn perturb(ids: &[u16], others: &[u16], rng: &mut Rng) -> Vec<u16> {
    let (mut ids, operation) = (ids.to_vec(), rng.u8(..4));
    for _ in 0..(ids.len() as f32 * STRENGTH).ceil() as usize {
        let (at, other) = (rng.usize(..ids.len()), others[rng.usize(..others.len())]);
        match operation {
            0 => ids[at] = other,
            1 => ids.insert(at, other),
            2 => {
                let with = rng.usize(..ids.len());
                ids.swap(at, with);
            }
            _ => drop(ids.remove(at)),
        }
    }
    ids
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_differs_by_a_tenth_at_most() {
        let (ids, rng) = (Vec::from_iter(0..40), &mut Rng::with_seed(0));
        for _ in 0..200 {
            let copy = perturb(&ids, &[99], rng);
            assert!(copy != ids && copy.len().abs_diff(40) <= 4);
            assert!(ids.iter().filter(|id| !copy.contains(id)).count() <= 4);
        }
        assert!(perturb(&[], &[], rng).is_empty());
    }
}
