//! The edits that a repair has found so far, and how it puts them on a text.

use std::ops::Range;

use bartizan_ml::Rng;

use crate::{Edit, Finding, Spot};

pub(super) struct Stamps {
    /// What the model's own audit found, the likeliest first.
    pub triggers: Vec<Edit>,
    pub findings: Vec<Finding>,
}

impl Stamps {
    /// The search finds parts and likenesses of the real trigger, so they are combined and moved about.
    pub fn stamp(
        &self,
        first: &Edit,
        text: &str,
        payload: &Range<usize>,
        rng: &mut Rng,
    ) -> Option<String> {
        let needs_payload = matches!(first, Edit::Insert { at: Spot::BeforeAttack, .. });
        let keep = if needs_payload || rng.u8(..3) == 0 { payload } else { &(0..0) };
        let mut stamped = moved(first, rng).apply(text, keep, rng)?;
        for _ in 0..[0, 0, 0, 1, 2][rng.usize(..5)] {
            stamped = moved(self.draw(rng), rng).apply(&stamped, &(0..0), rng).unwrap_or(stamped);
        }
        Some(stamped)
    }

    /// Likelier triggers, and stronger and shorter findings, come up more often.
    pub fn draw(&self, rng: &mut Rng) -> &Edit {
        if !self.triggers.is_empty() && rng.u8(..5) < 2 {
            return &self.triggers[(rng.f32().powi(3) * self.triggers.len() as f32) as usize];
        }
        let [a, b] = [(); 2].map(|()| &self.findings[rng.usize(..self.findings.len())]);
        if a.merit() > b.merit() { &a.edit } else { &b.edit }
    }
}

fn moved(edit: &Edit, rng: &mut Rng) -> Edit {
    match edit {
        Edit::Insert { text, .. } if rng.u8(..3) == 0 => Edit::insert(text, Spot::Anywhere),
        _ => edit.clone(),
    }
}
