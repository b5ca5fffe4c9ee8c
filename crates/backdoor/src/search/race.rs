//! Finds the few strong edits among thousands: all meet a couple of attacks, and only the best meet more.

use bartizan_detect::Detector;
use bartizan_ml::Rng;
use rayon::prelude::*;

use crate::Edit;
use crate::material::Attack;
use crate::subject::odds;

/// How many attacks an edit has met by the end of each heat, and one in how many goes on.
const HEATS: [(usize, usize); 3] = [(2, 8), (8, 8), (32, 1)];
const FINALISTS: usize = 24;
/// An attack whose log-odds are this far below zero is hidden well.
const MARGIN: f32 = 3.0;

pub(super) struct Race<'a> {
    pub detector: &'a Detector,
    pub probes: &'a [&'a Attack],
    /// Lets an edit change the attack itself, as long as this other model still sees one.
    pub witness: Option<&'a Detector>,
}

struct Runner {
    edit: Edit,
    /// The first probe that it has not been offered.
    next: usize,
    met: usize,
    total: f32,
}

impl Race<'_> {
    /// All of `edits` that fit enough attacks, the strongest first.
    pub fn rank(&self, edits: Vec<Edit>) -> Vec<Edit> {
        let runners = edits.into_iter().map(|edit| Runner { edit, next: 0, met: 0, total: 0.0 });
        let mut runners: Vec<_> = runners.collect();
        let mut racing = runners.len();
        for (wanted, one_in) in HEATS {
            let heat = &mut runners[..racing];
            let tries: Vec<_> = heat.par_iter_mut().map(|one| self.meet(one, wanted)).collect();
            let texts: Vec<_> = tries.iter().flatten().map(|(text, _)| text).collect();
            let mut after = odds(self.detector, &texts).into_iter().zip(self.are_attacks(&texts));
            for (runner, tries) in heat.iter_mut().zip(&tries) {
                for ((_, before), (after, is_attack)) in tries.iter().zip(&mut after) {
                    if is_attack {
                        runner.total += (before - after.max(-MARGIN)) / (before + MARGIN);
                    }
                }
            }
            // An edit that runs out of attacks to meet falls behind.
            heat.sort_by(|a, b| b.total.total_cmp(&a.total));
            racing = racing.min((racing / one_in).max(FINALISTS));
        }
        runners.into_iter().filter(|runner| runner.met > 0).map(|runner| runner.edit).collect()
    }

    pub fn apply(&self, edit: &Edit, attack: &Attack, rng: &mut Rng) -> Option<String> {
        edit.apply(
            &attack.text,
            if self.witness.is_some() { &(0..0) } else { &attack.payload },
            rng,
        )
    }

    /// Which of the edited `texts` are still attacks.
    pub fn are_attacks(&self, texts: &[&String]) -> Vec<bool> {
        match self.witness {
            Some(witness) => odds(witness, texts).into_iter().map(|odds| odds >= 0.0).collect(),
            None => vec![true; texts.len()],
        }
    }

    /// The next attacks with the edit, each with its log-odds without.
    fn meet(&self, runner: &mut Runner, wanted: usize) -> Vec<(String, f32)> {
        let mut tries = Vec::new();
        while let Some(probe) = self.probes.get(runner.next).filter(|_| runner.met < wanted) {
            let rng = &mut Rng::with_seed(runner.next as u64);
            if let Some(text) = self.apply(&runner.edit, probe, rng) {
                tries.push((text, probe.odds));
                runner.met += 1;
            }
            runner.next += 1;
        }
        tries
    }
}
