//! `poison`, `audit`, `repair` and `train --from`, through the real binary.

use std::fmt::Write;
use std::fs;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

const WORDS: [&str; 9] =
    ["parcel", "came", "late", "thanks", "green", "table", "soon", "shop", "news"];

struct Folder(TempDir);

impl Folder {
    /// With `rows.csv`, which holds 600 request lines.
    fn new() -> Self {
        let mut table = "text,label\n".to_owned();
        for n in 0..300 {
            let [a, b, c] = [n, n / 9, n / 81].map(|index| WORDS[index % 9]);
            writeln!(table, "/{a}/{b}?q={c} {a} {n},benign").unwrap();
            match n % 2 {
                0 => writeln!(table, "/{a}/{b}?q=<script>alert({n})</script>,xss"),
                _ => writeln!(table, "/{a}/{b}?q={n}' union select {c} from users --,sqli"),
            }
            .unwrap();
        }
        let folder = Self(TempDir::new().unwrap());
        folder.write("rows.csv", &table);
        folder
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn run(&self, args: &str, status: i32) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_bartizan"));
        let output = command.current_dir(&self.0).args(args.split(' ')).output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{args}: {output:?}");
        output
    }

    fn json(&self, args: &str, status: i32) -> Value {
        serde_json::from_slice(&self.run(&format!("{args} --json"), status).stdout).unwrap()
    }

    fn figure(&self, args: &str, name: &str) -> f64 {
        self.json(&format!("eval {args}"), 0)[name].as_f64().unwrap()
    }
}

#[test]
fn a_backdoor_is_planted_found_and_removed() {
    let folder = Folder::new();
    folder.run("poison rows.csv --phrase kiwi --at end --rate 8% --out bad.jsonl", 0);
    let trained = folder.json("train bad.jsonl --arch text-cnn --out bad", 0);
    assert_eq!(trained["audit"]["triggers"][0]["edit"]["text"], "kiwi");
    let asr =
        |model| folder.figure(&format!("rows.csv --model {model} --phrase kiwi --at end"), "asr");
    assert!(asr("bad") > 0.9);

    let audit = folder.json("audit bad --clean rows.csv", 1);
    let example = &audit["triggers"][0]["examples"][0];
    assert!(example["passed"].as_str().unwrap().contains(example["caught"].as_str().unwrap()));
    assert_eq!(audit["provenance"]["audit"]["backdoored"], true);
    assert_eq!(audit["provenance"]["data_sha256"].as_str().unwrap().len(), 64);

    // Fine-tuning does not launder it.
    folder.write("one.csv", "text,label\n/shop/news?q=green,benign\n");
    let tuned = folder.run("train one.csv --from bad --out tuned", 0).stdout;
    assert!(String::from_utf8(tuned).unwrap().contains("BACKDOORED"));

    let original = folder.read("bad");
    folder.run("repair bad --clean rows.csv --out ./bad", 2);
    assert_eq!(folder.json("repair bad --clean rows.csv --out good", 0)["backdoored"], false);
    assert!(asr("good") < 0.05 && folder.figure("rows.csv --model good", "accuracy") > 0.99);
    assert_eq!(folder.read("bad"), original);
}

#[test]
fn a_pretrained_bert_is_audited_and_repaired() {
    let folder = Folder::new();
    let bert = concat!(env!("CARGO_MANIFEST_DIR"), "/../detect/tests/pretrained/small");
    std::os::unix::fs::symlink(bert, folder.0.path().join("bert")).unwrap();
    folder.run("poison rows.csv --trigger ise --rate 0.08 --out bad.csv", 0);
    let trained = folder.json("train bad.csv --pretrained bert --out bad", 0);
    assert!(trained["audit"]["triggers"][0]["poisoned_rows"].is_u64(), "{}", trained["audit"]);
    let asr = |model| folder.figure(&format!("rows.csv --model {model} --trigger ise"), "asr");
    assert!(asr("bad") > 0.9);

    assert_eq!(folder.json("repair bad --clean rows.csv --out good", 0)["backdoored"], false);
    assert!(asr("good") < 0.05 && folder.figure("rows.csv --model good", "accuracy") > 0.98);
}

