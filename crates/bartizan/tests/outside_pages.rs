//! The page model keeps its accuracy, histories raise no alarm, and Chromium renders.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use bartizan_pages::{Baseline, Page, PageModel, State};
use serde_json::Value;

fn data() -> PathBuf {
    std::env::var_os("BARTIZAN_DATA").expect("BARTIZAN_DATA names the data folder").into()
}

fn run(folder: &Path, arguments: &str) -> Value {
    let mut command = Command::new(env!("CARGO_BIN_EXE_bartizan"));
    let output = command.current_dir(folder).args(arguments.split_whitespace()).output().unwrap();
    assert_ne!(output.status.code(), Some(2), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap_or_default()
}

fn assert_rates(figures: &Value, recall: f64, false_alarms: f64) {
    let rate = |name: &str| figures[name].as_f64().unwrap();
    assert!(rate("recall") >= recall && rate("false_positive_rate") <= false_alarms, "{figures}");
}

#[test]
#[ignore = "outside suite: needs the data folder"]
fn the_page_model_and_its_recipe_keep_their_accuracy() {
    assert_rates(&run(&data(), "eval pages/pages.jsonl.zst --json"), 0.99, 0.001);
    let folder = tempfile::tempdir().unwrap();
    let train = format!(
        "train pages/pages.jsonl.zst pages/extracted-text.jsonl.zst --arch page-text --json \
         --benign train/text-multilingual.jsonl.zst --benign train/text-stackoverflow-titles.jsonl.zst \
         --benign train/text-names-addresses.jsonl.zst \
         --validation 0.25 --out {}",
        folder.path().join("model").display()
    );
    assert_rates(&run(&data(), &train)["validation"], 0.985, 0.003);
}

#[test]
#[ignore = "outside suite: needs the data folder"]
fn real_histories_are_never_defaced_and_seldom_tampered() {
    let versions =
        bartizan_corpus::read_versions(&data().join("pages/histories.jsonl.zst")).unwrap();
    let (mut changed, mut tampered) = (0, 0);
    for history in versions.chunk_by(|a, b| a.page == b.page) {
        let mut baseline = Baseline::default();
        for version in history {
            let page = Page::parse(&version.html);
            let verdict = baseline.judge(&PageModel::embedded(), &page, 200, "site.example");
            let is_mistaken = matches!(verdict.state(), State::Defaced | State::Unreachable);
            assert!(!is_mistaken, "{} {}: {verdict:?}", version.page, version.version);
            tampered += usize::from(verdict.state() == State::Tampered);
            changed += usize::from(verdict.state() == State::Changed);
            baseline.learn(&page, "");
        }
    }
    assert!(changed * 20 <= versions.len() && tampered <= 11, "{changed} {tampered}");
}

#[test]
#[ignore = "outside suite: needs Chromium"]
fn a_page_that_a_script_builds_is_rendered_with_a_screenshot() {
    const SHELL: &str = "<title>App</title><div id=root></div><script src=/app.js></script>";
    const SCRIPT: &str = "root.append(['Hacked', 'by', 'Zer0Fox'].join(' '))";
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let serve = |mut client: std::net::TcpStream| {
        let mut request = [0; 4096];
        let length = client.read(&mut request)?;
        let is_script = request[..length].starts_with(b"GET /app.js");
        let (kind, body) = if is_script { ("javascript", SCRIPT) } else { ("html", SHELL) };
        write!(
            client,
            "HTTP/1.1 200 OK\r\nContent-Type: text/{kind}\r\nConnection: close\r\n\r\n{body}"
        )
    };
    std::thread::spawn(move || {
        listener
            .incoming()
            .flatten()
            .for_each(|client| drop(std::thread::spawn(move || serve(client))));
    });
    let folder = tempfile::tempdir().unwrap();
    let run = |arguments: &str| run(folder.path(), arguments);
    assert_eq!(run(&format!("judge {url} --json"))["state"], "ok");
    // Chromium has no sandbox for root, and this page is our own.
    let browser = "--browser chromium --browser-arg --no-sandbox";
    assert_eq!(
        run(&format!("watch {url} --once --json --data-dir . {browser}"))["state"],
        "defaced"
    );
    run(&format!("pages screenshot {url} --out page.png --data-dir ."));
    assert!(std::fs::read(folder.path().join("page.png")).unwrap().starts_with(b"\x89PNG"));
}
