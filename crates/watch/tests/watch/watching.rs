use std::time::Duration;

use bartizan_pages::State;
use bartizan_watch::DiffLine;

use crate::rig::{DEFACED, Rig, SHOP, Site, answer};

#[tokio::test]
async fn a_defacement_alerts_once_is_never_learned_and_recovers() {
    let rig = Rig::new();
    let watcher = rig.watcher("");
    let mut states = Vec::new();
    for html in [SHOP, SHOP, DEFACED, DEFACED, DEFACED, SHOP, SHOP] {
        states.push(watcher.check(&rig.site.show(html)).await.unwrap().state.as_str());
    }
    assert_eq!(states, ["ok", "ok", "defaced", "defaced", "defaced", "ok", "ok"]);
    assert_eq!(rig.alerts().await, ["defaced", "recovered"]);
    let url = rig.site.show(SHOP).to_string();
    let versions = rig.history.versions(&url).await.unwrap();
    assert_eq!(
        versions.iter().map(|one| one.state).collect::<Vec<_>>(),
        [State::Ok, State::Defaced, State::Ok]
    );
    let diff = rig.history.diff(&url, Some(2)).await.unwrap();
    assert!(diff.contains(&DiffLine::Added("Hacked by Zer0Fox".into())));
    assert!(diff.contains(&DiffLine::Removed("Tea House".into())));
}

#[tokio::test]
async fn what_a_second_fetch_does_not_confirm_is_no_alarm() {
    let rig = Rig::new();
    for glitch in [answer("200 OK", DEFACED), answer("502 Bad Gateway", "")] {
        let url = rig.site.set("/", &[glitch, answer("200 OK", SHOP)]);
        assert_eq!(rig.watcher("").check(&url).await.unwrap().state, State::Ok);
    }
    assert!(rig.alerts().await.is_empty());
}

#[tokio::test]
async fn only_lasting_unreachability_alerts() {
    let rig = Rig::new();
    let url = rig.site.set("/", &[answer("503 Unavailable", SHOP)]);
    assert_eq!(rig.watcher("").check(&url).await.unwrap().state, State::Unreachable);
    assert!(rig.alerts().await.is_empty());
    tokio::time::sleep(Duration::from_millis(2)).await;
    rig.watcher("unreachable_after = '1ms'").check(&url).await.unwrap();
    rig.watcher("").check(&rig.site.show(SHOP)).await.unwrap();
    assert_eq!(rig.alerts().await, ["unreachable", "recovered"]);
}

#[tokio::test]
async fn accepting_overrides_the_classifier_even_as_the_page_moves_on() {
    let rig = Rig::new();
    let (watcher, url) = (rig.watcher(""), rig.site.show(DEFACED));
    assert_eq!(watcher.check(&url).await.unwrap().state, State::Defaced);
    assert_eq!(rig.history.accept(&url.to_string(), None).await.unwrap().page.state, State::Ok);
    for html in [DEFACED.to_owned(), format!("{DEFACED}<!-- token 81 -->")] {
        assert_eq!(watcher.check(&rig.site.show(&html)).await.unwrap().state, State::Ok);
    }
    assert!(rig.history.accept("http://never.example/", None).await.is_err());
}

#[tokio::test]
async fn history_is_bounded_and_keeps_the_incident_and_the_last_good_version() {
    let rig = Rig::new();
    let (watcher, url) = (rig.watcher(""), rig.site.show(SHOP));
    for round in 0..25 {
        watcher.check(&url).await.unwrap();
        rig.site.show(&format!("{DEFACED}<p>{round}"));
    }
    let versions = rig.history.versions(&url.to_string()).await.unwrap();
    assert_eq!((versions.len(), versions[20].number, versions[21].state), (22, 2, State::Ok));
    rig.history.forget(&url.to_string()).await.unwrap();
    assert!(rig.history.pages().await.unwrap().is_empty());
}

#[tokio::test]
async fn replicas_share_the_rounds_and_report_staleness() {
    let rig = Rig::new();
    let settings = format!("pages = ['{}']\ninterval = '200ms'", rig.site.show(SHOP));
    let (sender, mut reports) = tokio::sync::mpsc::unbounded_channel();
    let mut registry = prometheus_client::registry::Registry::default();
    let started = std::time::Instant::now();
    for _ in 0..4 {
        let (watcher, sender) = (rig.watcher(&settings), sender.clone());
        watcher.register(&mut registry);
        tokio::spawn(watcher.run(move |report| drop(sender.send(report))));
    }
    // Each checks in its first round. Four more checks then take four rounds, and not one.
    for _ in 0..8 {
        assert_eq!(reports.recv().await.unwrap().unwrap().state, State::Ok);
    }
    assert!(started.elapsed() > Duration::from_millis(600));
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry).unwrap();
    assert!(
        text.contains("watch_pages{state=\"ok\"} 1") && text.contains("watch_staleness_seconds "),
        "{text}"
    );
}

#[tokio::test]
async fn an_incident_is_kept_as_long_as_events_are() {
    let rig = Rig::new();
    let (watcher, url) = (rig.watcher(""), rig.site.show(SHOP).to_string());
    let quotes = async |letters: std::ops::Range<char>| {
        for letter in letters {
            watcher.check(&rig.site.show(&format!("{SHOP}<p>Tea {letter}</p>"))).await.unwrap();
        }
        let versions = rig.history.versions(&url).await.unwrap();
        versions.iter().find(|it| it.state == State::Defaced).map(|it| it.number)
    };
    quotes('a'..'b').await;
    watcher.check(&rig.site.show(DEFACED)).await.unwrap();
    let incident = quotes('b'..'z').await;
    assert!(
        rig.history
            .diff(&url, incident)
            .await
            .unwrap()
            .contains(&DiffLine::Removed("Tea a".into()))
    );
    let retention = bartizan_store::Retention {
        keep: bartizan_values::Period(Duration::ZERO),
        ..Default::default()
    };
    rig.store.prune(retention).await.unwrap();
    assert_eq!(quotes('a'..'b').await, None);
}

#[tokio::test]
async fn a_redirect_to_another_site_is_a_defacement_until_it_is_accepted() {
    let (rig, other) = (Rig::new(), Site::start());
    let (watcher, url) = (rig.watcher(""), rig.site.show(SHOP));
    watcher.check(&url).await.unwrap();
    rig.site.set("/", &[answer(&format!("302 Found\r\nLocation: {}", other.show(SHOP)), "")]);
    assert_eq!(watcher.check(&url).await.unwrap().state, State::Defaced);
    rig.history.accept(&url.to_string(), None).await.unwrap();
    assert_eq!(watcher.check(&url).await.unwrap().state, State::Ok);
    assert!(other.requests.lock().unwrap().is_empty());
}

#[tokio::test]
async fn an_outage_cannot_be_accepted() {
    let rig = Rig::new();
    let url = rig.site.set("/", &[answer("503 Unavailable", SHOP)]);
    rig.watcher("").check(&url).await.unwrap();
    assert!(!rig.history.versions(&url.to_string()).await.unwrap()[0].can_accept);
    assert!(rig.history.accept(&url.to_string(), None).await.is_err());
}
