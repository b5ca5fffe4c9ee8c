//! Anomalies, enforcement, and learning from live traffic.

use std::fs;
use std::process::Command;

use serde_json::json;
use tempfile::TempDir;

use crate::rig::*;

const PROXIED: &str = "trusted_proxies = '127.0.0.1'";

/// With a profile from an access log, which names no host.
fn profiled(role: &[&str], config: &str) -> Firewall {
    let folder = TempDir::new().unwrap();
    let line = |client: u32, target: &str| {
        format!(
            "192.0.2.{client} - - [02/Jan/2027:10:00:00 +0000] \"GET {target} HTTP/1.1\" 200 5\n"
        )
    };
    let orders = (0..60).map(|client| line(client, &format!("/cart?price={}", 10 + client * 37)));
    let rare = (0..3).map(|client| line(client, "/rare?%3Cb%3E=1"));
    fs::write(folder.path().join("access.log"), String::from_iter(orders.chain(rare))).unwrap();
    let mut learn = Command::new(env!("CARGO_BIN_EXE_bartizan"));
    learn.args(["learn", "access.log", "--out", "site.profile"]).current_dir(&folder);
    assert!(learn.output().unwrap().status.success());
    let command = [&["serve", "--profile", "site.profile"], role].concat();
    Firewall::start_in(folder, &command, &format!("{PROXIED}\n{config}"))
}

#[test]
fn an_anomaly_is_explained_and_blocks_only_where_it_is_enforced() {
    let application = Application::start();
    let firewall = profiled(&["--upstream", &application.url()], "");
    let tampered = order(1, "free");
    assert_eq!((firewall.status(order(1, "120")), firewall.status(&tampered)), (200, 200));
    let event = &firewall.stored(1)[0];
    assert_eq!(
        json!([event["action"], event["class"], event["field"]]),
        json!(["passed", "anomaly", "query:price"])
    );
    assert!(event["evidence"].as_str().unwrap().starts_with("price was always"), "{event}");
    assert!(
        !firewall.attempt(&["feedback", "benign", event["id"].as_str().unwrap()]).status.success()
    );

    for (route, why) in [("/rare", "not ready"), ("/none", "no such endpoint")] {
        let refusal = firewall.attempt(&["endpoints", "enforce", "GET", route]).stderr;
        assert!(String::from_utf8(refusal).unwrap().contains(why));
    }
    assert_eq!(firewall.click("/endpoints/set/enforce?site=&method=GET&route=/rare"), 400);
    firewall.run(&["endpoints", "enforce", "get", "/cart/"]);
    firewall.wait_for_status(&tampered, 403);
    assert_eq!(firewall.event_of(&firewall.ask(&tampered))["reason"], "anomaly");
    assert_eq!(firewall.status(order(1, "120")), 200);
    let page = firewall.admin("/endpoints").text();
    assert!(page.contains(">Enforced<") && page.contains("2 to 4 digits"), "{page}");
    assert!(page.contains("query:&#60;b&#62;") && !page.contains(":<b>"), "{page}");

    firewall.reload(&format!("{PROXIED}\nmode = 'monitor'"));
    assert_eq!(firewall.status(&tampered), 200);
    firewall.reload(PROXIED);
    assert_eq!(firewall.status(&tampered), 403);
    assert_eq!(firewall.click("/endpoints/set/record?site=&method=GET&route=/cart"), 303);
    firewall.wait_for_status(&tampered, 200);
    assert!(firewall.reload("learn = true").contains("remove one of them"));
}

#[test]
fn an_anomaly_keeps_no_secret_that_stood_as_a_name() {
    let application = Application::start();
    let firewall = Firewall::before(&application, "");
    let line = |client| {
        format!(
            "192.0.2.{client} - - [02/Jan/2027:10:00:00 +0000] \"GET /cart?a=1 HTTP/1.1\" 200 5\n"
        )
    };
    fs::write(firewall.path("access.log"), String::from_iter((0..250).map(line))).unwrap();
    let mut learn = Command::new(env!("CARGO_BIN_EXE_bartizan"));
    learn.args(["learn", "access.log", "--out", "site.profile"]).current_dir(firewall.path(""));
    assert!(learn.output().unwrap().status.success());
    firewall.reload("profile = 'site.profile'");

    firewall.ask(get("/cart?a=1&pwd%3Dhunter2", ""));
    let event = &firewall.stored(1)[0];
    assert_eq!(event["field"], "query:pwd=*******");
    assert!(!(event.to_string() + &firewall.log()).contains("hunter2"), "{event}");
}

