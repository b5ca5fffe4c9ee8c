//! Finds base64 inside other text.
//!
//! In base64 of ASCII, `+`, `/`, `-` and `_` can only end a group of four digits. So every run of
//! letters and digits starts a group, and it is enough to try those starts.

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use super::noise::is_text;

/// Shorter words decode to text by chance too often.
pub(crate) const SHORTEST_RUN: usize = 10;

/// How Java, .NET, Ruby and Python begin a serialised object, which is binary but names classes.
const SERIALISED: [&[u8]; 7] = [b"rO0AB", b"AAEAAAD", b"BAh", b"gAJj", b"gANj", b"gASV", b"gAWV"];

const LENIENT: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// Where the next base64 that is worth decoding starts.
pub(crate) fn find(text: &[u8]) -> Option<usize> {
    let mut start = 0;
    loop {
        // Looking backwards from the far end skips most of a text that has only short words.
        let window = text.get(start..start + SHORTEST_RUN)?;
        if let Some(gap) = window.iter().rposition(|byte| !byte.is_ascii_alphanumeric()) {
            start += gap + 1;
            continue;
        }
        if opens_text(window) || is_serialised(window) {
            return Some(start);
        }
        start += text[start..].iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
    }
}

/// Decodes the base64 that `text` starts with, across line breaks, and says how much it took.
pub(crate) fn decode(text: &[u8], out: &mut Vec<u8>) -> usize {
    let binary = is_serialised(text);
    let mut digits = Vec::with_capacity(text.len().min(512));
    let mut taken = 0;
    for &byte in text {
        match byte {
            // Between groups these separate, as in a path.
            b'+' | b'/' | b'-' | b'_' if binary || digits.len() % 4 != 0 => {
                digits.push(if matches!(byte, b'+' | b'-') { b'+' } else { b'/' });
            }
            b'\r' | b'\n' if digits.len() % 4 == 0 => {}
            _ if byte.is_ascii_alphanumeric() => digits.push(byte),
            _ => break,
        }
        taken += 1;
    }
    decode_digits(&digits, out);
    taken
}

pub(crate) fn decode_digits(digits: &[u8], out: &mut Vec<u8>) {
    // A lone last digit holds less than a byte.
    let whole = digits.len() - usize::from(digits.len() % 4 == 1);
    if LENIENT.decode_vec(&digits[..whole], out).is_err() {
        out.clear();
    }
}

fn is_serialised(text: &[u8]) -> bool {
    SERIALISED.iter().any(|magic| text.starts_with(magic))
}

fn opens_text(run: &[u8]) -> bool {
    let value = |digit: u8| match digit {
        b'a'.. => digit - b'a' + 26,
        b'A'.. => digit - b'A',
        _ => digit - b'0' + 52,
    };
    let bits = run.iter().fold(0_u64, |bits, &digit| bits << 6 | u64::from(value(digit)));
    let bytes = (bits << 4).to_be_bytes();
    let opening = &bytes[..7];
    let no_controls = opening.iter().all(|&byte| is_text(byte) || byte >= 0x80);
    no_controls && str::from_utf8(opening).err().is_none_or(|error| error.error_len().is_none())
}
