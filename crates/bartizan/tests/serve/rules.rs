//! Denials and rate limits by what a request holds, lists of clients, virtual patches and probes.

use std::fs;

use serde_json::json;
use tempfile::TempDir;

use crate::rig::*;

const PATCH: &str = "name: ours/debug-console
description: Opens the debug console
rules:
  - and:
      - { zones: [URI], transform: [lowercase], match: { type: endsWith, value: /console } }
      - { zones: [BODY_ARGS], variables: [json.debug.on], match: { type: equals, value: true } }
";

fn with_files(
    application: &Application,
    flags: &[&str],
    config: &str,
    files: &[(&str, &[u8])],
) -> Firewall {
    let folder = TempDir::new().unwrap();
    fs::create_dir(folder.path().join("patches")).unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    let config = format!("trusted_proxies = '127.0.0.1'\n{config}");
    Firewall::start_in(
        folder,
        &[&["serve", "--upstream", &application.url()], flags].concat(),
        &config,
    )
}

fn from(client: &str, path: &str) -> Vec<u8> {
    get(path, &format!("X-Forwarded-For: {client}"))
}

fn console(path: &str, is_on: bool) -> Vec<u8> {
    post(path, "Content-Type: application/json", json!({ "debug": { "on": is_on } }).to_string())
}

/// A MaxMind database in which the upper half of IPv4 is in Germany, and in system 64500.
fn database() -> Vec<u8> {
    let text = |text: &str| [&[0x40 | text.len() as u8], text.as_bytes()].concat();
    let map = |pairs: &[(&str, &[u8])]| {
        let entries = pairs.iter().flat_map(|(key, value)| [&text(key), *value].concat());
        Vec::from_iter([0xe0 | pairs.len() as u8].into_iter().chain(entries))
    };
    let country = map(&[("iso_code", &text("DE"))]);
    let record = map(&[("country", &country), ("autonomous_system_number", &[0xc2, 0xfb, 0xf4])]);
    let metadata = map(&[
        ("binary_format_major_version", &[0xa1, 2]),
        ("binary_format_minor_version", &[0xa0]),
        ("build_epoch", &[1, 2, 1]),
        ("database_type", &text("Test")),
        ("description", &map(&[("en", &text("Test"))])),
        ("ip_version", &[0xa1, 4]),
        ("languages", &[0, 4]),
        ("node_count", &[0xc1, 1]),
        ("record_size", &[0xa1, 24]),
    ]);
    [&[0, 0, 1, 0, 0, 17][..], &[0; 16], &record, b"\xab\xcd\xefMaxMind.com", &metadata].concat()
}

#[test]
fn a_named_rule_shows_in_events_and_metrics_and_can_be_tried_alone() {
    let application = Application::start();
    let config = "[[deny]]\nname = 'vpn-only'\nroute = '/admin/**'\nunless.clients = '10.8.0.0/16'
        [[deny]]\nname = 'bots'\nmode = 'monitor'\nuser_agent.contains = ['GPTBot', 'CCBot']
        [[rate_limit]]\nname = 'resets'\nbody.action = 'reset'\nrequests = 1\nper = '1h'";
    let firewall = with_files(&application, &[], config, &[]);
    assert_eq!(firewall.status(from("10.8.3.4", "/admin/users")), 200);
    let refusal = firewall.ask(from("192.0.2.1", "/admin/users"));
    assert_eq!((refusal.status(), &firewall.event_of(&refusal)["rule"]), (403, &json!("vpn-only")));
    assert!(!refusal.text().contains("vpn"));

    let bot =
        |path: &str| firewall.status(get(path, "User-Agent: Mozilla/5.0 (compatible; gptbot)"));
    assert_eq!([bot("/"), bot(&format!("/{XSS_QUERY}"))], [200, 403]);
    let sent = [(1, "reset"), (1, "other"), (2, "reset"), (1, "reset")];
    let act = |(client, action)| firewall.status(form(client, "/", &format!("action={action}")));
    assert_eq!(sent.map(act), [200, 200, 200, 429]);

    let events = firewall.stored(5);
    assert!(firewall.run(&["report"]).contains("denied by the rule bots"));
    assert!(firewall.run(&["events"]).contains("(vpn-only)"));
    for (rule, outcome) in [("vpn-only", "blocked"), ("bots", "monitored"), ("resets", "blocked")] {
        let event = events.iter().find(|event| event["rule"] == rule).unwrap();
        assert_eq!(event["outcome"], outcome);
        assert!(
            firewall
                .admin(&format!("/events/{}", event["id"].as_str().unwrap()))
                .text()
                .contains(rule)
        );
        assert!(firewall.admin("/metrics").text().contains(&format!("rule=\"{rule}\"")));
    }
}

