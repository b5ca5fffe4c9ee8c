//! Alerts about blocked requests: one at once if their rate is unusual, and a daily digest.

use std::time::Duration;

use bartizan_event::Time;
use bartizan_store::{Bar, Period, Result, Store, Subject};

use crate::{Notice, Severity};

const HOUR: Duration = Duration::from_hours(1);
const DAY: Duration = Duration::from_hours(24);
const RECENT_MINUTES: u32 = 5;
/// How many times the usual rate is unusual.
const FACTOR: u64 = 10;

/// A notice if the last five minutes had `least` blocks, and ten times as many as is usual.
pub async fn unusual_blocks(store: &Store, least: u64) -> Result<Option<Notice>> {
    let recent = Period::minutes(RECENT_MINUTES);
    let now = store.total(recent).await?;
    if now.blocked < least.max(1) {
        return Ok(None);
    }
    let usual = usual_blocks(&store.traffic(Period { step: HOUR, bars: 7 * 24 }, None).await?);
    if now.blocked < FACTOR * usual {
        return Ok(None);
    }
    let notice =
        Notice::new("block_rate", Severity::Warning, "Unusually many requests are blocked")
            .line(format!(
                "{} of {} requests in {RECENT_MINUTES} minutes, where {usual} is usual.",
                now.blocked, now.requests
            ))
            .line("Few clients suggest an attack, and many on one endpoint a false alarm.")
            .field("blocked", now.blocked)
            .field("requests", now.requests);
    Ok(Some(with_rankings(notice, store, recent).await?.once("", HOUR)))
}

/// The 24 hours that end with this one, if anything was flagged in them.
pub async fn digest(store: &Store) -> Result<Option<Notice>> {
    // It is made just after an hour begins, so that unfinished hour adds next to nothing.
    let period = Period { step: HOUR, bars: 25 };
    let Bar { requests, blocked, monitored, noted, .. } = store.total(period).await?;
    if blocked + monitored == 0 {
        return Ok(None);
    }
    let title = format!("{blocked} of {requests} requests were blocked in the last day");
    let notice = Notice::new("digest", Severity::Info, title).line(format!(
        "{monitored} passed only by monitor mode, and {noted} were near misses or anomalies."
    ));
    Ok(Some(with_rankings(notice, store, period).await?.once("", DAY / 2)))
}

/// The time left until 07:00 UTC.
pub fn until_digest(now: Time) -> Duration {
    ((now - 7 * HOUR).floor(DAY) + DAY + 7 * HOUR).since(now)
}

/// Blocks in five minutes of the median finished hour with traffic. One past attack does not move it.
fn usual_blocks(hours: &[Bar]) -> u64 {
    let finished = hours.iter().rev().skip(1).filter(|hour| hour.requests > 0);
    let mut blocks: Vec<u64> = finished.map(|hour| hour.blocked).collect();
    blocks.sort_unstable();
    let median = blocks.get(blocks.len().saturating_sub(1) / 2).copied().unwrap_or(0);
    median * u64::from(RECENT_MINUTES) / 60
}

async fn with_rankings(mut notice: Notice, store: &Store, period: Period) -> Result<Notice> {
    for (heading, subject) in [
        ("Classes", Subject::Class),
        ("Clients", Subject::Client),
        ("Endpoints", Subject::Endpoint),
    ] {
        let top = store.top(subject, period, None, 3).await?;
        let top = Vec::from_iter(top.iter().map(|(name, count)| format!("{name:.80} ({count})")));
        if !top.is_empty() {
            notice = notice.line(format!("{heading}: {}", top.join(", ")));
        }
    }
    Ok(notice)
}
