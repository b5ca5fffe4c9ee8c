use bartizan_ml::{ModelError, ModelFile};
use bartizan_profile::{Detail, Learner, Profile};

use crate::shop::{self, client, judge, observe};

#[test]
fn routes_and_optional_parameters_are_found() {
    let site = shop::profile().overview().remove(0);
    let mut routes: Vec<_> = site.endpoints.iter().map(|one| (&*one.id.route, one.ready)).collect();
    routes.sort_unstable();
    assert_eq!(
        routes,
        [("/cart", true), ("/list", true), ("/pay.php", true), ("/users/{id}", true)]
    );
    let list = site.endpoints.iter().find(|one| one.id.route == "/list").unwrap();
    let required: Vec<_> = list.parameters.iter().map(|one| (&*one.field, one.required)).collect();
    assert_eq!(required, [("query:sort", true), ("query:page", false)]);
}

#[test]
fn one_client_can_neither_teach_nor_loosen_anything() {
    let mut traffic = shop::traffic(4000);
    for number in 0..3000 {
        let noise = ["a", "b", "c"][number % 3].repeat(1 + number % 90);
        for line in [
            "GET /list?sort=old&debug=1".into(),
            format!("GET /list?sort={noise}&{noise}=1"),
            format!("GET /{noise}"),
        ] {
            traffic.push((line, client(999)));
        }
    }
    let profile = shop::learner(&traffic).profile();
    for line in ["GET /list?sort=old", "GET /list?sort=new&debug=1", "GET /aaaa"] {
        assert!(judge(&profile, line).is_some(), "{line}");
    }
}

#[test]
fn refused_and_flagged_requests_are_not_learned_and_hidden_attacks_are_trimmed() {
    let mut learner = shop::learner(&shop::traffic(4000));
    for number in 0..100 {
        let mut refused = observe("GET /list?sort=old", client(number));
        refused.status = Some(403);
        learner.add(refused);
    }
    for number in 300..304 {
        let mut flagged = shop::observer("GET /list?sort=old", client(number), Detail::Shapes);
        flagged.flag("query:sort", "sqli", "");
        learner.add(flagged.finish());
        learner.add(observe("GET /list?sort=old", client(number + 10)));
    }
    assert!(judge(&learner.profile(), "GET /list?sort=old").is_some());
    assert_eq!((learner.tally().refused, learner.tally().flagged), (100, 4));
}

/// Requests from nobody in particular, with more parameters than a form has.
fn beacons(count: usize) -> Vec<String> {
    let fixed: String = ('a'..='t').map(|name| format!("&{name}=1")).collect();
    let beacon = |at: usize| {
        let (time, mode) = (7000 + at * 13, ["fast", "slow"][at % 2]);
        format!("GET /hit?time={time}&size=25&mode={mode}&tag=ab-{}{fixed}", at % 40 + 10)
    };
    (0..count).map(beacon).collect()
}

fn learn_anonymous(lines: impl IntoIterator<Item = String>) -> Profile {
    shop::learner(&lines.into_iter().map(|line| (line, None)).collect::<Vec<_>>()).profile()
}

#[test]
fn a_request_replayed_with_one_odd_value_teaches_nothing() {
    let usual = beacons(200);
    let long = |text: &str| format!("tag={}", text.repeat(20));
    let changes = [
        ("size=25", "size=xy".to_owned(), "size=no".to_owned()),
        ("mode=fast", "mode=root".to_owned(), "mode=test".to_owned()),
        ("tag=", long("ab-1"), long("cd-2")),
    ];
    let replays = changes.iter().map(|(from, to, _)| usual[0].replace(from, to));
    let profile = learn_anonymous(usual.iter().cloned().chain(replays));
    for (from, _, to) in &changes {
        assert!(judge(&profile, &usual[2].replace(from, to)).is_some(), "{to}");
    }
    assert_eq!(judge(&profile, &usual[2]), None);
}

#[test]
fn a_site_that_never_had_a_query_has_its_queries_checked() {
    let visits = Vec::from_iter((0..300).map(|at| ("GET /about".to_owned(), client(at))));
    assert!(judge(&shop::learner(&visits).profile(), "GET /about?debug=1").is_some());
}

#[test]
fn an_odd_request_that_copies_no_other_is_learned() {
    let mut lines = beacons(201);
    lines[200] = lines[200].replace("mode=fast", "mode=idle");
    assert_eq!(judge(&learn_anonymous(lines.clone()), &lines[200]), None);
}

#[test]
fn a_lone_gross_value_among_many_needs_no_original() {
    let mut lines = beacons(201);
    lines[200] = lines[200].replace("size=25", "size=xy");
    assert!(judge(&learn_anonymous(lines.clone()), &lines[200]).is_some());
}

