//! Turns one record into an [`Entry`].

mod access_log;
mod escapes;
mod har;
mod http;
mod json;
mod json_line;
mod json_names;
mod parties;
pub(crate) mod request_line;

use crate::batch::Format;
use crate::{Entry, Fault, Shown};

pub(crate) fn record(format: Format, record: &[u8], entry: &mut Entry) -> Result<(), Fault> {
    match format {
        Format::Lines | Format::Array => line(record, entry, json_line::parse),
        Format::Har => har::parse(record, entry),
        Format::Http => {
            http::parse(record, entry);
            Ok(())
        }
    }?;
    entry.supply_host();
    Ok(())
}

/// Whether `opening` starts a JSON array whose first item is a row, a page or a logged request.
pub(crate) fn opens_array(opening: &[u8]) -> bool {
    let first = json::Json::new(opening).items().next();
    first.is_some_and(|item| {
        !item.pick(["html"])[0].is_blank() || json_line::parse(item, &mut Entry::default()).is_ok()
    })
}

fn line(
    line: &[u8],
    entry: &mut Entry,
    parse_json: fn(json::Json<'_>, &mut Entry) -> Result<(), Fault>,
) -> Result<(), Fault> {
    if line.trim_ascii_start().starts_with(b"{") {
        return parse_json(json::Json::new(line), entry);
    }
    // Syslog, containers and Caddy's console format put some words before a line of JSON.
    if let Some(object) = object_after_prefix(line) {
        let is_logged = |entry: &Entry| entry.shown != Shown::Value && entry.status.is_some();
        if parse_json(json::Json::new(object), entry).is_ok() && is_logged(entry) {
            return Ok(());
        }
        entry.reset(entry.line);
    }
    access_log::parse(line, entry)
}

fn object_after_prefix(line: &[u8]) -> Option<&[u8]> {
    let quote = memchr::memchr(b'"', line.strip_suffix(b"}")?)?;
    let prefix = line[..quote].trim_ascii_end().strip_suffix(b"{")?;
    prefix.last()?.is_ascii_whitespace().then_some(&line[prefix.len()..])
}

/// The number that the first three bytes spell.
fn status(text: &[u8]) -> Option<u16> {
    let digits = text.first_chunk::<3>().filter(|digits| digits.iter().all(u8::is_ascii_digit))?;
    Some(digits.iter().fold(0, |number, digit| number * 10 + u16::from(digit - b'0')))
}