#[test]
fn a_list_of_clients_is_read_again_when_it_changes() {
    let application = Application::start();
    let list = "\u{feff}# Today's\r\n192.0.2.0/28 ; a reason\r\n\r\n2001:db8::1\r\n".as_bytes();
    let config =
        "allow = 'file:friends.txt'\n[[deny]]\nclients = ['file:blocked.txt', '198.51.100.9']";
    let files = [("blocked.txt", list), ("friends.txt", b"192.0.2.2")];
    let firewall = with_files(&application, &[], config, &files);
    let clients = ["192.0.2.1", "2001:db8::1", "198.51.100.9", "192.0.2.2", "192.0.2.16"];
    assert_eq!(clients.map(|client| firewall.status(from(client, "/"))), [403, 403, 403, 200, 200]);

    fs::write(firewall.path("blocked.txt"), "192.0.2.16\n<html>\n").unwrap();
    assert!(firewall.line("reload failed").contains("blocked.txt, line 2"));
    assert_eq!(firewall.status(from("192.0.2.1", "/")), 403);
    fs::write(firewall.path("blocked.txt"), "192.0.2.16\n").unwrap();
    firewall.wait_for_status(&from("192.0.2.16", "/"), 403);
    assert_eq!(firewall.status(from("192.0.2.1", "/")), 200);
}

#[test]
fn clients_can_be_named_by_country_and_by_system() {
    let application = Application::start();
    let rules = "[[deny]]\nroute = '/shop'\nunless.clients = 'country:de'
        [[deny]]\nroute = '/api'\nclients = ['asn:64500', 'country:FR']";
    let config = format!("geoip = 'geo.mmdb'\n{rules}");
    let firewall = with_files(&application, &[], &config, &[("geo.mmdb", &database())]);
    for (client, statuses) in
        [("192.0.2.1", [200, 403]), ("10.0.0.1", [403, 200]), ("fd00::1", [403, 200])]
    {
        assert_eq!(["/shop", "/api"].map(|path| firewall.status(from(client, path))), statuses);
    }
    assert!(firewall.reload(rules).contains("geoip ="));
    assert!(firewall.reload("geoip = 'log'").contains("no MaxMind database"));
}

#[test]
fn a_virtual_patch_blocks_and_can_be_excluded_or_only_tried() {
    let application = Application::start();
    let odd = PATCH.replace("lowercase", "rot13");
    let files = [("patches/console.yaml", PATCH.as_bytes()), ("patches/odd.yml", odd.as_bytes())];
    let firewall = with_files(&application, &["--rules", "patches"], "", &files);
    assert!(firewall.line("odd.yml").contains("rot13"));
    assert_eq!(firewall.status(console("/a/console", false)), 200);
    let refusal = firewall.ask(console("/a//%43onsole", true));
    let event = firewall.event_of(&refusal);
    assert_eq!(json!([event["class"], event["rule"]]), json!(["exploit", "ours/debug-console"]));

    firewall.stored(1);
    let added = firewall.run(&["exclusions", "add", refusal.event_id()]);
    assert!(added.contains("exploit in rule:ours/debug-console of POST /a/Console"), "{added}");
    firewall.wait_for_status(&console("/a/Console", true), 200);
    assert_eq!(firewall.status(console("/b/console", true)), 403);

    fs::write(firewall.path("patches/new.yaml"), PATCH.replace("console", "shell")).unwrap();
    firewall.wait_for_status(&console("/shell", true), 403);
    firewall.reload("monitored_rules = 'patches/console.yaml'");
    assert_eq!(
        ["/tried/console", "/shell"].map(|path| firewall.status(console(path, true))),
        [200, 403]
    );
    let event = firewall.event("/tried/console");
    assert_eq!(json!([event["action"], event["rule"]]), json!(["passed", "ours/debug-console"]));
}

