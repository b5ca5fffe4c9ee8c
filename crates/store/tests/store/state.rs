use std::collections::HashSet;
use std::net::IpAddr;
use std::time::Duration;

use bartizan_event::{Detail, Event, Outcome, Reason, Time};
use bartizan_store::{
    EVENTS_A_MINUTE, Filter, Fit, Period, Recorder, Retention, Store, Subject, Subnet,
};

use crate::rig::{execute, open};

fn event(client: &str, time: Time) -> Event {
    let client = Some(client.parse::<IpAddr>().unwrap());
    let detail = Detail::Message(String::new());
    Event { time, client, ..Event::new(Outcome::Blocked, Reason::Denied, detail) }
}

async fn all(store: &Store, filter: &Filter, page: u32) -> Vec<Event> {
    let (mut events, mut from) = (Vec::new(), None);
    loop {
        let found = store.search(filter, from.as_ref(), page).await.unwrap();
        events.extend(found.events);
        from = found.next;
        if from.is_none() {
            return events;
        }
    }
}

#[tokio::test]
async fn paging_yields_every_match_once_even_among_equal_times_and_past_one_reach() {
    let ((folder, store), mut rng) = (open(), fastrand::Rng::with_seed(1));
    let events = Vec::from_iter((0..300).map(|_| event("192.0.2.1", Time(rng.i64(0..5) * 9000))));
    store.import(events.clone(), vec![]).await.unwrap();
    let ids = |events: &[Event]| HashSet::<String>::from_iter(events.iter().map(|e| e.id.clone()));
    let found = all(&store, &Filter::default(), 7).await;
    assert_eq!((found.len(), ids(&found)), (300, ids(&events)));

    const OTHERS: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n LIMIT 36000)
        INSERT INTO events SELECT i, i, '', '', '', 'other', '', '', 0, '', 0, '', 'filler', '{}',
        1, '', '', '' FROM n";
    execute(folder.path(), OTHERS).await;
    let filter = Filter { site: Some(String::new()), ..Filter::default() };
    assert_eq!(all(&store, &filter, 1000).await, found);
}

#[tokio::test]
async fn a_subscribers_flood_is_counted_whole_and_leaves_room_for_others() {
    let ((_folder, store), recorder, now) = (open(), Recorder::default(), Time::now());
    let kept = (0..9999).filter(|at| recorder.record(event(&format!("2001:db8::{at}"), now)));
    assert_eq!(kept.count(), EVENTS_A_MINUTE as usize);
    recorder.flush(&store).await.unwrap();
    assert!(!recorder.record(event("2001:db8::1", now)));
    assert!(recorder.record(event("192.0.2.1", now)));
    recorder.flush(&store).await.unwrap();

    let floods = all(&store, &Filter { kind: Some("flood".into()), ..Filter::default() }, 9).await;
    assert_eq!(Vec::from_iter(floods.iter().map(|flood| flood.requests)), [8800]);
    let top = store.top(Subject::Client, Period::HOUR, None, 5).await.unwrap();
    assert_eq!(top, [("2001:db8::".to_owned(), 10_000), ("192.0.2.1".to_owned(), 1)]);
}

#[tokio::test]
async fn old_events_expire_and_the_busiest_clients_pay_for_the_bound() {
    let ((_folder, store), now, day) = (open(), Time::now(), Duration::from_hours(24));
    let sent =
        [("10.0.0.1", 9, 31), ("10.0.0.2", 120, 2), ("10.0.0.3", 300, 1), ("10.0.0.4", 900, 0)];
    for (client, count, age) in sent {
        let events = (0..count).map(|_| event(client, now - day * age));
        store.import(events.collect(), vec![]).await.unwrap();
    }
    store.prune(Retention { most: 520, ..Retention::default() }).await.unwrap();
    for ((client, ..), left) in sent.into_iter().zip([0, 120, 200, 200]) {
        let filter = Filter { client: client.parse().ok(), ..Filter::default() };
        assert_eq!(all(&store, &filter, 1000).await.len(), left, "{client}");
    }
}

#[tokio::test]
async fn a_claim_goes_to_one_caller_until_it_ends() {
    let (_folder, store) = open();
    let claim =
        async |name, seconds| store.claim(name, Duration::from_secs(seconds)).await.unwrap();
    assert_eq!([claim("a", 60).await, claim("a", 60).await], [true, false]);
    assert_eq!([claim("b", 0).await, claim("b", 0).await], [true, true]);
}

