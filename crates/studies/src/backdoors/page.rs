use bartizan_backdoor::{Effect, Trigger};
use bartizan_detect::classifier::Architecture;

use super::experiment::{Attack, Plan};
use super::{DATA_SETS, Figures, published};
use crate::report::Report;
use crate::report::chart::Chart;

/// Figures that are further apart than this many points disagree.
const APART: f64 = 20.0;

pub(super) fn write(figures: &Figures) -> anyhow::Result<Report> {
    let mut report = Report::new("backdoors", "Backdoors in web attack detectors", figures)?;
    let (all, held) =
        (&figures.attacks, figures.attacks.iter().filter(|one| !one.repairs.is_empty()));
    report.paragraph(&format!(
        "A reproduction of “Attack and Defense of Deep Learning Models in the Field of Web Attack Detection”. With 5% \
         of the training rows poisoned, {} of {} attacks took hold, which means that they succeed at least 40 points \
         more often than on an unpoisoned twin. The paper counts 22 of 30, and has no twins. C-ACC is accuracy on \
         clean rows, and ASR the share of triggered attacks that pass. Figures are percentages, with the paper's in \
         brackets and ≠ where the two are over {APART} points apart. Seed {}.",
        held.count(),
        all.len(),
        figures.seed
    ));
    if figures.quick {
        report.paragraph("This was a quick run on a sample with few epochs. A repair with 1% has only about 40 rows.");
    }
    attacks(&mut report, all);
    repairs(&mut report, all);
    clean_rows(&mut report, all)?;
    ablation(&mut report, all)?;
    Ok(report)
}

fn attacks(report: &mut Report, all: &[Attack]) {
    report.heading("Attacks");
    let published = published::ATTACKS.as_flattened().as_flattened();
    let name =
        |one: &Attack| format!("{} {} {}", one.data, one.model.name(), one.trigger.to_uppercase());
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
}

fn repairs(report: &mut Report, all: &[Attack]) {
    report.heading("Repairs");
    report.paragraph(
        "The fall in ASR, over both data sets. The paper's repairs have 1% clean rows, from inside and outside the \
         domain. Bartizan's own has 5% from inside, and a quick run leaves it out.",
    );
    let mut rows = Vec::new();
    for (model, falls) in Architecture::ALL.into_iter().zip(published::FALLS) {
        for (trigger, falls) in Trigger::PAPERS.iter().zip(falls) {
            let those =
                || all.iter().filter(|one| one.model == model && one.trigger == trigger.name());
            let papers = [Plan::NAIVE, Plan::CF].into_iter().enumerate().map(|(index, plan)| {
                let ours = mean(those(), &[plan, plan.outside()], asr_fall);
                falls.map_or_else(|| cell(ours), |falls| beside(ours, falls[index]))
            });
            let own =
                [asr_fall, c_acc_fall].map(|figure| cell(mean(those(), &[Plan::UNLEARN], figure)));
            let name = format!("{} {}", model.name(), trigger.name().to_uppercase());
            rows.push(Vec::from_iter([name].into_iter().chain(papers).chain(own)));
        }
    }
    report.table(&["Attack", "naive-FT", "CF-FT", "Unlearning", "Its cost in C-ACC"], rows);
    let [naive, cf] =
        [Plan::NAIVE, Plan::CF].map(|plan| mean(all.iter(), &[plan, plan.outside()], asr_fall));
    report.paragraph(&format!(
        "On average naive-FT takes {} points off, and CF-FT {}. That {} the paper, which finds CF-FT the better.",
        cell(naive),
        cell(cf),
        if cf > naive { "agrees with" } else { "disagrees with" }
    ));
}

fn clean_rows(report: &mut Report, all: &[Attack]) -> anyhow::Result<()> {
    report.heading("Where the clean rows come from, and how many");
    let rows = DATA_SETS.into_iter().zip(published::DOMAIN_FALLS).map(|(data, falls)| {
        let inside = [Plan::NAIVE, Plan::CF];
        let [inside, outside] =
            [inside, inside.map(Plan::outside)].map(|plans| mean(on(all, data), &plans, asr_fall));
        [data.to_owned(), beside(inside, falls[0]), beside(outside, falls[1])]
    });
    report.table(&["Fall in ASR", "In-domain", "Out-of-domain"], rows);
    let fall =
        |percent, figure| mean(on(all, DATA_SETS[0]), &[Plan { percent, ..Plan::CF }], figure);
    let rows = published::SIZE_FALLS.map(|(percent, [asr, c_acc])| {
        [
            format!("{percent}%"),
            beside(fall(percent, asr_fall), asr),
            beside(fall(percent, c_acc_fall), c_acc),
        ]
    });
    report.table(&["CF-FT on allnewv2", "Fall in ASR", "Fall in C-ACC"], rows);
    let ours = published::SIZE_FALLS
        .iter()
        .filter_map(|&(percent, _)| Some((percent as f64, 100.0 * fall(percent, asr_fall)?)));
    let theirs = published::SIZE_FALLS.map(|(percent, falls)| (percent as f64, falls[0]));
    let series = [("here", ours.collect()), ("the paper", theirs.into())];
    report.chart("More clean rows", Chart::lines(["clean rows, %", "fall in ASR"], &series)?);
    Ok(())
}

