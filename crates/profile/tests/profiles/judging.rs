use bartizan_profile::{Detail, Learner, Profile};

use crate::shop::{self, judge, judge_for};

#[test]
fn ordinary_requests_pass() {
    let profile = shop::profile();
    for line in [
        "GET /users/777",
        "HEAD /list?sort=new",
        "GET /list?page=2&sort=cheap&utm_source=letter&fbclid=x",
        "OPTIONS /cart",
        "POST /pay.php price=55&password=hunter123456789",
        // A log's line, which shows no body.
        "POST /pay.php",
        r#"POST /cart {"items":[{"count":1},{"count":2},{"count":3}]}"#,
    ] {
        assert_eq!(judge(&profile, line), None, "{line}");
    }
}

#[test]
fn each_anomaly_explains_itself() {
    let profile = shop::profile();
    for (line, field, words) in [
        (
            "POST /pay.php price=free&password=hunter12345678",
            "body:price",
            "price was always 2 to 4 digits; this has letters (parameter type: likely parameter tampering)",
        ),
        (
            "POST /pay.php price=-50&password=hunter12345678",
            "body:price",
            r#"this has the character "-""#,
        ),
        (
            "POST /pay.php price=50'&password=hunter12345678",
            "body:price",
            "(sensitive characters: likely SQL injection)",
        ),
        (
            "POST /pay.php price=5000000000&password=hunter12345678",
            "body:price",
            "this is 10 long (length:",
        ),
        (
            "POST /pay.php price=50&price=51&password=hunter12345678",
            "body:price",
            "here it is repeated",
        ),
        ("POST /pay.php password=hunter12345678", "body:price", "here it is missing"),
        ("GET /list?sort=old", "query:sort", "one of 2 values"),
        ("GET /list?sort=new&debug", "query:debug", "debug was never sent here (identifier:"),
        (r#"POST /cart {"items":[{"count":"x"}]}"#, "body:items[*].count", "this has letters"),
        ("GET /admin", "path", "the path /admin was never seen"),
        ("PUT /list", "path", "with this method"),
        ("GET /pay.php.bak", "path", "likely a probe for a backup file"),
    ] {
        let anomaly = judge(&profile, line).expect(line);
        assert_eq!(anomaly.field(), field, "{line}");
        assert!(anomaly.to_string().contains(words), "{line}: {anomaly}");
    }
}

#[test]
fn no_spelling_of_the_path_or_host_escapes_the_endpoint() {
    let profile = shop::profile();
    for path in
        ["/pay.php/", "//pay.php", "/x/../%70ay.php", "/PAY.php", "/pay.php;a", "/pay.php/x"]
    {
        for host in ["SHOP.example:443", "127.0.0.1:8080", "made.up", ""] {
            let anomaly = judge_for(host, &profile, &format!("post {path} price=free")).unwrap();
            assert_eq!(anomaly.endpoint.unwrap().to_string(), "POST shop.example/pay.php");
            assert!(anomaly.deviations.iter().any(|one| one.name == "price"), "{host}{path}");
        }
    }
    assert_eq!(judge_for("blog.example", &profile, "GET /posts"), None);
}

#[test]
fn a_new_path_is_no_anomaly_where_new_paths_are_usual() {
    let mut rng = fastrand::Rng::with_seed(2);
    let mut traffic = shop::traffic(4000);
    let mut slug = || (0..9).map(|_| rng.lowercase()).collect::<String>();
    traffic.extend((0..300).map(|number| (format!("GET /{}", slug()), shop::client(number))));
    let profile = shop::learner(&traffic).profile();
    assert_eq!(judge(&profile, "GET /something"), None);
    assert!(judge(&profile, "GET /index.php~").is_some());
    assert!(judge(&profile, "GET /list?sort=old").is_some());
    let site = &profile.overview()[0];
    assert!((site.new_paths - 300.0 / 4300.0).abs() < 1e-9);
    assert!(site.endpoints.iter().any(|one| one.id.route == "/{name}" && one.ready));
}

#[test]
fn a_profile_from_a_log_does_not_object_to_bodies() {
    let mut learner = Learner::default();
    for (line, client) in shop::traffic(4000) {
        let head: Vec<_> = line.split(' ').take(2).collect();
        let mut observation = shop::observe(&head.join(" "), client);
        observation.shows_body = false;
        learner.add(observation);
    }
    let profile = learner.profile();
    assert_eq!(judge(&profile, "POST /pay.php anything=at+all"), None);
    assert!(judge(&profile, "POST /pay.php?debug=1 anything=at+all").is_some());
}

#[test]
fn labelled_attacks_teach_an_svm_what_the_rules_let_pass() {
    let (mut learner, mut rng) = (Learner::default(), fastrand::Rng::with_seed(3));
    for rank in 0..90 {
        let word: String = (0..rng.usize(4..12)).map(|_| rng.lowercase()).collect();
        let observe = |line: String| shop::observer(&line, None, Detail::Features).finish();
        learner.add_record(observe(format!("GET /find?q={word}")), rank);
        learner.add_attack(observe(format!("GET /find?q={word}'--;")), rank);
    }
    let profile = Profile::from_bytes(&learner.profile().to_bytes()).unwrap();
    assert_eq!(judge(&profile, "GET /find?q=lantern"), None);
    let anomaly = judge(&profile, "GET /find?q=lantern'--;").unwrap().to_string();
    assert!(
        anomaly.contains("labelled attacks") && anomaly.contains("sensitive characters"),
        "{anomaly}"
    );
}

#[test]
fn any_bytes_can_be_learned_and_judged() {
    let mut rng = fastrand::Rng::with_seed(4);
    let parts =
        ["/", "/a", "..", "?", "&", "=", "%ff", "%00", "1", "[", "]", "é", ";", "@", "{", "null"];
    let mut junk =
        || (0..rng.usize(..30)).map(|_| parts[rng.usize(..parts.len())]).collect::<String>();
    let traffic: Vec<_> =
        (0..3000).map(|_| (format!("POST /{} {}", junk(), junk()), None)).collect();
    let profile = Profile::from_bytes(&shop::learner(&traffic).profile().to_bytes()).unwrap();
    let anomalies = traffic.iter().filter_map(|(line, _)| judge(&profile, line));
    assert!(anomalies.inspect(|anomaly| assert!(!anomaly.to_string().is_empty())).count() < 30);
}