#[test]
fn a_release_is_one_proposal_and_relearning_keeps_what_was_enforced() {
    let (application, hook) = (Application::start(), Application::start());
    let alerts = format!("[alerts]\nwebhook = '{}'", hook.url());
    let firewall = profiled(&["--upstream", &application.url()], &alerts);
    firewall.shop(0..40, "EUR");
    firewall.stored(7);
    assert_eq!(wait_for("the alert", || alert_kinds(&hook).pop()), "release");
    assert!(firewall.admin("/endpoints").text().contains("seems to have a new release"));

    firewall.run(&["endpoints", "enforce", "--all"]);
    firewall.run(&["endpoints", "dismiss"]);
    firewall.wait_for_status(&order(1, "EUR47"), 403);
    firewall.shop(0..40, "EUR");
    assert_eq!(firewall.status(order(1, "EUR47")), 403);

    firewall.run(&["endpoints", "relearn"]);
    wait_for("learning", || {
        firewall.admin("/endpoints").text().contains(">Learning<").then_some(())
    });
    firewall.shop(0..40, "EUR");
    firewall.wait_until_learned(80);
    let tenfold = order(1, &"EUR47".repeat(30));
    firewall.wait_for_status(&tenfold, 403);
    firewall.reload(PROXIED);
    assert_eq!((firewall.status(order(1, "EUR47")), firewall.status(&tenfold)), (200, 403));
    let listed = firewall.run(&["endpoints"]);
    assert!(
        listed.starts_with("enforced") && listed.contains("GET /cart  shop.example\n"),
        "{listed}"
    );

    firewall.run(&["endpoints", "reset"]);
    wait_for("the file", || {
        firewall.admin("/endpoints").text().contains("site.profile").then_some(())
    });
}

#[test]
fn learning_resumes_after_a_restart_and_leaves_out_what_the_site_refused() {
    let application = Application::answering(|request, peer| {
        let missing = "HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n";
        peer.send(if request.head.contains("price=x") { missing } else { Application::OK });
        true
    });
    let data = TempDir::new().unwrap();
    let config = format!("{PROXIED}\ndatabase = 'sqlite:{}/db'", data.path().display());
    let start = || Firewall::start(&["--upstream", &application.url(), "--learn"], &config);
    let mut first = start();
    first.shop(0..20, "");
    first.shop(0..20, "x");
    first.signal("TERM");
    first.process.wait().unwrap();

    let second = start();
    second.shop(20..40, "");
    assert_eq!(second.wait_until_learned(80), 80);
    second.run(&["endpoints", "enforce", "GET", "/cart"]);
    second.wait_for_status(&order(1, "x47"), 403);
}

#[test]
fn a_field_that_is_meant_for_code_is_excluded_with_one_click() {
    let application = Application::start();
    let firewall = Firewall::before(&application, &format!("{PROXIED}\nlearn = true"));
    let code = |client| form(client, "/editor", &format!("sql=%27+OR+{client}%3D{client}+--+"));
    for client in 0..12 {
        assert_eq!(firewall.status(form(client % 6, "/editor", "sql=tables")), 200);
        assert_eq!(firewall.status(code(client)), 403);
    }
    let action = wait_for("the proposal", || {
        let page = firewall.admin("/endpoints").text();
        let query = page.split_once("/endpoints/adopt")?.1.split_once('"')?.0;
        Some(format!("/endpoints/adopt{}", query.replace("&#38;", "&").replace("&amp;", "&")))
    });
    assert_eq!(firewall.click(&action), 303);
    firewall.wait_for_status(&code(1), 200);
    assert_eq!(firewall.status(form(1, "/editor", "title=%27+OR+1%3D1+--+")), 403);
    assert!(!firewall.admin("/endpoints").text().contains("/endpoints/adopt"));
}

