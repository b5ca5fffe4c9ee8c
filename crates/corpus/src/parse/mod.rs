//! Turns one record into an [`Entry`].

mod access_log;
mod escapes;
mod har;
mod http;
mod json;
mod json_line;

use crate::batch::Format;
use crate::{Entry, Fault};

pub(crate) fn record(format: Format, record: &[u8], entry: &mut Entry) -> Result<(), Fault> {
    match format {
        Format::Lines if record.starts_with(br#"{"log":""#) => {
            // Docker keeps each line of a container's output as a string in an object.
            let mut inner = Vec::new();
            json::Json::new(record).pick(["log"])[0].append_to(&mut inner);
            line(inner.trim_ascii_end(), entry)
        }
        Format::Lines | Format::Array => line(record, entry),
        Format::Har => har::parse(record, entry),
        Format::Http => {
            http::parse(record, entry);
            Ok(())
        }
    }?;
    entry.supply_host();
    Ok(())
}

/// Whether `opening` starts a JSON array whose first item is a row or a logged request.
pub(crate) fn opens_array(opening: &[u8]) -> bool {
    let first = json::Json::new(opening).items().next();
    first.is_some_and(|item| json_line::parse(item, &mut Entry::default()).is_ok())
}

fn line(line: &[u8], entry: &mut Entry) -> Result<(), Fault> {
    if line.trim_ascii_start().starts_with(b"{") {
        json_line::parse(json::Json::new(line), entry)
    } else {
        access_log::parse(line, entry)
    }
}

/// The number that the first three bytes spell.
fn status(text: &[u8]) -> Option<u16> {
    let digits = text.first_chunk::<3>().filter(|digits| digits.iter().all(u8::is_ascii_digit))?;
    Some(digits.iter().fold(0, |number, digit| number * 10 + u16::from(digit - b'0')))
}
