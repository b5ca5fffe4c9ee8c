//! "This was not an attack", and the report on monitor mode.

use serde_json::json;

use crate::rig::*;

const JSON: &str = "Content-Type: application/json";
const FORM: &str = "Content-Type: application/x-www-form-urlencoded";
const SQL: &str = "' OR 1=1 -- ";
const UNION: &str = "' UNION SELECT user,password FROM users-- ";

fn encoded(text: &str) -> String {
    text.bytes().map(|byte| format!("%{byte:02X}")).collect()
}

/// Makes the exclusion that is proposed for a request, which then passes.
fn pardon(firewall: &Firewall, request: &[u8]) {
    let refusal = firewall.ask(request);
    wait_for("the event", || {
        firewall.attempt(&["exclusions", "add", refusal.event_id()]).status.success().then_some(())
    });
    firewall.wait_for_status(request, 200);
}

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
    let proposed = "Exclude sqli, xss in body:files[{id:int}].code of POST /snippets/{id:int}\n";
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
        (0..10).for_each(|_| _ = firewall.ask(get("/pages", &author)));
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

    let groups = wait_for("the histories", || {
        Some(firewall.json(&["report", "--json"])).filter(|groups| groups[0]["history"] == 40)
    });
    let keys = ["routes", "fields", "clients", "accepted", "likely_false_alarm"];
    let summary = |at: usize| json!(keys.map(|key| &groups[at][key]));
    assert_eq!(summary(0), json!([["/pages/{id:int}"], ["body:html"], 4, 4, true]));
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
            ["attack", ["/blog/{name:slug}/comment"], 3],
            ["attack", ["/admin/blog/post/add"], 2],
            ["attack", null, 1]
        ])
    );
    let id = groups[1]["example"]["id"].as_str().unwrap();
    assert!(
        firewall
            .run(&["report"])
            .contains(&format!("add {id} --route '/blog/{{name:slug}}/comment'"))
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
    assert_eq!(firewall.status(comment(6, "another-post")), 200);
    assert_eq!(firewall.status(comment(6, "another")), 403);
}

#[test]
fn an_excluded_class_does_not_carry_another() {
    let application = Application::start();
    let firewall = Firewall::before(&application, "[[exclude]]\nroute = '/posts'\nclass = 'xss'");
    let save = |path, html: String| post(path, JSON, json!({ "html": html }).to_string());
    assert_eq!(firewall.status(save("/posts", XSS.into())), 200);
    for mixed in [
        format!("{UNION}{XSS}"),
        format!("{XSS}{SQL}"),
        format!("{XSS}{UNION}{XSS}"),
        format!("<script>{UNION}</script>"),
    ] {
        assert_eq!(firewall.status(save("/posts", mixed.clone())), 403, "{mixed}");
    }
    pardon(&firewall, &save("/snippets", format!("{UNION}{XSS}")));
}

#[test]
fn a_proposal_widens_a_part_only_to_others_of_its_type() {
    let application = Application::start();
    let firewall = Firewall::before(&application, "");
    let send = |(path, name): (&str, &str)| post(path, FORM, format!("{name}={}", encoded(XSS)));
    for (flagged, alike, other) in [
        (("/survey", "question_101"), ("/survey/", "question_101"), ("/survey", "email")),
        (("/best-of-2024", "a"), ("/best-of-2024/", "a"), ("/login", "a")),
        (("/tickets/42", "b"), ("/tickets/43", "b"), ("/tickets/search", "b")),
        (("/contact", "Your+message"), ("/contact", "Your%20message"), ("/contact", "email")),
        (("/r/9f8e7d6c5b4a39281706", "c"), ("/r/0a1b2c3d4e5f6a7b8c", "c"), ("/r/new", "c")),
    ] {
        pardon(&firewall, &send(flagged));
        assert_eq!([alike, other].map(|it| firewall.status(send(it))), [200, 403], "{flagged:?}");
    }

    firewall.run(&["exclusions", "add", "--route", "/untyped/{id}", "--field", "body:*"]);
    firewall.wait_for_status(&send(("/untyped/search", "any")), 200);
}

#[test]
fn the_wordpress_preset_leaves_comments_guarded() {
    let application = Application::start();
    let firewall = Firewall::before(&application, "preset = 'wordpress'");
    for (target, more, status) in [
        ("/wp-json/wp/v2/posts/1", "", 200),
        ("/?rest_route=/wp/v2/posts/1", "", 200),
        ("/?rest_route=/wp/v2/comments", "", 403),
        ("/wp-json/wp/v2/posts/1?rest_route=/wp/v2/comments", "", 403),
        ("/wp-json/wp/v2/posts/1?rest.route=/wp/v2/comments", "", 403),
        ("/wp-json/wp/v2/posts/1", "&rest_route=/wp/v2/comments", 403),
        ("/?rest_route=/wp/v2/posts/1", "&rest_route=/wp/v2/comments", 403),
    ] {
        let request = post(target, FORM, format!("content={}{more}", encoded(XSS)));
        assert_eq!(firewall.status(request), status, "{target} {more}");
    }
}

#[test]
fn an_exclusion_holds_only_if_every_application_takes_its_route() {
    let application = Application::start();
    let firewall = Firewall::before(
        &application,
        "[[exclude]]\nroute = '/do'\nquery = { action = 'save' }\n[[exclude]]\nroute = '/docs/**'",
    );
    let status = |query: &str, headers: &str, body: &str| {
        let body = body.replace("CODE", &format!("code={}", encoded(XSS)));
        firewall.status(post(&format!("/do?{query}"), &format!("{FORM}\n{headers}"), body))
    };
    assert_eq!(status("action=save&actions=2&action_id=3", "", "CODE&action=save"), 200);
    for rival in ["action=run", "Action=run", "action[]=run", "[action]=run", "a=1;action=run"] {
        assert_eq!(status(&format!("action=save&{rival}"), "", "CODE"), 403, "{rival}");
    }
    for body in
        ["action=run&CODE", "CODE&action=run", "CODE&ACTION[0]=run", r#"{"a":"&action=run&CODE&"}"#]
    {
        assert_eq!(status("action=save", "", body), 403, "{body}");
    }
    assert_eq!(status("action=save", "Cookie: a=1; action=run", "CODE"), 403);
    assert_eq!(status("Action=save", "", "CODE"), 403);

    let docs = |path| firewall.status(get(&format!("{path}{XSS_QUERY}"), ""));
    assert_eq!([docs("/docs/login"), docs("/docs/%u002e%u002e/login")], [200, 403]);
}

#[test]
fn a_referer_from_the_site_has_the_exclusions_of_its_address() {
    let application = Application::start();
    let firewall = Firewall::before(
        &application,
        "[[exclude]]\nmethod = 'GET'\nroute = '/search'\nfield = 'query:q'",
    );
    let from = |address: &str| {
        firewall
            .status(get("/app.css", &format!("Referer: {}", address.replace('A', &encoded(UNION)))))
    };
    assert_eq!(from("https://shop.example/search?q=A&page=2"), 200);
    for address in [
        "https://shop.example/search?q=A&page=A",
        "https://shop.example/login?q=A",
        "https://other.example/search?q=A",
        "https://shop.example/search?q=A\nReferer: A",
    ] {
        assert_eq!(from(address), 403, "{address}");
    }
}
