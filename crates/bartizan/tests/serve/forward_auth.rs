use crate::rig::*;

fn as_nginx(method: &str, target: &str) -> String {
    format!("X-Original-Method: {method}\nX-Original-URI: {target}\n")
}

fn as_traefik(method: &str, target: &str) -> String {
    format!(
        "X-Forwarded-Method: {method}\nX-Forwarded-Uri: {target}\nX-Forwarded-Host: a.example\n"
    )
}

#[test]
fn only_the_given_dialect_is_believed() {
    let attack = format!("/{XSS_QUERY}");
    for (dialect, own, other) in [
        ("nginx", as_nginx as fn(&str, &str) -> String, as_traefik as fn(&str, &str) -> String),
        ("traefik", as_traefik, as_nginx),
        ("caddy", as_traefik, as_nginx),
    ] {
        let firewall =
            Firewall::start(&["--forward-auth", dialect], "[[exclude]]\nroute = '/free'");
        let ask = |headers: String| firewall.status(get("/auth", &headers));
        assert_eq!(ask(own("GET", "/?q=shoes")), 200);
        assert_eq!(ask(own("GET", &format!("/free{XSS_QUERY}"))), 200);
        assert_eq!(ask(other("GET", "/free") + &own("GET", &attack)), 403);
        assert_eq!(ask(own("GET", "/free") + &own("GET", &attack)), 403);
        let unexplained = firewall.ask(get("/auth", &other("GET", "/")));
        assert_eq!(unexplained.status(), 403);
        assert!(firewall.event_of(&unexplained)["detail"].as_str().unwrap().contains("must send"));
    }
}

#[test]
fn every_refusal_is_403() {
    let config = "trusted_proxies = '127.0.0.1'\nlimits.body = 100\n[[rate_limit]]\nroute = '/once'\nrequests = 1\nper = '1h'";
    let firewall = Firewall::start(&["--forward-auth", "traefik"], config);
    let send = |body: &str| firewall.status(post("/", &as_traefik("POST", "/"), body));
    assert_eq!(["a=b", XSS, &"a".repeat(101)].map(send), [200, 403, 403]);
    let once = get("/", &(as_traefik("GET", "/once") + "X-Forwarded-For: 192.0.2.1"));
    assert_eq!([&once, &once].map(|request| firewall.status(request)), [200, 403]);
    let odd_host = as_traefik("GET", "/").replace("a.example", "a.example:x");
    assert_eq!(firewall.status(get("/", &odd_host)), 403);
    assert_eq!(firewall.status("nonsense\r\n\r\n"), 403);
}

#[test]
fn the_log_says_when_a_body_was_not_seen() {
    let firewall = Firewall::start(&["--forward-auth", "nginx"], "");
    let ask =
        |method, target| firewall.ask(get("/", &(as_nginx(method, target) + "Content-Length: 9")));
    assert_eq!(ask("POST", "/").status(), 200);
    firewall.line("body was not seen");
    assert_eq!(firewall.event_of(&ask("POST", &format!("/{XSS_QUERY}")))["body_seen"], false);
}

#[test]
fn envoy_sends_the_request_itself() {
    let firewall = Firewall::start(&["--forward-auth", "envoy"], "");
    assert_eq!(firewall.status(get(&format!("/{XSS_QUERY}"), &as_nginx("GET", "/"))), 403);
    assert_eq!(firewall.status(post("/", "x-envoy-auth-partial-body: false", "a=b")), 200);
    for (is_partial, body_seen) in [(false, true), (true, false)] {
        let answer =
            firewall.ask(post("/", &format!("x-envoy-auth-partial-body: {is_partial}"), XSS));
        assert_eq!(firewall.event_of(&answer)["body_seen"], body_seen);
    }
}

#[test]
fn a_mirror_records_and_never_blocks() {
    let firewall = Firewall::start(&["--mirror"], "");
    assert_eq!(firewall.status(post("/copy", "", XSS)), 200);
    assert_eq!(firewall.event("/copy")["action"], "passed");
}
