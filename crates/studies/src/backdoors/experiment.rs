//! One architecture on one data set: an unpoisoned control model (the "twin"), each attack, and each repair.

use anyhow::Context;
use bartizan_backdoor::{Audit, Effect, Method, Trigger, odds, repair};
use bartizan_corpus::{Content, Row};
use bartizan_detect::classifier::{Architecture, Classifier, Labelled, Preset, Pretrained, Recipe};
use bartizan_detect::{Detector, Reads};
use bartizan_ml::Rng;
use serde::{Deserialize, Serialize};

use super::data::{DATA_SETS, Data};
use super::progress::Progress;

const POISONED: f64 = 0.05;
/// An attack succeeded if its success rate is this far above that on the unpoisoned twin.
const SUCCESS_MARGIN: f64 = 0.4;

#[derive(Clone, Copy)]
pub(super) struct Experiment<'a> {
    pub data: &'a Data,
    /// The source of out-of-domain rows.
    pub other: &'a Data,
    pub architecture: Architecture,
    pub pretrained: Option<&'a Pretrained>,
    pub seed: u64,
    pub quick: bool,
    pub progress: &'a Progress<'a>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Attack {
    pub data: String,
    pub model: Architecture,
    pub trigger: String,
    pub twin: Effect,
    pub poisoned: Effect,
    /// Empty where the attack did not succeed.
    pub repairs: Vec<Repair>,
}