#[test]
fn tampering_is_left_out_where_few_requests_have_parameters() {
    let request = |at: u32| match at % 100 {
        0 => {
            format!("GET /feed?kind={}", char::from(b'a' + (at / 100) as u8).to_string().repeat(5))
        }
        1 => format!("GET /feed?kind={}", "v".repeat(60)),
        2..12 => "GET /feed?kind=rss20".to_owned(),
        _ => "GET /".to_owned(),
    };
    let traffic: Vec<_> = (0..2000).map(|at| (request(at), client(at % 13))).collect();
    let profile = shop::learner(&traffic).profile();
    assert_eq!(judge(&profile, "GET /feed?kind=rss20"), None);
    for kind in ["admin".to_owned(), "a1".repeat(30)] {
        assert!(judge(&profile, &format!("GET /feed?kind={kind}")).is_some(), "{kind}");
    }
}

#[test]
fn a_long_placeholder_does_not_excuse_a_long_number() {
    let value = |at: usize| ["0", "1", "CONSENT_MACRO"][at % 3];
    let profile = learn_anonymous((0..40).map(|at| format!("GET /ad?consent={}", value(at))));
    let anomaly = judge(&profile, "GET /ad?consent=1111111111").unwrap();
    assert!(anomaly.deviations[0].explanation.ends_with("is a number of 10 digits, as none was"));
    assert_eq!(judge(&profile, "GET /ad?consent=OTHER_MACRO"), None);
}

#[test]
fn no_value_is_stored() {
    let mut traffic = shop::traffic(2000);
    for number in 0..600 {
        let user = format!("annabel{}", char::from(b'a' + (number % 20) as u8));
        let line =
            format!("GET /people/{user}/ann@mail.example/9f8e7d6c5b4a39281706?key=opensesame");
        traffic.push((line, client(number)));
    }
    let mut learner = shop::learner(&traffic);
    let [profile, sample] = [learner.profile().to_bytes(), learner.to_bytes()]
        .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    for secret in ["hunter", "cheap", "opensesame", "ann@", "9f8e7d6c"] {
        assert!(!profile.contains(secret) && !sample.contains(secret), "{secret}");
    }
    assert!(!profile.contains("annabel") && profile.contains("/people/{name}/{id}/{id}"));
}

#[test]
fn saved_parts_merge_into_the_whole_past_every_cap() {
    let traffic = shop::traffic(30_000);
    let mut parts = [Learner::default(), Learner::default(), Learner::default()];
    for (rank, (line, client)) in traffic.iter().enumerate().rev() {
        parts[rank % 3]
            .add_record(observe(line, *client), fastrand::Rng::with_seed(rank as u64).u64(..));
    }
    let mut merged = Learner::default();
    parts.iter_mut().for_each(|part| merged.merge(Learner::from_bytes(&part.to_bytes()).unwrap()));
    assert_eq!(merged.profile().overview()[0].requests, 4 * 3000);
    assert!(merged.profile().to_bytes() == shop::learner(&traffic).profile().to_bytes());

    // Two parts fill every route, and a fit notes from which rank on there is no room.
    let [mut early, second, third] = parts;
    early.merge(second);
    early.profile();
    early.merge(third);
    assert!(early.profile().to_bytes() == merged.profile().to_bytes());
}

#[test]
fn an_editor_gets_an_exclusion_and_a_botnets_target_does_not() {
    let mut learner = shop::learner(&shop::traffic(4000));
    for number in 0..30 {
        learner.add(observe("POST /posts text=%3Cb%3Ehello%3C/b%3E", client(number)));
        for (line, field) in
            [("POST /posts text=x", "body:text"), ("GET /list?sort=x", "query:sort")]
        {
            let mut flagged = shop::observer(line, client(number), Detail::Shapes);
            flagged.flag(field, "xss", &format!("<script>{number}"));
            learner.add(flagged.finish());
        }
    }
    let proposed = learner.profile().overview().remove(0).exclusions;
    let proposed: Vec<_> =
        proposed.iter().map(|one| (&*one.endpoint.route, &*one.field, one.clients)).collect();
    assert_eq!(proposed, [("/posts", "body:text", 30)]);
}

#[test]
fn files_of_the_first_version_open_and_others_are_told_apart() {
    let profile = include_bytes!("v1.profile");
    assert!(judge(&Profile::from_bytes(profile).unwrap(), "GET /list?sort=old").is_some());
    assert_eq!(judge(&Profile::from_bytes(profile).unwrap(), "GET /list?sort=new"), None);
    let mut learner = Learner::from_bytes(include_bytes!("v1.sample")).unwrap();
    assert!(judge(&learner.profile(), "GET /list?sort=old").is_some());
    assert_eq!(judge(&learner.profile(), "GET /list?sort=new"), None);

    assert!(matches!(Learner::from_bytes(profile), Err(ModelError::OtherKind { .. })));
    assert!(matches!(Profile::from_bytes(&profile[..200]), Err(ModelError::Damaged(_))));
    let later = ModelFile::new("site profile", 2, "profile").to_bytes();
    assert!(matches!(Profile::from_bytes(&later), Err(ModelError::OtherVersion { found: 2, .. })));
}
