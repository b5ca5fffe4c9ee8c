//! The embedded model keeps its measured accuracy, on any processor.

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

const BARTIZAN: &str = env!("CARGO_BIN_EXE_bartizan");

fn validation() -> PathBuf {
    let data = std::env::var_os("BARTIZAN_DATA").expect("BARTIZAN_DATA names the data folder");
    PathBuf::from(data).join("validate")
}

fn json_lines(command: &mut Command) -> Vec<Value> {
    let output = command.arg("--json").output().unwrap();
    assert!(!output.stdout.is_empty(), "{output:?}");
    serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect()
}

#[test]
#[ignore = "outside suite: needs the data folder"]
fn the_model_cards_figures_hold() {
    let figures = &json_lines(Command::new(BARTIZAN).arg("eval").arg(validation()))[0];
    for (source, most_false_alarms) in [
        ("browsing", 0),
        ("api-calls", 0),
        ("text-stackoverflow-titles", 0),
        ("text-github-markdown", 0),
        ("reported-false-alarms", 0),
        ("nemesida", 0),
    ] {
        let false_alarms = figures["sources"][source]["false_alarms"].as_u64().unwrap();
        assert!(false_alarms <= most_false_alarms, "{source}: {false_alarms}");
    }
    assert!(figures["recall"].as_f64().unwrap() >= 0.982, "{}", figures["recall"]);
    let classes = figures["classes"].as_object().unwrap().iter();
    for (class, of_class) in classes.filter(|(class, of)| *class != "benign" && of["rows"] != 0) {
        assert!(of_class["flagged"].as_f64().unwrap() >= 0.8, "{class}: {of_class}");
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "outside suite: needs qemu-user"]
fn a_processor_without_simd_extensions_gives_the_same_verdicts() {
    let hard_set = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/hard-set");
    let mut emulated = Command::new("qemu-x86_64");
    emulated.args(["-cpu", "qemu64", BARTIZAN]);
    let [with, without] = [Command::new(BARTIZAN), emulated]
        .map(|mut command| json_lines(command.arg("eval").arg(&hard_set)));
    assert_eq!(with[0]["rows"], 702);
    assert_eq!(with, without);
}
