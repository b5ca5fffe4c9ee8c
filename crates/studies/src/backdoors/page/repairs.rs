//! What the repairs achieve, by attack and by the clean rows that they are given.

use std::iter::once;

use bartizan_backdoor::Trigger;
use bartizan_detect::classifier::Architecture;

use super::bars::bars;
use super::cells::{asr, asr_fall, average, beside, c_acc_fall, cell, mean, name, on};
use crate::backdoors::data::DATA_SETS;
use crate::backdoors::experiment::{Attack, Plan};
use crate::backdoors::published;
use crate::report::Report;
use crate::report::chart::Chart;

pub(super) fn falls(report: &mut Report, all: &[Attack]) {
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
    let plans = [Plan::NAIVE, Plan::NAIVE.outside(), Plan::CF, Plan::CF.outside()];
    let rows = Architecture::ALL.into_iter().zip(published::MODEL_FALLS).map(|(model, theirs)| {
        let fall = |figure| mean(all.iter().filter(|one| one.model == model), &plans, figure);
        [model.name().to_owned(), beside(fall(asr_fall), theirs), cell(fall(c_acc_fall))]
    });
    report.table(&["Both repairs", "Fall in ASR", "Fall in C-ACC"], rows);
}

/// The paper's Table 8 and Figure 2.
pub(super) fn each(report: &mut Report, all: &[Attack]) -> anyhow::Result<()> {
    let names = ["naive in", "naive out", "CF in", "CF out"];
    let plans = [Plan::NAIVE, Plan::NAIVE.outside(), Plan::CF, Plan::CF.outside()];
    report.heading("ASR after each repair");
    report.paragraph(
        "With clean rows from in the domain, and out of it. The charts show the attacks that both we and the paper \
         repaired.",
    );
    let published = published::REPAIRS.as_flattened().as_flattened();
    let held = || all.iter().zip(published).filter(|(one, _)| one.succeeded());
    let after = |one, plan| mean(once(one), &[plan], asr);
    let rows = held().map(|(one, theirs)| {
        let papers = plans.into_iter().enumerate().map(move |(index, plan)| match theirs {
            Some(theirs) => beside(after(one, plan), theirs[index]),
            None => cell(after(one, plan)),
        });
        once(name(one)).chain(papers).chain([cell(after(one, Plan::UNLEARN))])
    });
    report.table(&[&["Attack"], &names[..], &["Unlearning"]].concat(), rows);
    for model in Architecture::ALL {
        let those = held().filter(|(one, _)| one.model == model);
        let both = Vec::from_iter(those.filter_map(|(one, theirs)| Some((one, (*theirs)?))));
        let groups = [0, 1, 2, 3].map(|index| {
            let ours = mean(both.iter().map(|(one, _)| *one), &[plans[index]], asr);
            let theirs = average(both.iter().map(|(_, theirs)| theirs[index] / 100.0));
            (names[index].to_owned(), [ours, theirs])
        });
        let caption = format!("Mean ASR after repair: {}", model.name());
        report.chart(&caption, bars(["here", "the paper"], &groups)?);
    }
    Ok(())
}

pub(super) fn clean_rows(report: &mut Report, all: &[Attack]) -> anyhow::Result<()> {
    report.heading("Where the clean rows come from, and how many");
    report.paragraph(
        "Rows from another domain can lower ASR by making a model flag more of everything.",
    );
    let inside = [Plan::NAIVE, Plan::CF];
    let domains = [("in-domain", inside), ("out-of-domain", inside.map(Plan::outside))];
    let rows = DATA_SETS.into_iter().zip(published::DOMAIN_FALLS).flat_map(|(data, falls)| {
        domains.into_iter().zip(falls).map(move |((domain, plans), theirs)| {
            let [asr, c_acc] = [asr_fall, c_acc_fall].map(|fall| mean(on(all, data), &plans, fall));
            [format!("{data} {domain}"), beside(asr, theirs), cell(c_acc)]
        })
    });
    report.table(&["Both repairs", "Fall in ASR", "Fall in C-ACC"], rows);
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
