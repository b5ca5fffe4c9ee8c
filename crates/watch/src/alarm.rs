//! When a page's state is worth an alert: once as trouble starts, and once as it ends.

use std::time::Duration;

use bartizan_alerts::{Notice, Severity};
use bartizan_event::Time;
use bartizan_pages::{Cause, State};

use crate::Status;

/// A page that has raised this many alarms, each soon after the last, is flapping. It has
/// recovered only when it has been good for [`CALM`].
const FLAPPING: u32 = 3;
const CALM: Duration = Duration::from_secs(30 * 60);
/// Past this many changes, a page that stays tampered raises no further alert.
const MOST_CHANGES: usize = 200;

/// Brings the alarm up to date with the status, and returns what to tell the operator.
pub(crate) fn update(status: &mut Status, unreachable_after: Duration) -> Option<Notice> {
    let (state, now) = (status.verdict.state(), status.checked);
    let alarm = &mut status.alarm;
    let is_lasting = now.since(Time(status.since)) >= unreachable_after;
    let is_trouble = state.is_attacked() || state == State::Unreachable && is_lasting;
    let is_recent = now.since(Time(alarm.troubled)) < CALM;
    let (kind, severity, news) = if is_trouble {
        alarm.troubled = alarm.troubled.max(status.since);
        let ids = status.verdict.changes().iter().map(|change| change.id.clone());
        let new: Vec<_> = ids.filter(|id| !alarm.changes.contains(id)).collect();
        // A further change is news too, unless there is one at every check.
        let is_further = !new.is_empty()
            && alarm.changes.len() < MOST_CHANGES
            && (alarm.in_a_row < FLAPPING || !is_recent);
        if alarm.raised.replace(state) == Some(state) && !is_further {
            return None;
        }
        alarm.troubled = if is_further { now.0 } else { alarm.troubled };
        alarm.changes.extend(new);
        alarm.in_a_row = if is_recent { alarm.in_a_row + 1 } else { 1 };
        match state {
            State::Defaced => ("defaced", Severity::Critical, "is defaced"),
            State::Tampered => ("tampered", Severity::Critical, "has been tampered with"),
            _ => ("unreachable", Severity::Warning, "is unreachable"),
        }
    } else if state.is_good() && alarm.raised.is_some() && (alarm.in_a_row < FLAPPING || !is_recent)
    {
        // Another page of the site reported the change, and reports its end.
        let was_silent = alarm.raised.take() == Some(State::Tampered) && alarm.reported.is_empty();
        (alarm.changes, alarm.reported) = Default::default();
        if was_silent {
            return None;
        }
        ("recovered", Severity::Info, "has recovered")
    } else if matches!(status.verdict.cause, Some(Cause::Released(_))) {
        ("new_script", Severity::Info, "runs new code after a release")
    } else {
        return None;
    };
    let mut notice = Notice::new(kind, severity, format!("{} {news}", status.url))
        .field("url", status.url.as_str())
        .field("state", state.as_str());
    if let Some(cause) = &status.verdict.cause {
        let changes: Vec<_> =
            status.verdict.changes().iter().map(|change| change.text.as_str()).collect();
        notice = match &changes[..] {
            [] => notice.line(format!("Why: {cause}")),
            _ => changes.iter().fold(notice.field("changes", changes.clone()), Notice::line),
        };
        // A release reaches every page of a site at once.
        if kind == "new_script" {
            notice = notice.once(status.site(), Duration::from_secs(3600));
        }
    }
    if state == State::Tampered {
        notice =
            notice.line(format!("If you made this change: bartizan pages accept {}", status.url));
    }
    let quotes = status.verdict.passages.iter().map(|passage| format!("\"{}\"", passage.text));
    Some(quotes.fold(notice, Notice::line))
}

#[cfg(test)]
mod tests {
    use bartizan_pages::Verdict;

    use super::*;

    /// The alerts for one check a minute: `d` is defaced, `u` unreachable and `.` good.
    fn alerts(checks: &str) -> Vec<&'static str> {
        let mut status = Status { revision: 1, ..Status::default() };
        let alert = |(minute, check): (i64, char)| {
            let cause = [('d', Cause::Content), ('u', Cause::Empty)]
                .into_iter()
                .find(|(key, _)| *key == check);
            let verdict = cause.map_or_else(Verdict::default, |(_, cause)| cause.into());
            status.enter(verdict, Time(minute * 60_000));
            update(&mut status, Duration::from_secs(120)).map(|notice| notice.kind)
        };
        (1000..).zip(checks.chars()).filter_map(alert).collect()
    }

    #[test]
    fn trouble_is_told_once_and_so_is_its_end() {
        assert_eq!(alerts(".ddd.."), ["defaced", "recovered"]);
        assert_eq!(alerts(".ddud.."), ["defaced", "recovered"]);
        assert_eq!(alerts(".uuuuu.."), ["unreachable", "recovered"]);
        assert!(alerts(".uu.u.uu.").is_empty());
    }

    #[test]
    fn a_flapping_page_stays_in_alarm_until_it_is_calm() {
        let flapping = "d.".repeat(100);
        assert_eq!(alerts(&flapping), ["defaced", "recovered", "defaced", "recovered", "defaced"]);
        assert_eq!(alerts(&(flapping + &".".repeat(31)))[5..], ["recovered"]);
    }
}
