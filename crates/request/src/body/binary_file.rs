//! Pictures, fonts, archives and other binary files.
//!
//! Pixels and compressed data spell short attacks by chance, so such a file is not judged as text.
//! All of it is searched for the start of a script and for a few words that chance does not produce,
//! and the sink is shown the text around each.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, Input, MatchKind};
use memchr::memmem;

use crate::decode::binary::{self, is_text};
use crate::decode::serialised;

/// How much text is shown before and after a marker.
const BEFORE: usize = 128;
const AFTER: usize = 896;

/// `infer` knows web fonts only with TrueType outlines, and no font collections.
const OTHER_FONTS: [&[u8]; 3] = [b"wOFF", b"wOF2", b"ttcf"];

const PHP_TAG: &str = "<?php";
/// These are too short to rule out chance, and count only if code follows.
const SHORT_TAGS: [&str; 2] = ["<?", "<%"];
#[rustfmt::skip]
const WORDS: &[&str] = &[
    // Server-side script.
    "<jsp:", "<cfexecute", "<!--#", "$_get", "$_post", "$_request", "$_cookie", "eval(", "exec(",
    "system(", "getruntime", "__import__", "__class__", "${jndi", "%pipe%",
    // Script for a browser.
    "<script", "<iframe", "javascript:", "onerror", "onload", "alert(",
    // Queries, commands and paths.
    "union", "sleep(", "' or ", "' and ", "<!entity", "/etc/passwd", "/bin/sh",
];

static MARKERS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    AhoCorasick::builder()
        .ascii_case_insensitive(true)
        .match_kind(MatchKind::LeftmostFirst)
        .kind(Some(AhoCorasickKind::DFA))
        .build([PHP_TAG].iter().chain(&SHORT_TAGS).chain(WORDS))
        .expect("a few short patterns always compile")
});

/// What the opening of an uploaded file says it is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FileKind {
    Text,
    /// A picture, font, archive, document, sound or film.
    Media,
    /// Another binary format, such as Protocol Buffers, in which an application may read strings.
    Data,
}

impl FileKind {
    pub fn of(opening: &[u8]) -> Self {
        // A signature is not enough, since text can start with `%PDF-` or `GIF89a`.
        let is_more_than_text = || match opening.starts_with(b"%PDF-") {
            true => memmem::find(opening, b" 0 obj").is_some(),
            false => opening.iter().any(|&byte| binary::is_control(byte)),
        };
        let is_known = OTHER_FONTS.iter().any(|signature| opening.starts_with(signature))
            || infer::get(opening).is_some_and(|it| it.matcher_type() != infer::MatcherType::Text);
        // A .NET object opens as a TrueType font does.
        if is_known && is_more_than_text() && !serialised::opens(opening) {
            Self::Media
        } else if binary::is_binary(opening) {
            Self::Data
        } else {
            Self::Text
        }
    }
}

pub(super) enum Scanned {
    /// This much of the block is done with; the rest must start the next block.
    Taken(usize),
    /// PHP starts here. It may go on for any length, even across binary data within comments.
    Php(usize),
}

/// The names of ZIP entries that would be unpacked outside their folder. A name stands both before
/// its entry and in the directory at the end.
pub(super) fn escaping_zip_entries(block: &[u8]) -> impl Iterator<Item = &[u8]> {
    let name = |at: usize| {
        let header = &block[at..];
        let (length_at, name_at) = match header.get(2..4)? {
            [3, 4] => (26, 30),
            [1, 2] => (28, 46),
            _ => return None,
        };
        let length = usize::from(u16::from_le_bytes(*header.get(length_at..)?.first_chunk()?));
        let name = header.get(name_at..)?;
        Some(&name[..name.len().min(length).min(AFTER)])
    };
    let escapes = |name: &&[u8]| name.split(|byte| b"/\\".contains(byte)).any(|step| step == b"..");
    memmem::find_iter(block, b"PK").filter_map(name).filter(escapes)
}

/// Shows the text around each marker in `block`.
pub(super) fn scan(block: &[u8], show: &mut dyn FnMut(&[u8])) -> Scanned {
    let mut at = 0;
    // Any marker with something to say is in a run of seven text bytes, so it covers four aligned ones.
    while let Some(skipped) = block[at..].as_chunks().0.iter().position(is_all_text) {
        let inside = at + skipped * 4;
        let start = inside - block[..inside].iter().rev().take_while(|&&it| is_text(it)).count();
        at = inside + text_len(&block[inside..]);
        if at - start >= 7
            && let Some(php) = scan_text(&block[start..at], show)
        {
            return Scanned::Php(start + php);
        }
    }
    let unfinished = block.iter().rev().take(BEFORE + AFTER).take_while(|&&it| is_text(it)).count();
    Scanned::Taken(block.len() - unfinished.max(PHP_TAG.len()).min(block.len()))
}

/// Returns where PHP starts, if it does.
fn scan_text(text: &[u8], show: &mut dyn FnMut(&[u8])) -> Option<usize> {
    let (mut shown_until, mut no_code_until) = (0, 0);
    for marker in MARKERS.find_iter(Input::new(text)) {
        let (start, end) = (marker.start(), text.len().min(marker.start() + AFTER));
        let pattern = marker.pattern().as_usize();
        if (1..=SHORT_TAGS.len()).contains(&pattern) {
            if start < no_code_until {
                continue;
            } else if !looks_like_code(&text[marker.end()..end]) {
                no_code_until = start + AFTER / 2;
                continue;
            }
        }
        if start >= shown_until || pattern == 0 {
            show(&text[start.saturating_sub(BEFORE)..end]);
            shown_until = start + AFTER / 2;
        }
        if pattern == 0 {
            return Some(start);
        }
    }
    None
}

/// Whether there is a call such as `passthru(`, a variable such as `$_`, or `` `id` ?> ``.
fn looks_like_code(text: &[u8]) -> bool {
    let ends_in_word = |text: &[u8]| {
        let word = text.trim_ascii_end().last_chunk::<4>();
        word.is_some_and(|word| word.iter().all(u8::is_ascii_alphabetic))
    };
    let is_code = |at: usize| match text[at] {
        b'(' => ends_in_word(&text[..at]),
        b'$' => matches!(text[at + 1..], [b'_' | b'a'..=b'z', b'(' | b'=' | b'[', ..]),
        _ => matches!(text[at + 1..].trim_ascii_start(), [b';', ..] | [b'?', b'>', ..]),
    };
    !text.starts_with(b"x") && memchr::memchr3_iter(b'(', b'$', b'`', text).any(is_code)
}

fn is_all_text(bytes: &[u8; 4]) -> bool {
    // Most binary data fails the first test, which has no branch for each byte.
    let word = u32::from_ne_bytes(*bytes);
    (word | !word.wrapping_add(0x7777_7777)) & 0x8080_8080 == 0
        && bytes.iter().all(|&it| is_text(it))
}

fn text_len(bytes: &[u8]) -> usize {
    bytes.iter().position(|&byte| !is_text(byte)).unwrap_or(bytes.len())
}
