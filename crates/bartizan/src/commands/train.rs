pub(super) mod output;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use bartizan_backdoor::{Start, Trained, TrainingPlan};
use bartizan_detect::cascade::{Cascade, TrainOptions};
use bartizan_detect::classifier::{Architecture, Preset, Pretrained, Recipe};
use bartizan_detect::{Audited, Detector, Model, Reads};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::Outcome;
use super::data::{DataArgs, check_destination};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub data: DataArgs,
    /// Where to write the model
    #[arg(long, value_name = "FILE")]
    pub out: PathBuf,
    /// The kind of model [default: cascade]
    #[arg(long, value_name = "NAME", value_parser = [&[Cascade::ARCHITECTURE][..], &Architecture::ALL.map(Architecture::name), &super::pages::ARCHITECTURES].concat())]
    pub arch: Option<String>,
    /// A paper's settings, in place of those that work best
    #[arg(long, value_name = "NAME", value_parser = preset_parser(), conflicts_with = "from")]
    pub preset: Option<Preset>,
    /// Read each request's path and query as one line, and not field by field
    #[arg(long, conflicts_with = "from")]
    pub lines: bool,
    /// Correct this model (a file, or built-in) with the rows, which may be few
    #[arg(long, value_name = "MODEL")]
    pub from: Option<PathBuf>,
    /// Train a new cascade, starting from this one's weights (a file, or built-in)
    #[arg(long, value_name = "MODEL", conflicts_with_all = ["from", "arch", "preset", "lines"])]
    pub warm_start: Option<PathBuf>,
    /// Start tiny-bert from a Hugging Face BERT: a folder with config.json, model.safetensors and vocab.txt
    #[arg(long, value_name = "DIR", conflicts_with_all = ["from", "warm_start"])]
    pub pretrained: Option<PathBuf>,
    /// The same data and seed give the same model
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// The most passes over the data
    #[arg(long, value_name = "N")]
    pub epochs: Option<NonZeroUsize>,
    /// The share of the rows that is held out to measure the model [default: 0.1; cascade and --from: 0]
    #[arg(long, value_name = "FRACTION")]
    pub validation: Option<f64>,
    /// Do not search the trained model for backdoors, or the rows for poison
    #[arg(long)]
    pub no_audit: bool,
    /// Print the figures as one line of JSON
    #[arg(long)]
    pub json: bool,
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    ensure!(
        args.validation.is_none_or(|share| (0.0..=0.5).contains(&share)),
        "--validation is a fraction from 0 to 0.5"
    );
    let bert = Architecture::TinyBert.name();
    ensure!(
        args.pretrained.is_none() || args.arch.as_deref().is_none_or(|name| name == bert),
        "--pretrained is for --arch {bert}"
    );
    if let Some(path) = args.pretrained.as_deref().filter(|path| !path.is_dir()) {
        let files = Pretrained::FILES.join(", ");
        bail!(
            "--pretrained needs a folder that holds {files}, and {} is not one; Bartizan downloads nothing",
            path.display()
        );
    }
    let mut inputs = args.data.paths();
    inputs.extend([&args.from, &args.warm_start].into_iter().flatten().cloned());
    inputs.extend(
        args.pretrained.iter().flat_map(|folder| Pretrained::FILES.map(|name| folder.join(name))),
    );
    check_destination(&args.out, &inputs)?;
    if let Some(outcome) = super::pages::train(&args)? {
        return Ok(outcome);
    }
    let start = starting_point(&args)?;
    let rows = args.data.load()?;
    let plan = TrainingPlan {
        options: TrainOptions { seed: args.seed, epochs: args.epochs.map(NonZeroUsize::get) },
        validation: args.validation,
        audit: !args.no_audit,
    };
    let trained = Trained::new(start, &rows, &plan, &mut output::show_progress())?;
    let saved = trained.detector.to_file().save(&args.out);
    saved.with_context(|| format!("cannot write {}", args.out.display()))?;
    output::print(&args, &trained, &rows)?;
    Ok(Outcome::NothingFound)
}

fn preset_parser() -> impl TypedValueParser<Value = Preset> {
    let named = |name: String| {
        Preset::ALL.into_iter().find(|preset| preset.name() == name).ok_or("no such preset")
    };
    PossibleValuesParser::new(Preset::ALL.map(Preset::name)).try_map(named)
}

fn earlier_cascade(path: &Path) -> anyhow::Result<Box<Cascade>> {
    let earlier = Detector::load(path)?;
    // The new model's audit looks for poison in the new rows alone.
    ensure!(
        earlier.audited() == Audited::Clean,
        "--warm-start needs a model that passed its audit, and {} has not",
        path.display()
    );
    match earlier.model {
        Model::Cascade(cascade) => Ok(cascade),
        Model::Classifier(_) => {
            bail!("--warm-start needs a cascade, and {} is not one", path.display())
        }
    }
}

fn starting_point(args: &Args) -> anyhow::Result<Start> {
    let name = args.arch.as_deref();
    if let Some(path) = &args.from {
        let before = Detector::load(path)?;
        let found = before.architecture();
        ensure!(
            name.is_none_or(|name| name == found),
            "{} is a {found} model; leave out --arch",
            path.display()
        );
        return Ok(Start::From(before));
    }
    let architecture = match Architecture::ALL.into_iter().find(|known| Some(known.name()) == name)
    {
        Some(architecture) => architecture,
        None if args.pretrained.is_some() => Architecture::TinyBert,
        None if name.is_none() && args.preset == Some(Preset::Paper001) => Architecture::Bilstm,
        None if args.preset.is_some() || args.lines => {
            bail!("--preset and --lines need --arch text-cnn, bilstm or tiny-bert")
        }
        None => {
            return Ok(Start::Cascade(
                args.warm_start.as_deref().map(earlier_cascade).transpose()?,
            ));
        }
    };
    let load = |folder| Pretrained::load(folder, args.preset).map(Box::new);
    let pretrained = args.pretrained.as_deref().map(load).transpose()?;
    let mut recipe = match &pretrained {
        Some(pretrained) => pretrained.recipe().clone(),
        None => Recipe::new(architecture, args.preset),
    };
    recipe.training.seed = args.seed;
    if args.lines {
        recipe.reads = Reads::Lines;
    }
    Ok(Start::Classifier(recipe, pretrained))
}
