//! A request gives the same fields however its body is cut.
//!
//! The input is a byte that sizes the pieces, the target, headers, an empty line and the body.

#![no_main]

use bartizan_request::{ExtractError, Extractor, Field, Limits};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let [piece, request @ ..] = input {
        let (whole, cut) =
            (fields(request, usize::MAX), fields(request, 1 + usize::from(piece % 32)));
        // How much of a damaged stream a decompressor yields depends on how it is fed.
        let is_compressed = request.windows(9).any(|name| name.eq_ignore_ascii_case(b"encoding:"));
        // A small piece has paid for less work than the whole body.
        assert!(
            is_compressed || cut == Err(ExtractError::Work) || whole == cut || whole.is_err() && cut.is_err(),
            "{whole:?}\n{cut:?}"
        );
    }
});

fn fields(request: &[u8], piece: usize) -> Result<Vec<(String, Vec<u8>)>, ExtractError> {
    let end = request.windows(2).position(|pair| pair == b"\n\n").unwrap_or(request.len());
    let (head, body) = (&request[..end], request.get(end + 2..).unwrap_or_default());
    let mut lines = head.split(|&byte| byte == b'\n');
    let target = lines.next().unwrap_or_default();
    let headers = lines.filter_map(|line| {
        let colon = line.iter().position(|&byte| byte == b':')?;
        Some((str::from_utf8(&line[..colon]).ok()?, &line[colon + 1..]))
    });
    let mut found = Vec::new();
    let mut sink = |field: &Field<'_>| found.push((field.label(), field.text.to_vec()));
    let mut extractor = Extractor::new(Limits { decompressed_bytes: 1 << 18, ..Limits::default() });
    extractor.head(target, headers, &mut sink)?;
    body.chunks(piece).try_for_each(|piece| extractor.body(piece, &mut sink))?;
    extractor.finish(&mut sink)?;
    Ok(found)
}
