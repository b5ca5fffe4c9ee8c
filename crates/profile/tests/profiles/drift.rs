use std::time::{Duration, Instant};

use bartizan_profile::{DriftDetector, Profile, Response};

use crate::shop::{self, client, judge};

fn enforcing(profile: &Profile, route: &str) -> DriftDetector {
    let endpoints = profile.overview().remove(0).endpoints.into_iter();
    let mut drift = DriftDetector::default();
    drift.enforce(endpoints.map(|endpoint| endpoint.id).filter(|id| id.route == route));
    drift
}

#[test]
fn only_an_enforced_endpoint_blocks() {
    let profile = shop::profile();
    let mut drift = enforcing(&profile, "/list");
    let mut respond =
        |line| drift.respond(&mut judge(&profile, line).unwrap(), client(1), Instant::now());
    assert_eq!(respond("POST /pay.php price=free"), Response::Record);
    assert_eq!(respond("GET /admin"), Response::Record);
    assert!((0..100).all(|_| respond("GET /list?sort=old") == Response::Block));
}

#[test]
fn a_release_is_one_proposal_and_hides_no_tampering() {
    let profile = shop::profile();
    let mut drift = enforcing(&profile, "/list");
    let mut respond = |line: &str, number| {
        drift.respond(&mut judge(&profile, line).unwrap(), client(number), Instant::now())
    };
    let lines = ["GET /list?sort=new&view=grid", "GET /assets/new/app.js"];
    let responses: Vec<_> =
        (0..500).map(|number| respond(lines[number as usize % 2], number)).collect();
    assert_eq!(responses.iter().filter(|one| matches!(one, Response::Propose(_))).count(), 1);
    assert!(responses[16..].iter().all(|one| *one == Response::Pass));
    assert_eq!(respond("GET /list?sort=old&view=grid", 1), Response::Block);
    assert!((0..50).all(|number| respond("GET /list?sort=%3Cb%3E", number) == Response::Block));

    let release = drift.releases().next().unwrap();
    assert_eq!(release.changes[0], "GET shop.example/list: view was never sent here");
    drift.dismiss("shop.example", Instant::now());
    for number in 0..50 {
        let mut again = judge(&profile, lines[0]).unwrap();
        assert_eq!(drift.respond(&mut again, client(number), Instant::now()), Response::Block);
    }
}

#[test]
fn attackers_who_are_rare_or_far_apart_are_no_release() {
    let profile = shop::profile();
    for (ordinary, hours) in [(100, 0), (0, 5)] {
        let (mut drift, start) = (enforcing(&profile, "/list"), Instant::now());
        for number in 0..40 {
            (0..ordinary).for_each(|_| assert_eq!(judge(&profile, "GET /list?sort=new"), None));
            let now = start + Duration::from_secs(3600 * hours) * number;
            let mut anomaly = judge(&profile, "GET /list?sort=old").unwrap();
            assert_eq!(drift.respond(&mut anomaly, client(number), now), Response::Block);
        }
    }
}
