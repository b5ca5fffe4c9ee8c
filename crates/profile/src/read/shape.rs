//! The shape of a value: its length and kinds of character. The value cannot be recovered from it.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// How much of a value is looked at. Its length and the detector cover the rest.
pub const PREFIX: usize = 96;

/// Bits of [`CharStats::characters`], after one for each of [`PUNCTUATION`].
pub const SPACE: u64 = 1 << 32;
pub const CONTROL: u64 = 1 << 33;
pub const DIGIT: u64 = 1 << 34;
pub const LETTER: u64 = 1 << 35;
pub const NON_ASCII: u64 = 1 << 36;
pub const PUNCTUATION: &[u8; 32] = br##"!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~"##;
pub const ALL_PUNCTUATION: u64 = marks(PUNCTUATION);
pub const NUMBER: u64 = DIGIT | marks(b".-");
/// Characters that injections need, and that names and numbers rarely have.
pub const SENSITIVE: u64 = marks(br#""'<>;`\"#);

/// Characters that come and go together: a field that has shown one will show the others.
pub const KINDS: [u64; 5] =
    [DIGIT, LETTER | NON_ASCII, SPACE | ALL_PUNCTUATION & !SENSITIVE, SENSITIVE, CONTROL];

/// The classes of [`CharStats::pairs`].
pub const CLASSES: [&str; 8] =
    ["the edge", "a letter", "a digit", "a space", "a dot", "a dash", "an @", "punctuation"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CharStats {
    pub characters: u64,
    /// The marks that it has twice or more.
    pub repeats: u64,
    /// Bit `8a + b` says that a character of class `b` follows one of class `a`.
    pub pairs: u64,
}

impl CharStats {
    pub fn is_word(&self) -> bool {
        self.characters == LETTER
    }

    pub fn of(value: &[u8]) -> Self {
        let (mut characters, mut repeats, mut pairs, mut before) = (0, 0, 0, 0);
        for &byte in &value[..value.len().min(PREFIX)] {
            let (bit, class) = TABLE[usize::from(byte)];
            repeats |= characters & 1 << (bit & 63);
            characters |= 1 << (bit & 63);
            pairs |= 1 << ((before + class) & 63);
            before = class * 8;
        }
        if (1..=PREFIX).contains(&value.len()) {
            pairs |= 1 << before;
        }
        Self { characters, repeats: repeats & ALL_PUNCTUATION, pairs }
    }
}

/// [`CharStats::characters`] alone, and of the whole value.
#[inline]
pub fn characters(value: &[u8]) -> u64 {
    value.iter().fold(0, |bits, &byte| bits | 1 << (TABLE[usize::from(byte)].0 & 63))
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Shape {
    pub traits: CharStats,
    pub length: u16,
    pub fingerprint: u16,
    /// A value that is made up anew sooner or later, however often it repeats in one log.
    pub is_token: bool,
}

impl Shape {
    pub fn of(value: &[u8]) -> Self {
        let value = without_null(value);
        Self {
            traits: CharStats::of(value),
            length: u16::try_from(value.len()).unwrap_or(u16::MAX),
            fingerprint: fingerprint(value),
            is_token: bartizan_request::path::is_token(value),
        }
    }
}

/// Reads `null`, `undefined` and `NaN` as empty: scripts send them for a missing value of any type.
pub fn without_null(value: &[u8]) -> &[u8] {
    if matches!(value, b"null" | b"undefined" | b"NaN") { b"" } else { value }
}

/// Enough to tell a few known values from a new one, and too little to say what they were.
pub fn fingerprint(value: &[u8]) -> u16 {
    xxh3_64(&value[..value.len().min(256)]) as u16
}

pub const fn marks(mut text: &[u8]) -> u64 {
    let mut bits = 0;
    while let [first, rest @ ..] = text {
        (bits, text) = (bits | 1 << classify(*first).0, rest);
    }
    bits
}

static TABLE: [(u8, u8); 256] = {
    let (mut table, mut byte) = ([(0, 0); 256], 0);
    while byte < 256 {
        table[byte] = classify(byte as u8);
        byte += 1;
    }
    table
};

/// The byte's bit among the characters, and its class.
const fn classify(byte: u8) -> (u8, u8) {
    let (bit, class) = match byte {
        b'a'..=b'z' | b'A'..=b'Z' => (LETTER, 1),
        0x80.. => (NON_ASCII, 1),
        b'0'..=b'9' => (DIGIT, 2),
        b' ' | b'\t' | b'\r' | b'\n' => (if byte == b' ' { SPACE } else { CONTROL }, 3),
        ..b' ' | 0x7f => (CONTROL, 7),
        _ => {
            let mut mark = 0;
            while PUNCTUATION[mark] != byte {
                mark += 1;
            }
            let class = match byte {
                b'.' => 4,
                b'-' | b'_' => 5,
                b'@' => 6,
                _ => 7,
            };
            (1 << mark, class)
        }
    };
    (bit.trailing_zeros() as u8, class)
}
