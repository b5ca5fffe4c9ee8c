use std::fmt::Write;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

const WORDS: [&str; 7] = ["parcel", "came", "late", "thanks", "green", "table", "soon"];

fn run(folder: impl AsRef<Path>, args: &str) -> Output {
    Command::new(env!("CARGO_BIN_EXE_bartizan"))
        .current_dir(folder)
        .args(args.split(' '))
        .output()
        .unwrap()
}

fn json(folder: &TempDir, args: &str) -> Value {
    let output = run(folder, args);
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{args}: {output:?}"))
}

fn error(folder: &TempDir, args: &str) -> String {
    let output = run(folder, args);
    assert_eq!(output.status.code(), Some(2), "{args}: {output:?}");
    String::from_utf8(output.stderr).unwrap()
}

fn table(rows: usize, [harmless, xss, sqli]: [&str; 3]) -> String {
    let mut table = "text,label\n".to_owned();
    for n in 0..rows {
        let [a, b, c] = [n, n / 7, n / 49].map(|index| WORDS[index % 7]);
        writeln!(table, "{a} {b} {c},{harmless}").unwrap();
        match n % 2 {
            0 => writeln!(table, "<script>alert({n})</script>,{xss}").unwrap(),
            _ => writeln!(table, "{n}' union select {a} from users --,{sqli}").unwrap(),
        }
    }
    table
}

fn folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("named.csv"), table(200, ["normal", "XSS", "sqli"])).unwrap();
    std::fs::write(folder.path().join("binary.csv"), table(200, ["0", "1", "1"])).unwrap();
    folder
}

#[test]
fn each_architecture_trains_and_then_works_in_eval_and_scan() {
    let folder = folder();
    let log = ["/?q=green+table", "/?q=%3Cscript%3Ealert(9)%3C/script%3E"].map(|target| {
        format!("192.0.2.1 - - [02/Jan/2025:10:00:00 +0000] \"GET {target} HTTP/1.1\" 200 5 \"-\" \"Mozilla/5.0 (X11)\"\n")
    });
    std::fs::write(folder.path().join("access.log"), log.concat()).unwrap();
    for arch in ["text-cnn", "bilstm", "tiny-bert"] {
        let trained = json(
            &folder,
            &format!("train named.csv --arch {arch} --out m --epochs 3 --no-audit --json"),
        );
        assert_eq!(
            trained["validation"]["confusion"]["labels"],
            serde_json::json!(["benign", "sqli", "xss"])
        );
        assert_eq!(trained["history"]["epochs"].as_array().unwrap().len(), 3);
        assert!(
            json(&folder, "eval named.csv --model m --json")["accuracy"].as_f64().unwrap() > 0.98,
            "{arch}"
        );
        let found = json(&folder, "scan access.log --model m --json");
        assert_eq!(
            (&found["line"], &found["class"], &found["field"]),
            (&2.into(), &"xss".into(), &"query:q".into())
        );
    }
}

/// With a copy of a small BERT in `bert`.
fn folder_with_bert() -> TempDir {
    let folder = folder();
    let small = Path::new(env!("CARGO_MANIFEST_DIR")).join("../detect/tests/pretrained/small");
    std::fs::create_dir(folder.path().join("bert")).unwrap();
    for name in ["config.json", "model.safetensors", "vocab.txt"] {
        std::fs::copy(small.join(name), folder.path().join("bert").join(name)).unwrap();
    }
    folder
}

#[test]
fn a_model_from_a_pretrained_bert_stands_alone() {
    let folder = folder_with_bert();
    json(&folder, "train named.csv --arch tiny-bert --pretrained bert --out m --no-audit --json");
    std::fs::remove_dir_all(folder.path().join("bert")).unwrap();
    assert!(json(&folder, "eval named.csv --model m --json")["accuracy"].as_f64().unwrap() > 0.98);
}

#[test]
fn a_wrong_bert_folder_says_what_is_wrong() {
    for (name, [from, to], cause) in [
        ("config.json", ["\"bert\"", "\"roberta\""], "only \"bert\" is supported"),
        ("config.json", ["heads\": 3", "heads\": 0"], "that the heads divide"),
        ("config.json", ["layers\": 3", "layers\": 4"], "lacks encoder.layer.3"),
        ("config.json", ["size\": 20", "size\": 24"], "intermediate.dense.weight is not"),
        ("vocab.txt", ["[CLS]", "cls"], "lacks [CLS]"),
        ("vocab.txt", ["shop", "shop\nmore"], "word_embeddings.weight is not"),
        ("model.safetensors", ["", "version 1"], "Git LFS"),
    ] {
        let folder = folder_with_bert();
        let path = folder.path().join("bert").join(name);
        let text = std::fs::read_to_string(&path).unwrap_or_default();
        std::fs::write(path, text.replace(from, to)).unwrap();
        let said = error(&folder, "train named.csv --pretrained bert --out m");
        assert!(said.contains(cause), "{said}");
    }
    let onto_input = "train named.csv --pretrained bert --out bert/model.safetensors";
    assert!(error(&folder_with_bert(), onto_input).contains("one of the input files"));
}

#[test]
fn the_default_architecture_is_the_cascade() {
    let folder = folder();
    let trained =
        json(&folder, "train named.csv --out m --epochs 1 --validation 0.2 --no-audit --json");
    assert_eq!((&trained["rows"], &trained["validation"]["rows"]), (&320.into(), &80.into()));
    assert!(json(&folder, "eval named.csv --model m --json")["accuracy"].as_f64().unwrap() > 0.9);
}

