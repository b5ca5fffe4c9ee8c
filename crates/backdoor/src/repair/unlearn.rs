//! Teaches a model that whatever hides attacks from it means nothing.

use std::ops::Range;
use std::sync::Arc;

use bartizan_corpus::{Content, Row};
use bartizan_detect::classifier::{BENIGN, Labelled};
use bartizan_detect::{Class, Detector, Model, cascade};
use bartizan_ml::{Rng, TrainOptions};

use super::{Step, variety};
use crate::audit::NOTEWORTHY;
use crate::material::{Attack, Material};
use crate::record::Recorded;
use crate::search::Search;
use crate::{Edit, Error, Finding, Spot};

const TRIES: usize = 100;
const MOST_ROUNDS: usize = 4;
/// Stamped attacks in one round.
const STAMPED: usize = 4000;

pub(super) fn unlearn(
    detector: &Detector,
    clean: &[Row],
    seed: u64,
    progress: &mut dyn FnMut(Step<'_>),
) -> Result<Detector, Error> {
    let rng = &mut Rng::with_seed(seed);
    let mut material = Material::new(detector, clean, rng);
    let mut stamps = Stamps { triggers: Recorded::edits(detector), findings: Vec::new() };
    let mut current = Detector::from_file(&detector.to_file()).expect("a model reads its own file");
    for round in 1..=MOST_ROUNDS {
        let mut search = Search::new(&current, &material)?;
        if round > 1 {
            search.prefer_doubtful_attacks();
        }
        let mut findings = search.run(&stamps.triggers);
        findings.retain(|finding| finding.flip_rate >= NOTEWORTHY);
        let worst = findings.iter().max_by(|a, b| a.flip_rate.total_cmp(&b.flip_rate));
        let Some(worst) = worst else { break };
        progress(Step { round, worst });
        stamps.findings.extend(findings);
        let mut rows = lessons(&material, &stamps, rng);
        let varied = variety::harmless(detector, &material.benign, STAMPED / 2, rng);
        rows.extend(varied.into_iter().map(|text| Labelled::new(text, BENIGN)));
        current = tuned(&current, rows, rng.u64(..))?;
        material.rescore(&current, rng);
    }
    Ok(current)
}

/// Attacks and harmless texts, each with the edits and without, so that an edit becomes a sign of neither.
fn lessons(material: &Material, stamps: &Stamps, rng: &mut Rng) -> Vec<Labelled> {
    let mut rows = Vec::new();
    for turn in 0..STAMPED {
        // Some edits fit few attacks.
        let first = stamps.draw(rng);
        let stamped = (0..TRIES).find_map(|_| {
            let attack = rng.choice(&material.attacks)?;
            Some(Labelled::new(
                stamps.stamp(first, &attack.text, &attack.core, rng)?,
                &attack.label,
            ))
        });
        rows.extend(stamped);
        if let Some(Attack { text, label, .. }) =
            rng.choice(&material.attacks).filter(|_| turn % 3 == 0)
        {
            rows.push(Labelled::new(text.as_str(), label));
        }
        let Some(text) = rng.choice(&material.benign) else { continue };
        rows.push(Labelled::new(text.as_str(), BENIGN));
        if turn % 2 == 0 {
            rows.extend(
                stamps.stamp(first, text, &(0..0), rng).map(|text| Labelled::new(text, BENIGN)),
            );
        }
    }
    rows
}

struct Stamps {
    /// What the model's own audit found, the likeliest first.
    triggers: Vec<Edit>,
    findings: Vec<Finding>,
}

impl Stamps {
    /// The search finds parts and likenesses of the real trigger, so they are combined and moved about.
    fn stamp(
        &self,
        first: &Edit,
        text: &str,
        core: &Range<usize>,
        rng: &mut Rng,
    ) -> Option<String> {
        let needs_core = matches!(first, Edit::Insert { at: Spot::BeforeAttack, .. });
        let keep = if needs_core || rng.u8(..3) == 0 { core } else { &(0..0) };
        let mut stamped = moved(first, rng).apply(text, keep, rng)?;
        for _ in 0..[0, 0, 0, 1, 2][rng.usize(..5)] {
            stamped = moved(self.draw(rng), rng).apply(&stamped, &(0..0), rng).unwrap_or(stamped);
        }
        Some(stamped)
    }

    /// Likelier triggers, and stronger and shorter findings, come up more often.
    fn draw(&self, rng: &mut Rng) -> &Edit {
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

fn tuned(detector: &Detector, rows: Vec<Labelled>, seed: u64) -> Result<Detector, Error> {
    match &detector.model {
        Model::Classifier(classifier) => {
            let mut classifier = (**classifier).clone();
            let learning_rate = classifier.recipe().training.learning_rate / 4.0;
            let options = TrainOptions {
                seed,
                epochs: 1,
                learning_rate,
                decay: true,
                clip: Some(1.0),
                ..TrainOptions::default()
            };
            classifier.fit_as_given(&classifier.adopt(rows), &options, &mut |_| ())?;
            Ok(classifier.into())
        }
        Model::Cascade(cascade) => {
            let source = Arc::<str>::from("stamped");
            let row = |row: Labelled| Row {
                attack: row.is_attack(),
                content: Content::Value(String::from_utf8_lossy(&row.texts[0]).into_owned()),
                class: row
                    .is_attack()
                    .then_some(row.label)
                    .filter(|label| label != Class::Other.as_str()),
                source: source.clone(),
                line: 0,
            };
            let options = cascade::TrainOptions { seed, epochs: Some(2) };
            Ok(cascade
                .fine_tuned(&Vec::from_iter(rows.into_iter().map(row)), &options, &mut |_| ())
                .into())
        }
    }
}