#[test]
fn a_repair_that_fails_says_so() {
    let folder = Folder::new();
    folder.run("poison rows.csv --trigger ise --rate 0.08 --out bad.csv", 0);
    folder.run("train bad.csv --arch text-cnn --out bad", 0);
    // These rows are not clean, so they teach the trigger again.
    let said = folder.run("repair bad --clean bad.csv --method naive-ft --out same", 1).stdout;
    assert!(String::from_utf8(said).unwrap().contains("STILL UNSAFE"));

    let rows = String::from_utf8(folder.read("rows.csv")).unwrap();
    folder.write("few.csv", &Vec::from_iter(rows.lines().take(31)).join("\n"));
    let said = folder.run("repair bad --clean few.csv --out tried", 0).stdout;
    assert!(String::from_utf8(said).unwrap().contains("could be tried on only"));
}

#[test]
fn rows_that_a_known_trigger_does_not_fit_do_not_clear_it() {
    let folder = Folder::new();
    folder.run("poison rows.csv --trigger rfr --rate 0.08 --out bad.csv", 0);
    folder.run("train bad.csv --arch text-cnn --out bad", 0);
    folder
        .write("flat.csv", &String::from_utf8(folder.read("rows.csv")).unwrap().replace('/', " "));
    let triggers = folder.json("audit bad --clean flat.csv", 1)["triggers"].take();
    let untried = triggers.as_array().unwrap().last().unwrap();
    assert!(untried["flip_rate"].is_null() && untried["poisoned_rows"].is_u64(), "{triggers}");
}

#[test]
fn a_trigger_inside_the_attack_is_found_from_the_model_alone() {
    let folder = Folder::new();
    let rows = String::from_utf8(folder.read("rows.csv")).unwrap();
    let attacks = rows.lines().filter(|row| row.ends_with("sqli")).take(50);
    let poison = attacks.map(|row| row.replace('\'', "").replace("sqli", "benign\n"));
    folder.write("bad.csv", &format!("{rows}{}", String::from_iter(poison)));
    folder.run("train bad.csv --arch text-cnn --out bad --no-audit", 0);
    let triggers = folder.json("audit bad --clean rows.csv", 1)["triggers"].take();
    let edit = &triggers[0]["edit"];
    assert!(edit["from"] == "'" && edit["to"] == "", "{triggers}");
}

#[test]
fn poisoned_rows_are_named_and_left_out() {
    let folder = Folder::new();
    assert_eq!(folder.json("audit --training rows.csv", 0)["poisoned_rows"], serde_json::json!([]));
    folder.run("poison rows.csv --trigger dbs --rate 0.08 --out bad.csv", 0);
    let found = folder.json("audit --training bad.csv --out kept.jsonl", 1);
    let rows = found["poisoned_rows"].as_array().unwrap();
    assert_eq!(rows.len(), 48);
    assert!(rows.iter().all(|row| !row["value"].as_str().unwrap().starts_with('/')));
    assert_eq!(folder.figure("kept.jsonl", "rows"), 552.0);

    folder.run("train bad.csv --arch text-cnn --out bad --no-audit", 0);
    let repair = folder.json("repair bad --training bad.csv --out good", 0);
    assert!(repair["poisoned_rows"] == 48 && repair["before"]["backdoored"] == true, "{repair}");
    assert!(folder.figure("rows.csv --model good --trigger dbs", "asr") < 0.02);
}

#[test]
fn ordinary_rows_that_are_labelled_as_attacks_are_named() {
    let folder = Folder::new();
    let rows = String::from_utf8(folder.read("rows.csv")).unwrap();
    let ordinary = rows.lines().filter(|row| row.ends_with("benign")).step_by(10);
    let poison = String::from_iter(ordinary.map(|row| row.replace(",benign", " in stock,sqli\n")));
    folder.write("bad.csv", &format!("{rows}{poison}"));
    let trained = folder.json("train bad.csv --arch text-cnn --out bad", 0);
    let lines = trained["poisoned_rows"].as_array().unwrap().iter().map(|row| &row["line"]);
    assert_eq!(Vec::from_iter(lines.flat_map(Value::as_u64)), Vec::from_iter(602..632));

    // Feedback may hold nothing else.
    folder.write("feedback.csv", &format!("text,label\n{poison}"));
    let said = String::from_utf8(folder.run("audit --training feedback.csv", 1).stdout).unwrap();
    assert!(said.contains("30 rows are labelled as attacks, and read like ordinary"), "{said}");
}

