//! Finds attacks in logs and captures.

mod flagged;
pub(super) mod pipeline;
mod summary;
mod tally;

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use bartizan_corpus::{Error, Skipped, files_under};
use indicatif::ProgressBar;

use super::Outcome;
use super::model::PolicyArgs;
pub(super) use bartizan_policy::printable;
pub(super) use flagged::Flag;
use flagged::{Flagged, judge};
use pipeline::Step;
use summary::Summary;

#[derive(clap::Args)]
pub struct Args {
    /// Access logs, HAR captures, raw HTTP or JSON Lines (plain, gzip or zstd), or folders of
    /// them; - is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    policy: PolicyArgs,
    /// Write each flagged request as a line of JSON, and the summary to standard error
    #[arg(long)]
    json: bool,
    /// Print the summary alone
    #[arg(long, conflicts_with = "json")]
    summary: bool,
}

pub fn run(args: Args) -> anyhow::Result<Outcome> {
    let policy = args.policy.load()?;
    let files = files_under(&args.files)?;
    anyhow::ensure!(!files.is_empty(), "there are no files to scan");
    let progress = pipeline::progress_bar(&files)?;
    let mut scan = Scan { args, progress, summary: Summary::default(), failures: Vec::new() };
    let mut steps =
        pipeline::map(files.clone(), scan.progress.clone(), move |entry| judge(entry, &policy));
    let outcome = files.iter().try_for_each(|path| scan.file(path, &mut steps));
    scan.progress.finish_and_clear();
    outcome?;

    if scan.failures.len() < files.len() || scan.summary.requests > 0 {
        if scan.args.json {
            write!(io::stderr(), "{}", scan.summary)?;
        } else {
            let gap = if scan.summary.has_findings() && !scan.args.summary { "\n" } else { "" };
            write!(io::stdout(), "{gap}{}", scan.summary)?;
        }
    }
    if let Some(last) = scan.failures.pop() {
        scan.failures.iter().try_for_each(|error| writeln!(io::stderr(), "bartizan: {error}"))?;
        return Err(last.into());
    }
    Ok(if scan.summary.has_findings() { Outcome::Found } else { Outcome::NothingFound })
}

struct Scan {
    args: Args,
    progress: ProgressBar,
    summary: Summary,
    failures: Vec<Error>,
}

impl Scan {
    /// Reports one file. If it fails, that is kept for the end, and the others are still scanned.
    fn file(
        &mut self,
        path: &Path,
        steps: &mut impl Iterator<Item = Step<Flagged>>,
    ) -> anyhow::Result<()> {
        let name = path.to_string_lossy();
        let (mut skipped, mut requests) = (Skipped::new(path), 0);
        let ending = loop {
            match steps.next() {
                Some(Step::Read(batch)) => {
                    requests += batch.requests;
                    batch.unreadable.into_iter().for_each(|line| skipped.add(line));
                    batch.results.iter().for_each(|flagged| self.summary.add(flagged));
                    if !batch.results.is_empty() && !self.args.summary {
                        self.progress.suspend(|| self.print(&name, &batch.results))?;
                    }
                }
                Some(Step::End(ending)) => break ending,
                None => anyhow::bail!("{name}: the scan stopped early"),
            }
        };
        self.summary.requests += requests;
        self.summary.unreadable += skipped.count();
        if requests > 0 && skipped.count() > 0 {
            self.progress.suspend(|| writeln!(io::stderr(), "bartizan: {skipped}"))?;
        }
        self.failures.extend(ending.and_then(|()| skipped.require_some(requests)).err());
        Ok(())
    }

    fn print(&self, file: &str, flagged: &[Flagged]) -> anyhow::Result<()> {
        let mut out = BufWriter::new(io::stdout().lock());
        for one in flagged {
            let line = if self.args.json { one.to_json(file)? } else { one.to_text(file) };
            writeln!(out, "{line}")?;
        }
        Ok(out.flush()?)
    }
}
