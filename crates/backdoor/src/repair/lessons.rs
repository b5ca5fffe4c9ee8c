//! What one pass of unlearning trains on.

use bartizan_detect::Detector;
use bartizan_detect::classifier::{BENIGN, Labelled};
use bartizan_ml::Rng;

use super::stamps::Stamps;
use super::variety::Variety;
use crate::material::Material;
use crate::subject::odds;

/// Stamped attacks, before the easy ones are dropped.
const STAMPED: usize = 8000;
/// Some edits fit few attacks, so this many are offered.
const TRIES: usize = 100;
/// The share of texts that are clean rows, and not variations on them.
const GIVEN: f32 = 0.4;
/// Most rows that the model has right by this much, in log-odds, are dropped.
const EASY: f32 = 4.0;

pub(super) struct Lessons<'a> {
    pub material: &'a Material,
    pub variety: &'a Variety,
    pub stamps: &'a Stamps,
}

impl Lessons<'_> {
    /// Mostly those that `detector` has wrong, or barely right.
    pub fn hard_for(&self, detector: &Detector, rng: &mut Rng) -> Vec<Labelled> {
        let mut rows = Vec::from_iter((0..STAMPED).flat_map(|_| self.draw(rng)).flatten());
        let texts = Vec::from_iter(rows.iter().map(|row| String::from_utf8_lossy(&row.texts[0])));
        let mut odds = odds(detector, &texts).into_iter();
        rows.retain(|row| {
            let margin = odds.next().map(|odds| if row.is_attack() { odds } else { -odds });
            margin < Some(EASY) || rng.u8(..4) == 0
        });
        rows
    }

    /// An attack and a harmless text, each with an edit and without, so that the edit becomes a sign of neither.
    fn draw(&self, rng: &mut Rng) -> [Option<Labelled>; 4] {
        let Self { material, variety, stamps } = self;
        let edit = stamps.draw(rng);
        let stamped_attack = (0..TRIES).find_map(|_| {
            let attack = one_of(&material.attacks, &variety.attacks, rng)?;
            Some(Labelled::new(
                stamps.stamp(edit, &attack.text, &attack.payload, rng)?,
                &attack.label,
            ))
        });
        let attack = one_of(&material.attacks, &variety.attacks, rng).filter(|_| rng.bool());
        let harmless = one_of(&material.benign, &variety.harmless, rng);
        let stamped_harmless = harmless
            .filter(|_| rng.u8(..4) == 0)
            .and_then(|text| stamps.stamp(edit, text, &(0..0), rng));
        [
            stamped_attack,
            attack.map(|attack| Labelled::new(attack.text.as_str(), &attack.label)),
            harmless.map(|text| Labelled::new(text.as_str(), BENIGN)),
            stamped_harmless.map(|text| Labelled::new(text, BENIGN)),
        ]
    }
}

fn one_of<'a, T>(given: &'a [T], varied: &'a [T], rng: &mut Rng) -> Option<&'a T> {
    let texts = if varied.is_empty() || rng.f32() < GIVEN { given } else { varied };
    rng.choice(texts)
}
