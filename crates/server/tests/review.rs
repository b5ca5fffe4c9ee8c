//! The review of stored events, beside a flood of others.

use std::net::{IpAddr, Ipv4Addr};

use bartizan_event::{Class, Detail, Event, Finding, Outcome, Reason, Time};
use bartizan_policy::with_group_keys;
use bartizan_server::review::{Report, Scope, report};
use bartizan_store::Store;

fn client(number: u32) -> IpAddr {
    Ipv4Addr::from_bits(0x0a00_0000 + number).into()
}

fn flagged(from: u32, path: &str, field: &str, status: Option<u16>) -> Event {
    let (evidence, context) = Default::default();
    let finding = Finding { class: Class::Xss, score: 1.0, field: field.into(), evidence, context };
    with_group_keys(Event {
        client: Some(client(from)),
        site: "default".into(),
        method: "POST".into(),
        path: path.into(),
        status,
        ..Event::new(Outcome::Monitored, Reason::Attack, Detail::Finding(finding))
    })
}

/// A word that no part of the review takes for an id.
fn word(number: u32) -> String {
    number.to_string().bytes().map(|digit| char::from(digit - b'0' + b'g')).collect()
}

/// Client 1 has a long ordinary history.
async fn review(events: Vec<Event>) -> Report {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::new(None, folder.path()).unwrap();
    store.import(events, Vec::new()).await.unwrap();
    store.add_histories(&[(client(1), [500, 10])]).await.unwrap();
    let scope = Scope { since: Time(0), latest: u32::MAX, most_groups: 10, sites: &[] };
    report(&store, scope).await.unwrap()
}

#[tokio::test]
async fn a_group_counts_its_requests_answers_clients_and_their_history() {
    let answers = [(1, Some(200)), (1, Some(302)), (1, None), (2, Some(500)), (2, Some(200))];
    let events = answers.map(|(from, status)| flagged(from, "/notes", "body:text", status));
    let [group] = &review(events.into()).await.groups[..] else { panic!("not one group") };
    assert_eq!((group.requests, group.accepted, group.rejected), (5, 3, 1));
    assert_eq!((group.clients, group.regular_clients, group.history), (2, 1, 500));
    assert_eq!(group.example.client, Some(client(1)));
}

#[tokio::test]
async fn a_flood_of_flagged_paths_leaves_room_for_those_of_a_regular_client() {
    let flood = (100..10_200).map(|from| {
        flagged(from, &format!("/api/{0}/files/{0}.txt", word(from)), "body:a", Some(200))
    });
    let posts = ["tea", "cups", "milk"]
        .map(|post| flagged(1, &format!("/wiki/{post}/edit"), "body:text", Some(200)));
    let Report { groups, requests, .. } = review(flood.chain(posts).collect()).await;
    assert_eq!(requests, 10_103);
    let routes = &groups[0].rule.as_ref().unwrap().routes;
    assert_eq!(Vec::from_iter(routes), ["/wiki/{name}/edit"]);
    assert_eq!(groups[0].opens.len(), 3);
}

#[tokio::test]
async fn what_a_stranger_sent_is_shown_with_the_one_of_many_proposals_that_covers_it() {
    let sent = |from, number| {
        flagged(from, &format!("/forms/{}", word(number)), &format!("body:{}", word(number)), None)
    };
    let events = (1000..1008).map(|number| sent(1, number)).chain([sent(2, 1005), sent(2, 2000)]);
    let groups = review(events.collect()).await.groups;
    let shared = Vec::from_iter(groups.iter().filter(|group| group.clients == 2));
    assert_eq!((groups.len(), shared.len()), (9, 1));
    assert_eq!(shared[0].example.path, format!("/forms/{}", word(1005)));
}
