//! The public data sets load as they are, with the counts that their publishers give.

use std::process::{Command, Output};

use serde_json::Value;

fn run(args: &str) -> Output {
    let data = std::env::var_os("BARTIZAN_DATA").expect("BARTIZAN_DATA names the data folder");
    Command::new(env!("CARGO_BIN_EXE_bartizan"))
        .current_dir(data)
        .args(args.split(' '))
        .output()
        .unwrap()
}

#[test]
#[ignore = "outside suite: needs the data folder"]
fn the_papers_files_load_whole() {
    for (data, rows, attacks) in [
        ("papers/sqli.csv", 4200, 1128),
        ("papers/XSS_dataset.csv", 13_686, 7373),
        ("papers/payloadbox.jsonl.zst", 1817, 1817),
        ("papers/allnewv2.jsonl.zst", 23_744, 10_507),
        ("papers/online.jsonl.zst", 15_328, 4997),
        ("--benign papers/csic2010/normalTrafficTest.txt.gz", 36_000, 0),
        ("--attack papers/csic2010/anomalousTrafficTest.txt.gz", 25_065, 25_065),
    ] {
        let output = run(&format!("eval --json {data}"));
        assert!(output.stderr.is_empty(), "{output:?}");
        let figures: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!([&figures["rows"], &figures["attacks"]], [rows, attacks], "{data}");
    }
}

#[test]
#[ignore = "outside suite: needs the data folder"]
fn every_line_of_a_real_log_is_read() {
    let output = run("scan --summary logs/blog-access.log.gz");
    assert!(
        output.stdout.starts_with(b"Scanned 10000 requests") && output.stderr.is_empty(),
        "{output:?}"
    );
}
