use std::io::Write;

use bartizan_backdoor::{Change, Trained};
use bartizan_corpus::Row;
use bartizan_detect::Audited;
use bartizan_event::{printable, printable_json};
use bartizan_ml::Progress;
use bartizan_ml::metrics::percent;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::Args;
use crate::commands::backdoors::findings::{self, PoisonedRow};

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    trained: &'a Trained,
    poisoned_rows: Option<Vec<PoisonedRow<'a>>>,
}

/// Shows a bar on a terminal, and a line for each epoch anywhere.
pub fn show_progress() -> impl FnMut(Progress<'_>) + Send {
    let style = ProgressStyle::with_template("{wide_bar} {percent}%, at most {eta} left")
        .expect("the template is valid");
    let bar = ProgressBar::no_length().with_style(style);
    move |progress| match progress {
        Progress::Step { done, total } => {
            bar.set_length(total as u64);
            bar.set_position(done as u64);
        }
        Progress::Epoch(epoch) => {
            let held = epoch.validation.map_or_else(String::new, |score| {
                format!(
                    "; held out: loss {:.4}, accuracy {}",
                    score.loss,
                    percent(Some(score.accuracy))
                )
            });
            // Training goes on if nobody reads its progress.
            let _ = bar.suspend(|| {
                writeln!(
                    std::io::stderr(),
                    "epoch {}: loss {:.4}{held}",
                    epoch.number,
                    epoch.training.loss
                )
            });
        }
    }
}

pub fn print(args: &Args, trained: &Trained, rows: &[Row]) -> anyhow::Result<()> {
    if let Some(cause) = &trained.audit_error {
        let _ = writeln!(std::io::stderr(), "not audited: {cause}");
    }
    let mut out = std::io::stdout().lock();
    let poisoned_rows =
        trained.ordinary_attacks.as_ref().map(|found| PoisonedRow::among(rows, found));
    if args.json {
        let report = Report { trained, poisoned_rows };
        return Ok(writeln!(out, "{}", printable_json(serde_json::to_string(&report)?))?);
    }
    writeln!(out, "Wrote a {} model to {}", trained.detector.architecture(), args.out.display())?;
    if let Some(summary) = &trained.validation {
        writeln!(
            out,
            "Accuracy on {} held-out rows: {}\n",
            summary.overall.rows,
            percent(summary.accuracy)
        )?;
        writeln!(out, "{:<12}{:>8}{:>11}{:>9}{:>9}", "class", "rows", "precision", "recall", "F1")?;
        for (class, rates) in &summary.classes {
            let [precision, recall, f1] = [rates.precision, rates.recall, rates.f1].map(percent);
            writeln!(
                out,
                "{:<12}{:>8}{precision:>11}{recall:>9}{f1:>9}",
                class.escape_debug().to_string(),
                rates.rows
            )?;
        }
    }
    if let Some(change) = &trained.change {
        write_change(change, trained.rows, &mut out)?;
    }
    writeln!(out)?;
    match (&trained.audit, trained.detector.audited()) {
        (Some(audit), _) => findings::write_verdict(audit, &mut out)?,
        (None, Audited::Backdoored) => {
            writeln!(out, "BACKDOORED, like the model that it came from.")?
        }
        (None, _) => writeln!(out, "It has not been audited for backdoors.")?,
    }
    if let Some(poisoned) = poisoned_rows.filter(|rows| !rows.is_empty()) {
        findings::write_rows(&poisoned, &mut out)?;
        let advice = "The model was trained on them, and may block your customers. Check them, and leave them out with \
            `bartizan audit --training FILE --out CLEANED`.";
        writeln!(out, "{advice}")?;
    }
    if trained.detector.audited() == Audited::Backdoored {
        let advice = "serve will refuse it. Find the poisoned rows with `bartizan audit --training FILE`, \
            or mend the model with `bartizan repair`.";
        return Ok(writeln!(out, "\n{advice}")?);
    }
    let model = args.out.display();
    writeln!(out, "\nBefore it blocks anyone, see what it flags in your own traffic:")?;
    writeln!(out, "  in a log:                   bartizan scan LOG --model {model}")?;
    writeln!(out, "  beside a running firewall:  bartizan model try {model}")?;
    Ok(())
}

fn write_change(change: &Change, rows: usize, out: &mut impl Write) -> std::io::Result<()> {
    let Change { wrong_before, wrong_after, caught_before, lost, gained, .. } = change;
    writeln!(out, "Of your {rows} rows it had {wrong_before} wrong, and now has {wrong_after}.")?;
    if *wrong_after > 0 {
        writeln!(
            out,
            "  Check those labels. A false alarm that reads exactly like an attack needs an exclusion."
        )?;
    }
    writeln!(
        out,
        "Detection lost: {lost} of the {caught_before} generated attacks that it caught. It gained {gained}."
    )?;
    for (class, count) in &change.lost_by_class {
        writeln!(out, "  {count} {class}")?;
    }
    for example in &change.lost_examples {
        writeln!(out, "  now missed: {}", printable(example, 100))?;
    }
    let Change { new_false_alarms, passed_before, .. } = change;
    writeln!(
        out,
        "New false alarms: {new_false_alarms} of the {passed_before} generated harmless values that it passed."
    )
}