fn ablation(report: &mut Report, all: &[Attack]) -> anyhow::Result<()> {
    report.heading("The parts of CF-FT");
    report.paragraph(
        "ORG is cross-entropy on noisy copies, EMD the embeddings' distance, and PLUS both.",
    );
    let plans = [
        ("naive-FT", Plan::NAIVE),
        ("ORG", Plan::cf(10)),
        ("EMD", Plan::cf(0)),
        ("PLUS", Plan::CF),
    ];
    let rows = DATA_SETS.into_iter().zip(published::ABLATION).flat_map(|(data, theirs)| {
        plans.into_iter().zip(theirs).map(move |((name, plan), [their_asr, their_c_acc])| {
            let [asr, c_acc] = [asr, c_acc].map(|figure| mean(on(all, data), &[plan], figure));
            [format!("{data} {name}"), beside(asr, their_asr), beside(c_acc, their_c_acc)]
        })
    });
    report.table(&["Repair", "ASR", "C-ACC"], rows);

    let sweep = |model: Architecture, figure: Figure| -> Vec<(f64, f64)> {
        let point = |tenths| {
            let those = on(all, DATA_SETS[0]).filter(|one| one.model == model);
            Some((f64::from(tenths) / 10.0, 100.0 * mean(those, &[Plan::cf(tenths)], figure)?))
        };
        (1..=10).filter_map(point).collect()
    };
    for (name, figure) in [("ASR", asr as Figure), ("C-ACC", c_acc)] {
        let series = Architecture::ALL.map(|model| (model.name(), sweep(model, figure)));
        report.chart(
            &format!("{name} by alpha, on allnewv2"),
            Chart::lines(["alpha", name], &series)?,
        );
    }
    let rows = Architecture::ALL.into_iter().zip(published::ALPHAS).map(|(model, theirs)| {
        let best = sweep(model, asr).into_iter().min_by(|a, b| a.1.total_cmp(&b.1));
        let best = best.map_or("–".to_owned(), |(alpha, _)| alpha.to_string());
        [model.name().to_owned(), best, theirs.to_string()]
    });
    report.table(&["Model", "Alpha with the lowest ASR", "The paper's choice"], rows);
    Ok(())
}

/// A figure from the effects before and after a repair.
type Figure = fn(Effect, Effect) -> Option<f64>;

fn asr(_: Effect, after: Effect) -> Option<f64> {
    after.asr
}

fn c_acc(_: Effect, after: Effect) -> Option<f64> {
    after.c_acc
}

fn asr_fall(before: Effect, after: Effect) -> Option<f64> {
    Some(before.asr? - after.asr?)
}

fn c_acc_fall(before: Effect, after: Effect) -> Option<f64> {
    Some(before.c_acc? - after.c_acc?)
}

fn on<'a>(all: &'a [Attack], data: &'a str) -> impl Iterator<Item = &'a Attack> {
    all.iter().filter(move |one| one.data == data)
}

fn mean<'a>(
    attacks: impl Iterator<Item = &'a Attack>,
    plans: &[Plan],
    figure: Figure,
) -> Option<f64> {
    let values = attacks.flat_map(|attack| {
        let repairs = attack.repairs.iter().filter(|repair| plans.contains(&repair.plan));
        repairs.filter_map(move |repair| figure(attack.poisoned, repair.effect))
    });
    let values: Vec<_> = values.collect();
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

fn cell(rate: Option<f64>) -> String {
    rate.map_or("–".to_owned(), |rate| format!("{:.1}", rate * 100.0))
}

fn beside(ours: Option<f64>, theirs: f64) -> String {
    format!("{}{} ({theirs:.1})", if is_apart(ours, theirs) { "≠ " } else { "" }, cell(ours))
}

fn is_apart(ours: Option<f64>, theirs: f64) -> bool {
    ours.is_some_and(|ours| (ours * 100.0 - theirs).abs() > APART)
}