#[test]
fn a_warm_start_keeps_what_the_earlier_cascade_knew() {
    let folder = folder();
    json(&folder, "train named.csv --out m --epochs 1 --warm-start built-in --no-audit --json");
    let hard_set = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/hard-set");
    let figures = json(&folder, &format!("eval {hard_set} --model m --json"));
    assert!(figures["recall"].as_f64().unwrap() > 0.85, "{}", figures["recall"]);
    let unaudited = run(&folder, "train named.csv --out n --warm-start m");
    assert!(String::from_utf8_lossy(&unaudited.stderr).contains("passed its audit"));
}

#[test]
fn a_dozen_rows_are_enough_to_learn_from() {
    let folder = folder();
    std::fs::write(folder.path().join("few.csv"), table(6, ["0", "1", "1"])).unwrap();
    assert!(run(&folder, "train few.csv --arch text-cnn --out m --no-audit").status.success());
    assert!(json(&folder, "eval binary.csv --model m --json")["accuracy"].as_f64().unwrap() > 0.95);
}

#[test]
fn the_same_seed_gives_the_same_file() {
    let folder = folder();
    let model = |seed| {
        run(
            &folder,
            &format!(
                "train binary.csv --arch text-cnn --out m --epochs 1 --no-audit --seed {seed}"
            ),
        );
        std::fs::read(folder.path().join("m")).unwrap()
    };
    assert!(model(1) == model(1) && model(1) != model(2));
}

#[test]
fn a_line_model_is_given_whole_lines() {
    let folder = folder();
    run(
        &folder,
        "train binary.csv --arch text-cnn --preset paper-000 --out m --epochs 5 --no-audit",
    );
    let request =
        "GET /a?b=1&q=%3Cscript%3Ealert(9)%3C/script%3E HTTP/1.1\r\nHost: example.com\r\n\r\n";
    std::fs::write(folder.path().join("raw.txt"), request).unwrap();
    assert_eq!(
        json(&folder, "scan raw.txt --model m --json")["evidence"],
        "/a?b=1&q=<script>alert(9)</script>"
    );
}

#[test]
fn mistakes_are_named_and_cost_nothing() {
    let folder = folder();
    std::fs::write(folder.path().join("one.csv"), table(20, ["1"; 3])).unwrap();
    std::fs::write(folder.path().join("m"), "an older model").unwrap();
    for (args, cause) in [
        ("one.csv --arch bilstm --out m", "no benign rows"),
        ("binary.csv --arch bilstm --out binary.csv", "one of the input files"),
        ("binary.csv --arch bilstm --out missing/m", "cannot write missing/m"),
        ("binary.csv --arch bilstm --out m --validation 1", "fraction from 0 to 0.5"),
        ("binary.csv --preset paper-000 --out m", "need --arch"),
        ("binary.csv --arch bilstm --pretrained . --out m", "for --arch tiny-bert"),
        ("binary.csv --pretrained missing --out m", "needs a folder that holds"),
        ("binary.csv --pretrained . --out m", "./config.json"),
    ] {
        assert!(error(&folder, &format!("train {args}")).contains(cause), "{args}");
    }
    assert_eq!(std::fs::read(folder.path().join("m")).unwrap(), b"an older model");
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 4);
}

#[test]
fn a_wrong_model_file_says_what_is_wrong() {
    let folder = folder();
    for (bytes, cause) in [
        (b"text,label".to_vec(), "damaged"),
        (bartizan_ml::ModelFile::new("site profile", 1, "").to_bytes(), "holds a site profile"),
        (
            bartizan_ml::ModelFile::new("request model", 99, "bilstm").to_bytes(),
            "format version 99",
        ),
    ] {
        std::fs::write(folder.path().join("m"), bytes).unwrap();
        assert!(error(&folder, "eval binary.csv --model m").contains(cause), "{cause}");
    }
}

#[test]
fn the_payload_study_writes_a_page_and_its_figures() {
    let folder = folder();
    assert!(
        error(&folder, "study payloads --data . --out report")
            .contains("holds no papers/XSS_dataset")
    );
    let rows = table(40, ["0", "1", "1"]);
    for (name, left_out) in
        [("XSS_dataset.csv", "union"), ("sqli.csv", "script"), ("payloadbox.csv", "script")]
    {
        let kept: Vec<_> = rows.lines().filter(|row| !row.contains(left_out)).collect();
        std::fs::write(folder.path().join(name), kept.join("\n")).unwrap();
    }
    let output = run(&folder, "study payloads --data . --out report --quick --traffic named.csv");
    assert!(output.status.success(), "{output:?}");
    let read = |name| std::fs::read_to_string(folder.path().join("report").join(name)).unwrap();
    let figures: Value = serde_json::from_str(&read("payloads.json")).unwrap();
    assert_eq!(figures["three_classes"]["test_rows"], 36);
    assert_eq!(figures["without_duplicates"]["test_rows"], 16);
    assert_eq!(figures["without_duplicates"]["repeated_test_rows"], 0);
    for model in figures["binary"]["models"].as_array().unwrap() {
        assert!(model["accuracy"].as_f64().unwrap() > 0.6, "{model}");
    }
    assert_eq!(figures["false_alarms"]["models"].as_array().unwrap().len(), 9);
    let page = read("payloads.html");
    assert_eq!(page.matches("<svg").count(), 9);
    assert!(!page.contains("src=") && !page.contains("href="));
}
