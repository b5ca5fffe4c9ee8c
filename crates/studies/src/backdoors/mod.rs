//! Backdoors planted by poisoned rows, and their repair.

mod data;
mod experiment;
mod page;
mod progress;
mod published;

use std::path::Path;

use bartizan_backdoor::{Trigger, data_hash};
use bartizan_detect::classifier::{Architecture, Preset, Pretrained};

use crate::Settings;
use crate::report::Report;
use data::{DATA_SETS, Data};
use experiment::Experiment;
use page::Figures;
use progress::Progress;

/// Runs the study, or what is left of it. Tiny BERT starts from the `pretrained` folder, if there is one. `announce` is
/// told of each stage as it starts.
pub fn run(
    settings: &Settings,
    pretrained: Option<&Path>,
    announce: &(dyn Fn(&str) + Sync),
) -> anyhow::Result<Report> {
    let Settings { seed, quick, .. } = *settings;
    let load = |folder| Pretrained::load(folder, Some(Preset::Paper000));
    let bert = pretrained.map(load).transpose()?;
    let sets = [Data::load(settings, DATA_SETS[0])?, Data::load(settings, DATA_SETS[1])?];
    // What was finished with other data, settings or code is not taken up.
    let [first, second] = sets.each_ref().map(|data| data_hash(&data.training));
    let run = format!("{}-{:.8}{:.8}-{seed}-{quick}", env!("CARGO_PKG_VERSION"), first, second);
    let progress = &Progress::new(settings.out.join("backdoors-progress").join(run), announce)?;

    let mut attacks = Vec::new();
    for (data, other) in [(&sets[0], &sets[1]), (&sets[1], &sets[0])] {
        for architecture in Architecture::ALL {
            let pretrained = bert.as_ref().filter(|_| architecture == Architecture::TinyBert);
            let experiment =
                Experiment { data, other, architecture, pretrained, seed, quick, progress };
            for (trigger, twin) in Trigger::PAPERS.iter().zip(experiment.twin()?) {
                attacks.push((experiment, trigger, experiment.attack(trigger, twin)?));
            }
        }
    }
    // The paper's part is complete before Bartizan's own repair begins.
    for (experiment, trigger, attack) in &mut attacks {
        if !quick && attack.succeeded() {
            attack.repairs.push(experiment.unlearn(trigger)?);
        }
    }
    let attacks = attacks.into_iter().map(|(.., attack)| attack).collect();
    page::write(&Figures { seed, quick, pretrained: bert.is_some(), attacks })
}
