use crate::rig::*;

#[test]
fn an_attack_gets_403_and_an_event() {
    let application = Application::start();
    let firewall = Firewall::before(&application, "");
    let mut client = firewall.client();
    for (request, field) in [
        (get(&format!("/a?q={XSS}"), ""), "query:q"),
        (get("/a", &format!("Cookie: theme={XSS}")), "cookie:theme"),
        (get("/a", &format!("User-Agent: {XSS}")), "header:user-agent"),
        (post("/a", "", format!(r#"{{"b":[{{"c":"{XSS}"}}]}}"#)), "body:b[0].c"),
    ] {
        let answer = client.ask(request);
        let event = firewall.event_of(&answer);
        assert_eq!(answer.status(), 403);
        assert!(answer.text().contains(event["id"].as_str().unwrap()));
        assert_eq!([&event["action"], &event["class"], &event["field"]], ["blocked", "xss", field]);
        assert_eq!([&event["client"], &event["path"]], ["127.0.0.1", "/a"]);
        assert!(event["evidence"].as_str().unwrap().contains("alert"), "{event}");
    }
    assert_eq!(client.ask(get("/a?q=shoes", "")).text(), "ok");
    assert!(application.only_request().head.contains("shoes"));
}

#[test]
fn the_refusal_suits_the_client() {
    let firewall = Firewall::before(&Application::start(), "");
    let accepting = |kind| firewall.ask(get(&format!("/{XSS_QUERY}"), &format!("Accept: {kind}")));
    assert!(accepting("text/html,*/*").text().contains("<title>Request blocked"));
    let json: serde_json::Value =
        serde_json::from_slice(&accepting("application/json").body).unwrap();
    assert_eq!(json["status"], 403);

    let mut client = firewall.client();
    client.send(format!("HEAD /{XSS_QUERY} HTTP/1.1\r\nHost: a\r\n\r\n"));
    assert_eq!(client.head().unwrap().status(), 403);
    assert_eq!(client.ask(get("/", "")).status(), 200);
}

#[test]
fn monitor_mode_forwards_and_records_everything() {
    let application = Application::start();
    let config = "limits = { body = 200000, head = 1000 }\n[[deny]]\nroute = '/denied'";
    let firewall =
        Firewall::start(&["--upstream", &application.url(), "--mode", "monitor"], config);
    let big = "word ".repeat(100_000);
    let chunked = "POST /chunked HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n";
    let deep = "[".repeat(2000);
    for (path, request, body, reason) in [
        ("/early", post(&format!("/early{XSS_QUERY}"), "", "a=b"), "a=b", "attack"),
        ("/late", post("/late", "", XSS), XSS, "attack"),
        ("/big", post("/big", "", &big), &big, "over_limit"),
        ("/chunked", format!("{chunked}7a120\r\n{big}\r\n0\r\n\r\n").into(), &big, "over_limit"),
        ("/head", get("/head", &format!("Cookie: a={big}")), "", "over_limit"),
        ("/deep", post("/deep", "Content-Type: application/json", &deep), &deep, "over_limit"),
        ("/denied", get("/denied", ""), "", "denied"),
    ] {
        assert_eq!(firewall.status(request), 200, "{path}");
        assert!(application.only_request().text() == body, "{path}");
        let event = firewall.event(&format!("\"{path}\""));
        assert_eq!([&event["action"], &event["reason"]], ["passed", reason]);
    }
    assert_eq!(firewall.status("GET / HTTP/1.1\r\n\r\n"), 400);
}

#[test]
fn the_log_keeps_text_as_text_and_no_secret() {
    for format in ["text", "json"] {
        let flags = ["--upstream", &Application::start().url(), "--log-format", format];
        let firewall = Firewall::start(&flags, "");
        let headers = "Authorization: Bearer hunter2\nCookie: sid=hunter2";
        for request in [
            post(
                "/reset/0a1b2c3d4e5f60718293?code=hunter2",
                headers,
                format!("password=hunter2{XSS}"),
            ),
            get("/", &format!("Authorization: Basic hunter2{XSS}")),
            get("/\u{9b}2J?a%0aforged%1b[2J%e2%80%ae=%3Cscript%3Ealert(1)%3C/script%3E", ""),
        ] {
            firewall.line(firewall.ask(request).header("x-bartizan-event").unwrap());
        }
        let log = firewall.log();
        assert!(!log.contains("hunter2") && !log.contains("0a1b2c3d"), "{log}");
        assert!(
            !log.contains(['\u{1b}', '\u{9b}', '\u{202e}']) && !log.contains("\nforged"),
            "{log}"
        );
    }
}

#[test]
fn each_site_has_its_own_upstream_mode_and_exclusions() {
    let (shop, blog) = (Application::start(), Application::start());
    let config = format!(
        "[[site]]\nhost = 'shop.example'\nupstream = '{0}'
         [[site.exclude]]\nroute = '/snippets/{{id}}'\nfield = 'query:q'
         [[site]]\nhost = 'shop.example'\npath = '/blog'\nupstream = '{1}'\nmode = 'monitor'",
        shop.url(),
        blog.url()
    );
    let firewall = Firewall::start(&[], &config);
    let attack = |path: &str| firewall.status(get(&format!("{path}{XSS_QUERY}"), ""));
    assert_eq!(["/", "/snippets/1", "/blog/1", "/blog/../x"].map(attack), [403, 200, 200, 403]);
    assert!(shop.only_request().head.starts_with("GET /snippets/1"));
    assert!(blog.only_request().head.starts_with("GET /blog/1"));
    assert_eq!(firewall.status(get("/", "Host: other.example")), 421);
}

#[test]
fn the_demo_guards_its_own_site() {
    let firewall = Firewall::start_in(tempfile::tempdir().unwrap(), &["demo"], "");
    let page = firewall.ask(get("/search?q=a+%3C+b", "")).text();
    assert!(page.contains("<b>a &lt; b</b>"), "{page}");
    let (customers, attacks) = page.split_once("Attacks do not").unwrap();
    for (part, status) in [(customers, 200), (attacks, 403)] {
        let links = part.split("<a href=\"").skip(1).map(|rest| rest.split('"').next().unwrap());
        assert_eq!(
            links.map(|link| firewall.status(get(link, ""))).collect::<Vec<_>>(),
            [status; 3]
        );
    }
}
