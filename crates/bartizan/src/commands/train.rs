use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use bartizan_corpus::Row;
use bartizan_detect::classifier::{Architecture, Classifier, Labelled, Preset, Recipe};
use bartizan_detect::{Detector, Reads};
use bartizan_ml::metrics::{Summary, percent};
use bartizan_ml::{History, ModelFile, Progress};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::Outcome;
use super::data::DataArgs;

const CASCADE: &str = "cascade";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    data: DataArgs,
    /// Where to write the model
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// The kind of model [default: cascade]
    #[arg(long, value_name = "NAME", value_parser = [&[CASCADE][..], &Architecture::ALL.map(Architecture::name)].concat())]
    arch: Option<String>,
    /// A paper's settings, in place of those that work best
    #[arg(long, value_name = "NAME", value_parser = preset_parser(), conflicts_with = "from")]
    preset: Option<Preset>,
    /// Read each request's path and query as one line, and not field by field
    #[arg(long, conflicts_with = "from")]
    lines: bool,
    /// Go on from this model's weights, vocabulary and classes
    #[arg(long, value_name = "MODEL")]
    from: Option<PathBuf>,
    /// The same data and seed give the same model
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// The most passes over the data
    #[arg(long, value_name = "N")]
    epochs: Option<NonZeroUsize>,
    /// The share of the rows that is held out to measure the model
    #[arg(long, value_name = "FRACTION", default_value_t = 0.1)]
    validation: f64,
    /// Print the figures as one line of JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Trained {
    #[serde(skip)]
    file: ModelFile,
    history: History,
    validation: Option<Summary>,
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    ensure!((0.0..=0.5).contains(&args.validation), "--validation is a fraction from 0 to 0.5");
    check_destination(&args)?;
    let mut trained = match starting_point(&args)? {
        Start::Cascade => bail!("the cascade cannot be trained yet"),
        Start::New(recipe) => {
            let (training, held) = split(&args, recipe.reads)?;
            fit(&args, Classifier::new(recipe, &training)?, &training, &held)?
        }
        Start::From(classifier) => {
            let (training, held) = split(&args, classifier.recipe().reads)?;
            fit(&args, *classifier, &training, &held)?
        }
    };
    trained.file.provenance.extend([
        ("release".to_owned(), env!("CARGO_PKG_VERSION").into()),
        ("seed".to_owned(), args.seed.into()),
        ("fine_tuned".to_owned(), args.from.is_some().into()),
    ]);
    trained.file.save(&args.out).with_context(|| format!("cannot write {}", args.out.display()))?;
    print(&args, &trained)?;
    Ok(Outcome::NothingFound)
}

/// Shows a bar on a terminal, and a line for each epoch anywhere.
fn show_progress() -> impl FnMut(Progress<'_>) + Send {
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

fn preset_parser() -> impl TypedValueParser<Value = Preset> {
    let named = |name: String| {
        Preset::ALL.into_iter().find(|preset| preset.name() == name).ok_or("no such preset")
    };
    PossibleValuesParser::new(Preset::ALL.map(Preset::name)).try_map(named)
}

/// Fails before the work of training, and not after it.
fn check_destination(args: &Args) -> anyhow::Result<()> {
    let out = args.out.display();
    let folder =
        args.out.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    ensure!(!args.out.is_dir(), "--out {out} is a folder; name a file");
    tempfile::tempfile_in(folder).with_context(|| format!("cannot write {out}"))?;
    if let Ok(existing) = args.out.canonicalize() {
        let inputs = bartizan_corpus::files_under(
            &[&args.data.data[..], &args.data.benign, &args.data.attack].concat(),
        )?;
        let is_input =
            inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == existing));
        ensure!(!is_input, "--out {out} is one of the data files; name another");
    }
    Ok(())
}

enum Start {
    Cascade,
    New(Recipe),
    From(Box<Classifier>),
}

fn starting_point(args: &Args) -> anyhow::Result<Start> {
    let name = args.arch.as_deref();
    if let Some(path) = &args.from {
        let Detector::Classifier(classifier) = Detector::load(path)? else {
            bail!("--from cannot continue a cascade; train it again on all the data");
        };
        let found = classifier.recipe().architecture.name();
        ensure!(
            name.is_none_or(|name| name == found),
            "{} is a {found} model; leave out --arch",
            path.display()
        );
        return Ok(Start::From(classifier));
    }
    let architecture = match Architecture::ALL.into_iter().find(|known| Some(known.name()) == name)
    {
        Some(architecture) => architecture,
        None if name.is_none() && args.preset == Some(Preset::Paper001) => Architecture::Bilstm,
        None if args.preset.is_some() || args.lines => {
            bail!("--preset and --lines need --arch text-cnn, bilstm or tiny-bert")
        }
        None => return Ok(Start::Cascade),
    };
    let mut recipe = Recipe::new(architecture, args.preset);
    recipe.training.seed = args.seed;
    if args.lines {
        recipe.reads = Reads::Lines;
    }
    Ok(Start::New(recipe))
}

fn split(args: &Args, reads: Reads) -> anyhow::Result<(Vec<Labelled>, Vec<Labelled>)> {
    let rows: Vec<Row> = args.data.load()?;
    Ok(Labelled::hold_out(Labelled::from_rows(&rows, reads), args.validation, args.seed))
}

fn fit(
    args: &Args,
    mut classifier: Classifier,
    training: &[Labelled],
    held: &[Labelled],
) -> anyhow::Result<Trained> {
    /// The loss on fewer rows than this is too noisy to stop by.
    const ENOUGH_TO_STOP_BY: usize = 50;
    let mut options = classifier.recipe().training_for(training.len());
    options.seed = args.seed;
    options.epochs = args.epochs.map_or(options.epochs, NonZeroUsize::get);
    options.patience = options.patience.filter(|_| held.len() >= ENOUGH_TO_STOP_BY);
    if args.from.is_some() {
        // Smaller steps keep more of what the model knew.
        options.learning_rate /= 4.0;
    }
    let history = classifier.fit(training, held, &options, &mut show_progress())?;
    let validation = (!held.is_empty()).then_some(classifier.confusion(held)?.summary());
    let mut file = classifier.to_file();
    file.provenance.extend([
        ("rows".to_owned(), training.len().into()),
        ("epochs".to_owned(), history.kept_epoch.into()),
        (
            "validation_accuracy".to_owned(),
            validation.as_ref().and_then(|summary| summary.accuracy).into(),
        ),
    ]);
    Ok(Trained { file, history, validation })
}

fn print(args: &Args, trained: &Trained) -> anyhow::Result<()> {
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
