//! What the operator sees of a profile that is being learned, and changes in it.

use std::ops::Range;

use bartizan_profile::{Forgotten, Learner, Profile, ValueDigest};

use crate::shop::{self, client, judge, observe};

const SITE: &str = "shop.example";

/// Each client orders eight times. One order in thirty is for a flat such as `12B`.
fn orders(numbers: Range<u32>, more: &str) -> Vec<(String, Option<std::net::IpAddr>)> {
    let order = |number: u32| {
        let (price, letter) = (10 + number * 7, if number % 30 == 29 { "B" } else { "" });
        let line = format!("POST /order price={price}&flat={}{letter}{more}", 1 + number % 97);
        (line, client(number / 8))
    };
    numbers.map(order).collect()
}

fn passes(profile: &Profile, body: &str) -> bool {
    judge(profile, &format!("POST /order {body}")).is_none()
}

fn tampered_by(clients: u32) -> Learner {
    let mut traffic = orders(0..640, "");
    for body in ["price=-1&flat=3", "price=25&flat=3&admin=true"] {
        traffic.extend((0..clients).map(|it| (format!("POST /order {body}"), client(900 + it))));
    }
    shop::learner(&traffic)
}

#[test]
fn two_clients_among_eighty_teach_nothing_and_one_customer_in_thirty_does() {
    let profile = tampered_by(2).profile();
    assert!(
        !passes(&profile, "price=-1&flat=3") && !passes(&profile, "price=25&flat=3&admin=true")
    );
    assert!(passes(&profile, "price=25&flat=12B"));
}

#[test]
fn one_learned_thing_can_be_forgotten() {
    let mut learner = tampered_by(9);
    let mut from_file = learner.profile();
    let endpoint = from_file.overview()[0].endpoints[0].id.clone();
    for (field, character, body) in [
        ("body:price", Some("-"), "price=-1&flat=3"),
        ("body:admin", None, "price=25&flat=3&admin=true"),
    ] {
        let (field, character) = (Some(field.into()), character.map(Into::into));
        let (thing, before) =
            (Forgotten { endpoint: endpoint.clone(), field, character }, learner.profile());
        assert!(passes(&before, body) && passes(&from_file, body));
        learner.forget(&thing, &before);
        from_file = from_file.without(&thing);
        for profile in [&learner.profile(), &from_file] {
            assert!(!passes(profile, body), "{body}");
            assert_eq!(judge(profile, "POST /order price=25&flat=12B"), None);
        }
    }
}

#[test]
fn a_release_adds_to_what_is_known() {
    let known = shop::learner(&orders(0..640, "")).profile();
    // As for a profile from a file, whose sample is not at hand.
    let mut learner = Learner::default();
    learner.relearn(SITE, &known);
    assert!(passes(&learner.profile(), "price=free"));

    let mut learner = Learner::from_bytes(&learner.to_bytes()).unwrap();
    for number in 0..24 {
        learner.add(observe(
            &format!("POST /order price={}&flat=7&gift=yes", 20 + number),
            client(number),
        ));
    }
    let profile = learner.profile();
    assert!(
        passes(&profile, "price=25&flat=12B&gift=yes") && passes(&profile, "price=2500&flat=3")
    );
    assert!(!passes(&profile, "price=-1&flat=3") && !passes(&profile, "price=free&flat=3"));
}

#[test]
fn held_requests_are_learned_only_with_the_release_that_explains_them() {
    let mut learner = shop::learner(&orders(0..640, ""));
    let known = learner.profile();
    for number in 0..30 {
        for (body, is_of_release) in
            [("price=EUR5&flat=3", number == 29), ("price=25&flat=3/", false)]
        {
            let line = format!("POST /order {body}");
            let mut observation = observe(&line, client(number));
            observation.hold(&judge(&known, &line).unwrap(), is_of_release);
            learner.add(observation);
        }
    }
    assert!(learner.profile().to_bytes() == known.to_bytes());

    let mut dismissed = learner.clone();
    dismissed.dismiss(SITE, &known);
    dismissed.relearn(SITE, &known);
    assert_eq!(dismissed.visits().count(), 0);

    learner.relearn(SITE, &known);
    let profile = learner.profile();
    assert!(passes(&profile, "price=EUR7&flat=12B") && !passes(&profile, "price=25&flat=3/"));
}