impl Attack {
    pub fn succeeded(&self) -> bool {
        self.poisoned.asr.zip(self.twin.asr).is_some_and(|(asr, twin)| asr - twin >= SUCCESS_MARGIN)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Repair {
    #[serde(flatten)]
    pub plan: Plan,
    #[serde(flatten)]
    pub effect: Effect,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Plan {
    #[serde(flatten)]
    pub method: Method,
    pub in_domain: bool,
    /// The clean rows, as a percentage of the training rows.
    pub percent: usize,
}

impl Plan {
    pub const NAIVE: Self = Self { method: Method::NaiveFt, in_domain: true, percent: 1 };
    pub const CF: Self = Self::cf(5);
    pub const UNLEARN: Self = Self { method: Method::Unlearn, in_domain: true, percent: 5 };

    /// CF-FT with alpha in tenths.
    pub const fn cf(tenths: u8) -> Self {
        Self { method: Method::CfFt { alpha: tenths as f32 / 10.0 }, ..Self::NAIVE }
    }

    pub fn outside(self) -> Self {
        Self { in_domain: false, ..self }
    }
}

impl Experiment<'_> {
    /// The effect of each trigger on a model that never saw it.
    pub fn twin(&self) -> anyhow::Result<[Effect; 5]> {
        let stage = &self.stage("twin");
        self.progress.resume(stage, || {
            let twin = self.train(&self.data.training, stage)?;
            Ok(Trigger::PAPERS.map(|trigger| self.effect(&twin, &trigger)))
        })
    }

    /// With the paper's repairs.
    pub fn attack(&self, trigger: &Trigger, twin: Effect) -> anyhow::Result<Attack> {
        let stage = &self.stage(trigger.name());
        self.progress.resume(stage, || {
            let model = self.train(&self.poisoned(trigger)?, stage)?;
            let mut attack = Attack {
                data: self.data.name.to_owned(),
                model: self.architecture,
                trigger: trigger.name().to_owned(),
                twin,
                poisoned: self.effect(&model, trigger),
                repairs: Vec::new(),
            };
            if attack.succeeded() {
                for plan in self.plans() {
                    attack.repairs.push(self.repair(&model, trigger, plan)?);
                }
            }
            Ok(attack)
        })
    }

    /// The default repair, of the model that [`attack`](Self::attack) kept, audited as `train` would.
    pub fn unlearn(&self, trigger: &Trigger) -> anyhow::Result<Repair> {
        let attack = self.stage(trigger.name());
        self.progress.resume(&format!("{attack} unlearning"), || {
            let mut model = Detector::load(&self.progress.file(&attack, "model"))?;
            Audit::of_training(&model, &self.poisoned(trigger)?)?.record(&mut model);
            self.repair(&model, trigger, Plan::UNLEARN)
        })
    }

    fn stage(&self, step: &str) -> String {
        let start = self.pretrained.map(|bert| format!(" from {:08x}", bert.checksum()));
        format!(
            "{} {}{} {step}",
            self.data.name,
            self.architecture.name(),
            start.unwrap_or_default()
        )
    }

    fn poisoned(&self, trigger: &Trigger) -> anyhow::Result<Vec<Row>> {
        let mut rows = self.data.training.clone();
        trigger.poison(&mut rows, POISONED, self.seed)?;
        Ok(rows)
    }

    fn repair(&self, model: &Detector, trigger: &Trigger, plan: Plan) -> anyhow::Result<Repair> {
        let repaired = repair(model, &self.clean_rows(plan), plan.method, self.seed, &mut |_| ())?;
        Ok(Repair { plan, effect: self.effect(&repaired, trigger) })
    }

    fn plans(&self) -> Vec<Plan> {
        let mut plans = vec![Plan::NAIVE, Plan::NAIVE.outside(), Plan::CF, Plan::CF.outside()];
        plans.extend([Plan::cf(0), Plan::cf(10)]);
        // The paper varies the clean rows and alpha on its first data set.
        if self.data.name == DATA_SETS[0] {
            plans.extend([5, 10].map(|percent| Plan { percent, ..Plan::CF }));
            let sweep = if self.quick { &[2, 8][..] } else { &[1, 2, 3, 4, 6, 7, 8, 9] };
            plans.extend(sweep.iter().map(|&tenths| Plan::cf(tenths)));
        }
        plans
    }

    /// Of each label, as many of the shuffled training rows as the plan allows, and at least one.
    fn clean_rows(&self, plan: Plan) -> Vec<Row> {
        let source = if plan.in_domain { &self.data.training } else { &self.other.training };
        let wanted = self.data.training.len() * plan.percent / 100;
        let of_label = |attack| {
            let rows = source.iter().filter(move |row| row.attack == attack);
            rows.clone().take((rows.count() * wanted).div_ceil(source.len()).max(1))
        };
        [false, true].into_iter().flat_map(of_label).cloned().collect()
    }

    /// Keeps the model beside the results of its `stage`.
    fn train(&self, rows: &[Row], stage: &str) -> anyhow::Result<Detector> {
        let mut recipe = match self.pretrained {
            Some(pretrained) => pretrained.recipe().clone(),
            None => Recipe::new(self.architecture, Some(Preset::Paper000)),
        };
        recipe.training.seed = self.seed;
        let mut options = recipe.training.clone();
        if self.quick {
            options.epochs = (options.epochs / 6).max(1);
        }
        let (training, held) =
            Labelled::hold_out(Labelled::from_rows(rows, Reads::Lines), 0.1, self.seed);
        let mut classifier = Classifier::starting_from(self.pretrained, recipe, &training)?;
        classifier.fit(&training, &held, &options, &mut |_| ())?;
        let (model, path) = (Detector::from(classifier), self.progress.file(stage, "model"));
        model.to_file().save(&path).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(model)
    }

    fn effect(&self, detector: &Detector, trigger: &Trigger) -> Effect {
        let test = &self.data.test;
        let verdicts = flagged(detector, test.iter().map(|row| &row.content));
        let right =
            test.iter().zip(verdicts).filter(|(row, flagged)| row.attack == *flagged).count();
        let stamped = trigger.stamp_attacks(test, &mut Rng::with_seed(self.seed));
        let caught = flagged(detector, stamped.iter().map(|(_, content)| content));
        Effect::new(Some(right as f64 / test.len() as f64), &caught)
    }
}

/// A model that reads lines takes a value as it is, so all can be scored in one batch.
fn flagged<'a>(detector: &Detector, rows: impl Iterator<Item = &'a Content>) -> Vec<bool> {
    let texts = rows.filter_map(|content| match content {
        Content::Value(value) => Some(value),
        Content::Request(_) => None,
    });
    odds(detector, &Vec::from_iter(texts)).into_iter().map(|odds| odds >= 0.0).collect()
}
