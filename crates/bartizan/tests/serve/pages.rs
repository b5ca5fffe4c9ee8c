//! The `[watch]` table: watched pages, the shield, and their part of the dashboard.

use std::{fs, io};

use crate::rig::*;

const BROWSER: &str =
    "Connection: keep-alive\nsec-ch-ua: \"Chromium\";v=\"140\"\nsec-ch-ua-mobile: ?0
Upgrade-Insecure-Requests: 1\nUser-Agent: Mozilla/5.0 (X11; Linux x86_64) Chrome/140.0.0.0
Accept: text/html,application/xhtml+xml,*/*;q=0.8\nSec-Fetch-Site: none\nSec-Fetch-Mode: navigate
Accept-Encoding: gzip, deflate, br, zstd\nAccept-Language: en-GB,en;q=0.9\nPriority: u=0, i";

fn read(answer: &Message) -> String {
    match answer.header("content-encoding") {
        Some(_) => io::read_to_string(flate2::read::GzDecoder::new(&answer.body[..])).unwrap(),
        None => answer.text(),
    }
}

#[test]
fn a_browser_gets_the_last_good_copy_until_the_version_is_accepted() {
    let (site, hook) = (Site::start(), Application::start());
    let config = format!("[alerts]\nwebhook = '{}'\n[watch]\nshield = 'shop.example'", hook.url());
    let firewall = Firewall::before(&site.application, &config);
    let mut browser = firewall.client();
    let first = browser.ask(get("/", BROWSER));
    assert_eq!((first.header("content-encoding"), &*read(&first)), (Some("gzip"), SHOP));

    site.show(DEFACED);
    for headers in [BROWSER, "", &format!("{BROWSER}\nCookie: _ga=GA1.2.3")] {
        let answer = browser.ask(get("/", headers));
        assert_eq!((answer.status(), &*read(&answer)), (200, SHOP));
        assert_eq!(answer.header("x-bartizan-shield"), Some("last-good-copy"));
    }
    assert_eq!(read(&browser.ask(get("/other", BROWSER))), DEFACED);
    assert_eq!(wait_for("the alert", || alert_kinds(&hook).pop()), "defaced");
    firewall.line("https://shop.example/ is defaced");

    assert!(firewall.admin("/pages").text().contains(">defaced<"));
    let page = firewall.admin("/pages/history?url=https://shop.example/").text();
    assert!(page.contains("\"removed\">Tea House<") && page.contains("&#60;img src=x"), "{page}");
    assert!(!page.contains("<img src=x"));
    assert_eq!(firewall.admin("/pages/history?url=https://none.example/").status(), 404);
    assert_eq!(firewall.click("/pages/accept?url=https://shop.example/&version=2"), 303);
    wait_for("the release", || (read(&browser.ask(get("/", BROWSER))) == DEFACED).then_some(()));
}

#[tokio::test]
async fn the_shield_works_over_http2_and_reads_brotli_and_zstd() {
    for name in ["br", "zstd"] {
        let site = Site::start();
        let firewall = Firewall::before(&site.application, "watch.shield = 'shop.example'");
        let browser = Http2::plain(firewall.port).await;
        let visit = || http::Request::get("http://shop.example/").header("accept-encoding", name);
        assert_eq!(browser.ask(visit(), b"").await, (200, compress(name, SHOP)));
        site.show(DEFACED);
        assert_eq!(browser.ask(visit(), b"").await, (200, SHOP.into()));
    }
}

#[test]
fn the_watcher_supplies_the_copy_where_every_visitor_has_cookies() {
    let site = Site::start();
    let firewall = Firewall::before(&site.application, "");
    let host = format!("127.0.0.1:{}", firewall.port);
    let url = format!("http://{host}/");
    firewall.reload(&format!("watch = {{ page = '{url}', shield = '{url}', interval = '200ms' }}"));
    let wait_for_state = |state| {
        let metric = format!("{{state=\"{state}\"}} 1");
        wait_for(state, || firewall.admin("/metrics").text().contains(&metric).then_some(()));
    };
    let visit = || read(&firewall.ask(get("/", &format!("Host: {host}\n{BROWSER}\nCookie: a=1"))));
    wait_for_state("ok");
    site.show(DEFACED);
    assert_eq!(visit(), SHOP);
    wait_for_state("defaced");

    let mended = format!("{SHOP}<p>We are back.</p>");
    site.show(&mended);
    wait_for_state("ok");
    assert_eq!(visit(), mended);
}

#[test]
fn a_page_past_the_size_limit_goes_through_whole() {
    let site = Site::start();
    let firewall =
        Firewall::before(&site.application, "watch = { shield = 'shop.example', max_size = 60 }");
    let (large, mut browser) = (SHOP.repeat(2000), firewall.client());
    site.show(&large);
    for headers in [BROWSER, ""] {
        assert!(read(&browser.ask(get("/", headers))) == large);
    }
}

#[test]
fn a_reload_starts_and_stops_watching() {
    let site = Site::start();
    let (firewall, url) = (Firewall::before(&site.application, ""), site.application.url());
    assert!(!firewall.admin("/metrics").text().contains("bartizan_watch"));
    firewall.reload(&format!("[watch]\npage = '{url}'\ninterval = '200ms'"));
    firewall.line(&format!("{url}/ is ok"));
    site.show(DEFACED);
    firewall.line(&format!("{url}/ is defaced"));
    let metrics = firewall.admin("/metrics").text();
    assert!(metrics.contains("bartizan_watch_pages{state=\"defaced\"} 1"), "{metrics}");
    assert!(
        metrics.contains("\nbartizan_watch_staleness_seconds ") && metrics.ends_with("# EOF\n")
    );
    firewall.reload("");
    assert!(!firewall.admin("/metrics").text().contains("bartizan_watch"));
}

#[test]
fn a_mistake_in_the_table_is_named_with_its_line() {
    let firewall = Firewall::start(&["--mirror"], "");
    for (config, why) in [
        ("[watch]\n\nintervall = '1m'", "line 3: unknown key `intervall`"),
        ("[watch]\npages = ['/about']", "line 2: write a page as https://HOST/PATH"),
        ("[watch]\nshield = 'shop.example'", "needs the application's answers"),
        ("listen = 8482\nadmin = 8482", "line 2: the site listens there too"),
    ] {
        fs::write(firewall.path("bartizan.toml"), config).unwrap();
        let refusal = String::from_utf8(firewall.attempt(&["check", "--mirror"]).stderr).unwrap();
        assert!(refusal.contains(why), "{refusal}");
    }
}

#[test]
fn tampering_is_listed_accepted_and_undone_in_the_dashboard() {
    let site = Site::start();
    let config = "[watch]\nshield = ['shop.example', 'shpo.example']\ninterval = '200ms'";
    let firewall = Firewall::before(&site.application, config);
    let wait_for_text = |path: &str, text: &str| {
        wait_for(text, || Some(firewall.admin(path).text()).filter(|page| page.contains(text)))
    };
    firewall.line("https://shop.example/ is ok");
    firewall.ask(get("/", BROWSER));
    wait_for_text("/pages", "with a last good copy. No visitor has asked");
    wait_for_text("/pages", "with a last good copy.</small>");

    site.show(&format!("{SHOP}<script>fetch('//evil.example/<b>')</script>"));
    let screen = "/pages/history?url=https://shop.example/";
    let page = wait_for_text(screen, "Accept these changes");
    assert!(page.contains("Names evil.example") && !page.contains("/<b>"), "{page}");
    assert!(firewall.admin("/").text().contains(" tampered"));
    let details = firewall.api(&format!("/api{screen}"));
    assert_eq!(details["version"]["state"], "tampered");
    assert!(
        details["inventory"].as_array().unwrap().iter().any(|it| it["hosts"][0] == "evil.example")
    );
    assert_eq!(firewall.click("/pages/accept?url=https://shop.example/&version=9"), 404);
    assert_eq!(firewall.click("/pages/accept?url=https://shop.example/&version=2"), 303);
    wait_for_text(screen, "You accepted this version");
    assert_eq!(firewall.click("/pages/undo?url=https://shop.example/"), 303);
    wait_for_text(screen, "Accept these changes");

    firewall.reload("");
    assert!(wait_for_text("/pages", "0 pages").contains("No longer watched"));
    assert!(!firewall.admin("/").text().contains(" tampered"));
}

#[test]
fn the_watchers_fetches_are_not_traffic_and_nobody_can_pass_for_it() {
    let site = Site::start();
    let firewall = Firewall::before(&site.application, "");
    let url = format!("http://127.0.0.1:{}/", firewall.port);
    firewall.reload(&format!("watch.page = '{url}'"));
    firewall.line(&format!("{url} is ok"));
    firewall
        .ask(get("/", "X-Bartizan-Watch: 1\nUser-Agent: Mozilla/5.0 (compatible; bartizan/0.1.0)"));
    let metrics = firewall.admin("/metrics").text();
    let counted = metrics.lines().find(|line| line.starts_with("bartizan_requests_total"));
    assert!(counted.unwrap().ends_with(" 1"), "{metrics}");
}

#[test]
fn an_https_page_is_watched_only_with_a_certificate_that_is_trusted() {
    let site = Site::start();
    let firewall = Firewall::before(&site.application, "");
    certify(&firewall.path(""), "localhost");
    certify(&firewall.path(""), "other.example");
    firewall
        .reload("listen_tls = '0'\n[[certificate]]\ncert = 'localhost.pem'\nkey = 'localhost.key'");
    let url = format!("https://localhost:{}/", firewall.port_after("listening on https"));
    let check = |roots: &str| {
        let mut watch = std::process::Command::new(env!("CARGO_BIN_EXE_bartizan"));
        watch.args(["watch", &url, "--once", "--data-dir"]).arg(firewall.path("watcher"));
        String::from_utf8(watch.env("SSL_CERT_FILE", firewall.path(roots)).output().unwrap().stdout)
            .unwrap()
    };
    let refused = check("other.example.pem");
    assert!(refused.starts_with("unreachable") && refused.contains("certificate"), "{refused}");
    assert!(check("localhost.pem").starts_with("ok"));
    site.show(DEFACED);
    assert!(check("localhost.pem").starts_with("defaced"));
}
