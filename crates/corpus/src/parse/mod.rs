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
        Format::Lines if record.trim_ascii_start().starts_with(b"{") => {
            json_line::parse(record, entry)
        }
        Format::Lines => access_log::parse(record, entry),
        Format::Har => har::parse(record, entry),
        Format::Http => {
            http::parse(record, entry);
            Ok(())
        }
    }
}

/// The number that the first three bytes spell.
fn status(text: &[u8]) -> Option<u16> {
    let digits = text.first_chunk::<3>().filter(|digits| digits.iter().all(u8::is_ascii_digit))?;
    Some(digits.iter().fold(0, |number, digit| number * 10 + u16::from(digit - b'0')))
}
