//! Paper 000: backdoors planted by poisoned rows, and their repair.

mod experiment;
mod page;
mod published;

use std::path::Path;

use anyhow::{Context, ensure};
use bartizan_backdoor::{Trigger, data_hash};
use bartizan_corpus::{Content, Row};
use bartizan_detect::classifier::Architecture;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::report::Report;
use crate::{Settings, thin};
use experiment::{Attack, Experiment};

const DATA_SETS: [&str; 2] = ["allnewv2", "online"];
const QUICK_ROWS: usize = 5000;

#[derive(Serialize)]
struct Figures {
    seed: u64,
    quick: bool,
    attacks: Vec<Attack>,
}

struct Data {
    name: &'static str,
    training: Vec<Row>,
    test: Vec<Row>,
}

/// Runs the study, or what is left of it. `announce` is told of each stage as it starts.
pub fn run(settings: &Settings, announce: &(dyn Fn(&str) + Sync)) -> anyhow::Result<Report> {
    let Settings { seed, quick, .. } = *settings;
    let sets = [Data::load(settings, DATA_SETS[0])?, Data::load(settings, DATA_SETS[1])?];
    // What was finished with other data, settings or code is not taken up.
    let [first, second] = sets.each_ref().map(|data| data_hash(&data.training));
    let run = format!("{}-{:.8}{:.8}-{seed}-{quick}", env!("CARGO_PKG_VERSION"), first, second);
    let folder = settings.out.join("backdoors-progress").join(run);
    std::fs::create_dir_all(&folder)
        .with_context(|| format!("cannot make {}", folder.display()))?;

    let mut attacks = Vec::new();
    for (data, other) in [(&sets[0], &sets[1]), (&sets[1], &sets[0])] {
        for architecture in Architecture::ALL {
            let experiment = Experiment { data, other, architecture, seed, quick };
            let stage = |step: &str| format!("{} {} {step}", data.name, architecture.name());
            let twin = resumed(&folder, &stage("twin"), announce, || experiment.twin())?;
            for (trigger, twin) in Trigger::PAPERS.iter().zip(twin) {
                let attack = || experiment.attack(trigger, twin);
                attacks.push(resumed(&folder, &stage(trigger.name()), announce, attack)?);
            }
        }
    }
    page::write(&Figures { seed, quick, attacks })
}

/// The result that an earlier run kept for `stage`, or that of `work`, which is then kept.
fn resumed<T: Serialize + DeserializeOwned>(
    folder: &Path,
    stage: &str,
    announce: &dyn Fn(&str),
    work: impl FnOnce() -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let path = folder.join(stage.replace(' ', "-") + ".json");
    // A file that an interruption cut short does not parse.
    if let Some(kept) =
        std::fs::read(&path).ok().and_then(|json| serde_json::from_slice(&json).ok())
    {
        return Ok(kept);
    }
    announce(stage);
    let result = work()?;
    std::fs::write(&path, serde_json::to_vec(&result)?)
        .with_context(|| format!("cannot write {}", path.display()))?;
    Ok(result)
}

impl Data {
    fn load(settings: &Settings, name: &'static str) -> anyhow::Result<Self> {
        let path = settings.find("papers", name).with_context(|| {
            format!("no file called {name} is in {} or its papers folder", settings.data.display())
        })?;
        let rows = bartizan_corpus::read_labelled(std::slice::from_ref(&path))?;
        let are_values = rows.iter().all(|row| matches!(row.content, Content::Value(_)));
        ensure!(are_values, "{} holds requests, and the study needs values", path.display());
        let attacks = rows.iter().filter(|row| row.attack).count();
        ensure!(
            attacks.min(rows.len() - attacks) >= 20,
            "the study needs 20 attacks and 20 benign rows in {}",
            path.display()
        );
        let rows = if settings.quick { thin(rows, QUICK_ROWS) } else { rows };
        let (training, test) =
            bartizan_ml::split(rows, 0.2, settings.seed, |row| row.attack.into());
        Ok(Self { name, training, test })
    }
}