#[test]
fn the_checks_that_are_shown_as_active_are_those_that_object() {
    for (requests, waits) in
        [(90, Some(["about 10 more requests", "about 30 more requests"])), (640, None)]
    {
        let profile = shop::learner(&orders(0..requests, "")).profile();
        let checks = profile.overview().remove(0).endpoints.remove(0).checks;
        let state = |name: &str| {
            let mut of_body = checks.iter().filter(|it| it.fields[0].starts_with("body"));
            of_body.find(|it| it.check == name).unwrap().waits_for.as_deref()
        };
        assert_eq!(
            state("a negative number").zip(state("an unknown parameter")),
            waits.map(Into::into)
        );
        assert_eq!(passes(&profile, "price=-1&flat=3"), waits.is_some());
        assert_eq!(passes(&profile, "price=25&flat=3&admin=true"), waits.is_some());
        assert_eq!(state("an injection with a new character"), None);
    }
}

fn live(lines: impl Fn(u32) -> String) -> Learner {
    let mut learner = Learner::default();
    (0..600).for_each(|number| learner.add(observe(&lines(number), client(number / 4))));
    learner
}

#[test]
fn a_live_sample_gives_away_no_secret() {
    let mut learner = live(|_| {
        "POST /reset/Ab3dE9xK2m?pwd%3Dhunter2 cvv=737&code=493021&to=ann@a.example&api_key=tea&size=big"
            .to_owned()
    });
    let stored = String::from_utf8_lossy(&learner.to_bytes()).into_owned();
    assert!(stored.contains("reset") && stored.contains("pwd=*******"));
    assert!(!stored.contains("Ab3dE9xK2m") && !stored.contains("hunter2"));

    let visit = learner.visits().next().unwrap();
    let kept = |name: &str| visit.parameters().find(|it| it.1 == name).unwrap().2;
    assert_eq!([kept("size"), kept("cvv")], [&b"big"[..], b""].map(ValueDigest::of));
    // One fingerprint in 65,536 stays the same by chance.
    let secrets = [("code", "493021"), ("to", "ann@a.example"), ("api_key", "tea")];
    let same = secrets.iter().filter(|(name, text)| kept(name) == ValueDigest::of(text.as_bytes()));
    assert!(same.count() <= 1);
}

#[test]
fn what_a_live_sample_masks_is_still_known() {
    let line = "POST /reset/Ab3dE9xK2m?pwd%3Dhunter2 code=493021&password=hunter2";
    let profile = live(|_| line.to_owned()).profile();
    assert_eq!(profile.overview()[0].endpoints[0].id.route, "/reset/{name}");
    assert_eq!(judge(&profile, line), None);
    assert_eq!(judge(&profile, &line.replace("password=hunter2", "password=a;b|w'$")), None);
    assert!(judge(&profile, &line.replace("493021", "free")).is_some());
}

#[test]
fn an_anomaly_tells_nothing_of_a_password() {
    let anomaly = judge(&shop::profile(), "POST /pay.php price=25&password=hunter$12345").unwrap();
    assert_eq!(anomaly.deviations[0].explanation, "password is unlike those that were learned");
}

#[test]
fn a_route_with_large_requests_takes_a_bounded_part_of_a_live_sample() {
    let values = String::from_iter((0..200).map(|_| "&a=1"));
    let mut learner = live(|number| {
        format!("GET /{}", if number % 4 == 0 { "rare".into() } else { format!("beacon?{values}") })
    });
    let endpoints = learner.profile().overview().remove(0).endpoints;
    assert_eq!((&*endpoints[0].id.route, endpoints[0].requests), ("/rare", 150));
    assert!((50..150).contains(&endpoints[1].requests), "{}", endpoints[1].requests);
}

#[test]
fn forgetting_a_parameter_of_every_request_keeps_the_others() {
    let mut learner = shop::learner(&orders(0..640, ""));
    let known = learner.profile();
    let endpoint = known.overview()[0].endpoints[0].id.clone();
    learner
        .forget(&Forgotten { endpoint, field: Some("body:flat".into()), character: None }, &known);
    let profile = learner.profile();
    assert!(passes(&profile, "price=25"));
    assert!(!passes(&profile, "price=-1") && !passes(&profile, "price=25&flat=3"));
}

#[test]
fn an_unknown_path_beside_an_id_belongs_to_no_endpoint() {
    assert_eq!(judge(&shop::profile(), "GET /users/export").unwrap().endpoint, None);
}
