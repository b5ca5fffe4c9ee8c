//! The one place that events and notices go. A thread of its own writes them, so a slow terminal or
//! a full disk never holds up a request.

use std::fmt::{self, Display, Write as _};
use std::io::{self, Write as _};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::{Duration, SystemTime};

use bartizan_policy::config::LogFormat;
use bartizan_policy::{Finding, printable_json};
use prometheus_client::metrics::counter::Counter;

use crate::event::{Detail, Event};

/// Lines that may wait for the writer. Past that they are counted and dropped.
const QUEUE: usize = 4096;
/// Resting between batches spares a flood one wake-up for each line.
const REST: Duration = Duration::from_millis(10);

#[derive(Clone)]
pub struct Journal {
    queue: SyncSender<Entry>,
    dropped: Counter,
}

enum Entry {
    Event(Box<Event>),
    Notice { time: SystemTime, level: &'static str, message: String },
    Flush(SyncSender<()>),
}

impl Journal {
    pub fn start(format: LogFormat, dropped: Counter) -> io::Result<Self> {
        let (queue, entries) = mpsc::sync_channel(QUEUE);
        thread::Builder::new().name("journal".into()).spawn(move || write(&entries, format))?;
        Ok(Self { queue, dropped })
    }

    pub fn record(&self, event: Event) {
        self.send(Entry::Event(Box::new(event)));
    }

    pub fn info(&self, message: impl Display) {
        self.notice("info", message);
    }

    pub fn warn(&self, message: impl Display) {
        self.notice("warning", message);
    }

    /// Waits a moment for what is queued to be written.
    pub fn flush(&self) {
        let (done, written) = mpsc::sync_channel(1);
        self.send(Entry::Flush(done));
        _ = written.recv_timeout(Duration::from_secs(2));
    }

    fn notice(&self, level: &'static str, message: impl Display) {
        self.send(Entry::Notice { time: SystemTime::now(), level, message: message.to_string() });
    }

    fn send(&self, entry: Entry) {
        if self.queue.try_send(entry).is_err() {
            self.dropped.inc();
        }
    }
}

fn write(entries: &Receiver<Entry>, format: LogFormat) {
    while let Ok(first) = entries.recv() {
        let batch: Vec<_> = [first].into_iter().chain(entries.try_iter().take(QUEUE)).collect();
        let mut lines = String::new();
        for entry in &batch {
            _ = match format {
                LogFormat::Text => text_line(entry, &mut lines),
                LogFormat::Json => json_line(entry, &mut lines),
            };
        }
        _ = io::stderr().write_all(lines.as_bytes());
        for entry in batch {
            if let Entry::Flush(done) = entry {
                _ = done.send(());
            }
        }
        thread::sleep(REST);
    }
}

/// The client's text is quoted and escaped, so it cannot forge a line or drive a terminal.
fn text_line(entry: &Entry, out: &mut String) -> fmt::Result {
    let stamp = |time: &SystemTime| humantime::format_rfc3339_millis(*time);
    let event = match entry {
        Entry::Event(event) => event,
        Entry::Notice { time, level, message } => {
            return writeln!(out, "{} {level} {message}", stamp(time));
        }
        Entry::Flush(_) => return Ok(()),
    };
    let Event { time, id, action, reason, site, .. } = &**event;
    write!(out, "{} {} {reason} id={id}", stamp(time), <&str>::from(*action))?;
    if let Some(client) = event.client {
        write!(out, " client={client}")?;
    }
    write!(out, " site={site}")?;
    if let Some(line) = &event.request {
        write!(out, " method={} path={:?}", line.method, line.path)?;
    }
    if let Some(status) = event.status {
        write!(out, " status={status}")?;
    }
    match &event.detail {
        Detail::Attack(Finding { class, score, field, evidence, .. }) => {
            write!(out, " class={class} score={score:.2} field={field:?} evidence={evidence:?}")?;
        }
        Detail::Other { detail } => write!(out, " detail={detail:?}")?,
    }
    writeln!(out, "{}", if event.body_seen { "" } else { " body_seen=false" })
}

fn json_line(entry: &Entry, out: &mut String) -> fmt::Result {
    let json = match entry {
        Entry::Event(event) => serde_json::to_string(event).map_err(|_| fmt::Error)?,
        Entry::Notice { time, level, message } => {
            let time = humantime::format_rfc3339_millis(*time).to_string();
            serde_json::json!({ "time": time, "level": level, "message": message }).to_string()
        }
        Entry::Flush(_) => return Ok(()),
    };
    writeln!(out, "{}", printable_json(json))
}
