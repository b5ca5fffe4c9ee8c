//! The dashboard in a real browser, and alerts through a real mail server.

#[path = "deploy/browser.rs"]
mod browser;
#[allow(dead_code, reason = "each test binary uses its own part")]
#[path = "deploy/program.rs"]
mod program;
mod rig;

use std::fs;
use std::process::Command;

use browser::Browser;
use program::{Program, folder};
use rig::*;

#[test]
#[ignore = "outside suite: needs chromium and chromedriver"]
fn a_false_alarm_is_found_explained_excluded_and_undone() {
    let (firewall, profile) = (Firewall::start_in(folder(), &["demo"], ""), folder());
    let browser = Browser::start(profile.path());
    let shop = format!("http://127.0.0.1:{}", firewall.port);
    let admin = format!("http://127.0.0.1:{}", firewall.admin_port);
    let (text, target) = ("</mark><img src=x onerror=alert(1)>", "/shelf/12?note=");
    let target = format!("{target}%253C/mark%253E%253Cimg%2520src=x%2520onerror=alert(1)%253E");
    browser.open(&format!("{shop}{target}"));
    let id = browser.text("#event");

    browser.open(&admin);
    browser.fill("[name=token]", &format!("{}\n", firewall.token()));
    assert_eq!(browser.text("#mode"), "Blocking");
    assert_ne!(browser.text("#blocked"), "0");
    assert!(!firewall.json(&["events", "--class", "anomaly", "--json"]).is_empty());
    browser.fill("header [name=q]", &format!("Event {id}\n"));
    assert_eq!(browser.text("#span mark"), text);
    assert!(browser.text("#layers").contains("URL encoding"));
    assert!(browser.text(".rule").contains("/shelf/{id:int}"));
    assert_eq!(browser.text("#covered"), "The exclusion covers 1 past event");

    browser.click("summary");
    browser.click("[name=every_route]");
    browser.click("#preview");
    browser.find("[name=every_route][checked]");
    browser.click("#exclude");
    assert!(browser.text("#excluded").contains("every route"));
    firewall.wait_for_status(&get(&target, ""), 200);
    browser.click("#undo");
    browser.find("#exclude");
    firewall.wait_for_status(&get(&target, ""), 403);

    firewall.run(&["model", "try", "built-in"]);
    browser.open(&format!("{admin}/models"));
    browser.click("#promote");
    browser.click("#rollback");
    firewall.line("the configured model is in force again");

    browser.open(&format!("{admin}/endpoints"));
    browser.click(".enforce");
    browser.find(".record");
    firewall.wait_for_status(&get("/books/12?format=gold", ""), 403);
    browser.open(&admin);
    assert_eq!(browser.text("a.banner"), "1 watched page defaced");
    browser.click("a.banner");
    browser.click(".pages a");
    assert!(browser.text("#diff").contains("Hacked by"));
    browser.click("#ask");
    browser.click("#accept");
    browser.find("#state.good");
    browser.find("#undo");

    const LOOK: &str = "return [
        document.documentElement.scrollWidth <= innerWidth,
        document.querySelectorAll('main img, body script').length,
        performance.getEntriesByType('resource').every(it => it.name.startsWith(location.origin)),
        Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]) < 128]";
    let event = format!("/events/{id}");
    for (width, scheme) in [(1300, "light"), (360, "dark")] {
        browser.imitate(width, scheme);
        for path in [
            "/",
            "/events",
            &event,
            "/events/from/127.0.0.1",
            "/review",
            "/exclusions",
            "/models",
            "/endpoints",
            "/pages",
            "/pages/history?url=https://bookshop.example/offers",
        ] {
            browser.open(&format!("{admin}{path}"));
            browser.find("main h1");
            let expected = serde_json::json!([true, 0, true, scheme == "dark"]);
            assert_eq!(browser.run(LOOK, ""), expected, "{path} at {width}");
        }
    }
}

#[test]
#[ignore = "outside suite: needs chromium and chromedriver"]
fn a_rendered_defacement_is_shown_as_a_picture() {
    let (site, profile) = (Site::start(), folder());
    site.show(DEFACED);
    let url = format!("{}/", site.application.url());
    // Chromium has no sandbox for root, and this page is our own.
    let config = format!(
        "[watch]\npages = ['{url}']\nbrowser = 'chromium'\nbrowser_args = ['--no-sandbox']"
    );
    let firewall = Firewall::before(&site.application, &config);
    firewall.line("is defaced");

    let (browser, admin) =
        (Browser::start(profile.path()), format!("http://127.0.0.1:{}", firewall.admin_port));
    browser.open(firewall.run(&["dashboard"]).trim());
    browser.open(&format!("{admin}/pages/history?url={url}"));
    browser.find("img.screenshot");
    let width = browser.run("return document.querySelector('img.screenshot').naturalWidth", "");
    assert!(width.as_u64().unwrap() >= 640, "{width}");
    assert_eq!(browser.run("return document.querySelectorAll('main img').length", ""), 1);
}

#[test]
#[ignore = "outside suite: needs aiosmtpd"]
fn an_alert_waits_for_the_mail_server_and_arrives_as_plain_text() {
    let (application, port, mail) = (Application::start(), free_port(), folder());
    let config = format!(
        "[alerts.email]\nserver = 'smtp://127.0.0.1:{port}'\nfrom = 'waf@shop.example'\n\
         to = ['ops@shop.example', 'Owner <owner@shop.example>']"
    );
    let firewall = Firewall::before(&application, &config);
    firewall.reload("mode = \"x\\r\\nBcc: thief@other.example\"");
    firewall.line("will try again");

    let mut server = Command::new("python3");
    server.args(["-m", "aiosmtpd", "-n", "-l", &format!("127.0.0.1:{port}")]);
    let maildir = mail.path().join("box");
    let _server =
        Program::listening(server.args(["-c", "aiosmtpd.handlers.Mailbox"]).arg(&maildir), port);
    let letters = wait_for("a mail for each recipient", || {
        let files = fs::read_dir(maildir.join("new")).ok()?.flatten();
        let letters = Vec::from_iter(files.map(|file| fs::read_to_string(file.path()).unwrap()));
        (letters.len() == 2).then_some(letters)
    });
    for recipient in ["ops@shop.example", "owner@shop.example"] {
        let envelope = format!("X-RcptTo: {recipient}\n");
        let letter = letters.iter().find(|letter| letter.contains(&envelope)).unwrap();
        let (head, _) = letter.split_once("\n\n").unwrap();
        for header in ["Subject: Bartizan: A reload failed", "Content-Type: text/plain"] {
            assert!(head.contains(header) && !head.contains("thief"), "{letter}");
        }
    }
}
