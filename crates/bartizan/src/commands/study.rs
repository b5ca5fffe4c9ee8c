use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;
use bartizan_studies::{Settings, backdoors, defacement, payloads, profiles};

use super::Outcome;

#[derive(clap::Args)]
pub struct Args {
    study: Study,
    /// The folder that holds the papers' data in papers/, and real traffic in validate/
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    /// Where to write the report and its figures
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Harmless requests to count false alarms on, in place of validate/browsing; may be repeated
    #[arg(long, value_name = "FILE")]
    traffic: Vec<PathBuf>,
    /// For backdoors, a Hugging Face BERT folder that tiny BERT starts from
    #[arg(long, value_name = "DIR")]
    pretrained: Option<PathBuf>,
    /// The same data and seed give the same figures
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Use a sample of the rows and few epochs, for a rough answer
    #[arg(long)]
    quick: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Study {
    /// A BiLSTM that tells SQL injection and cross-site scripting from harmless text
    Payloads,
    /// A CNN that tells defaced pages by their n-grams
    Defacement,
    /// An HMM and an SVM for each endpoint of a site
    Profiles,
    /// Backdoors planted by poisoned rows, and their repair
    Backdoors,
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    let Args { study, data, out, traffic, pretrained, seed, quick } = args;
    let takes_bert = matches!(study, Study::Backdoors);
    anyhow::ensure!(takes_bert || pretrained.is_none(), "--pretrained is for the backdoors study");
    let settings = Settings { data, out: out.clone(), traffic, seed, quick };
    std::fs::create_dir_all(&out).with_context(|| format!("cannot make {}", out.display()))?;
    // A study goes on if nobody reads its progress.
    let announce = &|stage: &str| drop(writeln!(std::io::stderr(), "{stage}"));
    let report = match study {
        Study::Backdoors => backdoors::run(&settings, pretrained.as_deref(), announce)?,
        Study::Profiles => profiles::run(&settings, announce)?,
        Study::Defacement => defacement::run(&settings, announce)?,
        Study::Payloads => payloads::run(&settings, announce)?,
    };
    for path in report.write(&out)? {
        writeln!(std::io::stdout(), "Wrote {}", path.display())?;
    }
    Ok(Outcome::NothingFound)
}
