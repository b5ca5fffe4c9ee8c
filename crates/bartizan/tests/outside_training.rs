//! The classifiers keep their accuracy on the papers' data.

#[path = "../../detect/tests/pretrained/mod.rs"]
mod pretrained;

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

/// On a fifth of the rows, held out.
fn accuracy(files: &[&str], flags: &str) -> f64 {
    let data = PathBuf::from(
        std::env::var_os("BARTIZAN_DATA").expect("BARTIZAN_DATA names the data folder"),
    );
    let folder = tempfile::tempdir().unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_bartizan"))
        .current_dir(&folder)
        .args(format!("train --out model --json --no-audit --validation 0.2 {flags}").split(' '))
        .args(files.iter().map(|file| data.join("papers").join(file)))
        .output()
        .unwrap();
    let figures: Value =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    figures["validation"]["accuracy"].as_f64().unwrap()
}

#[test]
#[ignore = "outside suite: needs the data folder"]
fn each_architecture_reaches_98_percent_on_allnewv2() {
    for arch in ["text-cnn", "bilstm", "tiny-bert"] {
        let accuracy = accuracy(&["allnewv2.jsonl.zst"], &format!("--arch {arch}"));
        assert!(accuracy >= 0.98, "{arch}: {accuracy}");
    }
}

#[test]
#[ignore = "outside suite: needs the data folder"]
fn the_first_papers_preset_learns_its_files_as_they_are() {
    let accuracy = accuracy(&["XSS_dataset.csv", "sqli.csv"], "--preset paper-001 --epochs 4");
    assert!(accuracy >= 0.99, "{accuracy}");
}

#[test]
#[ignore = "outside suite: needs the model that .ci/setup.d/bert.sh downloads"]
fn googles_tiny_bert_gives_what_it_gives_in_pytorch() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/tools/bert");
    let golden = include_str!("../../detect/tests/pretrained/google.json");
    // Our GELU is the tanh form, which differs from PyTorch's in the fourth decimal.
    let distance = pretrained::distance_from_pytorch(folder.as_ref(), golden);
    println!("{distance}");
    assert!(distance < 0.01, "{distance}");
}
