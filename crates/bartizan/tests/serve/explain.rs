//! `explain` says what `serve` does.

use serde_json::Value;

use crate::rig::*;

fn explain(firewall: &Firewall, words: &[&str]) -> (Option<i32>, Value) {
    let output = firewall.attempt(&[&["explain", "--json"], words].concat());
    (output.status.code(), serde_json::from_slice(&output.stdout).unwrap())
}

fn field<'a>(explanation: &'a Value, label: &str) -> &'a Value {
    let mut fields = explanation["fields"].as_array().unwrap().iter();
    fields.rfind(|field| field["field"] == label && field["is_name"] == false).unwrap()
}

#[test]
fn its_verdict_is_that_of_serve_and_it_sends_and_stores_nothing() {
    let application = Application::start();
    let config = format!(
        "upstream = '{}'\n[[exclude]]\nroute = '/editor'\n[[deny]]\nname = 'old'\nroute = '/xmlrpc.php'",
        application.url()
    );
    let firewall = Firewall::start(&[], &config);
    firewall.run(&["exclusions", "add", "--route", "/stored"]);
    let targets =
        ["/", "/editor", "/stored", "/editor/../"].map(|path| format!("{path}{XSS_QUERY}"));
    let targets =
        [&targets[..], &["/xmlrpc.php", "/.git/HEAD", "/?q=tea"].map(String::from)].concat();
    let explained = Vec::from_iter(
        targets.iter().map(|it| explain(&firewall, &[&format!("shop.example{it}")])),
    );
    assert!(application.seen().is_empty() && firewall.json(&["events", "--json"]).is_empty());

    firewall.wait_for_status(&get(&targets[2], ""), 200);
    for (target, (exit, explanation)) in targets.iter().zip(&explained) {
        let status = firewall.status(get(target, ""));
        assert_eq!(explanation["status"].as_u64().unwrap_or(200), u64::from(status), "{target}");
        assert_eq!(*exit, Some((status == 403).into()));
    }
    let origin = |at: usize| field(&explained[at].1, "query:q")["excluded_by"].as_str();
    assert_eq!([origin(0), origin(1)], [None, Some("bartizan.toml, line 2")]);
    assert!(origin(2).unwrap().starts_with("the stored exclusion"));
    assert!(explained[4].1["events"].to_string().contains("old"));
    let said = firewall.attempt(&["explain", "/xmlrpc.php"]).stdout;
    assert!(String::from_utf8_lossy(&said).contains("by the rule old"));
    assert_eq!(field(&explained[6].1, "query:q")["text"], "tea");
}

#[test]
fn it_reads_a_curl_command_and_a_value_and_knows_monitor_mode() {
    let firewall = Firewall::before(&Application::start(), "mode = 'monitor'");
    let curl = r#"curl 'https://shop.example/a' --json '{"a": {"b": "PHNjcmlwdD5hbGVydCgxKTwvc2NyaXB0Pg=="}}'"#;
    let (exit, explanation) = explain(&firewall, &[curl]);
    assert_eq!((exit, &explanation["status"]), (Some(1), &Value::Null));
    assert_eq!(explanation["events"][0]["outcome"], "monitored");
    let found =
        explanation["fields"].as_array().unwrap().iter().find(|it| it["text"] == XSS).unwrap();
    assert_eq!(
        [&found["field"], &found["class"], &found["decoding"][0]],
        ["body:a.b", "xss", "base64"]
    );

    let said =
        firewall.attempt(&["explain", "--mode", "block", "--value", "' OR 1=1 -- \x1b[2J"]).stdout;
    let said = String::from_utf8(said).unwrap();
    assert!(
        said.contains("sqli in query:q") && said.contains("answers 403") && !said.contains('\x1b'),
        "{said}"
    );
}

#[test]
fn a_pasted_http_request_is_not_taken_for_a_url() {
    let firewall = Firewall::before(&Application::start(), "");
    let output =
        firewall.attempt(&["explain", "POST / HTTP/1.1\r\nHost: shop.example\r\n\r\nq=tea"]);
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("neither a curl command nor a URL"));
}
