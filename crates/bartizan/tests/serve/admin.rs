//! The admin side is closed to all but the holder of its token.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::rig::*;

const LOCAL: &str = "Host: localhost:8481";

/// The start of the session's addresses, and the headers that its browser sends.
fn sign_in(firewall: &Firewall) -> (String, String) {
    let welcome = firewall.ask_admin(get(&format!("/sign-in?token={}", firewall.token()), LOCAL));
    let (cookie, rules) = welcome.header("set-cookie").unwrap().split_once(';').unwrap();
    let home = welcome.header("location").unwrap();
    assert!(rules.contains(&format!("Path={home};")) && rules.contains("HttpOnly"), "{rules}");
    assert!(!cookie.contains(&firewall.token()) && !cookie.contains(&home[3..home.len() - 1]));
    (home.trim_end_matches('/').to_owned(), format!("{LOCAL}\nCookie: a=é; {cookie}"))
}

fn csrf_token(page: &str) -> String {
    format!("csrf_token={:.64}", page.split_once("name=\"csrf_token\" value=\"").unwrap().1)
}

#[test]
fn a_cookie_opens_only_its_own_path_and_signing_out_ends_it_on_every_replica() {
    let first = Firewall::start(&["--mirror"], "");
    let folder = tempfile::TempDir::new().unwrap();
    fs::copy(first.path("admin-token"), folder.path().join("admin-token")).unwrap();
    let config = format!("database = 'sqlite:{}'", first.path("bartizan.db").display());
    let second = Firewall::start_in(folder, &["serve", "--mirror"], &config);
    let ((base, browser), (other_base, other)) = (sign_in(&first), sign_in(&first));
    let statuses = |base: &str, browser: &str| {
        [&first, &second].map(|it| it.ask_admin(get(&format!("{base}/events"), browser)).status())
    };
    assert_eq!(statuses(&base, &browser), [200, 200]);
    for (base, browser) in [("", &*browser), (&other_base, &browser), (&base, LOCAL)] {
        assert_eq!(statuses(base, browser), [401, 401]);
    }

    let form = csrf_token(&first.ask_admin(get(&format!("{base}/"), &browser)).text());
    assert_eq!(first.ask_admin(post(&format!("{base}/sign-out"), &browser, form)).status(), 303);
    assert_eq!(statuses(&base, &browser), [401, 401]);
    assert_eq!(statuses(&other_base, &other), [200, 200]);
}

#[test]
fn signing_in_leads_to_the_page_that_was_asked_for_and_never_to_another_site() {
    let firewall = Firewall::start(&["--mirror"], "");
    let asked = firewall.ask_admin(get("/events?q=a", LOCAL)).text();
    assert!(asked.contains("name=\"next\" value=\"/events?q=a\""), "{asked}");
    for (next, page) in
        [("%2Fevents%3Fq%3Da", "/events?q=a"), ("https://a.example/", "/"), ("/%0A", "/")]
    {
        let form = format!("token={}&next={next}", firewall.token());
        let welcome = firewall.ask_admin(post("/sign-in", LOCAL, form));
        assert_eq!(&welcome.header("location").unwrap()["/s/".len() + 16..], page);
    }
}

#[test]
fn an_exclusion_is_removed_once_and_a_stale_action_changes_nothing() {
    let application = Application::start();
    let firewall = Firewall::before(&application, "");
    let attack = get(&format!("/{XSS_QUERY}"), "");
    let [own, other] = [(); 2].map(|()| format!("/events/{}", firewall.ask(&attack).event_id()));
    firewall.stored(2);
    let remove = firewall.act(&format!("/api{own}/exclude")).unwrap();
    assert_eq!(
        firewall.act(&format!("/api{other}/exclude")),
        None,
        "it is not that event's to undo"
    );
    assert!(!firewall.admin(&other).text().contains("/remove"));
    firewall.wait_for_status(&attack, 200);

    let restore = firewall.act(&remove).unwrap();
    assert_eq!(firewall.act(&remove).unwrap(), restore);
    firewall.wait_for_status(&attack, 403);
    firewall.act(&restore);
    assert_eq!(firewall.click(&remove), 409);
    firewall.wait_for_status(&attack, 200);
}

