//! "This was not an attack", and the report on monitor mode.

use serde_json::json;

use crate::rig::*;

const JSON: &str = "Content-Type: application/json";
const SQL: &str = "' OR 1=1 -- ";

#[test]
fn one_command_lets_the_request_and_its_like_pass_and_one_undoes_it() {
    let application = Application::start();
    let firewall = Firewall::before(&application, "");
    let save = |path, body: serde_json::Value| post(path, JSON, body.to_string());
    let original = save("/snippets/17", json!({ "files": [{ "code": XSS }, { "code": SQL }] }));
    let refusal = firewall.ask(&original);
    firewall.ask(save("/snippets/18", json!({ "files": [{ "code": XSS }] })));
    firewall.ask(save("/comments", json!({ "files": [{ "code": XSS }] })));
    firewall.stored(3);

    let shown = firewall.run(&["exclusions", "add", refusal.event_id(), "--dry-run"]);
    let proposed = "Exclude sqli, xss in body:files[*].code of POST /snippets/{id}\n";
    assert!(shown.starts_with(proposed) && shown.contains("covers: 2\n"), "{shown}");
    assert_eq!(firewall.run(&["exclusions"]), "");

    firewall.run(&["exclusions", "add", refusal.event_id()]);
    firewall.run(&["exclusions", "add", refusal.event_id()]);
    firewall.wait_for_status(&original, 200);
    firewall.reload("sensitivity = 'normal'");
    assert_eq!(
        firewall.status(save("/snippets/9", json!({ "files": [1, 2, { "code": XSS }] }))),
        200
    );
    assert_eq!(firewall.status(save("/snippets/9", json!({ "title": XSS }))), 403);
    assert_eq!(firewall.status(save("/comments", json!({ "files": [{ "code": XSS }] }))), 403);
    // A model that learned from it would pass the same script in every other field.
    assert_eq!(firewall.run(&["feedback"]), "");

    let [stored] = firewall.json(&["exclusions", "--json"]).try_into().unwrap();
    firewall.run(&["exclusions", "remove", stored["id"].as_str().unwrap()]);
    firewall.wait_for_status(&original, 403);
}

#[test]
fn a_rule_that_is_wrong_or_hides_everything_is_refused() {
    let application = Application::start();
    let firewall = Firewall::before(&application, "");
    let refusal = firewall.ask(get(&format!("/files/a%00b/c{XSS_QUERY}"), ""));
    let odd = refusal.event_id();
    firewall.stored(1);
    for (flags, why) in [
        (&["--method", "GET"][..], "every attack"),
        (&["--route", "posts"], "starts with a slash"),
        (&["--class", "sql"], "is not a class"),
        (&["0123456789abcdef"], "no stored event"),
        (&[], "name an event"),
        (&["--route", "/posts", "--site", "shop"], "no site \"shop\", only default"),
        (&[odd], "NUL"),
        (&[odd, "--every-route", "--field", "query:other"], "does not cover"),
        (&["--route", "a\x1b[2J"], "/a\\u{1b}[2J"),
    ] {
        let output = firewall.attempt(&[&["exclusions", "add"], flags].concat());
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains(why), "{output:?}");
    }
    assert_eq!(firewall.run(&["exclusions"]), "");
    firewall.run(&["exclusions", "add", odd, "--route", "/files/**", "--every-class"]);
    firewall.wait_for_status(&get("/files/a%00b/c?q=%27+OR+1%3D1+--+", ""), 200);
}

#[test]
fn the_report_tells_a_shared_false_alarm_from_a_probe() {
    let application = Application::start();
    let firewall =
        Firewall::before(&application, "mode = 'monitor'\ntrusted_proxies = '127.0.0.1'");
    for number in 1..=4 {
        let author = format!("{JSON}\nX-Forwarded-For: 192.0.2.{number}");
        firewall.ask(post(
            &format!("/pages/{number}"),
            &author,
            json!({ "html": XSS }).to_string(),
        ));
        let (path, prober) = (["/a", "/b", "/c", "/d"][number - 1], "X-Forwarded-For: 203.0.113.5");
        firewall.ask(get(&format!("{path}{XSS_QUERY}"), prober));
        firewall.ask(get(path, &format!("{prober}\nX-Widget: {XSS}")));
    }
    firewall.stored(12);

    let groups = firewall.json(&["report", "--json"]);
    let keys = ["routes", "fields", "clients", "accepted", "likely_false_alarm"];
    let summary = |at: usize| json!(keys.map(|key| &groups[at][key]));
    assert_eq!(summary(0), json!([["/pages/{id}"], ["body:html"], 4, 4, true]));
    assert_eq!(summary(1), json!([[], ["header:x-widget"], 1, 4, false]));
    assert_eq!(groups.len(), 6);

    firewall.run(&["exclusions", "add", groups[0]["example"]["id"].as_str().unwrap()]);
    assert!(firewall.run(&["report"]).contains("Groups shown: 5, of which 0 look like"));
}

#[test]
fn the_report_joins_slugs_names_other_refusals_and_heeds_the_file() {
    const TRIAL: &str = "mode = 'monitor'\ntrusted_proxies = '127.0.0.1'\nlimits.body = 200";
    let application = Application::start();
    let firewall = Firewall::before(&application, TRIAL);
    let comment = |client, slug: &str| {
        form(client, &format!("/blog/{slug}/comment/"), &format!("text={XSS}"))
    };
    for (client, slug) in (1..).zip(["first-post", "on-scripts", "spring-sale"]) {
        firewall.ask(comment(client, slug));
    }
    for client in [4, 5] {
        firewall.ask(form(client, "/admin/blog/post/add/", &format!("html={XSS}")));
    }
    firewall.ask(form(5, "/upload", &"a".repeat(300)));
    firewall.ask(get(&format!("/a/../b{XSS_QUERY}"), ""));
    let events = firewall.stored(7);

    let groups = firewall.json(&["report", "--json"]);
    let summary =
        groups.iter().map(|it| [&it["example"]["reason"], &it["routes"], &it["requests"]]);
    assert_eq!(
        json!(Vec::from_iter(summary)),
        json!([
            ["over_limit", null, 1],
            ["attack", ["/blog/{name}/comment"], 3],
            ["attack", ["/admin/blog/post/add"], 2],
            ["attack", null, 1]
        ])
    );
    let id = groups[1]["example"]["id"].as_str().unwrap();
    assert!(
        firewall.run(&["report"]).contains(&format!("add {id} --route '/blog/{{name}}/comment'"))
    );

    firewall.reload(&format!("{TRIAL}\npreset = 'django-admin'"));
    assert!(firewall.run(&["report"]).contains("blocked: 7, of which 2 are now excluded"));
    let edit = events.iter().find(|event| event["field"] == "body:html").unwrap();
    let explained = firewall.admin(&format!("/events/{}", edit["id"].as_str().unwrap())).text();
    assert!(explained.contains("a preset in the configuration file"));
    let review = firewall.admin("/review").text();
    assert!(review.contains("Over a limit") && !review.contains("/admin/blog"), "{review}");

    let action = review.split('"').find(|part| part.contains("/exclude?")).unwrap();
    assert_eq!(firewall.click(&action.replace("&#38;", "&").replace("&amp;", "&")), 303);
    assert_eq!(firewall.json(&["report", "--json"]).len(), 2);
    firewall.reload("");
    assert_eq!(firewall.status(comment(6, "another")), 200);
}
