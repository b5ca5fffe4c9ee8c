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
    // Each block overlaps the next by a run, so that every run's start is seen whole in one of them.
    const STEP: usize = 64 - MIN_RUN_LEN;
    let mut is_in_run = false;
    for offset in (0..(text.len() + 1).saturating_sub(MIN_RUN_LEN)).step_by(STEP) {
        let digits = alphanumerics(&text[offset..]);
        let long = (1..MIN_RUN_LEN).fold(digits, |long, shift| long & digits >> shift);
        let mut starts = long & !(digits << 1 | u64::from(is_in_run)) & !(u64::MAX << STEP);
        is_in_run = digits >> (STEP - 1) & 1 != 0;
        while starts != 0 {
            let start = offset + starts.trailing_zeros() as usize;
            starts &= starts - 1;
            let window = text[start..].first_chunk()?;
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
        }
    }
    None
}

/// A bit for each of the first 64 bytes that is a letter or a digit. It tests eight at a time.
fn alphanumerics(text: &[u8]) -> u64 {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let bits = |eight: [u8; 8]| {
        let bytes = u64::from_le_bytes(eight);
        // Adding to seven bits carries into the eighth from the range's start, and past its end.
        let within = |bytes: u64, first: u8, last: u8| {
            (bytes + ONES * u64::from(0x80 - first)) & !(bytes + ONES * u64::from(0x7f - last))
        };
        let low = bytes & (ONES * 0x7f);
        let found = (within(low, b'0', b'9') | within(low | (ONES * 0x20), b'a', b'z')) & !bytes;
        // The product gathers the lowest bit of eight bytes into its top byte.
        (found >> 7 & ONES).wrapping_mul(0x0102_0408_1020_4080) >> 56
    };
    let text = &text[..text.len().min(64)];
    let eights = text.as_chunks().0.iter().zip((0..64).step_by(8));
    let last = text.last_chunk().map_or(0, |&last| bits(last) << (text.len() - 8));
    eights.fold(last, |all, (&eight, at)| all | bits(eight) << at)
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
    let is_utf8 = || str::from_utf8(opening).err().is_none_or(|error| error.error_len().is_none());
    opening.iter().all(|&byte| is_text(byte) || byte >= 0x80) && is_utf8()
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_first_long_run_that_opens_text_is_found_wherever_it_stands(
            pieces in vec(prop_oneof![
                vec(any::<u8>(), 0..4),
                vec(b'0'..=b'z', 0..40),
                (8..24_usize).prop_map(|length| b"PHNjcmlwdD5hbGVydCgxKTwv"[..length].to_vec()),
            ], 0..12),
        ) {
            let text = pieces.concat();
            let is_start = |&at: &usize| {
                (at == 0 || !text[at - 1].is_ascii_alphanumeric())
                    && text[at..].first_chunk().is_some_and(|run| {
                        run.iter().all(u8::is_ascii_alphanumeric) && (opens_text(run) || is_serialised(run))
                    })
            };
            prop_assert_eq!(find(&text), (0..text.len()).find(is_start));
        }
    }
}