#[test]
fn forward_auth_enforces_too() {
    let firewall = profiled(&["--forward-auth", "nginx"], "");
    let ask =
        |price| get("/", &format!("X-Original-Method: GET\nX-Original-URI: /cart?price={price}"));
    firewall.run(&["endpoints", "enforce", "--all"]);
    firewall.wait_for_status(&ask("free"), 403);
    assert_eq!(firewall.status(ask("120")), 200);
}

#[test]
fn two_weak_signals_block_by_default_and_odd_values_pass() {
    let application = Application::start();
    let firewall = Firewall::before(&application, PROXIED);
    let ask = |client: u32, price: &str, file: &str| {
        let [price, file] = [price, file].map(|it| percent_encoded(it.as_bytes()));
        let body = format!("price={price}&file={file}&password=tea{client}&city=%D0%AF&tag=a%3Db");
        form(client, &format!("/orders/{client}"), &body)
    };
    assert_eq!(firewall.status(ask(1, "42 or 1", "a.pdf")), 200);
    let refusal = wait_for("a profile", || {
        (2..32).for_each(|it| {
            _ = firewall.ask(ask(it, &(it * 37).to_string(), &format!("plan-{it}.pdf")))
        });
        Some(firewall.ask(ask(1, "42 or 1", "a.pdf"))).filter(|answer| answer.status() == 403)
    });
    let event = firewall.event_of(&refusal);
    assert_eq!(
        [&event["reason"], &event["class"], &event["field"]],
        ["attack", "sqli", "body:price"]
    );
    let both =
        "42 or 1 reads as sqli, and price was always 2 to 4 digits; this has letters and spaces";
    assert_eq!(event["evidence"], both);

    assert_eq!(firewall.status(ask(40, "42", "a.pdf|w")), 403);
    assert_eq!(firewall.status(form(41, "/orders/7%20or%201", "price=42")), 403);
    assert_eq!(firewall.status(form(42, "/orders/7?price=42+or+1", "file=a.pdf")), 403);
    for odd in ["undefined", "12,13", "7)", "Tom's plan (2).pdf", "Q&A.pdf"] {
        assert_eq!(firewall.status(ask(43, odd, odd)), 200, "{odd}");
    }

    // A password, a field of Cyrillic words, a token in place of a number, and more pairs.
    let token = "price=qLoxZk3%2BTn8vRw2YhB5a%3D.1720602050";
    for body in ["password=tea%7Cw", "city=5+or+6", token, "tag=a%3Db%3Bsize%3Dnot+set"] {
        assert_eq!(firewall.status(form(43, "/orders/7", body)), 200, "{body}");
    }
    firewall.run(&["sites", "monitor", "default"]);
    let listed = firewall.run(&["endpoints"]);
    assert!(listed.contains("  records  an injection") && !listed.contains("  blocks"), "{listed}");
    firewall.run(&["sites", "block", "default"]);
    firewall.run(&["endpoints", "relearn"]);
    assert!(firewall.run(&["endpoints"]).contains("  blocks   an injection"));

    let id = refusal.event_id();
    wait_for("the event", || {
        firewall.attempt(&["exclusions", "add", id]).status.success().then_some(())
    });
    firewall.wait_for_status(&ask(44, "42 or 1", "a.pdf"), 200);
    assert!(!firewall.attempt(&["feedback", "attack", id]).status.success());
}

#[test]
fn learning_says_why_it_has_nothing_and_can_be_turned_off() {
    let application = Application::start();
    let firewall = Firewall::before(&application, "");
    firewall.shop(0..40, "");
    wait_for("the reason", || {
        let listed = String::from_utf8(firewall.attempt(&["endpoints"]).stdout).unwrap();
        (listed.contains("all came from one client") && listed.contains("trusted_proxies"))
            .then_some(())
    });
    assert!(firewall.admin("/endpoints").text().contains(">Learning<"));
    firewall.reload("learn = false");
    assert!(!firewall.admin("/endpoints").text().contains(">Learning<"));
}

