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

    browser.open(&format!("{admin}/?range=week"));
    browser.fill("[name=token]", &format!("{}\n", firewall.token()));
    assert_eq!(browser.text(".choice [aria-current]"), "7 days");
    assert_eq!(browser.text("#mode"), "Blocking");
    assert_ne!(browser.text("#blocked"), "0");
    assert!(!firewall.json(&["events", "--class", "anomaly", "--json"]).is_empty());
    browser.fill("header [name=q]", &format!("Event {id}\n"));
    assert_eq!(browser.text("#span mark"), text);
    assert!(browser.text("#layers").contains("URL encoding"));
    assert!(browser.text(".rule").contains("/shelf/{id:int}"));
    assert_eq!(browser.text("#covered"), "The exclusion covers 1 past event");

    browser.click("#widen");
    browser.click("[name=every_class]");
    browser.click("#preview");
    browser.find("[name=every_class][checked]");
    browser.click("[name=every_route]");
    browser.click("#exclude");
    browser.wait_for_text("#excluded", "every route");
    assert!(browser.text("#notice").starts_with("Excluded anything in query:note"));
    firewall.wait_for_status(&get(&target, ""), 200);
    browser.click("#undo");
    browser.find("#exclude");
    firewall.wait_for_status(&get(&target, ""), 403);

    firewall.run(&["model", "try", "built-in"]);
    browser.open(&format!("{admin}/models"));
    browser.click("#promote");
    browser.click("#rollback");
    firewall.line("the configured model is in force again");
    browser.wait_for_text("#promotions", "rolled back");

    browser.open(&format!("{admin}/review"));
    let group = browser.text("main .heading small");
    browser.click("main a[href*=covers]");
    assert_eq!(browser.text("#count").split(' ').next(), group.split(' ').next());

    browser.open(&format!("{admin}/endpoints"));
    browser.click(".enforce");
    browser.find(".record");
    firewall.wait_for_status(&get("/books/12?format=gold", ""), 403);
    browser.open(&admin);
    assert_eq!(browser.text("a.banner"), "1 watched page defaced");
    browser.click("a.banner");
    browser.click(".pages a");
    assert!(browser.text("#diff").contains("Hacked by"));
    assert!(browser.text("#exposure").ends_with("Visitors get the last good copy."));
    browser.click("#ask");
    browser.click("#accept");
    browser.find("#state.good");
    browser.find("#undo");

    const LOOK: &str = "
        const paint = document.createElement('canvas').getContext('2d');
        const light = (...colours) => {
            for (paint.fillStyle of colours) paint.fillRect(0, 0, 1, 1);
            const [r, g, b] = [...paint.getImageData(0, 0, 1, 1).data].map(it => ((it / 255 + .055) / 1.055) ** 2.4);
            return .2126 * r + .7152 * g + .0722 * b + .05;
        };
        const page = getComputedStyle(document.body).backgroundColor;
        const all = selector => [...document.querySelectorAll(selector)];
        return [
            document.documentElement.scrollWidth <= innerWidth
                && all('aside nav a').every(it => it.getBoundingClientRect().right <= innerWidth),
            all('main img, body script').length,
            performance.getEntriesByType('resource').every(it => it.name.startsWith(location.origin)),
            all('.pill').map(it => getComputedStyle(it)).every(it =>
                Math.abs(Math.log(light(it.color) / light(page, it.backgroundColor))) >= Math.log(4.5)),
            light(page) < .5]";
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
            "/clients",
            "/rules",
            "/sites",
            "/models",
            "/endpoints",
            "/pages",
            "/pages/history?url=https://bookshop.example/offers",
        ] {
            browser.open(&format!("{admin}{path}"));
            browser.find("main h1");
            let expected = serde_json::json!([true, 0, true, true, scheme == "dark"]);
            assert_eq!(browser.run(LOOK, ""), expected, "{path} at {width}");
        }
    }
}

#[test]
#[ignore = "outside suite: needs chromium and chromedriver"]
fn a_new_operator_signs_in_and_runs_a_site() {
    let (application, profile) = (Application::start(), folder());
    let firewall =
        Firewall::before(&application, "mode = 'monitor'\ntrusted_proxies = '127.0.0.1'");
    let browser = Browser::start(profile.path());
    browser.imitate_zone("Asia/Kolkata");
    let from = |client, target: &str| get(target, &format!("X-Forwarded-For: 192.0.2.{client}"));
    let open = |name: &str| browser.click(&format!("aside nav a[href*='/{name}']"));

    // A `data:` page is another site, as webmail is.
    browser.open(&format!(
        "data:text/html,<a href='{}'>link</a>",
        firewall.run(&["dashboard"]).trim()
    ));
    browser.click("a");
    assert_eq!(browser.text("#mode"), "Waiting for traffic");
    assert!(browser.text("#where").contains(&firewall.port.to_string()));
    browser.click("#sites button");
    browser.wait_for_text("#notice", "blocks attacks");
    let home =
        browser.run("return location.href.replace(/sites$/, '')", "").as_str().unwrap().to_owned();

    browser.open(&format!("http://127.0.0.1:{}/", firewall.port));
    assert!(application.seen().iter().all(|request| request.header("cookie").is_none()));
    for (client, path) in [(1, "/a"), (1, "/b"), (200, "/a")] {
        assert_eq!(firewall.status(from(client, &format!("{path}{XSS_QUERY}"))), 403);
    }
    let events = firewall.stored(3);

    browser.open(&format!("{home}?range=hour"));
    browser.click("#more");
    browser.fill("[name=client]", "192.0.2.0/25\n");
    browser.wait_for_text(".chip", "192.0.2.0/25");
    assert_eq!(browser.text("#blocked"), "2");
    browser.click(".ranking a");
    assert_eq!(browser.text("#count"), "2 events");
    browser.fill("header [name=q]", "192.0.2.200\n");
    browser.wait_for_text("#count", "1 event");
    assert_eq!(browser.text(".choice [aria-current]"), "1 hour");
    browser.click(".events a");
    assert!(browser.text(".facts time").ends_with("GMT+5:30"));
    browser.click("#ban");
    browser.wait_for_text("#standing", "Banned until");
    firewall.wait_for_status(&from(200, "/"), 403);
    open("clients");
    browser.click("#bans button");
    firewall.wait_for_status(&from(200, "/"), 200);
    browser.fill("main [name=client]", "192.0.2.300\n");
    browser.click("#back");
    browser.wait_for_text("main h1", "Clients");

    for event in &events[..2] {
        firewall.run(&["exclusions", "add", event["id"].as_str().unwrap()]);
    }
    browser.disable_scripts();
    browser.open(&format!("{home}exclusions"));
    browser.double_click("#stored button");
    browser.wait_for_text("#notice", "Removed the exclusion");
    assert_eq!(firewall.json(&["exclusions", "--json"]).len(), 1);
    browser.click("#notice button");
    browser.wait_for_text("#notice", "Restored");
    browser.click(".edit");
    browser.fill("[name=note]", "for editors\n");
    browser.wait_for_text("#notice", "Saved");
    assert_eq!(firewall.json(&["exclusions", "--json"])[0]["note"], "for editors");

    browser.click("aside button");
    browser.find("[name=token]");
    browser.open(&home);
    browser.find("[name=token]");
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
