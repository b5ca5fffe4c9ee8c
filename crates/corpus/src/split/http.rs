//! Finds where each request ends in a file of raw HTTP.
//!
//! Such files are edited by hand, so a Content-Length counts only where the text agrees with it.

use super::window::Window;
use crate::parse::request_line;
use crate::{Batch, Fault, RECORD_LIMIT};

/// Takes one request, one response or one stray line from `window`.
pub(super) fn cut(window: &mut Window, batch: &mut Batch) {
    let line = window.line();
    let Some(first_end) = window.line_end(0) else {
        batch.mark(line, Err(Fault::TooLong));
        return window.skip_line();
    };
    let first = &window.bytes()[..first_end];
    if request_line::is_whole(first) {
        if let Some(end) = request_end(window, first_end) {
            batch.push(line, &window.bytes()[..end]);
            window.consume(end);
        } else {
            batch.mark(line, Err(Fault::TooLong));
            skip_message(window);
        }
    } else if is_status_line(first) {
        skip_message(window);
    } else {
        if !first.trim_ascii().is_empty() {
            batch.mark(line, Err(Fault::NotHttp));
        }
        window.consume(first_end);
    }
}

fn is_status_line(line: &[u8]) -> bool {
    memchr::memchr(b' ', line).is_some_and(|at| request_line::is_version(&line[..at]))
}

fn starts_message(line: &[u8]) -> bool {
    request_line::is_whole(line) || is_status_line(line)
}

fn skip_message(window: &mut Window) {
    window.skip_line();
    while !window.fill(1).is_empty()
        && !window.line_end(0).is_some_and(|end| starts_message(&window.bytes()[..end]))
    {
        window.skip_line();
    }
}

/// Where the request whose headers start at `at` ends, unless it is over the limit.
fn request_end(window: &mut Window, mut at: usize) -> Option<usize> {
    let methods: [&[u8]; 3] = [b"POST ", b"PUT ", b"PATCH "];
    let mut has_body = methods.iter().any(|method| window.bytes().starts_with(method));
    let mut declared = None;
    loop {
        let end = window.line_end(at)?;
        let line = &window.bytes()[at..end];
        if line.is_empty() || starts_message(line) {
            return Some(at);
        }
        at = end;
        if line.trim_ascii().is_empty() {
            break;
        }
        if let Some(length) = header(line, "content-length:") {
            declared = length.parse::<usize>().ok();
        }
        has_body |=
            ["transfer-encoding:", "content-type:"].iter().any(|name| header(line, name).is_some());
    }
    match declared.map(|length| at.saturating_add(length)) {
        Some(end) if is_followed_by_message(window, end) => Some(end),
        Some(end) => {
            let found = text_end(window, at)?;
            let ends_a_line = end < found && matches!(window.bytes()[end], b'\r' | b'\n');
            Some(if ends_a_line { end } else { found })
        }
        None if has_body => text_end(window, at),
        None => Some(at),
    }
}

fn header<'a>(line: &'a [u8], name: &str) -> Option<&'a str> {
    let (start, value) = line.split_at_checked(name.len())?;
    start.eq_ignore_ascii_case(name.as_bytes()).then(|| str::from_utf8(value.trim_ascii()).ok())?
}

/// Whether only a few empty lines lie between `at` and the next message or the end of the file.
fn is_followed_by_message(window: &mut Window, mut at: usize) -> bool {
    if at > RECORD_LIMIT || window.fill(at).len() < at {
        return false;
    }
    // Many wrong lengths may point into one long line.
    let limit = (at + (16 << 10)).min(RECORD_LIMIT);
    for _ in 0..8 {
        let Some(end) = window.line_end_by(at, limit) else { return false };
        let line = &window.bytes()[at..end];
        if line.is_empty() || !line.trim_ascii().is_empty() {
            return line.is_empty() || starts_message(line);
        }
        at = end;
    }
    false
}

/// The end of the last line of text between `at` and the next message.
fn text_end(window: &mut Window, mut at: usize) -> Option<usize> {
    let mut last = at;
    loop {
        let end = window.line_end(at)?;
        let line = &window.bytes()[at..end];
        if line.is_empty() || starts_message(line) {
            return Some(last);
        }
        if let Some(kept) = line.iter().rposition(|byte| !matches!(byte, b'\r' | b'\n')) {
            last = at + kept + 1;
        }
        at = end;
    }
}
