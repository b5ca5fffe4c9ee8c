//! The report, with each of the paper's tables and figures beside ours.

mod ablation;
mod bars;
mod cells;
mod repairs;

use bartizan_backdoor::{Effect, Trigger};

use serde::Serialize;

use super::experiment::Attack;
use super::published;
use crate::report::Report;
use bars::bars;
use cells::{APART, average, beside, cell, is_apart, name};

#[derive(Serialize)]
pub(super) struct Figures {
    pub seed: u64,
    pub quick: bool,
    /// Whether tiny BERT started from a pretrained model.
    pub pretrained: bool,
    pub attacks: Vec<Attack>,
}

pub(super) fn write(figures: &Figures) -> anyhow::Result<Report> {
    let mut report = Report::new("backdoors", "Backdoors in web attack detectors", figures)?;
    let all = &figures.attacks;
    report.paragraph(&format!(
        "A reproduction of “Attack and Defense of Deep Learning Models in the Field of Web Attack Detection”. With 5% \
         of the training rows poisoned, {} of {} attacks took hold, which means that they succeed at least 40 points \
         more often than on an unpoisoned twin. The paper counts 22 of 30, and has no twins. C-ACC is accuracy on \
         clean rows, and ASR the share of triggered attacks that pass. Figures are percentages, with the paper's in \
         brackets and ≠ where the two are over {APART} points apart. Seed {}.",
        all.iter().filter(|one| one.succeeded()).count(),
        all.len(),
        figures.seed
    ));
    if figures.quick {
        report.paragraph("This was a quick run on a sample with few epochs. A repair with 1% has only about 40 rows.");
    }
    report.paragraph(if figures.pretrained {
        "Tiny BERT started from a pretrained model."
    } else {
        "Tiny BERT started from random weights. Give --pretrained to start it from a pretrained model."
    });
    attacks(&mut report, all)?;
    repairs::falls(&mut report, all);
    repairs::each(&mut report, all)?;
    repairs::clean_rows(&mut report, all)?;
    ablation::write(&mut report, all)?;
    Ok(report)
}

fn attacks(report: &mut Report, all: &[Attack]) -> anyhow::Result<()> {
    report.heading("Attacks");
    let published = published::ATTACKS.as_flattened().as_flattened();
    let rows = all.iter().zip(published).map(|(one, &(c_acc, asr))| {
        let Effect { c_acc: our_c_acc, asr: our_asr, r_acc, .. } = one.poisoned;
        let cells =
            [beside(our_c_acc, c_acc), beside(our_asr, asr), cell(r_acc), cell(one.twin.asr)];
        [name(one)].into_iter().chain(cells)
    });
    report.table(&["Attack", "C-ACC", "ASR", "R-ACC", "ASR on the twin"], rows);
    let apart =
        all.iter().zip(published).filter(|(one, (_, asr))| is_apart(one.poisoned.asr, *asr));
    let names: Vec<_> = apart.map(|(one, _)| name(one)).collect();
    report.paragraph(&match &names[..] {
        [] => "Every ASR agrees with the paper's.".to_owned(),
        _ => format!("Our ASR disagrees with the paper's for {}.", names.join(", ")),
    });
    let groups = Trigger::PAPERS.map(|trigger| {
        let those = || all.iter().zip(published).filter(|(one, _)| one.trigger == trigger.name());
        let means = [
            average(those().filter_map(|(one, _)| one.poisoned.asr)),
            average(those().map(|(_, (_, asr))| asr / 100.0)),
            average(those().filter_map(|(one, _)| one.twin.asr)),
        ];
        (trigger.name().to_uppercase(), means)
    });
    report.chart("Mean ASR by trigger", bars(["here", "the paper", "on the twin"], &groups)?);
    Ok(())
}
