//! One layer of one encoding each. All are lenient: what is not an escape stays as it is.

pub(crate) mod base64;
pub(crate) mod binary;
pub(crate) mod byte_classes;
pub(crate) mod comments;
pub(crate) mod escapes;
pub(crate) mod percent;
pub(crate) mod serialised;

/// The number that exactly these hexadecimal digits spell.
pub(crate) fn hex(digits: &[u8]) -> Option<u32> {
    digits.iter().try_fold(0, |number, &digit| Some(number << 4 | char::from(digit).to_digit(16)?))
}

/// Half a surrogate pair, or any other number that is no character, becomes U+FFFD.
pub(crate) fn push_char(code: u32, out: &mut Vec<u8>) {
    let character = char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER);
    out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
}
