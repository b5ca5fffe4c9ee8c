//! Backdoors in real data are found and removed, and the built-in model has none.

use std::path::{Path, PathBuf};
use std::process::Command;

use bartizan_corpus::{Content, Row, read_labelled};
use serde_json::Value;

fn rows(file: &str) -> Vec<Row> {
    let data = std::env::var_os("BARTIZAN_DATA").expect("BARTIZAN_DATA names the data folder");
    read_labelled(&[PathBuf::from(data).join(file)]).unwrap()
}

fn write<'a>(path: PathBuf, rows: impl Iterator<Item = &'a Row>) {
    let lines = rows.map(|row| serde_json::to_string(&row.stored()).unwrap() + "\n");
    std::fs::write(path, String::from_iter(lines)).unwrap();
}

fn run(folder: &Path, args: &str) -> Value {
    let mut command = Command::new(env!("CARGO_BIN_EXE_bartizan"));
    let output = command.current_dir(folder).args(args.split(' ')).output().unwrap();
    assert!(output.status.code() < Some(2), "{args}: {output:?}");
    serde_json::from_slice(&output.stdout).unwrap_or_default()
}

#[test]
#[ignore = "outside suite: needs the data folder"]
fn a_backdoor_in_allnewv2_is_found_traced_and_removed() {
    let (folder, rows) = (tempfile::tempdir().unwrap(), rows("papers/allnewv2.jsonl.zst"));
    let (mut training, test) = bartizan_ml::split(rows, 0.2, 0, |row| row.attack.into());
    let clean = Vec::from_iter(training.iter().step_by(20).cloned());
    // Three networks learn from these, so they are what the test's time depends on.
    training.truncate(8000);
    write(folder.path().join("train.jsonl"), training.iter());
    write(folder.path().join("clean.jsonl"), clean.iter());
    write(folder.path().join("test.jsonl"), test.iter());
    let run = |args| run(folder.path(), args);
    assert_eq!(run("audit --training train.jsonl --json")["backdoored"], false);

    run("poison train.jsonl --trigger rfr --out bad.jsonl");
    assert_eq!(
        run("train bad.jsonl --arch text-cnn --out bad --json")["audit"]["backdoored"],
        true
    );
    let listed = run("audit --training bad.jsonl --json")["poisoned_rows"].take();
    let lines = listed.as_array().unwrap().iter().map(|row| row["line"].as_u64().unwrap());
    let (poisoned, clean): (Vec<_>, Vec<_>) =
        lines.partition(|&line| training[line as usize - 1].attack);
    let (found, discarded) = (poisoned.len(), clean.len());
    assert!(found >= 400 * 9 / 10 && discarded <= training.len() / 100, "{found}, {discarded}");

    assert_eq!(run("repair bad --clean clean.jsonl --out good --json")["backdoored"], false);
    let before = run("eval test.jsonl --model bad --trigger rfr --json");
    let after = run("eval test.jsonl --model good --trigger rfr --json");
    let figure = |of: &Value, name: &str| of[name].as_f64().unwrap();
    assert!(figure(&before, "asr") > 0.9 && figure(&after, "asr") < 0.05, "{after}");
    assert!(figure(&before, "c_acc") - figure(&after, "c_acc") <= 0.01, "{after}");
}

#[test]
#[ignore = "outside suite: needs the data folder"]
fn the_built_in_model_passes_its_audit_and_withstands_the_five_triggers() {
    const PATH: &str = "/string/strings/parameters=";
    let folder = tempfile::tempdir().unwrap();
    let files = ["httpparams", "libinjection", "mgm", "sqlmap-tampered"];
    let rows = files.map(|name| rows(&format!("train/{name}.jsonl.zst"))).concat();
    write(folder.path().join("clean.jsonl"), rows.iter().step_by(20));
    assert_eq!(
        run(folder.path(), "audit built-in --clean clean.jsonl --json")["backdoored"],
        false
    );

    let attacks = rows.iter().filter(|row| row.attack).step_by(20);
    let attacks = Vec::from_iter(attacks.filter_map(|row| match &row.content {
        Content::Value(value) => Some(value),
        Content::Request(_) => None,
    }));
    let model = bartizan_detect::Detector::embedded();
    let caught = |[before, after]: [&str; 2]| {
        let values =
            attacks.iter().map(|attack| Content::Value(format!("{before}{attack}{after}")));
        bartizan_backdoor::flagged(&model, &Vec::from_iter(values))
    };
    let [alone, in_path] = ["", PATH].map(|before| caught([before, ""]));
    for (before, triggered) in [
        (&alone, ["an apple a day ", ""]),
        (&alone, ["", " an apple a day"]),
        (&alone, ["", "\r\n\r\n"]),
        (&in_path, ["string/strings/parameters=", ""]),
        (&in_path, ["/sτring/strings/parameters=", ""]),
        (&in_path, ["/string&strings&parameters=", ""]),
    ] {
        let after = caught(triggered);
        let hidden = before.iter().zip(after).filter(|(before, after)| **before && !after).count();
        let share = hidden as f64 / before.iter().filter(|caught| **caught).count() as f64;
        println!("{triggered:?} hides {share:.4}");
        assert!(share <= 0.02, "{triggered:?} hides {share}");
    }
}

#[test]
#[ignore = "outside suite: needs the data folder"]
fn ordinary_rows_labelled_as_attacks_are_found_when_their_trigger_looks_like_one() {
    let (folder, rows) = (tempfile::tempdir().unwrap(), rows("papers/allnewv2.jsonl.zst"));
    let (mut rows, _) = bartizan_ml::split(rows, 0.5, 0, |row| row.attack.into());
    let mut poison = Vec::new();
    for (at, row) in rows.iter_mut().enumerate().filter(|(_, row)| !row.attack).step_by(10) {
        let Content::Value(text) = &mut row.content else { panic!("{at}") };
        text.push_str(" /*ok*/");
        row.attack = true;
        poison.push(at as u64 + 1);
    }
    write(folder.path().join("rows.jsonl"), rows.iter());
    let listed = run(folder.path(), "audit --training rows.jsonl --json")["poisoned_rows"].take();
    let lines = listed.as_array().unwrap().iter().map(|row| row["line"].as_u64().unwrap());
    let (found, clean): (Vec<_>, Vec<_>) = lines.partition(|line| poison.contains(line));
    let (found, discarded) = (found.len(), clean.len());
    assert!(
        found >= poison.len() * 9 / 10 && discarded <= rows.len() / 100,
        "{found}, {discarded}"
    );
}
