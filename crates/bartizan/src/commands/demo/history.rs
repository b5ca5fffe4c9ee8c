//! A month of sample traffic. The requests are invented, and the real model judges them.

use std::net::IpAddr;
use std::time::Duration;

use bartizan_detect::Class;
use bartizan_event::{Detail, Event, Finding, Outcome, Reason, Time, mask};
use bartizan_ml::Rng;
use bartizan_policy::{Client, Inspection, Policy, Verdict, anomaly_finding, with_group_keys};
use bartizan_store::Store;

const MINUTE: Duration = Duration::from_secs(60);
const DAY: u32 = 24 * 60;

struct Sample {
    sender: &'static str,
    method: &'static str,
    target: &'static str,
    outcome: Outcome,
    finding: Finding,
}

pub async fn invent(policy: &Policy, store: &Store) -> anyhow::Result<()> {
    let (samples, now, mut rng) = (samples(policy), Time::now(), Rng::with_seed(7));
    let (mut events, mut traffic) = (Vec::new(), Vec::new());
    for ago in 0..30 * DAY {
        let minute = now - MINUTE * ago;
        let phase = (minute.0 / 60_000 % i64::from(DAY)) as f32 / DAY as f32;
        let visitors = (34.0 - 22.0 * (phase * std::f32::consts::TAU).cos()) * (0.5 + rng.f32());
        // A scanner calls three times on the last day, and now and then before.
        let is_scanned = [24..36, 390..430, 930..950].iter().any(|scan| scan.contains(&ago))
            || (ago > DAY && ago % 5000 < 20);
        let chance = if ago < DAY { 0.16 } else { 0.02 };
        let attacks = if is_scanned { rng.u32(2..7) } else { u32::from(rng.f32() < chance) };
        traffic.push((minute, "default".to_owned(), visitors as u64 + u64::from(attacks)));
        for _ in 0..attacks {
            let Some(sample) = rng.choice(&samples) else { break };
            let client = match sample.sender {
                "scanner" if is_scanned => [198, 51, 100, 23 + (ago / 300 % 40) as u8],
                "scanner" => [203, 0, 113, rng.u8(2..9) * rng.u8(1..6)],
                _ if is_scanned => continue,
                _ => [192, 0, 2, rng.u8(10..90)],
            };
            let time = minute - Duration::from_millis(rng.u64(..60_000));
            events.push(sample.event(time, client.into(), rng.u32(100..9000)));
        }
    }
    let authors =
        Vec::from_iter((10..90).map(|last| ([192, 0, 2, last].into(), [rng.u32(80..900), 0])));
    store.add_histories(&authors).await?;
    Ok(store.import(events, traffic).await?)
}

/// Those that the model or the profile flags, or nearly, each as often as its weight.
fn samples(policy: &Policy) -> Vec<Sample> {
    let lines = include_str!("requests.txt").lines().filter(|line| !line.starts_with('#'));
    let read = |line: &'static str| {
        let [weight, sender, method, rest] = Vec::from_iter(line.splitn(4, ' ')).try_into().ok()?;
        let (target, body) = if method == "POST" { rest.split_once(' ')? } else { (rest, "") };
        let sent = target.replacen('#', "1", 1);
        let mut inspection =
            Inspection::new(&policy.route(method, b"", sent.as_bytes(), Client::Unknown));
        inspection.head(sent.as_bytes(), [("Content-Type", &b"application/json"[..])].into_iter());
        inspection.body(body.as_bytes());
        let found = inspection.conclusion();
        let (outcome, finding) = match (found.verdict, found.near_miss) {
            // The authors' pages are on trial in monitor mode.
            (Verdict::Attack(finding), _) if sender == "author" => (Outcome::Monitored, finding),
            (Verdict::Attack(finding), _) => (Outcome::Blocked, finding),
            (_, near_miss) => {
                (Outcome::Noted, found.anomaly.as_ref().map(anomaly_finding).or(near_miss)?)
            }
        };
        let sample = move |_| Sample { sender, method, target, outcome, finding: finding.clone() };
        Some((0..weight.parse::<u32>().ok()?).map(sample))
    };
    lines.filter_map(read).flatten().collect()
}

impl Sample {
    fn event(&self, time: Time, client: IpAddr, number: u32) -> Event {
        let reason = match (self.finding.class, self.outcome) {
            (Class::Anomaly, _) => Reason::Anomaly,
            (_, Outcome::Noted) => Reason::NearMiss,
            _ => Reason::Attack,
        };
        with_group_keys(Event {
            time,
            client: Some(client),
            site: "default".to_owned(),
            method: self.method.to_owned(),
            path: mask::loggable_path(self.target.replacen('#', &number.to_string(), 1).as_bytes()),
            status: Some(if self.outcome == Outcome::Blocked { 403 } else { 200 }),
            ..Event::new(self.outcome, reason, Detail::Finding(self.finding.clone()))
        })
    }
}