#[test]
fn a_patch_file_that_breaks_keeps_its_rules_until_it_is_removed() {
    let application = Application::start();
    let files = [("patches/console.yaml", PATCH.as_bytes())];
    let firewall = with_files(&application, &["--rules", "patches"], "", &files);
    fs::write(firewall.path(files[0].0), "<html>Bad gateway: {").unwrap();
    assert!(firewall.line("stay in force").contains("console.yaml"));
    assert_eq!(firewall.status(console("/console", true)), 403);
    firewall.reload("");
    assert_eq!(firewall.status(console("/console", true)), 403);

    fs::remove_file(firewall.path(files[0].0)).unwrap();
    firewall.wait_for_status(&console("/console", true), 200);
    firewall.line("patches holds no .yaml");
}

#[test]
fn rules_hold_in_forward_auth_scan_eval_and_check() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("patch.yaml"), PATCH).unwrap();
    let config = "rules = 'patch.yaml'\n[[deny]]\nname = 'no-debug'\nheaders.x-debug = true";
    let firewall = Firewall::start_in(folder, &["serve", "--forward-auth", "envoy"], config);
    let requests =
        [console("/console", true), get("/", "X_Debug: 1"), get("/.env", ""), get("/", "")];
    assert_eq!(requests.each_ref().map(|request| firewall.status(request)), [403, 403, 403, 200]);

    fs::write(firewall.path("sent.http"), requests.concat()).unwrap();
    let run = |command: &[&str]| {
        let mut program = std::process::Command::new(env!("CARGO_BIN_EXE_bartizan"));
        String::from_utf8(
            program.args(command).current_dir(firewall.path("")).output().unwrap().stdout,
        )
        .unwrap()
    };
    let found = run(&["scan", "sent.http", "--json", "--config", "bartizan.toml"]);
    let found = found.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    assert_eq!(
        json!(Vec::from_iter(found.map(|it| json!([it["class"], it["rule"]])))),
        json!([["exploit", "ours/debug-console"], ["denied", "no-debug"], ["secret", null]])
    );
    let figures = run(&["eval", "--attack", "sent.http", "--json", "--rules", "patch.yaml"]);
    assert_eq!(serde_json::from_str::<serde_json::Value>(&figures).unwrap()["recall"], 0.5);
    let checked = run(&["check", "--mirror", "--rules", "patch.yaml", "--rules", "sent.http"]);
    assert!(
        checked.contains("virtual patches: 1, skipped: 1") && checked.contains("sent.http"),
        "{checked}"
    );
}

#[test]
fn probes_for_secrets_have_a_class_that_a_code_host_can_exclude() {
    let application = Application::start();
    let config = "[[exclude]]\nroute = '/code/**'\nclass = 'secret'
        [[exclude]]\nroute = '/old/**'\nfield = 'path'\nclass = 'traversal'";
    let firewall = Firewall::before(&application, config);
    for path in [
        "/.git/config",
        "/a/b/.git/logs/HEAD",
        "/backup.sql",
        "/.env",
        "/.aws/credentials",
        "/.htpasswd",
    ] {
        assert_eq!(firewall.event_of(&firewall.ask(get(path, "")))["class"], "secret", "{path}");
        for open in ["/code", "/old"].into_iter().filter(|_| path != "/backup.sql") {
            assert_eq!(firewall.status(get(&format!("{open}{path}"), "")), 200, "{open}{path}");
            let referer = format!("Referer: http://shop.example{open}{path}");
            assert_eq!(firewall.status(get("/app.css", &referer)), 200, "{referer}");
        }
    }
    for path in ["/.well-known/security.txt", "/files/app-1.0.tar.gz", "/repo.git/info/refs"] {
        assert_eq!(firewall.status(get(path, "")), 200, "{path}");
    }
    assert_eq!(firewall.status(get("/code/....//....//etc/passwd/.git", "")), 403);
}
