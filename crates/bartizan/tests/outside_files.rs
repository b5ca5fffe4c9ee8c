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

#[test]
#[ignore = "outside suite: needs the data folder"]
fn the_one_attack_in_each_servers_sample_is_found() {
    let output = run("scan --json logs/formats");
    let found = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let found: Vec<_> = found.map(Result::unwrap).collect();
    assert!(output.stderr.starts_with(b"Scanned 21 requests: 7 attacks"), "{output:?}");
    for one in found {
        assert_eq!([&one["client"], &one["field"]], ["192.0.2.2", "query:q"], "{one}");
        assert!(one["time"].as_str().unwrap().starts_with("2026-03-04T10:00:01"), "{one}");
    }
}

#[test]
#[ignore = "outside suite: needs the data folder"]
fn crowdsecs_patches_stop_their_own_exploits_and_no_browsing() {
    // The patches alone must do it.
    let config = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&config, "[[exclude]]\nfields = ['path', 'query', 'header', 'cookie', 'body']")
        .unwrap();
    let config = config.path().display();
    let output =
        run(&format!("scan --json --config {config} --rules rules rules/requests.jsonl.zst"));
    let found = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let rules = found.filter_map(|it| it.unwrap()["rule"].as_str().map(str::to_owned));
    assert!(std::collections::BTreeSet::from_iter(rules).len() >= 83, "{output:?}");
    assert_eq!(String::from_utf8_lossy(&output.stderr).matches("skipped").count(), 1);

    let output = run("scan --json --rules rules validate/browsing.jsonl.zst");
    let mut found = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let is_patched = found.any(|it| it.unwrap()["rule"].is_string());
    assert!(output.status.code() < Some(2) && !is_patched, "{output:?}");
}
