//! `bartizan eval`, through the real binary.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::{Value, json};

/// Two attacks caught, one of them under another class; one missed; one false alarm in four.
const TABLE: &str = "text,label\n<script>alert(1)</script>,xss\n<script>alert(2)</script>,sqli\n\
    plain,sqli\n<script>alert(3)</script>,benign\none,benign\ntwo,benign\nthree,benign\n";

fn eval(folder: &Path, args: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_bartizan"));
    command.current_dir(folder).arg("eval").args(args).output().unwrap()
}

fn figures(folder: &Path, args: &[&str]) -> Value {
    let output = eval(folder, &[args, &["--json"]].concat());
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

fn folder_with_table() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("rows.csv"), TABLE).unwrap();
    folder
}

#[test]
fn figures_match_a_worked_example() {
    let folder = folder_with_table();
    let all = figures(folder.path(), &["rows.csv"]);
    let rates = ["accuracy", "precision", "recall", "f1", "false_positive_rate"];
    for (name, expected) in
        rates.into_iter().zip([5.0 / 7.0, 2.0 / 3.0, 2.0 / 3.0, 2.0 / 3.0, 0.25])
    {
        assert!((all[name].as_f64().unwrap() - expected).abs() < 1e-9, "{name}");
    }
    let sqli = json!({"rows": 2, "flagged": 0.5, "precision": null, "recall": 0.0, "f1": 0.0});
    assert_eq!(all["classes"]["sqli"], sqli);
    assert_eq!(all["confusion"]["matrix"], json!([[3, 0, 1], [1, 0, 1], [0, 0, 1]]));

    let text = String::from_utf8(eval(folder.path(), &["rows.csv"]).stdout).unwrap();
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(words.contains("71.43% 66.67% 66.67% 66.67% 25.00%"), "{text}");
    assert!(words.ends_with("benign sqli xss benign 3 0 1 sqli 1 0 1 xss 0 0 1"), "{text}");
}

#[test]
fn unlabelled_files_are_measured_one_by_one() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("good.txt"), "one\ntwo\n").unwrap();
    fs::write(folder.path().join("bad.http"), "GET /?q=<script>alert(1)</script> HTTP/1.1\n")
        .unwrap();
    let all = figures(folder.path(), &["--benign", "good.txt", "--attack", "bad.http"]);
    assert_eq!((&all["accuracy"], &all["classes"]["attack"]["recall"]), (&json!(1.0), &json!(1.0)));
    assert_eq!(
        (&all["sources"]["good"]["rows"], &all["sources"]["good"]["recall"]),
        (&json!(2), &Value::Null)
    );
}

#[test]
fn misses_say_what_was_found_and_read_back_as_data() {
    let folder = folder_with_table();
    figures(folder.path(), &["rows.csv", "--misses", "misses.jsonl"]);
    let written = fs::read_to_string(folder.path().join("misses.jsonl")).unwrap();
    let misses: Vec<Value> =
        written.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let missed = json!({"source": "rows", "line": 4, "found": null, "label": "attack", "class": "sqli", "value": "plain"});
    assert_eq!((&misses[0], &misses[1]["found"]["class"]), (&missed, &json!("xss")));
    let again = figures(folder.path(), &["misses.jsonl"]);
    assert_eq!((&again["rows"], &again["accuracy"]), (&json!(2), &json!(0.0)));
}

#[test]
fn misses_never_overwrite_the_data() {
    let folder = folder_with_table();
    assert_eq!(eval(folder.path(), &[".", "--misses", "rows.csv"]).status.code(), Some(2));
    assert_eq!(fs::read_to_string(folder.path().join("rows.csv")).unwrap(), TABLE);
}

#[test]
fn the_hard_set_loads_whole_and_covers_each_class() {
    let all = figures(Path::new(env!("CARGO_MANIFEST_DIR")), &["tests/hard-set"]);
    for class in
        "sqli nosql ldap xpath xss traversal cmdi code ssti ssi xxe ssrf crlf deser".split(' ')
    {
        assert!(all["classes"][class]["rows"].as_u64() >= Some(10), "{class}");
    }
    assert!(all["classes"]["benign"]["rows"].as_u64() >= Some(400));
}

#[test]
fn a_class_for_every_row_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let rows: String = (0..300).map(|at| format!("a,1,kind {at}\n")).collect();
    fs::write(folder.path().join("rows.csv"), format!("text,label,type\n{rows}")).unwrap();
    let refusal = String::from_utf8(eval(folder.path(), &["rows.csv"]).stderr).unwrap();
    assert!(refusal.contains("names 300 classes"), "{refusal}");
}
