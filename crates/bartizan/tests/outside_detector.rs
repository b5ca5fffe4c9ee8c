//! The embedded model keeps its measured accuracy, on any processor.

use std::collections::HashSet;
use std::path::PathBuf;
use std::process::Command;

use bartizan_detect::Detector;
use bartizan_request::{Field, Limits};
use serde_json::Value;

const BARTIZAN: &str = env!("CARGO_BIN_EXE_bartizan");

fn data(name: &str) -> PathBuf {
    let data = std::env::var_os("BARTIZAN_DATA").expect("BARTIZAN_DATA names the data folder");
    PathBuf::from(data).join(name)
}

fn json_lines(command: &mut Command) -> Vec<Value> {
    let output = command.arg("--json").output().unwrap();
    assert!(!output.stdout.is_empty(), "{output:?}");
    serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect()
}

#[test]
#[ignore = "outside suite: needs the data folder"]
fn the_model_cards_figures_hold() {
    let figures = &json_lines(Command::new(BARTIZAN).arg("eval").arg(data("validate")))[0];
    for (source, most_false_alarms) in [
        ("browsing", 1),
        ("api-calls", 0),
        ("text-stackoverflow-titles", 0),
        ("text-github-markdown", 0),
        ("reported-false-alarms", 0),
        ("nemesida", 0),
    ] {
        let false_alarms = figures["sources"][source]["false_alarms"].as_u64().unwrap();
        assert!(false_alarms <= most_false_alarms, "{source}: {false_alarms}");
    }
    assert!(figures["recall"].as_f64().unwrap() >= 0.98, "{}", figures["recall"]);
    let classes = figures["classes"].as_object().unwrap().iter();
    for (class, of_class) in classes.filter(|(class, of)| *class != "benign" && of["rows"] != 0) {
        assert!(of_class["flagged"].as_f64().unwrap() >= 0.8, "{class}: {of_class}");
    }
}

#[test]
#[ignore = "outside suite: needs the data folder"]
fn published_exploits_and_reported_cases_are_judged_as_the_model_card_says() {
    let figures =
        &json_lines(Command::new(BARTIZAN).arg("eval").arg(data("reports/requests.jsonl")))[0];
    assert_eq!([&figures["missed"], &figures["false_alarms"]], [0, 0]);

    let (exploits, misses) =
        (data("exploits/validate.jsonl.zst"), tempfile::NamedTempFile::new().unwrap());
    json_lines(
        Command::new(BARTIZAN).arg("eval").arg(&exploits).arg("--misses").arg(misses.path()),
    );
    let rows = |bytes: &[u8]| {
        Vec::from_iter(
            serde_json::Deserializer::from_slice(bytes).into_iter::<Value>().map(Result::unwrap),
        )
    };
    let missed = rows(&std::fs::read(misses.path()).unwrap());
    let missed: HashSet<_> = missed.iter().map(|row| row["line"].as_u64().unwrap()).collect();
    // An exploit is stopped if any of its requests is.
    let requests = rows(&zstd::decode_all(std::fs::File::open(exploits).unwrap()).unwrap());
    let stopped = requests.iter().zip(1..).filter(|(_, line)| !missed.contains(line));
    let stopped: HashSet<_> = stopped.map(|(row, _)| row["exploit"].as_str().unwrap()).collect();
    assert!(stopped.len() >= 187, "{} of 267", stopped.len());
}

#[test]
#[ignore = "outside suite: needs the data folder"]
fn a_gzipped_access_log_passes_on_a_lower_work_limit_than_the_default() {
    let (detector, log) =
        (Detector::embedded(), std::fs::read(data("logs/blog-access.log.gz")).unwrap());
    let sink = &mut |field: &Field<'_>| {
        detector.examine(field, Detector::THRESHOLD, &mut |hit| panic!("{hit:?}"))
    };
    let headers = [("content-type", &b"text/plain"[..]), ("content-encoding", b"gzip")];
    let mut reader = detector.reader(Limits { work: 3, ..Limits::default() });
    reader.head(b"/", headers.into_iter(), sink).unwrap();
    reader.body(&log, sink).and_then(|()| reader.finish(sink)).unwrap();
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
