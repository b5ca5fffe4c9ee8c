//! Numbers, times and the names of things, as pages say them.

use std::borrow::Borrow;

use bartizan_event::{Event, Outcome, Reason, Time};
use bartizan_store::Usage;

/// A class or a reason, its title, and what it means.
pub const KINDS: &[(&str, &str, &str)] = &[
    ("sqli", "SQL injection", "text that would change a database query"),
    ("xss", "Cross-site scripting", "markup that would run script in a visitor's browser"),
    ("traversal", "Path traversal", "a path that reaches files outside the site"),
    ("cmdi", "Command injection", "text that would run a shell command"),
    ("code", "Code injection", "text that would run as the application's own code"),
    ("ssti", "Template injection", "an expression that a template engine would run"),
    ("ssrf", "Request forgery", "an address that would make the server call an internal one"),
    ("nosql", "NoSQL injection", "an operator that would change a document query"),
    ("ldap", "LDAP injection", "text that would change a directory search"),
    ("xpath", "XPath injection", "text that would change an XML query"),
    ("ssi", "Server-side include", "a directive that the web server would run"),
    ("xxe", "XML external entity", "XML that would make its parser read a file or an address"),
    ("crlf", "Header injection", "a line break that would add headers to the answer"),
    ("deser", "Deserialisation", "an object that would run code when it is read"),
    ("anomaly", "Anomaly", "something that this endpoint does not normally receive"),
    ("other", "Other attack", "an attack of no usual class"),
    ("secret", "Probe for secrets", "the name of a file that is not meant to be served"),
    ("exploit", "Known exploit", "a request that exploits a known fault"),
    ("over_limit", "Over a limit", ""),
    ("denied", "Denied", ""),
    ("banned", "Banned client", ""),
    ("rate_limited", "Rate limit", ""),
    ("scanning", "Scanning", ""),
    ("guessing", "Password guessing", ""),
    ("challenged", "Challenged by a rule", ""),
    ("malformed", "Malformed request", ""),
    ("timeout", "Slow client", ""),
    ("unknown_site", "Unknown site", ""),
    ("flood", "Flood", ""),
];

/// The choices of the outcome filter.
pub const OUTCOMES: [(&str, &str); 4] = [
    ("blocked", "Blocked"),
    ("monitored", "Would block"),
    ("blocked,monitored", "Blocked or would block"),
    ("noted", "Near miss or anomaly"),
];

/// The kinds that a search means by their key, such as `sqli`, or by whole words of their title.
pub fn kinds_named(text: &str) -> Vec<&'static str> {
    let spaced = |text: &str| format!(" {} ", text.trim().to_lowercase().replace(['-', '_'], " "));
    let is_named = |name: &str| spaced(name).contains(&spaced(text));
    KINDS.iter().filter(|it| is_named(it.0) || is_named(it.1)).map(|kind| kind.0).collect()
}

pub fn title(kind: &str) -> &str {
    KINDS.iter().find(|known| known.0 == kind).map_or(kind, |known| known.1)
}

pub fn meaning(kind: &str) -> &str {
    KINDS.iter().find(|known| known.0 == kind).map_or("", |known| known.2)
}

pub fn outcome(event: &Event) -> &'static str {
    match event.outcome {
        Outcome::Blocked => "Blocked",
        Outcome::Monitored => "Would block",
        Outcome::Noted if event.reason == Reason::NearMiss => "Near miss",
        Outcome::Noted => "Noted",
        Outcome::Failed => "Failed",
    }
}

/// `12,345`
pub fn number(count: impl Borrow<u64>) -> String {
    match *count.borrow() {
        count @ ..1000 => count.to_string(),
        count => format!("{},{:03}", number(count / 1000), count % 1000),
    }
}

/// `1 request`, `2 requests`
pub fn count(count: impl ToString, noun: &str) -> String {
    match count.to_string().parse().unwrap_or(0) {
        1 => format!("1 {noun}"),
        count => format!("{} {noun}s", number(count)),
    }
}

pub fn ago(time: impl Borrow<Time>) -> String {
    match Time::now().since(*time.borrow()).as_secs() {
        ..60 => "just now".to_owned(),
        seconds @ ..3600 => format!("{} min ago", seconds / 60),
        seconds @ ..172_800 => format!("{} h ago", seconds / 3600),
        seconds => format!("{} days ago", seconds / 86_400),
    }
}

/// `12 hits, the last 3 min ago`
pub fn usage(usage: &Usage) -> String {
    let used = |last| format!("{}, the last {}", count(usage.hits, "hit"), ago(last));
    usage.last_hit.map_or("No hits yet".to_owned(), used)
}

/// `2027-01-31 09:30:00 UTC`. Inside a `<time>`, the script puts it into the viewer's zone.
pub fn moment(time: impl Borrow<Time>) -> String {
    format!("{:.19} UTC", time.borrow().to_string().replace('T', " "))
}