#[test]
fn nothing_is_shown_without_the_token_or_under_a_strange_name() {
    let application = Application::start();
    let firewall = Firewall::before(&application, "admin_hosts = 'waf.internal'");
    let status = |path: &str, headers: &str| firewall.ask_admin(get(path, headers)).status();
    let token = firewall.token();
    for path in ["/", "/events", "/events.csv", "/api/events", "/models", "/feedback.jsonl"] {
        let with = |host, token| format!("Host: {host}\nAuthorization: Bearer {token}");
        assert_eq!(status(path, LOCAL), 401);
        assert_eq!(status(path, &with("localhost", &token[1..])), 401);
        assert_eq!(status(path, &with("localhost.rebound.example", &token)), 403);
        assert_eq!(status(path, &with("waf.internal", &token)), 200);
        assert_eq!(status(path, &with("[::1]:8481", &token)), 200);
    }
    assert_eq!(status("/sign-in?token=", LOCAL), 401);
    assert_eq!(
        [status("/metrics", LOCAL), status("/metrics", "Host: rebound.example")],
        [200, 403]
    );

    assert!(!firewall.log().contains(&token));
    let link = format!("http://127.0.0.1:{}/sign-in?token={token}\n", firewall.admin_port);
    assert_eq!(firewall.run(&["dashboard"]), link);
    for name in ["admin-token", "bartizan.db", "bartizan.db-wal"] {
        assert_eq!(fs::metadata(firewall.path(name)).unwrap().permissions().mode() & 0o77, 0);
    }
}

#[test]
fn a_signed_in_browser_obeys_only_the_dashboards_own_forms() {
    let application = Application::start();
    let firewall = Firewall::before(&application, "");
    let attack = get(&format!("/{XSS_QUERY}"), "");
    let event = format!("/events/{}", firewall.ask(&attack).event_id());
    firewall.stored(1);

    let (base, browser) = sign_in(&firewall);
    let event = format!("{base}{event}");
    let page = firewall.ask_admin(get(&event, &browser));
    assert!(page.header("content-security-policy").unwrap().starts_with("default-src 'none'"));
    let page = page.text();
    assert!(page.contains("alert(1)") && !page.contains("<script>"));
    let csrf_token = csrf_token(&page);

    let exclude = format!("{event}/exclude");
    let send = |site, form: &str| {
        firewall
            .ask_admin(post(&exclude, &format!("{browser}\nSec-Fetch-Site: {site}"), form))
            .status()
    };
    assert_eq!([send("same-origin", ""), send("same-origin", "csrf_token=0")], [403, 403]);
    assert_eq!([send("same-site", &csrf_token), send("cross-site", &csrf_token)], [403, 403]);
    assert_eq!(firewall.ask_admin(get(&exclude, &browser)).status(), 405);
    assert_eq!(firewall.status(&attack), 403);
    assert_eq!(send("same-origin", &csrf_token), 303);
    firewall.wait_for_status(&attack, 200);
}

#[test]
fn the_api_refuses_a_mistyped_filter_and_says_why_in_json() {
    let application = Application::start();
    let firewall = Firewall::before(&application, "");
    firewall.ask(get(&format!("/{XSS_QUERY}"), ""));
    firewall.stored(1);
    let json = |answer: Message| serde_json::from_slice::<serde_json::Value>(&answer.body).unwrap();
    let count = |query| json(firewall.admin(query))["events"].as_array().unwrap().len();
    assert_eq!(count("/api/events?since=1h&site=default&class=xss"), 1);
    assert_eq!(count("/api/events?until=1h"), 0);
    for key in ["client", "class", "outcome", "since", "until", "from"] {
        let refusal = firewall.admin(&format!("/api/events?{key}=oops"));
        assert_eq!(refusal.status(), 400);
        assert!(json(refusal)["error"].as_str().unwrap().contains(key));
    }
    assert!(json(firewall.ask_admin(get("/api/events", LOCAL)))["error"].is_string());
    assert!(json(firewall.admin("/api/traffic?range=year"))["error"].is_string());
    let lower_case = firewall.bearer().replace("Bearer", "bearer");
    assert_eq!(firewall.ask_admin(get("/api/events", &lower_case)).status(), 200);
}