#[tokio::test]
async fn a_fit_does_not_replace_a_profile_that_was_given_while_it_ran() {
    let (_folder, store) = open();
    let fit = |begun| {
        let (sample, profile) = (b"sample".to_vec(), Some(b"fitted".to_vec()));
        Fit { begun, revision: None, sample, profile, cause: bartizan_store::Revision::Traffic }
    };
    store.offer_profile("site.profile", b"given").await.unwrap();
    assert!(store.save_fit(fit(Time::now() - Duration::from_secs(60))).await.unwrap());
    assert_eq!(store.profile().await.unwrap().unwrap().file, b"given");
    assert!(store.save_fit(fit(Time::now())).await.unwrap());
    assert_eq!(store.profile().await.unwrap().unwrap().file, b"fitted");
}

#[tokio::test]
async fn a_network_finds_exactly_its_clients() {
    let ((_folder, store), mut rng) = (open(), fastrand::Rng::with_seed(2));
    let mut address = || {
        let [a, b, c, d] = [(); 4]
            .map(|()| rng.choice([0, 0, 1, 9, 10, 0xab, 200, 255, 0xdb8, 0xf000_u16]).unwrap());
        match rng.bool() {
            true => IpAddr::from([a, b, c, d].map(|part| part as u8)),
            false => IpAddr::from([a.max(1), b, c, d, 0, 0, 0, 7]),
        }
    };
    let clients = Vec::from_iter((0..1500).map(|_| address()));
    let events = clients.iter().map(|client| event(&client.to_string(), Time::now()));
    store.import(events.collect(), vec![]).await.unwrap();
    for (bits, client) in (0..=66).cycle().zip(&clients[..300]) {
        let text = format!("{client}/{}", if client.is_ipv4() { bits % 33 } else { bits });
        let subnet: Subnet = text.parse().unwrap();
        let expected = clients.iter().filter(|&&it| subnet.network().contains(it)).count();
        let count = store.count(&Filter { client: Some(subnet), ..Filter::default() }).await;
        assert_eq!(count.unwrap().events, expected as u64, "{text}");
        assert!(expected > 0 && subnet.contains(*client), "{text}");
    }
}

#[tokio::test]
async fn text_is_found_in_any_case_and_an_id_in_any_text() {
    let (_folder, store) = open();
    let texts = ["Привет, МИР", "ΟΔΟΣ οδός", "Ünïcödé 100%", "Straße"];
    let holding =
        |text: &str| Event { detail: Detail::Message(text.into()), ..event("::1", Time(1)) };
    let mut events = texts.map(holding).to_vec();
    events.push(Event { path: "/Caf%C3%89%2C%20x".into(), ..holding("") });
    store.import(events.clone(), vec![]).await.unwrap();
    let alphabet = String::from_iter(('а'..='я').chain('α'..='ω').chain('ա'..='ֆ'));
    for (text, found) in [
        ("пРИВЕТ, мир", Some(0)),
        ("οδος ΟΔΌΣ", Some(1)),
        ("üNÏCÖDÉ 100%", Some(2)),
        ("STRAẞE", Some(3)),
        ("/café, X", Some(4)),
        ("caf%c3%89%2C", Some(4)),
        ("при_ет", None),
        (&alphabet, None),
    ] {
        let filter = Filter { text: Some(text.into()), ..Filter::default() };
        assert_eq!(all(&store, &filter, 9).await.first(), found.map(|at| &events[at]), "{text}");
    }
    let pasted = format!("Blocked! Event ID{}ABC, é", events[1].id.to_uppercase());
    assert_eq!(store.event_in(&pasted).await.unwrap().as_ref(), Some(&events[1]));
}

#[tokio::test]
async fn a_flood_over_two_sites_is_counted_for_each() {
    let ((_folder, store), recorder, now) = (open(), Recorder::default(), Time::now());
    for site in ["a", "b", "b"].repeat(1000) {
        recorder.count_request(&recorder.counter(site));
        recorder.record(Event { site: site.into(), ..event("192.0.2.1", now) });
    }
    recorder.flush(&store).await.unwrap();
    for (site, requests) in [("a", 1000), ("b", 2000)] {
        let total =
            bartizan_store::Bar::sum(&store.traffic(Period::HOUR, Some(site)).await.unwrap());
        let stored = store.count(&Filter { site: Some(site.into()), ..Filter::default() }).await;
        assert_eq!([total.requests, total.blocked, stored.unwrap().requests], [requests; 3]);
    }
}
