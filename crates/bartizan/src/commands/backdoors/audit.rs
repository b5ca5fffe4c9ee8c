use std::io::{self, Write};
use std::path::PathBuf;

use bartizan_backdoor::{Audit, Poison, with_both_labels};
use bartizan_corpus::Row;
use bartizan_detect::Detector;
use bartizan_detect::cascade::Cascade;
use bartizan_event::printable_json;
use serde::Serialize;
use serde_json::Value;

use super::findings::{self, PoisonedRow};
use super::rows_file::RowsFile;
use crate::commands::Outcome;
use crate::commands::data::ColumnArgs;

const GENERATED_ROWS: usize = 6000;

#[derive(clap::Args)]
pub struct Args {
    /// A model's file, or built-in
    #[arg(value_name = "MODEL", required_unless_present = "training")]
    model: Option<PathBuf>,
    /// Rightly labelled rows with attacks that the model catches; may be repeated [default: generated rows]
    #[arg(long, value_name = "FILE")]
    clean: Vec<PathBuf>,
    /// Labelled rows to search for poison; may be repeated
    #[arg(long, value_name = "FILE")]
    training: Vec<PathBuf>,
    /// Write the training rows without the poisoned ones: a table if it ends in .csv or .tsv, and otherwise JSON Lines
    #[arg(long, value_name = "FILE", requires = "training")]
    out: Option<PathBuf>,
    #[command(flatten)]
    columns: ColumnArgs,
    /// Write the result as one line of JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    audit: &'a Audit,
    /// What the model's file says of how it was made.
    provenance: Option<Value>,
    poisoned_rows: Option<Vec<PoisonedRow<'a>>>,
}

pub fn run(args: &Args) -> anyhow::Result<Outcome> {
    let inputs = [&args.training[..], &args.clean, args.model.as_slice()].concat();
    let file = args.out.as_deref().map(|path| RowsFile::new(path, &inputs)).transpose()?;
    let model = args.model.as_deref().map(Detector::load).transpose()?;
    let load =
        |paths: &[PathBuf]| (!paths.is_empty()).then(|| args.columns.load(paths)).transpose();
    let (clean, training) = (load(&args.clean)?, load(&args.training)?);

    let poison = training.as_deref().map(Poison::find).transpose()?;
    let audit = match (&model, &poison) {
        (Some(model), _) => &of_model(model, clean.as_deref(), training.as_deref())?,
        (None, Some(poison)) => &poison.audit,
        (None, None) => unreachable!("the command line needs a model or training rows"),
    };
    let training = training.unwrap_or_default();
    if let (Some(file), Some(poison)) = (file, &poison) {
        file.write(&Vec::from_iter(poison.others(&training)))?;
    }

    let poisoned_rows = poison.as_ref().map(|poison| PoisonedRow::among(&training, &poison.rows));
    let is_found = audit.backdoored || poisoned_rows.as_ref().is_some_and(|rows| !rows.is_empty());
    let mut out = io::stdout().lock();
    if args.json {
        let provenance = model.map(|model| Value::from_iter(model.provenance));
        let report = Report { audit, provenance, poisoned_rows };
        writeln!(out, "{}", printable_json(serde_json::to_string(&report)?))?;
    } else {
        if model.is_none() {
            writeln!(out, "A model was trained on these rows, to see what they teach.")?;
        }
        findings::write_verdict(audit, &mut out)?;
        if model.is_some() {
            findings::write_weak_spots(audit, &mut out)?;
        }
        if let Some(poisoned) = &poisoned_rows {
            write_rows(args, poisoned, training.len(), &mut out)?;
        }
    }
    Ok(if is_found { Outcome::Found } else { Outcome::NothingFound })
}

/// By the evidence of the `training` rows, or failing that from the model alone.
pub(super) fn of_model(
    model: &Detector,
    clean: Option<&[Row]>,
    training: Option<&[Row]>,
) -> anyhow::Result<Audit> {
    let training = training.map(|rows| with_both_labels(rows.into()));
    let by_evidence = training.as_ref().map(|rows| Audit::of_training(model, rows)).transpose()?;
    Ok(match (by_evidence, clean.or(training.as_deref())) {
        (Some(audit), _) if audit.backdoored => audit,
        (_, Some(rows)) => Audit::of_model(model, rows)?,
        (_, None) => Audit::of_model(model, &Cascade::generated_rows(GENERATED_ROWS, 0))?,
    })
}

fn write_rows(
    args: &Args,
    poisoned: &[PoisonedRow<'_>],
    total: usize,
    out: &mut impl Write,
) -> io::Result<()> {
    findings::write_rows(poisoned, out)?;
    writeln!(out, "\n{} of {total} training rows look poisoned.", poisoned.len())?;
    match &args.out {
        Some(path) => {
            writeln!(out, "Wrote the other {} to {}", total - poisoned.len(), path.display())
        }
        None if poisoned.is_empty() => Ok(()),
        None => {
            writeln!(out, "--json lists them all, and --out FILE writes the data without them.")
        }
    }
}