#[test]
fn anomalies_are_not_learned_and_count_towards_a_release_across_fits() {
    let application = Application::start();
    let firewall = Firewall::before(&application, PROXIED);
    firewall.shop(0..60, "");
    let mut learned = firewall.wait_until_learned(120);
    firewall.run(&["endpoints", "enforce", "--all"]);
    firewall.wait_for_status(&order(100, "-1"), 403);
    let mut fit = || {
        firewall.shop(0..1, "");
        learned = firewall.wait_until_learned(learned + 2);
        learned
    };

    (101..104).for_each(|client| assert_eq!(firewall.status(order(client, "-1")), 403));
    assert_eq!(fit(), 122);
    let statuses = Vec::from_iter((104..110).map(|client| firewall.status(order(client, "-1"))));
    assert_eq!(statuses, [403, 403, 403, 200, 200, 200]);

    wait_for("the proposal", || {
        firewall.attempt(&["endpoints", "dismiss"]).status.success().then_some(())
    });
    assert_eq!(fit(), 124);
    firewall.wait_for_status(&order(110, "-1"), 403);
    assert!(firewall.run(&["endpoints"]).contains("  blocks   a negative number in query:price\n"));
}

#[test]
fn an_unknown_path_is_a_release_only_if_the_site_serves_it() {
    let application = Application::answering(|request, peer| {
        let missing = "HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n";
        peer.send(if request.head.contains("/wp-login") { missing } else { Application::OK });
        true
    });
    let firewall = Firewall::before(&application, PROXIED);
    firewall.shop(0..250, "");
    firewall.wait_until_learned(500);
    let visit = |path| {
        (0..10)
            .for_each(|it| _ = firewall.ask(get(path, &format!("X-Forwarded-For: 192.0.2.{it}"))));
    };
    wait_for("an anomaly", || {
        visit("/wp-login.php");
        firewall.run(&["events"]).contains("/wp-login.php was never seen").then_some(())
    });
    visit("/wp-login.php");
    visit("/offers");
    let proposal = wait_for("the proposal", || {
        Some(firewall.run(&["endpoints"]).split_once("A new release?")?.1.to_owned())
    });
    assert!(proposal.contains("/offers") && !proposal.contains("wp-login"), "{proposal}");
}

#[test]
fn a_learned_character_is_forgotten_with_one_command() {
    let application = Application::start();
    let firewall = Firewall::before(&application, PROXIED);
    firewall.shop(60..70, "-");
    firewall.shop(0..60, "");
    firewall.wait_until_learned(140);
    firewall.run(&["endpoints", "enforce", "GET /cart"]);
    assert_eq!(firewall.status(order(1, "-1")), 200);
    let forget = ["endpoints", "forget", "GET", "/cart", "price", "--character", "-"];
    firewall.run(&forget);
    firewall.wait_for_status(&order(1, "-1"), 403);
    assert_eq!(firewall.status(order(1, "120")), 200);
    let refusal = String::from_utf8(firewall.attempt(&forget).stderr).unwrap();
    assert!(refusal.contains("It has query:price (digits)"), "{refusal}");
}

#[test]
fn feedback_refuses_text_that_is_not_what_was_sent() {
    let application = Application::start();
    let firewall = Firewall::before(&application, "");
    let padding = "We saw this in the log, and wonder what it means. ".repeat(10);
    let message = percent_encoded(format!("{padding}{XSS} {padding}").as_bytes());
    let ids = [
        form(1, "/contact", &format!("message={message}")),
        get("/", &format!("Cookie: note=hello{XSS}")),
        get(XSS_QUERY.replace('?', "/?").as_str(), ""),
    ]
    .map(|request| firewall.ask(request).event_id().to_owned());
    firewall.stored(3);
    for (id, why) in ids.iter().zip(["only an excerpt", "parts masked"]) {
        let refusal =
            String::from_utf8(firewall.attempt(&["feedback", "benign", id]).stderr).unwrap();
        assert!(refusal.contains(why) && refusal.contains("--value"), "{refusal}");
    }
    firewall.run(&["feedback", "attack", &ids[0]]);
    firewall.run(&["feedback", "benign", &ids[2]]);
    assert_eq!(firewall.json(&["feedback"])[0]["value"], XSS);
}
