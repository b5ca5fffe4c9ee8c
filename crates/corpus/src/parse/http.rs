//! One raw HTTP request, whose end is already known.

use super::request_line;
use crate::{Entry, Shown};

pub(super) fn parse(mut record: &[u8], entry: &mut Entry) {
    entry.shown = Shown::Whole;
    entry.request.target.extend_from_slice(take_line(&mut record).trim_ascii_end());
    request_line::split(entry);
    take_headers(&mut record, entry);
    let coding = entry.header("transfer-encoding");
    let chunked = coding.is_some_and(|coding| coding.to_ascii_lowercase().ends_with(b"chunked"));
    while chunked && let Some(chunk) = take_chunk(&mut record) {
        if chunk.is_empty() {
            take_headers(&mut record, entry);
        }
        entry.request.body.extend_from_slice(chunk);
    }
    entry.request.body.extend_from_slice(record);
}

/// Reads headers, or the trailers after the last chunk, up to an empty line.
fn take_headers(text: &mut &[u8], entry: &mut Entry) {
    loop {
        let line = take_line(text).trim_ascii_end();
        match (line, entry.request.headers.last_mut()) {
            ([], _) => break,
            ([b' ' | b'\t', ..], Some((_, folded))) => folded.extend_from_slice(line),
            _ => {
                // A line with no colon becomes a nameless header, so that it is still inspected.
                let colon = memchr::memchr(b':', line);
                let (name, value) =
                    colon.map_or((&[][..], line), |at| (&line[..at], &line[at + 1..]));
                entry
                    .add_header(&String::from_utf8_lossy(name))
                    .extend_from_slice(value.trim_ascii());
            }
        }
    }
}

fn take_line<'a>(text: &mut &'a [u8]) -> &'a [u8] {
    let (line, rest) = text.split_at(memchr::memchr(b'\n', text).map_or(text.len(), |at| at + 1));
    *text = rest;
    line
}

/// Leaves `text` alone unless it starts with a whole chunk.
fn take_chunk<'a>(text: &mut &'a [u8]) -> Option<&'a [u8]> {
    let mut rest = *text;
    let size = str::from_utf8(take_line(&mut rest)).ok()?.split(';').next()?.trim();
    let (chunk, mut rest) = rest.split_at_checked(usize::from_str_radix(size, 16).ok()?)?;
    (chunk.is_empty() || take_line(&mut rest).trim_ascii().is_empty()).then(|| {
        *text = rest;
        chunk
    })
}
