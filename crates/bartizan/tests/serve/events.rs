//! What is stored about a request, and what never is.

use std::fs;

use serde_json::json;
use tempfile::TempDir;

use crate::rig::*;

const FORM: &str = "Content-Type: application/x-www-form-urlencoded";

#[test]
fn a_block_is_found_by_its_id_after_the_process_is_killed() {
    let application = Application::start();
    let mut firewall = Firewall::before(&application, "");
    let refusal = firewall.ask(get("/books/17?q=PHNjcmlwdD5hbGVydCgxKTwvc2NyaXB0Pg%3D%3D", ""));
    firewall.stored(1);
    firewall.process.kill().unwrap();
    firewall.process.wait().unwrap();

    let [event] = firewall.json(&["events", refusal.event_id(), "--json"]).try_into().unwrap();
    let keys = ["action", "client", "class", "field", "evidence", "decoding", "status", "path"];
    assert_eq!(
        json!(keys.map(|key| &event[key])),
        json!(["blocked", "127.0.0.1", "xss", "query:q", XSS, ["base64"], 403, "/books/17"])
    );
    let count = |flags: &[&str]| firewall.json(&[&["events", "--json"], flags].concat()).len();
    assert_eq!(count(&["--class", "XSS", "--since", "1h", "--search", "ALERT("]), 1);
    assert_eq!(count(&["--endpoint", "GET /books/{id}", "--client", "127.0.0.1"]), 1);
    assert_eq!(count(&["--endpoint", "get /books/9/"]), 1);
    assert_eq!(firewall.attempt(&["events", "--class", "sql"]).status.code(), Some(2));
    assert!(firewall.run(&["events", refusal.event_id()]).contains("decoded from: base64"));
    assert_eq!(count(&["--search", "%"]) + count(&["--until", "2020-01-01"]), 0);
}

#[test]
fn a_passed_request_has_the_applications_status() {
    let application = Application::answering(|_, peer| {
        peer.send("HTTP/1.1 500 Oops\r\nContent-Length: 0\r\n\r\n");
        true
    });
    let firewall = Firewall::before(&application, "mode = 'monitor'");
    firewall.ask(get(&format!("/{XSS_QUERY}"), ""));
    let event = &firewall.stored(1)[0];
    assert_eq!((&event["action"], &event["status"]), (&json!("passed"), &json!(500)));
}

#[test]
fn no_secret_reaches_the_store_or_the_log() {
    let application = Application::start();
    let firewall = Firewall::before(&application, "");
    let secrets = ["hunter2", "4111111111111111", "ghp_16C7e42F292c6912E7710c8383", "annsvisit"];
    let [password, card, token, cookie] = secrets;
    for request in [
        post("/login", FORM, format!("user=ann&password={password}{XSS}")),
        post("/login", FORM, format!("user={XSS}&password={password}")),
        post("/pay", FORM, format!("note={card} {XSS} {token}")),
        get(&format!("/reset/{token}{XSS_QUERY}&key={password}"), ""),
        get("/", &format!("Cookie: visit={cookie}{XSS}")),
    ] {
        assert_eq!(firewall.status(request), 403);
    }
    let events = firewall.stored(5);
    let evidence = json!(Vec::from_iter(events.iter().map(|event| &event["evidence"]))).to_string();
    assert!(evidence.contains(&format!("*********{XSS}")) && evidence.contains("[masked]"));
    for name in ["log", "bartizan.db", "bartizan.db-wal"] {
        let content = String::from_utf8_lossy(&fs::read(firewall.path(name)).unwrap()).into_owned();
        assert_eq!(secrets.iter().find(|secret| content.contains(*secret)), None, "{name}");
    }
}

#[test]
fn attack_text_stays_text_in_terminals_and_spreadsheets() {
    let application = Application::start();
    let firewall = Firewall::before(&application, "");
    firewall.ask(get("/?q=%3D1%1b%5b2J%0a%e2%80%ae%3Cscript%3Ealert(1)%3C/script%3E", ""));
    assert!(firewall.stored(1)[0]["evidence"].as_str().unwrap().starts_with("=1\x1b"));
    for (flags, lines) in
        [(&["events"][..], 1), (&["events", "--json"], 1), (&["events", "--csv"], 2)]
    {
        let output = firewall.run(flags);
        assert!(
            !output.contains(['\x1b', '\u{202e}']) && output.lines().count() == lines,
            "{output}"
        );
    }
    assert!(firewall.run(&["events", "--csv"]).contains(",\"'=1"));
}

#[test]
fn a_flood_becomes_a_count_and_pushes_out_only_its_own_events() {
    let application = Application::start();
    let config = "trusted_proxies = '127.0.0.1'\nevents = { most = 300 }\n[[deny]]\nroute = '/x'";
    let firewall = Firewall::before(&application, config);
    let mut connection = firewall.client();
    let mut from = |client| connection.ask(get("/x", &format!("X-Forwarded-For: {client}")));
    let other = from("192.0.2.1");
    // Enough to pass the rate even if a new minute starts halfway.
    (0..2600).for_each(|_| assert_eq!(from("198.51.100.7").status(), 403));

    wait_for("a count in a store within its bounds", || {
        let events = firewall.json(&["events", "--json"]);
        let is_counted = events.iter().any(|event| event["reason"] == "flood");
        (is_counted && events.len() <= 306).then_some(())
    });
    assert!(firewall.run(&["events", other.event_id()]).contains("192.0.2.1"));
    wait_for("every block in the totals", || {
        firewall.admin("/").text().contains("<b id=\"blocked\">2,601</b>").then_some(())
    });
}

#[test]
fn a_damaged_database_does_not_stop_the_firewall() {
    let (application, folder) = (Application::start(), TempDir::new().unwrap());
    fs::write(folder.path().join("bartizan.db"), "x".repeat(5000)).unwrap();
    let firewall = Firewall::start_in(folder, &["serve", "--upstream", &application.url()], "");
    assert_eq!(firewall.status(get(&format!("/{XSS_QUERY}"), "")), 403);
    assert_eq!(firewall.status(get("/", "")), 200);
    firewall.line("events cannot be stored");

    fs::remove_file(firewall.path("bartizan.db")).unwrap();
    firewall.line("events are stored again");
    firewall.stored(1);
}

#[test]
fn servers_that_start_together_share_one_database() {
    let (application, folder) = (Application::start(), TempDir::new().unwrap());
    let config = format!(
        "database = 'sqlite:{}/shared.db'\nban = {{ attacks = 1, within = '1m', duration = '1h' }}",
        folder.path().display()
    );
    let firewalls = std::thread::scope(|scope| {
        let starts = [(); 4].map(|()| scope.spawn(|| Firewall::before(&application, &config)));
        starts.map(|start| start.join().unwrap())
    });
    assert!(firewalls.iter().all(|firewall| !firewall.log().contains("warning")));

    assert_eq!(firewalls[0].status(get(&format!("/{XSS_QUERY}"), "")), 403);
    firewalls.iter().for_each(|firewall| firewall.wait_for_status(&get("/", ""), 403));
    firewalls[1].run(&["bans", "lift", "127.0.0.1"]);
    firewalls.iter().for_each(|firewall| firewall.wait_for_status(&get("/", ""), 200));
}
