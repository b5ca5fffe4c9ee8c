use std::time::Duration;

use bartizan_pages::State;
use bartizan_watch::{Exchange, Headers, Settings, Shield};

use crate::rig::{DEFACED, Rig, SHOP, answer};

const URL: &str = "https://shop.example/";

fn shield(rig: &Rig) -> Shield {
    let settings: Settings = toml::from_str(&format!("shield = ['{URL}']")).unwrap();
    Shield::new(&settings, &rig.ledger(&settings), |error| panic!("{error}"))
}

/// What the visitor gets.
async fn visit(shield: &Shield, request: Headers<'_>, response: Headers<'_>, html: &str) -> String {
    let exchange =
        Exchange { request, has_query: false, status: 200, response, body: html.as_bytes() };
    let copy = shield.guard("Shop.example:443", "/").unwrap().check(exchange).await;
    copy.map_or_else(|| html.into(), |copy| String::from_utf8(copy.body.clone()).unwrap())
}

#[tokio::test]
async fn visitors_get_the_last_good_copy_until_the_page_is_accepted() {
    let rig = Rig::new();
    let first = shield(&rig);
    assert!(first.guard("shop.example", "/cart").is_none());
    for html in [SHOP, SHOP, DEFACED, DEFACED] {
        assert_eq!(visit(&first, &[], &[], html).await, SHOP);
    }
    assert_eq!(visit(&first, &[(b"Cookie", b"a=1")], &[], DEFACED).await, SHOP);
    assert_eq!(visit(&shield(&rig), &[], &[], DEFACED).await, SHOP, "the copy outlives a restart");
    assert_eq!(rig.alerts().await, ["defaced"]);
    rig.history.accept(URL, None).await.unwrap();
    tokio::time::sleep(Duration::from_millis(260)).await;
    assert_eq!(visit(&first, &[], &[], DEFACED).await, DEFACED);
}

#[tokio::test]
async fn a_personal_response_is_never_stored_or_replayed() {
    let personal = format!("{SHOP}<p>Hello Ada");
    let signs: [(Headers<'_>, Headers<'_>); 6] = [
        (&[(b"cookie", b"id=1")], &[]),
        (&[(b"Authorization", b"Basic YQ==")], &[]),
        (&[(b"X-Remote-User", b"ada")], &[]),
        (&[], &[(b"Set-Cookie", b"id=1")]),
        (&[], &[(b"Cache-Control", b"max-age=0, Private")]),
        (&[], &[(b"Vary", b"Accept-Encoding, Cookie")]),
    ];
    let rig = Rig::new();
    let shield = shield(&rig);
    for (request, response) in signs {
        assert_eq!(visit(&shield, request, response, &personal).await, personal);
    }
    assert!(rig.history.pages().await.unwrap().is_empty());
    visit(&shield, &[], &[], SHOP).await;
    for (request, response) in signs {
        let account = "<table><tr><td>Your orders</td><td>None yet</td></tr></table>";
        assert_eq!(visit(&shield, request, response, account).await, account);
        visit(&shield, request, response, &personal).await;
    }
    assert_eq!(visit(&shield, &[], &[], DEFACED).await, SHOP);
}

#[tokio::test]
async fn bytes_that_passed_as_personal_still_become_the_copy() {
    let rig = Rig::new();
    let shield = shield(&rig);
    visit(&shield, &[(b"cookie", b"id=1")], &[], SHOP).await;
    visit(&shield, &[], &[], SHOP).await;
    assert_eq!(visit(&shield, &[], &[], DEFACED).await, SHOP);
}

#[tokio::test]
async fn a_watcher_is_not_fooled_by_the_copy() {
    let rig = Rig::new();
    let url = rig.site.set("/", &[answer("200 OK\r\nX-Bartizan-Shield: last-good-copy", SHOP)]);
    assert_eq!(rig.watcher("").check(&url).await.unwrap().state, State::Defaced);
}
