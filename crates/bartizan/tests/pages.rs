//! The page commands, on saved pages. Fetching is tested in the `watch` crate.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

const SHOP: &str =
    "<title>Tea House</title><h1>Tea House</h1><p>We sell green tea from small farms.</p>";
const DEFACED: &str = "<h1>Hacked by Zer0Fox \x1b[2J</h1><p>Your security is low</p>";

/// The exit status, and standard output followed by standard error.
fn run(folder: &Path, arguments: &str) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_bartizan"));
    let output = command.current_dir(folder).args(arguments.split(' ')).output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

fn first_line((_, output): (i32, String)) -> Value {
    serde_json::from_str(output.lines().next().unwrap()).unwrap_or_else(|_| panic!("{output}"))
}

#[test]
fn a_saved_page_is_judged_with_its_passages_as_text() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    std::fs::write(folder.join("shop.html"), SHOP).unwrap();
    let utf16: Vec<u8> =
        format!("\u{feff}{DEFACED}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    std::fs::write(folder.join("bad.html"), utf16).unwrap();
    assert_eq!(run(folder, "judge shop.html").0, 0);
    let (status, output) = run(folder, "judge bad.html");
    assert!(
        status == 1 && output.contains("Hacked by Zer0Fox") && !output.contains('\x1b'),
        "{output}"
    );
    let (status, output) = run(folder, "judge missing.html");
    assert!(status == 2 && output.contains("no such file"), "{output}");
    assert_eq!(
        first_line(run(folder, "eval --benign shop.html --attack bad.html --json"))["f1"],
        1.0
    );
}

#[test]
fn a_watched_page_has_history_and_can_be_accepted() {
    let folder = tempfile::tempdir().unwrap();
    let run = |arguments: &str| run(folder.path(), &format!("{arguments} --data-dir data"));
    for (html, status, state) in [(SHOP, 0, "ok"), ("", 1, "unreachable"), (DEFACED, 1, "defaced")]
    {
        std::fs::write(folder.path().join("page.html"), html).unwrap();
        let checked = run("watch page.html --once --json");
        assert_eq!(
            (checked.0, first_line(checked.clone())["state"].as_str()),
            (status, Some(state))
        );
    }
    assert_eq!(first_line(run("pages --json"))["state"], "defaced");
    assert_eq!(run("pages history page.html --json").1.lines().count(), 3);
    let (_, diff) = run("pages diff page.html");
    assert!(diff.contains("- Tea House\n") && diff.contains("+ Your security is low\n"), "{diff}");
    assert_eq!(run("pages accept page.html 9").0, 2);
    assert_eq!(run("pages accept page.html 2").0, 2, "an empty answer is no page");
    assert_eq!(run("pages accept page.html").0, 0);
    assert_eq!(run("watch page.html --once").0, 0);

    let skimming = format!("{DEFACED}<script src=//evil.example/a.js></script>");
    std::fs::write(folder.path().join("page.html"), skimming).unwrap();
    assert_eq!(run("watch page.html --once").0, 1);
    assert!(run("pages diff page.html").1.contains("! new script //evil.example/a.js"));
}

#[test]
fn the_cnn_learns_page_rows_and_is_no_request_model() {
    let folder = tempfile::tempdir().unwrap();
    let row = |at: usize| {
        let (label, html) = [("normal", SHOP), ("defaced", DEFACED)][at % 2];
        json!({"label": label, "html": format!("{html}{at}")}).to_string() + "\r\n"
    };
    std::fs::write(
        folder.path().join("rows.jsonl"),
        (0..16).map(row).collect::<String>() + "{broken\n",
    )
    .unwrap();
    assert_eq!(run(folder.path(), "train rows.jsonl --arch page-cnn --epochs 20 --out cnn").0, 0);
    let scored = run(folder.path(), "eval rows.jsonl --model cnn --json");
    assert!(scored.1.contains("line 17"), "{}", scored.1);
    assert_eq!(first_line(scored)["accuracy"], 1.0);
    assert!(run(folder.path(), "scan rows.jsonl --model cnn").1.contains("holds a page model"));
}

#[test]
fn only_pages_are_measured_as_pages() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let rows = json!([{"label": "normal", "html": SHOP}, {"label": "Defaced.", "html": DEFACED}]);
    std::fs::create_dir(folder.join("bad")).unwrap();
    for (name, text) in [
        ("bad/index.html", DEFACED),
        ("bad/logo.png", "PNG"),
        ("index.php", SHOP),
        ("rows.json", &format!("{rows:#}")),
    ] {
        std::fs::write(folder.join(name), text).unwrap();
    }
    for data in ["--attack bad --benign index.php", "rows.json"] {
        let figures = first_line(run(folder, &format!("eval --json {data}")));
        assert_eq!((&figures["rows"], &figures["accuracy"]), (&json!(2), &json!(1.0)), "{data}");
    }
    assert!(run(folder, "eval --attack rows.json").1.contains("without --benign or --attack"));
}
