//! A small site's traffic. A request is written `POST /path?query body`.

use std::net::{IpAddr, Ipv4Addr};

use bartizan_profile::{Anomaly, Check, Detail, Head, Learner, Observation, Observer, Profile};
use bartizan_request::{Extractor, Field, FieldSink, Limits, Place};
use fastrand::Rng;

pub fn client(number: u32) -> Option<IpAddr> {
    Some(Ipv4Addr::from(0xc612_0000 + number).into())
}

/// Requests from 200 clients.
pub fn traffic(count: usize) -> Vec<(String, Option<IpAddr>)> {
    let mut rng = Rng::with_seed(1);
    let request = |number: usize| {
        let line = match number % 4 {
            0 => format!("GET /users/{}", rng.u32(1..100_000)),
            1 => format!(
                "GET /list?sort={}{}",
                ["new", "cheap"][rng.usize(..2)],
                ["", "&page=2"][rng.usize(..2)]
            ),
            2 => format!(
                "POST /pay.php price={}&password=hunter{}",
                rng.u32(10..10_000),
                rng.u32(..)
            ),
            _ => format!(
                r#"POST /cart {{"items":[{{"count":{}}},{{"count":{}}}]}}"#,
                rng.u32(1..99),
                rng.u32(1..99)
            ),
        };
        (line, client(rng.u32(..200)))
    };
    (0..count).map(request).collect()
}

pub fn learner(requests: &[(String, Option<IpAddr>)]) -> Learner {
    let mut learner = Learner::default();
    for (rank, (line, client)) in (0..).zip(requests) {
        learner.add_record(observe(line, *client), Rng::with_seed(rank).u64(..));
    }
    learner
}

pub fn profile() -> Profile {
    learner(&traffic(4000)).profile()
}

pub fn observer(line: &str, client: Option<IpAddr>, detail: Detail) -> Observer {
    let mut observer = Observer::new(head(line, "shop.example"), client, detail);
    extract(line, |place, name, value| observer.parameter(place, name, value));
    observer
}

pub fn observe(line: &str, client: Option<IpAddr>) -> Observation {
    observer(line, client, Detail::Shapes).finish()
}

pub fn judge(profile: &Profile, line: &str) -> Option<Anomaly> {
    judge_for("shop.example", profile, line)
}

pub fn judge_for(host: &str, profile: &Profile, line: &str) -> Option<Anomaly> {
    let mut check = Check::new(profile, head(line, host));
    extract(line, |place, name, value| _ = check.parameter(place, name, value));
    check.finish(|_| false)
}

fn head<'a>(line: &'a str, host: &'a str) -> Head<'a> {
    let mut parts = line.split(' ');
    Head {
        host: host.as_bytes(),
        method: parts.next().unwrap(),
        target: parts.next().unwrap().as_bytes(),
    }
}

fn extract(line: &str, take: impl FnMut(Place, &[u8], &[u8])) {
    struct Parameters<F>(F);
    impl<F: FnMut(Place, &[u8], &[u8])> FieldSink for Parameters<F> {
        fn field(&mut self, _: &Field<'_>) {}
        fn parameter(&mut self, place: Place, name: &[u8], value: &[u8]) {
            self.0(place, name, value);
        }
    }
    let (mut extractor, mut sink) = (Extractor::new(Limits::default()), Parameters(take));
    _ = extractor.head(head(line, "").target, [].into_iter(), &mut sink);
    _ = extractor.body(line.splitn(3, ' ').nth(2).unwrap_or_default().as_bytes(), &mut sink);
    _ = extractor.finish(&mut sink);
}
