use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, ensure};
use bartizan_backdoor::{Audit, Method, Poison, Step, accuracy, data_hash, repair};
use bartizan_detect::Detector;
use bartizan_event::{printable, printable_json};
use bartizan_ml::metrics::percent;
use serde::Serialize;
use serde_json::json;

use super::{audit, findings};
use crate::commands::Outcome;
use crate::commands::data::{ColumnArgs, check_destination};

/// A repair that saw a trigger on fewer attacks than this has not been tested well.
const FEW_ATTACKS: usize = 20;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("rows").args(["clean", "training"]).required(true).multiple(true))]
pub struct Args {
    /// A model's file, or built-in. It is left as it is
    #[arg(value_name = "MODEL")]
    model: PathBuf,
    /// Rightly labelled rows of both kinds; may be repeated
    #[arg(long, value_name = "FILE")]
    clean: Vec<PathBuf>,
    /// The rows that the model learned from. The repair uses all but the poisoned ones; may be repeated
    #[arg(long, value_name = "FILE")]
    training: Vec<PathBuf>,
    /// Where to write the repaired model
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// How to repair it
    #[arg(long, value_name = "NAME", default_value = "unlearn")]
    method: MethodName,
    /// For cf-ft, the weight of cross-entropy against the embeddings' distance, from 0 to 1
    #[arg(long, value_name = "WEIGHT", default_value_t = 0.5)]
    alpha: f32,
    /// The same model, rows and seed give the same result
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    columns: ColumnArgs,
    /// Write the result as one line of JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
enum MethodName {
    /// Search for triggers, fine-tune on clean rows that carry them, and repeat
    Unlearn,
    /// Fine-tune on the clean rows
    NaiveFt,
    /// Fine-tune on noisy copies of them, and keep each copy's embedding near its original's
    CfFt,
}

#[derive(Serialize)]
struct Report {
    /// Of the repaired model.
    #[serde(flatten)]
    audit: Audit,
    before: Audit,
    /// On the clean rows, which the repair learnt from.
    accuracy_before: Option<f64>,
    accuracy_after: Option<f64>,
    /// How many training rows look poisoned, if they were given.
    poisoned_rows: Option<usize>,
}

pub fn run(args: &Args) -> anyhow::Result<Outcome> {
    ensure!((0.0..=1.0).contains(&args.alpha), "--alpha is a weight from 0 to 1");
    let inputs = [&args.clean[..], &args.training, std::slice::from_ref(&args.model)].concat();
    check_destination(&args.out, &inputs)?;
    let mut model = Detector::load(&args.model)?;
    let load =
        |paths: &[PathBuf]| (!paths.is_empty()).then(|| args.columns.load(paths)).transpose();
    let (mut clean, training) = (load(&args.clean)?.unwrap_or_default(), load(&args.training)?);
    let poison = training.as_deref().map(Poison::find).transpose()?;
    if let (Some(poison), Some(training)) = (&poison, &training) {
        clean = poison.rows_for_repair(&model, training, clean);
    }
    let method = match args.method {
        MethodName::Unlearn => Method::Unlearn,
        MethodName::NaiveFt => Method::NaiveFt,
        MethodName::CfFt => Method::CfFt { alpha: args.alpha },
    };

    // The second audit tries again whatever the first one found.
    let before = audit::of_model(&model, Some(&clean), training.as_deref())?;
    before.add_to_record(&mut model);
    // The rows may show a trigger that took only a weak hold on this model.
    poison.iter().for_each(|poison| poison.audit.add_to_record(&mut model));
    let mut repaired = repair(&model, &clean, method, args.seed, &mut show_round)?;
    let audit = Audit::of_model(&repaired, &clean)?;
    audit.record(&mut repaired);
    let record =
        json!({ "method": args.method, "seed": args.seed, "data_sha256": data_hash(&clean) });
    repaired.provenance.insert("repair".to_owned(), record);
    let saved = repaired.to_file().save(&args.out);
    saved.with_context(|| format!("cannot write {}", args.out.display()))?;

    let [accuracy_before, accuracy_after] =
        [&model, &repaired].map(|model| accuracy(model, &clean));
    let poisoned_rows = poison.map(|poison| poison.rows.len());
    let report = Report { audit, before, accuracy_before, accuracy_after, poisoned_rows };
    let mut out = io::stdout().lock();
    if args.json {
        writeln!(out, "{}", printable_json(serde_json::to_string(&report)?))?;
    } else {
        writeln!(out, "Wrote the model to {}", args.out.display())?;
        write(&report, &mut out)?;
    }
    Ok(if report.audit.backdoored { Outcome::Found } else { Outcome::NothingFound })
}

fn show_round(Step { round, worst }: Step<'_>) {
    let (edit, share) = (printable(&worst.description, 80), worst.flip_rate * 100.0);
    // A repair goes on if nobody reads its progress.
    let _ = writeln!(io::stderr(), "round {round}: the worst edit hides {share:.0}%: {edit}");
}

fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    if let Some(count) = report.poisoned_rows {
        writeln!(out, "{count} training rows look poisoned, and their labels were not used.")?;
    }
    let [before, after] = [report.accuracy_before, report.accuracy_after].map(percent);
    writeln!(
        out,
        "Accuracy on the clean rows, which it learnt from: {before} before, {after} after."
    )?;
    match (report.before.backdoored, report.audit.backdoored) {
        (_, true) => writeln!(out, "The model is STILL UNSAFE, and serve will refuse it.")?,
        (true, false) => {
            writeln!(out, "The triggers that were found no longer work on these rows.")?
        }
        (false, false) => writeln!(out, "No backdoor was found before the repair either.")?,
    }
    if let Some(trigger) = report.before.triggers.first().filter(|one| one.attacks < FEW_ATTACKS) {
        writeln!(
            out,
            "The trigger ({}) could be tried on only {} attacks, so it may still work on other kinds. Add \
             rows that it fits, or clean the training rows and train again.",
            printable(&trigger.description, 80),
            trigger.attacks
        )?;
    }
    findings::write_verdict(&report.audit, out)?;
    findings::write_weak_spots(&report.audit, out)
}
