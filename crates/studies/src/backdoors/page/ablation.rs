//! The parts of CF-FT, and the weight between them.

use bartizan_detect::classifier::Architecture;

use super::cells::{Figure, asr, beside, c_acc, mean, on};
use crate::backdoors::data::DATA_SETS;
use crate::backdoors::experiment::{Attack, Plan};
use crate::backdoors::published;
use crate::report::Report;
use crate::report::chart::Chart;

pub(super) fn write(report: &mut Report, all: &[Attack]) -> anyhow::Result<()> {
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
