//! The figures of docs/behaviour.md, on real logs and exploits, and the challenge in a real browser.

use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use base64::Engine;
use serde_json::Value;

use super::browser::Browser;
use super::django;
use super::program::{Program, folder, recipe};
use crate::rig::*;

/// nginx names it as the client of every request.
const ADDRESS: &str = "203.0.113.7";

fn data(name: &str) -> PathBuf {
    Path::new(&std::env::var_os("BARTIZAN_DATA").expect("it names the data folder")).join(name)
}

fn log(name: &str) -> Vec<String> {
    let (file, mut bytes) = (data(&format!("logs/{name}-access.log.gz")), Vec::new());
    flate2::read::GzDecoder::new(std::fs::File::open(file).unwrap())
        .read_to_end(&mut bytes)
        .unwrap();
    String::from_utf8_lossy(&bytes).lines().map(str::to_owned).collect()
}

fn hostile(lines: &[String]) -> Vec<Value> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, lines.join("\n")).unwrap();
    let mut scan = Command::new(env!("CARGO_BIN_EXE_bartizan"));
    let output = scan.args(["scan", "--clients", "--json"]).arg(file.path()).output().unwrap();
    assert!(matches!(output.status.code(), Some(0 | 1)), "{output:?}");
    serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect()
}

fn sent_by<'l>(lines: &'l [String], client: &Value) -> impl Iterator<Item = &'l String> {
    let start = format!("{} ", client["client"].as_str().unwrap());
    lines.iter().filter(move |line| line.starts_with(&start))
}

#[test]
#[ignore = "outside suite: needs the data folder"]
fn wordpress_guesses_are_stopped_and_its_own_job_is_not() {
    let (lines, mut stopped) = (log("wordpress"), 0);
    let is_guess = |line: &str| line.contains("\"POST /") && line.contains("/xmlrpc.php");
    for client in hostile(&lines) {
        assert!(sent_by(&lines, &client).all(|line| !line.contains("\"WordPress/")), "{client}");
        // Any of its other requests may have been among those stopped.
        let others = sent_by(&lines, &client).skip(client["before"].as_u64().unwrap() as usize);
        let others = others.filter(|line| !is_guess(line)).count() as u64;
        stopped += client["stopped"].as_u64().unwrap().saturating_sub(others);
    }
    let guesses = lines.iter().filter(|line| is_guess(line)).count() as u64;
    println!("{stopped} of {guesses} guesses stopped");
    assert!(guesses == 1513 && stopped * 10 >= guesses * 9);
}

#[test]
#[ignore = "outside suite: needs the data folder"]
fn a_blogs_readers_and_crawlers_are_left_alone() {
    let lines = log("blog");
    let hostile = hostile(&lines);
    println!("{hostile:?}");
    assert!(hostile.len() <= 3, "0.2% of its 1,753 clients");
    let mut sent = hostile.iter().flat_map(|client| sent_by(&lines, client));
    assert!(sent.all(|line| !line.contains("bot") && !line.contains("spider")));
}

#[test]
#[ignore = "outside suite: needs the data folder"]
fn a_scanner_is_stopped_early_without_its_user_agent() {
    let without_agent = |line: &String| Some(format!("{}\" \"-\"", line.rsplit_once("\" \"")?.0));
    let lines = log("scanner");
    let lines = Vec::from_iter(lines.iter().filter_map(without_agent));
    // The file is not in order of time, so its first lines are another sample.
    for sample in [&lines[..], &lines[..50]] {
        let [scanner] = hostile(sample).try_into().unwrap();
        println!("{scanner}");
        assert!(scanner["behaviour"] == "scanning" && scanner["before"].as_u64().unwrap() < 50);
    }
}

