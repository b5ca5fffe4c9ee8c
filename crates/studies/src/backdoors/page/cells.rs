//! Means of the measured effects, written beside the paper's.

use bartizan_backdoor::Effect;

use crate::backdoors::experiment::{Attack, Plan};

/// Figures that are further apart than this many points disagree.
pub(super) const APART: f64 = 20.0;

/// A figure from the effects before and after a repair.
pub(super) type Figure = fn(Effect, Effect) -> Option<f64>;

pub(super) fn asr(_: Effect, after: Effect) -> Option<f64> {
    after.asr
}

pub(super) fn c_acc(_: Effect, after: Effect) -> Option<f64> {
    after.c_acc
}

pub(super) fn asr_fall(before: Effect, after: Effect) -> Option<f64> {
    Some(before.asr? - after.asr?)
}

pub(super) fn c_acc_fall(before: Effect, after: Effect) -> Option<f64> {
    Some(before.c_acc? - after.c_acc?)
}

pub(super) fn on<'a>(all: &'a [Attack], data: &'a str) -> impl Iterator<Item = &'a Attack> {
    all.iter().filter(move |one| one.data == data)
}

pub(super) fn mean<'a>(
    attacks: impl Iterator<Item = &'a Attack>,
    plans: &[Plan],
    figure: Figure,
) -> Option<f64> {
    let values = attacks.flat_map(|attack| {
        let repairs = attack.repairs.iter().filter(|repair| plans.contains(&repair.plan));
        repairs.filter_map(move |repair| figure(attack.poisoned, repair.effect))
    });
    average(values)
}

pub(super) fn average(values: impl Iterator<Item = f64>) -> Option<f64> {
    let values: Vec<_> = values.collect();
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

pub(super) fn cell(rate: Option<f64>) -> String {
    rate.map_or("–".to_owned(), |rate| format!("{:.1}", rate * 100.0))
}

pub(super) fn beside(ours: Option<f64>, theirs: f64) -> String {
    format!("{}{} ({theirs:.1})", if is_apart(ours, theirs) { "≠ " } else { "" }, cell(ours))
}

pub(super) fn is_apart(ours: Option<f64>, theirs: f64) -> bool {
    ours.is_some_and(|ours| (ours * 100.0 - theirs).abs() > APART)
}

pub(super) fn name(attack: &Attack) -> String {
    format!("{} {} {}", attack.data, attack.model.name(), attack.trigger.to_uppercase())
}
