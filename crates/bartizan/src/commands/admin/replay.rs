//! Two models over the same logs.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bartizan_corpus::{Batch, Skipped, Source, Unreadable, files_under};
use bartizan_detect::Detector;
use bartizan_policy::{Config, Policy};
use bartizan_proxy::read_model;
use bartizan_store::{Change, Difference, Error, Store};
use rayon::prelude::*;
use serde::Serialize;

use super::{Outcome, StoreArgs, model, say, write_json};

#[derive(Serialize)]
struct Located<'a> {
    file: &'a str,
    line: u64,
    #[serde(flatten)]
    difference: Difference,
}

#[derive(Default)]
struct Compared {
    requests: u64,
    differences: Vec<(u64, Difference)>,
    unreadable: Vec<Unreadable>,
}

pub async fn compare(
    store: &StoreArgs,
    candidate: &Path,
    against: Option<&Path>,
    files: &[PathBuf],
    json: bool,
) -> anyhow::Result<Outcome> {
    let mut config = store.config()?;
    let promoted = steer(&mut config).await?;
    let active = match (against, promoted) {
        (None, Some(promoted)) => promoted,
        _ => Detector::load(
            against.or(config.model.as_deref()).unwrap_or(Detector::BUILT_IN.as_ref()),
        )?,
    };
    let policies = [active, Detector::load(candidate)?];
    let policies = policies.map(|detector| Policy::configured(Arc::new(detector), &config));

    let (mut total, mut would_block, mut would_pass) = (0, 0_u64, 0_u64);
    for path in files_under(files)? {
        let (file, mut skipped, mut requests) = (path.to_string_lossy(), Skipped::new(&path), 0);
        let mut source = Source::open(&path)?.peekable();
        while source.peek().is_some() {
            let batches = source.by_ref().take(4 * rayon::current_num_threads());
            let batches = batches.collect::<Result<Vec<_>, _>>()?;
            let judged = batches.par_iter().map(|batch| judge(batch, &policies));
            for compared in judged.collect::<Vec<_>>() {
                requests += compared.requests;
                compared.unreadable.into_iter().for_each(|line| skipped.add(line));
                for (line, difference) in compared.differences {
                    match difference.change {
                        Change::WouldBlock => would_block += 1,
                        Change::WouldPass => would_pass += 1,
                    }
                    match json {
                        true => write_json(
                            &mut io::stdout(),
                            &Located { file: &file, line, difference },
                        )?,
                        false => say(format!("{file}:{line}: {}", model::line(&difference)))?,
                    }
                }
            }
        }
        if requests > 0 && skipped.count() > 0 {
            eprintln!("bartizan: {skipped}");
        }
        skipped.require_some(requests)?;
        total += requests;
    }
    eprintln!("Compared {total}: it would block {would_block} more and pass {would_pass} more.");
    Ok(if would_block + would_pass > 0 { Outcome::Found } else { Outcome::NothingFound })
}

/// Adds the stored exclusions, and returns the promoted model. Where `serve` never ran, there are none.
async fn steer(config: &mut Config) -> anyhow::Result<Option<Detector>> {
    let store = match Store::existing(config.database.as_deref(), &config.data_dir()) {
        Err(Error::Missing(_)) if config.data_dir.is_none() => return Ok(None),
        store => store?,
    };
    for stored in store.exclusions().await? {
        config.stored_exclusions.extend(stored.rule.exclusion().map(|rule| (stored.site, rule)));
    }
    let Some(promoted) = store.promoted().await? else { return Ok(None) };
    Ok(Some(read_model(&store.model_file(&promoted.id).await?)?))
}

fn judge(batch: &Batch, policies: &[Policy; 2]) -> Compared {
    let mut compared = Compared::default();
    batch.for_each(|entry| match entry {
        Err(unreadable) => compared.unreadable.push(unreadable),
        Ok(entry) => {
            let (request, client) = (&entry.request, entry.client().and_then(|it| it.parse().ok()));
            let [old, new] = policies.each_ref().map(|policy| match entry.value() {
                Some(value) => policy.judge_value(value),
                None => policy.judge_from(request, client),
            });
            let difference = Difference::between(old, new, &request.method, &request.target);
            compared.requests += 1;
            compared.differences.extend(difference.map(|it| (entry.line, it)));
        }
    });
    compared
}