#[test]
#[ignore = "outside suite: needs the data folder"]
fn one_address_gets_few_exploits_through() {
    let firewall = Firewall::before(&Application::start(), "trusted_proxies = '127.0.0.1'");
    let rows = zstd::decode_all(std::fs::File::open(data("exploits/validate.jsonl.zst")).unwrap());
    let mut is_stopped = HashMap::new();
    for row in serde_json::Deserializer::from_slice(&rows.unwrap()).into_iter::<Value>() {
        let row = row.unwrap();
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let body =
            base64::engine::general_purpose::STANDARD.decode(text(&row["body_base64"])).unwrap();
        let mut head = format!("{} {} HTTP/1.1\r\n", text(&row["method"]), text(&row["target"]));
        for header in row["headers"].as_array().unwrap() {
            let (name, value) = (text(&header[0]).to_lowercase(), text(&header[1]));
            if !["content-length", "transfer-encoding"].contains(&&*name) {
                head += &format!("{name}: {value}\r\n");
            }
        }
        head += &format!("X-Forwarded-For: {ADDRESS}\r\nContent-Length: {}\r\n\r\n", body.len());
        let status = firewall.status([head.as_bytes(), &body].concat());
        *is_stopped.entry(text(&row["exploit"])).or_default() |= status != 200;
    }
    let through = is_stopped.values().filter(|is_stopped: &&bool| !**is_stopped).count();
    println!("{through} of {} exploits got through", is_stopped.len());
    assert!(is_stopped.len() > 260 && through * 100 <= is_stopped.len() * 3);
}

/// Starts nginx with a recipe, and returns its port.
fn front(folder: &Path, name: &str, firewall: &Firewall, application: u16) -> (Program, u16) {
    let port = free_port();
    let servers = recipe(name, port, firewall.port, application);
    let servers = servers.replace("$proxy_add_x_forwarded_for", ADDRESS);
    (Program::nginx(folder, &servers, port), port)
}

/// How many of 40 guesses Django gets to check.
fn guess(port: u16) -> usize {
    let token = "a".repeat(32);
    let headers =
        format!("Cookie: csrftoken={token}\nContent-Type: application/x-www-form-urlencoded");
    let answers = (0..40).map(|turn| {
        let body = format!("csrfmiddlewaretoken={token}&username=owner&password=guess{turn}");
        Client::to(port).ask(post("/admin/login/", &headers, body))
    });
    let checked = answers.filter(|answer| {
        assert!(answer.status() == 200 || answer.header("retry-after").is_some(), "{answer:?}");
        answer.status() == 200
    });
    checked.count()
}

#[test]
#[ignore = "outside suite: needs Django, nginx and Chromium"]
fn a_script_gets_few_tries_while_a_browser_at_its_address_signs_in() {
    let folder = folder();
    let (_site, application) = django::start(folder.path());
    let browser = Browser::start(&folder.path().join("profile"));
    let config = format!("upstream = '127.0.0.1:{application}'\ntrusted_proxies = '127.0.0.1'");
    let fill_in = |port: u16| {
        browser.open(&format!("http://127.0.0.1:{port}/admin/login/?next=/admin/"));
        browser.fill("#id_username", "owner");
        browser.fill("#id_password", django::PASSWORD);
    };

    // The form is open before the guessing begins, so it is the POST that meets the challenge.
    let firewall = Firewall::start(&[], &config);
    let (_nginx, port) = front(folder.path(), "nginx-inline.conf", &firewall, application);
    fill_in(port);
    assert_eq!(guess(port), 8);
    browser.click("[type=submit]");
    assert!(browser.text("#user-tools").to_lowercase().contains("owner"));
    assert_eq!(guess(port), 0);
    browser.click("#user-tools a[href*=logout]");
    browser.find("#content a[href='/admin/']");

    // Another firewall has another key, so now it is the form's page that does.
    let firewall = Firewall::start(&["--forward-auth", "nginx"], &config);
    let (_nginx, port) = front(folder.path(), "nginx-forward-auth.conf", &firewall, application);
    assert_eq!(guess(port), 8);
    fill_in(port);
    browser.click("[type=submit]");
    browser.find("#user-tools");

    // A form from another origin is never sent again as if it were the site's own.
    let firewall = Firewall::start(&[], &format!("{config}\n[[deny]]\naction = 'challenge'"));
    let (_nginx, other) = front(folder.path(), "nginx-inline.conf", &firewall, application);
    let send = "const form = document.body.appendChild(document.createElement('form'));
        form.method = 'post'; form.action = arguments[0]; form.submit()";
    browser.run(send, &format!("http://127.0.0.1:{other}/api/reviews"));
    wait_for("the check", || browser.text("#resend").contains("Go back").then_some(()));
}
