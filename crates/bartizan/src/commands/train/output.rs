use std::io::Write;

use bartizan_ml::Progress;
use bartizan_ml::metrics::percent;
use indicatif::{ProgressBar, ProgressStyle};

use super::Args;
use super::fit::Trained;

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

pub fn print(args: &Args, trained: &Trained) -> anyhow::Result<()> {
    let mut out = std::io::stdout().lock();
    if args.json {
        return Ok(writeln!(out, "{}", serde_json::to_string(trained)?)?);
    }
    writeln!(out, "Wrote a {} model to {}", trained.file.architecture, args.out.display())?;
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
    writeln!(
        out,
        "\nBefore it blocks anyone, see what it flags in your own traffic: bartizan scan LOG --model FILE"
    )?;
    Ok(())
}
