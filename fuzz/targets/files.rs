//! Any file is read in order or refused: as a log, a capture, a table or a list of values.

#![no_main]

use std::io::Write;

use bartizan_corpus::{Source, read_labelled, read_unlabelled};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut file = tempfile::Builder::new().suffix(".csv").tempfile().unwrap();
    file.write_all(bytes).unwrap();
    let mut last = 0;
    for batch in Source::open(file.path()).into_iter().flatten().flatten() {
        batch.for_each(|entry| {
            let line = entry.map_or_else(|unreadable| unreadable.line, |entry| entry.line);
            assert!(std::mem::replace(&mut last, line) <= line);
            _ = entry.map(|entry| (entry.time(), entry.address()));
        });
    }
    _ = read_labelled(&[file.path().into()]);
    _ = read_unlabelled(&[file.path().into()], true);
});
