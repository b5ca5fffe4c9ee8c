//! One architecture on one data set: its twin, each attack, and each repair.

use bartizan_backdoor::{Audit, Effect, Method, Trigger, repair};
use bartizan_corpus::{Content, Row};
use bartizan_detect::classifier::{Architecture, Classifier, Labelled, Preset, Recipe};
use bartizan_detect::{Detector, Model, Reads};
use bartizan_ml::Rng;
use serde::{Deserialize, Serialize};

use super::{DATA_SETS, Data};

const POISONED: f64 = 0.05;
/// An attack took hold if its success is this far above that on the unpoisoned twin.
const TOOK_HOLD: f64 = 0.4;

pub(super) struct Experiment<'a> {
    pub data: &'a Data,
    /// The source of out-of-domain rows.
    pub other: &'a Data,
    pub architecture: Architecture,
    pub seed: u64,
    pub quick: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Attack {
    pub data: String,
    pub model: Architecture,
    pub trigger: String,
    pub twin: Effect,
    pub poisoned: Effect,
    /// Empty where the attack did not take hold.
    pub repairs: Vec<Repair>,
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
        let twin = self.train(&self.data.training)?;
        Ok(Trigger::PAPERS.map(|trigger| self.effect(&twin, &trigger)))
    }

    pub fn attack(&self, trigger: &Trigger, twin: Effect) -> anyhow::Result<Attack> {
        let mut rows = self.data.training.clone();
        trigger.poison(&mut rows, POISONED, self.seed)?;
        let mut model = self.train(&rows)?;
        let poisoned = self.effect(&model, trigger);
        let took_hold =
            poisoned.asr.zip(twin.asr).is_some_and(|(asr, twin)| asr - twin >= TOOK_HOLD);
        let mut repairs = Vec::new();
        for plan in self.plans().into_iter().filter(|_| took_hold) {
            if plan.method == Method::Unlearn {
                Audit::of_training(&model, &rows)?.record(&mut model);
            }
            let repaired =
                repair(&model, &self.clean_rows(plan), plan.method, self.seed, &mut |_| ())?;
            repairs.push(Repair { plan, effect: self.effect(&repaired, trigger) });
        }
        let (data, trigger) = (self.data.name.to_owned(), trigger.name().to_owned());
        Ok(Attack { data, model: self.architecture, trigger, twin, poisoned, repairs })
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
        plans.extend((!self.quick).then_some(Plan::UNLEARN));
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

    fn train(&self, rows: &[Row]) -> anyhow::Result<Detector> {
        let mut recipe = Recipe::new(self.architecture, Some(Preset::Paper000));
        recipe.training.seed = self.seed;
        let mut options = recipe.training.clone();
        if self.quick {
            options.epochs /= 6;
        }
        let (training, held) =
            Labelled::hold_out(Labelled::from_rows(rows, Reads::Lines), 0.1, self.seed);
        let mut classifier = Classifier::new(recipe, &training)?;
        classifier.fit(&training, &held, &options, &mut |_| ())?;
        Ok(classifier.into())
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

/// Scores the rows verbatim.
fn flagged<'a>(detector: &Detector, rows: impl Iterator<Item = &'a Content>) -> Vec<bool> {
    let Model::Classifier(classifier) = &detector.model else {
        unreachable!("the study trains only classifiers");
    };
    let texts = rows.filter_map(|content| match content {
        Content::Value(value) => Some(value),
        Content::Request(_) => None,
    });
    classifier.classify_all(&Vec::from_iter(texts)).iter().map(|found| found.label() != 0).collect()
}
