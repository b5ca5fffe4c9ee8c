//! The geometry of the charts, in percent of their box.

use std::time::Duration;

use bartizan_event::Time;
use bartizan_store::{Bar, Period};

use crate::Failure;
use crate::selection::Selection;
use crate::words::{moment, number};

const MONTHS: [&str; 12] =
    ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

/// A period that ends now.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Range {
    Hour,
    Day,
    Week,
    Month,
}

pub struct Chart {
    pub columns: Vec<Column>,
    pub width: f64,
    /// The corners of the line of all requests.
    pub line: String,
    /// Its last stretch, to the step that is still under way.
    pub unfinished: String,
    pub most_requests: u64,
    pub most_flagged: u64,
    /// Each with its words in UTC.
    pub ticks: Vec<(Time, String)>,
}

pub struct Column {
    pub left: f64,
    /// Each outcome with its top and height.
    pub parts: [(&'static str, f64, f64); 3],
    pub caption: String,
}

impl Range {
    /// The shortest first.
    pub const ALL: [Self; 4] = [Self::Hour, Self::Day, Self::Week, Self::Month];

    /// The one that has this [`key`](Self::key).
    pub fn named(key: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|range| range.key() == key)
    }

    /// Its name in an address or a flag.
    pub fn key(&self) -> &'static str {
        ["hour", "day", "week", "month"][*self as usize]
    }

    pub(crate) fn label(&self) -> &'static str {
        ["1 hour", "24 hours", "7 days", "30 days"][*self as usize]
    }

    pub(crate) fn period(self) -> Period {
        [Period::HOUR, Period::DAY, Period::WEEK, Period::MONTH][self as usize]
    }
}

impl Chart {
    pub fn of(bars: &[Bar], period: Period) -> Self {
        let scale = |part: fn(&Bar) -> u64| round_up(bars.iter().map(part).max().unwrap_or(0));
        let most_requests = scale(|bar| bar.requests);
        let most_flagged = scale(|bar| bar.blocked + bar.monitored + bar.noted);
        let width = 100.0 / bars.len() as f64;
        let column = |(at, bar): (usize, &Bar)| {
            let mut top = 100.0;
            let counts =
                [("blocked", bar.blocked), ("monitored", bar.monitored), ("noted", bar.noted)];
            let parts = counts.map(|(outcome, count)| {
                let height = percent(count, most_flagged);
                top -= height;
                (outcome, top, height)
            });
            let all = (bar.requests > 0).then(|| format!("{} requests, ", number(bar.requests)));
            let caption = format!(
                "{}: {}{} blocked, {} would block, {} noted",
                moment(bar.start),
                all.unwrap_or_default(),
                number(bar.blocked),
                number(bar.monitored),
                number(bar.noted),
            );
            Column { left: at as f64 * width, parts, caption }
        };
        let corner = |(at, bar): (usize, &Bar)| {
            let x = percent(at as u64, bars.len() as u64 - 1);
            format!("{x:.2},{:.2} ", 100.0 - percent(bar.requests, most_requests))
        };
        let corners = Vec::from_iter(bars.iter().enumerate().map(corner));
        Self {
            columns: bars.iter().enumerate().map(column).collect(),
            width,
            line: corners[..bars.len() - 1].concat(),
            unfinished: corners[bars.len() - 2..].concat(),
            most_requests,
            most_flagged,
            ticks: bars
                .iter()
                .step_by(bars.len() / 6)
                .map(|it| (it.start, tick(it.start, period)))
                .collect(),
        }
    }
}

/// The start and the steps of a chart of a filter's time. Give it a [bounded](Selection::bounded) one.
pub fn steps(selection: &Selection) -> Result<(Time, Period), Failure> {
    const BARS: u32 = 30;
    if let Some(range) = selection.range()? {
        return Ok((range.period().start(), range.period()));
    }
    let start: Time = selection.parsed("since")?.unwrap_or_default();
    let length = selection.parsed("until")?.unwrap_or_else(Time::now).since(start);
    let step = Duration::from_secs((length / BARS).as_secs() + 1);
    Ok((start, Period { step, bars: BARS }))
}

pub fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

/// To a number whose half is round too.
fn round_up(most: u64) -> u64 {
    let unit = 10_u64.pow(most.max(1).ilog10());
    let steps = [1, 2, 3, 4, 6, 8, 10].map(|step| step * unit);
    steps.into_iter().find(|&top| top >= most && top % 2 == 0).unwrap_or(most)
}

fn tick(time: Time, period: Period) -> String {
    let text = time.to_string();
    if period.step <= Duration::from_hours(1) {
        return text[11..16].to_owned();
    }
    let month = text[5..7].parse().map_or("", |month: usize| MONTHS[month - 1]);
    format!("{} {month}", text[8..10].trim_start_matches('0'))
}