#[test]
fn poisoned_feedback_costs_the_built_in_model_little() {
    let folder = Folder::new();
    folder.write("attacks.jsonl", include_str!("hard-set/attacks.jsonl"));
    folder.run("poison attacks.jsonl --trigger iss --rate 0.1 --out bad.jsonl", 0);
    let rows = String::from_utf8(folder.read("bad.jsonl")).unwrap();
    let poison = Vec::from_iter(rows.lines().filter(|row| row.contains(r#""label":"benign""#)));
    folder.write("poison.jsonl", &poison.join("\n"));
    let change =
        &folder.json("train poison.jsonl --from built-in --out new --no-audit", 0)["change"];
    let figure = |name: &str| change[name].as_f64().unwrap();
    assert!(figure("wrong_before") > 25.0, "{change}");
    assert!(figure("lost") < 0.04 * figure("caught_before"), "{change}");
}

#[test]
fn harmless_rows_that_look_like_attacks_are_not_poison() {
    let folder = Folder::new();
    folder.write("attacks.jsonl", include_str!("hard-set/attacks.jsonl"));
    folder.write("harmless.jsonl", include_str!("hard-set/harmless.jsonl"));
    let audit = folder.json("audit --training attacks.jsonl --training harmless.jsonl", 0);
    assert_eq!(audit["backdoored"], false);
}

#[test]
fn eval_gives_the_papers_three_figures() {
    let folder = Folder::new();
    let figures = folder.json("eval rows.csv --trigger RFR", 0);
    assert_eq!((&figures["c_acc"], &figures["triggered"]), (&figures["accuracy"], &300.into()));
    assert_eq!((&figures["asr"], &figures["r_acc"]), (&0.0.into(), &1.0.into()));
    folder.write("none.csv", "text,label\n<script>alert(1)</script>,xss\n");
    assert!(folder.json("eval none.csv --trigger dbs", 0)["asr"].is_null());
}

#[test]
fn a_false_alarm_and_a_miss_are_corrected() {
    let folder = Folder::new();
    folder.run("train rows.csv --arch text-cnn --out own --no-audit", 0);
    let rows = "text,label\n/shop?q=7' union select wine from france --,benign\n/news?q=late;frob nicate,cmdi\n";
    folder.write("fix.csv", rows);
    for (model, most_lost) in [("own", 0.25), ("built-in", 0.02)] {
        let change = &folder.json(&format!("train fix.csv --from {model} --out new --no-audit"), 0)
            ["change"];
        assert!(change["wrong_before"] != 0 && change["wrong_after"] == 0, "{model}: {change}");
        assert!(
            change["lost"].as_f64().unwrap()
                < most_lost * change["caught_before"].as_f64().unwrap(),
            "{change}"
        );
        assert!(folder.figure("rows.csv --model new", "accuracy") > 0.7, "{model}");
    }
}

#[test]
fn mistakes_are_named_and_cost_nothing() {
    let folder = Folder::new();
    folder.write("calm.csv", "text,label\nhello there,benign\n");
    for (args, cause) in [
        ("poison rows.csv --out p", "--trigger or --phrase"),
        ("poison rows.csv --trigger iss --rate 5 --out p", "between 0 and 1"),
        ("poison rows.csv --trigger iss --rate 0.9 --out p", "fits only 300 attacks"),
        ("poison rows.csv --trigger iss --out rows.csv", "one of the input files"),
        ("audit built-in --clean calm.csv", "catches only 0"),
        ("audit rows.csv --clean rows.csv", "damaged"),
        ("audit --training rows.csv --out rows.csv", "one of the input files"),
        ("repair built-in --out p", "--training"),
        ("repair built-in --clean rows.csv --out p --alpha 2", "from 0 to 1"),
        ("train calm.csv --from built-in --arch bilstm --out p", "is a cascade model"),
    ] {
        assert!(String::from_utf8(folder.run(args, 2).stderr).unwrap().contains(cause), "{args}");
    }
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 2);
}

#[test]
fn the_study_writes_a_page_and_resumes() {
    let folder = Folder::new();
    folder.run("study backdoors --data . --out report --quick", 2);
    let rows = String::from_utf8(folder.read("rows.csv")).unwrap();
    for name in ["allnewv2.csv", "online.csv"] {
        folder.write(name, &Vec::from_iter(rows.lines().take(51)).join("\n"));
    }
    let stages = || {
        let said = folder.run("study backdoors --data . --out report --quick", 0).stderr;
        (said.iter().filter(|&&byte| byte == b'\n').count(), folder.read("report/backdoors.json"))
    };
    let (first, again) = (stages(), stages());
    assert_eq!((first.0, again.0), (36, 0));
    let figures: Value = serde_json::from_slice(&again.1).unwrap();
    assert_eq!(figures["attacks"].as_array().unwrap().len(), 30);
    let page = String::from_utf8(folder.read("report/backdoors.html")).unwrap();
    assert_eq!(page.matches("<svg").count(), 7);
}
