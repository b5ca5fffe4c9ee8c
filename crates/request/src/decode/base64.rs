//! Finds base64 inside other text.
//!
//! When ASCII text is encoded, `+`, `/`, `-` and `_` can only be the last digit of a group of four.
//! So every run of letters and digits begins at a group's start, and only those offsets are tried.

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use super::binary::is_text;
use super::serialised;

/// Shorter words decode to text by chance too often.
const MIN_RUN_LEN: usize = 10;

/// How Java, .NET, its view state, Ruby and Python begin a serialised object.
const SERIALISED: [&[u8]; 8] =
    [b"rO0AB", b"AAEAAAD", b"/wEy", b"BAh", b"gAJj", b"gANj", b"gASV", b"gAWV"];
/// How gzip begins. Java's objects often travel so.
const GZIP: &[u8] = b"H4sI";
/// The first long run of a .NET object starts at most this far in.
const DOTNET_HEADER_LEN: usize = 24;

const LENIENT: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// What each letter and digit stands for.
const VALUES: [u8; 256] = {
    let mut values = [NOT_ALPHANUMERIC; 256];
    let mut value = 0;
    while value < 62 {
        values[b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"[value] as usize] =
            value as u8;
        value += 1;
    }
    values
};
const NOT_ALPHANUMERIC: u8 = 0x80;

/// What a digit of the standard alphabet stands for.
pub(crate) fn digit(byte: u8) -> Option<u8> {
    match byte {
        b'+' => Some(62),
        b'/' => Some(63),
        _ => Some(VALUES[usize::from(byte)]).filter(|&value| value != NOT_ALPHANUMERIC),
    }
}

/// Where the next base64 that is worth decoding starts.
pub(crate) fn find(text: &[u8]) -> Option<usize> {
    let mut start = 0;
    loop {
        let window = text[start..].first_chunk()?;
        // Going on after the last gap skips most of a text that has only short words.
        if let Some(gap) = gaps::<MIN_RUN_LEN>(window).checked_ilog2() {
            start += gap as usize + 1;
            continue;
        }
        if opens_text(window) || is_serialised(window) {
            return Some(start);
        }
        // The header of a .NET object has no long run, and ends in four marks or more.
        if let [.., b'/', b'/', b'/', b'/'] | [.., b'_', b'_', b'_', b'_'] = text[..start]
            && let Some(header) = (start.saturating_sub(DOTNET_HEADER_LEN)..start)
                .find(|&at| is_serialised(&text[at..]))
        {
            return Some(header);
        }
        loop {
            let gaps = gaps::<8>(text[start..].first_chunk()?);
            start += gaps.trailing_zeros().min(8) as usize;
            if gaps != 0 {
                break;
            }
        }
    }
}

/// A bit for each byte that is no letter or digit.
fn gaps<const N: usize>(bytes: &[u8; N]) -> u32 {
    bytes
        .iter()
        .enumerate()
        .fold(0, |gaps, (at, &byte)| gaps | u32::from(VALUES[usize::from(byte)] >> 7) << at)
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
    if text.starts_with(GZIP) {
        serialised::inflate(&std::mem::take(out), out);
    }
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
    SERIALISED.iter().chain([&GZIP]).any(|magic| text.starts_with(magic))
}

fn opens_text(run: &[u8; MIN_RUN_LEN]) -> bool {
    let bits =
        run.iter().fold(0_u64, |bits, &digit| bits << 6 | u64::from(VALUES[usize::from(digit)]));
    let opening = &(bits << 4).to_be_bytes()[..7];
    let is_utf8 = str::from_utf8(opening).err().is_none_or(|error| error.error_len().is_none());
    is_utf8 && opening.iter().all(|&byte| is_text(byte) || byte >= 0x80)
}
