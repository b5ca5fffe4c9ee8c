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
    ] {
        fs::write(firewall.path("bartizan.toml"), config).unwrap();
        let refusal = String::from_utf8(firewall.attempt(&["check", "--mirror"]).stderr).unwrap();
        assert!(refusal.contains(why), "{refusal}");
    }
}
