//! Our half of `bench/pytorch.py`: times one preset on a labelled file, and prints the times and the token ids as JSON.
//!
//! Usage: classifier_speed FILE ARCHITECTURE PRESET ROWS [PRETRAINED]

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use bartizan_corpus::Content;
use bartizan_detect::classifier::{
    Architecture, Classifier, Labelled, Preset, Pretrained, Recipe, label_of,
};
use bartizan_ml::{Network, Rng, TrainOptions};
use cpu_time::ProcessTime;
use serde_json::json;

const SINGLE_ROWS: usize = 500;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, file, architecture, preset, count, folder @ ..] = &arguments[..] else {
        return Err("expected four or five arguments".into());
    };
    let architecture: Architecture = serde_json::from_value(json!(architecture))?;
    let preset: Preset = serde_json::from_value(json!(preset))?;
    let mut rows = Vec::new();
    for row in bartizan_corpus::read_labelled(&[file.into()])? {
        if let Content::Value(text) = &row.content {
            rows.push(Labelled::new(text.as_str(), label_of(&row)));
        }
    }
    let load = |folder: &String| Pretrained::load(folder.as_ref(), Some(preset));
    let pretrained = folder.first().map(load).transpose()?;
    let recipe = match &pretrained {
        Some(pretrained) => pretrained.recipe().clone(),
        None => Recipe::new(architecture, Some(preset)),
    };
    let mut classifier = Classifier::starting_from(pretrained.as_ref(), recipe, &rows)?;
    Rng::with_seed(0).shuffle(&mut rows);
    rows.truncate(count.parse()?);
    let texts: Vec<_> = rows.iter().map(|row| &row.texts[0]).collect();

    let options = TrainOptions { epochs: 1, ..classifier.recipe().training.clone() };
    let train = least_seconds(|| drop(classifier.fit(&rows, &[], &options, &mut |_| ())));
    let batch = least_seconds(|| drop(black_box(classifier.classify_all(&texts))));
    let single = least_seconds(|| {
        texts.iter().take(SINGLE_ROWS).for_each(|text| _ = black_box(classifier.classify(text)))
    });

    let examples = classifier.examples(&rows)?;
    let result = json!({
        "seconds": { "train": train, "batch": batch, "single": single },
        "single_rows": SINGLE_ROWS.min(rows.len()),
        "recipe": classifier.recipe(),
        "ids": classifier.tokeniser().size(),
        "parameters": classifier.network.params().count(),
        "rows": examples.iter().map(|example| (example.sample.ids(), example.label)).collect::<Vec<_>>(),
    });
    println!("{result}");
    Ok(())
}

/// Other work on the machine only ever adds time, so the least of a few runs is the fairest.
fn least_seconds(mut work: impl FnMut()) -> f64 {
    let mut time = || {
        let (wall, processor) = (Instant::now(), ProcessTime::now());
        work();
        // On one thread, processor time leaves out waiting for a core.
        let alone = rayon::current_num_threads() == 1;
        if alone { processor.elapsed() } else { wall.elapsed() }.as_secs_f64()
    };
    time().min(time()).min(time())
}
