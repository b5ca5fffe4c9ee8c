//! What the dashboard, its API and their commands say and do.

use std::io::Read;
use std::time::Duration;

use bartizan_event::{Detail, Event, Outcome, Reason, Time};
use bartizan_store::Store;
use serde_json::{Value, json};

use crate::rig::*;

const TRUSTED: &str = "trusted_proxies = '127.0.0.1'";

fn from(client: &str, target: &str) -> Vec<u8> {
    get(target, &format!("X-Forwarded-For: {client}"))
}

fn refusal_of(firewall: &Firewall, command: &[&str]) -> String {
    let output = firewall.attempt(command);
    assert_eq!(output.status.code(), Some(2), "{command:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[track_caller]
fn assert_says(firewall: &Firewall, page: &str, words: &str) {
    let html = firewall.admin(page).text();
    assert!(html.contains(words), "{page} lacks {words:?}: {html}");
}

fn wait_until_says(firewall: &Firewall, page: &str, words: &str) {
    wait_for(words, || firewall.admin(page).text().contains(words).then_some(()));
}

#[test]
fn counts_and_exports_are_whole_behind_many_newer_events() {
    let (firewall, now) = (Firewall::start(&["--mirror"], ""), Time::now());
    let event = |reason, client: &str, ago| Event {
        time: now - Duration::from_millis(ago),
        client: client.parse().ok(),
        site: "default".into(),
        ..Event::new(Outcome::Blocked, reason, Detail::Message(format!("sent by {client}")))
    };
    let old = (0..60).map(|at| event(Reason::Denied, "192.0.2.1", 7_200_000 + at));
    let new = (0..26_084).map(|at| event(Reason::RateLimited, "198.51.100.7", at));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let store = Store::new(None, &firewall.path("")).unwrap();
    runtime.block_on(store.import(old.chain(new).collect(), vec![])).unwrap();

    assert_says(&firewall, "/events/from/198.51.100.7", ">26,084 blocked<");
    assert_says(&firewall, "/events?client=198.51.100.7", ">26,084 events<");
    assert_says(&firewall, "/events", ">At least 25,001 events<");
    assert_says(&firewall, "/events?q=by+192", "Search all stored events");
    assert_says(&firewall, "/events?q=by+192&all=true", ">60 events<");
    assert_says(&firewall, "/?client=192.0.2.0/25&all=true", "\"blocked\">60<");
    assert_eq!(firewall.api("/api/count?q=rate+limit")["events"], 26_084);
    assert_eq!(
        firewall.json(&["events", "--client", "192.0.0.0/8", "--count", "--json"])[0]["events"],
        60
    );

    assert_eq!(firewall.api("/api/count?q=%22192.0.2.1%22&class=denied")["events"], 60);
    assert_eq!(firewall.api("/api/count?q=%22192.0.2.0%22")["events"], 0);

    let second = firewall.api("/api/events?q=by+192")["next"].take();
    let export = format!("/events.csv?q=by+192&from={}", second.as_str().unwrap());
    let table = firewall.admin(&export).text();
    assert_eq!(table.lines().count(), 61);
    let packed = firewall.ask_admin(get(&export, &(firewall.bearer() + "\nAccept-Encoding: gzip")));
    let mut unpacked = String::new();
    flate2::read::GzDecoder::new(&packed.body[..]).read_to_string(&mut unpacked).unwrap();
    assert_eq!(unpacked, table);
}

#[test]
fn each_figure_opens_the_events_that_it_counts() {
    let application = Application::start();
    let config = format!("{TRUSTED}\n[[site]]\nhost = 'trial.example'\nmode = 'monitor'");
    let firewall = Firewall::before(&application, &config);
    let attack = format!("/a{XSS_QUERY}");
    firewall.ask(from("192.0.2.1", &attack));
    firewall.ask(from("2001:db8::1", &attack));
    firewall.ask(get(&attack, "Host: trial.example"));
    firewall.stored(3);
    for (scope, count) in
        [("range=hour", 3), ("site=default", 2), ("client=2001:db8::/32", 1), ("since=1h", 3)]
    {
        let overview = firewall.admin(&format!("/?{scope}")).text().replace("&#38;", "&");
        let link = overview.split('"').find(|part| part.starts_with("/events?class=xss")).unwrap();
        assert!(overview.contains(&format!("scripting</span><b>{count}</b>")), "{scope}");
        assert_says(&firewall, link, &format!("\"count\">{count} event"));
    }
    let bars = firewall.api("/api/traffic?site=trial.example");
    let sum = |key: &str| {
        bars.as_array().unwrap().iter().map(|bar| bar[key].as_u64().unwrap()).sum::<u64>()
    };
    assert_eq!(["requests", "blocked", "monitored"].map(sum), [1_u64, 0, 1]);
    let rankings = firewall.api("/api/rankings?site=default");
    assert_eq!(rankings["endpoint"], json!([["GET /a", 2]]));
    assert_eq!(
        firewall.json(&["overview", "--site", "default", "--json"])[0]["rankings"],
        rankings
    );
    assert!(firewall.run(&["overview"]).starts_with("Requests: 3\nBlocked: 2, would block: 1,"));
    assert!(firewall.run(&["overview", "--client", "192.0.2.1"]).starts_with("Blocked: 1,"));
    for mistyped in ["/api/count?sight=shop", "/api/traffic?class=xss", "/events.csv?clinet=::1"] {
        assert_eq!(firewall.admin(mistyped).status(), 400, "{mistyped}");
    }

    assert_says(&firewall, "/events?client=192.0.2.9&q=192.0.2.1", "Client</small>\n192.0.2.1 ");
    assert_says(&firewall, "/events?q=Cross-Site+Scripting", ">3 events<");
    assert_says(&firewall, "/events?q=Event+0123456789abcdef", "No stored event has the id");
    for (page, words) in [
        ("/events?site=shop", "No site is called shop"),
        ("/?site=shop", "No site is called shop"),
        ("/?site=default", "<span>2001:db8::/64</span>"),
        ("/events?since=1h&until=2h", "ends before it starts"),
        ("/events?q=192.0.2.1:5544", ">1 event<"),
        ("/events?q=[2001:db8::1]", ">1 event<"),
        ("/events?q=GET+/a", ">3 events<"),
        ("/events?q=192.0.2.*", "Search for the clients in 192.0.2.0/24"),
        ("/events?q=https://shop.example/a?q=1", "Search for the path /a<"),
        ("/events?q=10.0.0.1", "href=\"/events?q=%2210.0.0.1%22"),
    ] {
        assert_says(&firewall, page, words);
    }
    for page in
        ["/?range=year", "/events/from/nobody", "/events/%ff", "/pages/history", "/endpoints/adopt"]
    {
        let refusal = firewall.admin(page);
        assert!(refusal.status() >= 400 && !refusal.text().contains("deserialize"), "{page}");
    }
}

#[test]
fn a_ban_is_never_shortened_and_says_when_it_is_not_enforced() {
    let application = Application::start();
    let firewall =
        Firewall::start(&["--upstream", &application.url(), "--trusted-proxy", "127.0.0.1"], "");
    let (visit, page) = (from("2001:db8::2", "/"), "/events/from/2001:db8::2");
    assert_eq!(firewall.click("/api/clients/ban?client=2001:db8::1&fro=1m"), 400);
    let lift = firewall.act("/api/clients/ban?client=2001:db8::1&for=7d").unwrap();
    assert!(firewall.run(&["bans", "add", "2001:db8::/64", "--for", "1m"]).contains("stays so"));
    firewall.wait_for_status(&visit, 403);
    assert!(firewall.ask(&visit).header("retry-after").unwrap().parse::<u32>().unwrap() > 600_000);
    assert!(refusal_of(&firewall, &["bans", "add", "127.0.0.1"]).contains("trusted proxy"));
    assert!(refusal_of(&firewall, &["bans", "add", "10.0.0.0/8"]).contains("[[deny]]"));

    for (action, why) in [
        ("/api/clients/allow?client=2001:db8::/48", "it is allowed"),
        ("/api/sites/switch?site=default&mode=monitor", "every site is in monitor mode"),
    ] {
        assert_says(&firewall, page, "Banned until");
        let undo = firewall.act(action).unwrap();
        assert_eq!(firewall.act(action), None);
        assert_eq!(firewall.status(&visit), 200);
        assert_says(&firewall, page, &format!("not enforced, since {why}"));
        assert_eq!(firewall.json(&["bans", "--json"])[0]["not_enforced"], why);
        firewall.act(&undo);
        assert_eq!(firewall.status(&visit), 403);
    }

    firewall.run(&["bans", "add", "2001:db8::1", "--for", "30d"]);
    assert_eq!(firewall.click(&lift), 409);
    firewall.run(&["bans", "lift", "2001:db8::/64"]);
    firewall.wait_for_status(&visit, 200);
}

#[test]
fn a_challenge_is_listed_outlives_a_restart_and_is_lifted_on_every_replica() {
    let application = Application::start();
    let config = format!("{TRUSTED}\n[[deny]]\nroute = '/trap'\naction = 'trap'");
    let first = Firewall::before(&application, &config);
    let (visit, trapped) = (from("203.0.113.9", "/"), first.ask(from("203.0.113.9", "/trap")));
    assert_eq!(first.status(&visit), 429);
    first.stored(2);
    assert_eq!(first.json(&["bans", "challenged", "--json"])[0]["cause"], "trap");
    assert_says(&first, &format!("/events/{}", trapped.event_id()), "route = &#39;/trap&#39;");

    let database = format!("database = 'sqlite:{}'\n{config}", first.path("bartizan.db").display());
    let second = Firewall::before(&application, &database);
    assert_eq!(second.status(&visit), 429);
    first.stored(3);
    first.run(&["bans", "lift", "203.0.113.9"]);
    [&first, &second].iter().for_each(|replica| replica.wait_for_status(&visit, 200));
}

#[test]
fn a_switched_mode_outlives_a_reload_until_it_is_reset() {
    let application = Application::start();
    let firewall = Firewall::start(&["--upstream", &application.url(), "--mode", "monitor"], "");
    assert_says(&firewall, "/", "Waiting for traffic");
    assert_says(&firewall, "/", &format!("curl -i http://127.0.0.1:{}/", firewall.port));
    let attack = get(&format!("/{XSS_QUERY}"), "");
    wait_for("the flag", || {
        (firewall.json(&["sites", "--json"])[0]["mode"] == "monitor").then_some(())
    });
    firewall.run(&["sites", "block", "default"]);
    firewall.wait_for_status(&attack, 403);
    firewall.reload("");
    firewall.line("was switched to block mode");
    assert_eq!(firewall.status(&attack), 403);
    assert!(refusal_of(&firewall, &["sites", "block", "shop"]).contains("only default"));
    firewall.run(&["sites", "reset", "default"]);
    firewall.wait_for_status(&attack, 200);

    let mirror = Firewall::start(&["--mirror"], "");
    assert_eq!(mirror.click("/sites/switch?site=default&mode=block"), 400);
}

#[test]
fn exclusions_follow_their_upstream_into_a_site_or_say_that_they_are_not_in_force() {
    let (application, other) = (Application::start(), Application::start());
    let site = |name, url: String| format!("[[site]]\nhost = '{name}'\nupstream = '{url}'");
    let firewall = Firewall::start(&[], &format!("upstream = '{}'", application.url()));
    let attack = get(&format!("/{XSS_QUERY}"), "");
    let refusal = firewall.ask(&attack);
    firewall.stored(1);
    firewall.run(&["exclusions", "add", refusal.event_id()]);
    firewall.reload(&site("shop.example", application.url()));
    firewall.line("is now called shop.example");
    firewall.wait_for_status(&attack, 200);

    firewall.reload(&site("new.example", other.url()));
    firewall.line("is not in force");
    assert_says(&firewall, "/exclusions", "Not in force: there is no site");
    assert_says(&firewall, "/", "1 exclusion not in force");
    let [stored] = firewall.json(&["exclusions", "--json"]).try_into().unwrap();
    assert!(stored["not_in_force"].is_string());
    firewall.run(&["exclusions", "edit", stored["id"].as_str().unwrap(), "--site", "new.example"]);
    firewall.wait_for_status(&get(&format!("/{XSS_QUERY}"), "Host: new.example"), 200);
}

#[test]
fn rules_and_exclusions_are_listed_with_their_hits() {
    let application = Application::start();
    let config = "deny = [{ name = 'old', route = '/old' }, { route = '/never' }]
        [[exclude]]\n# Editors write HTML.\nroute = '/edit'\n[exclude.query]\nsave = 'yes'
        [[rate_limit]]\nroute = '/once'\nrequests = 1\nper = '1h'";
    let firewall = Firewall::before(&application, config);
    firewall.run(&["exclusions", "add", "--route", "/stored", "--note", "for editors"]);
    firewall.wait_for_status(&get(&format!("/stored{XSS_QUERY}"), ""), 200);
    let edit = format!("/edit{XSS_QUERY}&r=%3Cscript%3Ealert(2)%3C/script%3E&save=yes");
    for target in ["/stored", &edit, &edit, "/once", "/once", "/old", "/old"] {
        firewall.ask(get(target, ""));
    }
    let summary = |list: Value, key: &str| {
        json!(Vec::from_iter(list.as_array().unwrap().iter().map(|it| [&it[key], &it["hits"]])))
    };
    wait_until_says(&firewall, "/rules", "2 hits");
    assert_eq!(
        summary(json!(firewall.json(&["rules", "--json"])), "text"),
        json!([
            ["{ name = 'old', route = '/old' }", 2],
            ["route = '/once'\nrequests = 1\nper = '1h'", 1],
            ["{ route = '/never' }", 0]
        ])
    );
    assert_eq!(firewall.api("/api/count?rule=old")["events"], 2);
    assert_eq!(summary(firewall.api("/api/exclusions"), "note"), json!([["for editors", 1]]));
    assert_eq!(
        summary(firewall.api("/api/exclusions/configured"), "text"),
        json!([["route = '/edit'\n[exclude.query]\nsave = 'yes'", 2]])
    );
    let typo = refusal_of(&firewall, &["exclusions", "add", "--field", "rule:typo"]);
    assert!(typo.contains("names no virtual patch"), "{typo}");
}

#[test]
fn an_event_says_what_still_stops_its_client_and_its_exclusion_can_be_edited() {
    let application = Application::start();
    let firewall = Firewall::before(&application, TRUSTED);
    let request = form(1, &format!("/save{XSS_QUERY}"), "sql=%27+OR+1%3D1+--+");
    let event = format!("/events/{}", firewall.ask(&request).event_id());
    firewall.stored(1);
    firewall.act(&format!("/api{event}/exclude"));
    assert_says(&firewall, &event, "a later field may still be blocked");
    wait_for("the other field", || {
        assert_eq!(firewall.status(&request), 403);
        firewall.admin(&event).text().contains("flagged for something else").then_some(())
    });

    let id = firewall.api("/api/exclusions")[0]["id"].take();
    let edit = format!("/api/exclusions/{}/edit", id.as_str().unwrap());
    let send = |body: Value| firewall.ask_admin(post(&edit, &firewall.bearer(), body.to_string()));
    let wider = json!({ "revision": 1, "fields": ["query:q", "body:sql"], "classes": [] });
    let answer: Value = serde_json::from_slice(&send(wider.clone()).body).unwrap();
    assert_eq!(send(wider).status(), 200);
    assert_eq!(send(json!({ "revision": 1, "note": "stale" })).status(), 409);
    assert_eq!(send(json!({ "routes": "no-slash" })).status(), 400);
    firewall.wait_for_status(&request, 200);
    firewall.act(answer["undo"].as_str().unwrap());
    firewall.wait_for_status(&request, 403);

    firewall.act("/api/clients/ban?client=192.0.2.1");
    assert_says(&firewall, &event, "The client is still stopped");
}
