//! The common and combined log formats:
//! `[vhost] client ident user [time] "request" status size ["referer" "agent" [anything]]`.

use super::escapes::{closing_quote, unescape};
use crate::{Entry, Fault};

pub(super) fn parse(line: &[u8], entry: &mut Entry) -> Result<(), Fault> {
    let (before, time, rest) = around_time(line).ok_or(Fault::NotLogLine)?;
    let (request, rest) = around_request_end(rest).ok_or(Fault::NotLogLine)?;
    entry.time.extend_from_slice(time);
    entry.status = super::status(rest);
    read_client(before.trim_ascii(), entry);
    unescape(request, &mut entry.request.target);
    entry.split_request_line();
    if let Some(quote) = memchr::memchr(b'"', rest) {
        read_headers(&rest[quote + 1..], entry);
    }
    Ok(())
}

/// What precedes the bracketed time, the time, and all after the request's opening quote.
fn around_time(line: &[u8]) -> Option<(&[u8], &[u8], &[u8])> {
    let mut ends = memchr::memchr_iter(b']', line);
    let close =
        ends.find(|&at| line[at..].starts_with(b"] ") && starts_request(&line[at + 2..]))?;
    let open = memchr::memrchr(b'[', &line[..close])?;
    let quote = close + memchr::memchr(b'"', &line[close..])?;
    Some((&line[..open], &line[open + 1..close], &line[quote + 1..]))
}

/// Some formats put the host or a duration between the time and the request.
fn starts_request(text: &[u8]) -> bool {
    text.iter().take(256).find(|byte| matches!(byte, b'"' | b'[')) == Some(&b'"')
}

/// The request ends at the quote before the status, even in a log that escapes nothing.
fn around_request_end(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut from = 0;
    loop {
        let quote = from + closing_quote(&text[from..])?;
        let rest = text[quote + 1..].trim_ascii_start();
        let has_status = super::status(rest).is_some() && matches!(rest.get(3), None | Some(b' '));
        if has_status || rest.starts_with(b"- ") {
            return Some((&text[..quote], rest));
        }
        from = quote + 1;
    }
}

/// The client stands before the ident field, which is `-`, and a vhost may stand before that.
fn read_client(before: &[u8], entry: &mut Entry) {
    let ident = before.windows(3).position(|three| three == b" - ");
    let end = ident.or_else(|| memchr::memchr(b' ', before)).unwrap_or(before.len());
    let mut words = before[..end].rsplit(|&byte| byte == b' ');
    entry.client.extend_from_slice(words.next().unwrap_or_default());
    // Forwarded addresses end in a comma, and a syslog or container prefix in a colon or bar.
    if let Some(host) =
        words.next().filter(|word| word.last().is_some_and(u8::is_ascii_alphanumeric))
    {
        entry.host.extend_from_slice(host);
    }
    if let Some(user) =
        ident.map(|at| &before[at + 3..]).filter(|user| !matches!(*user, b"-" | b"\"\""))
    {
        unescape(user, entry.add_header("Remote-User"));
    }
}

/// A third quoted field is X-Forwarded-For in the format that nginx ships with.
fn read_headers(mut text: &[u8], entry: &mut Entry) {
    for name in ["Referer", "User-Agent", "X-Forwarded-For"] {
        let (value, rest) = text.split_at(closing_quote(text).unwrap_or(text.len()));
        if !matches!(value, b"" | b"-") {
            unescape(value, entry.add_header(name));
        }
        let Some(next) = rest.strip_prefix(b"\" \"") else { return };
        text = next;
    }
}
