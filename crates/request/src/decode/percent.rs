//! URL encoding.

use memchr::{memchr, memchr_iter};

use super::{hex, push_char};

/// Decodes `%41` and IIS's `%u0041`.
pub(crate) fn decode(text: &[u8], out: &mut Vec<u8>) {
    decode_with(text, out, |byte| byte, |rest, out| byte(rest, out).or_else(|| wide(rest, out)));
}

/// Decodes as most parsers of forms do: `+` is a space, and `%u0041` is no escape.
pub(crate) fn decode_form(text: &[u8], out: &mut Vec<u8>) {
    decode_with(text, out, |byte| if byte == b'+' { b' ' } else { byte }, byte);
}

/// What IIS makes of the `%u0041` that [`decode_form`] has left. `None` if there is none.
pub(crate) fn decode_wide(text: &[u8]) -> Option<Vec<u8>> {
    let mut out = Vec::new();
    memchr_iter(b'%', text).find(|&at| matches!(text.get(at + 1), Some(b'u' | b'U')))?;
    decode_with(text, &mut out, |byte| byte, wide);
    Some(out)
}

/// `escape` decodes what follows a `%`, and returns how much it took.
fn decode_with(
    mut text: &[u8],
    out: &mut Vec<u8>,
    literal: impl Fn(u8) -> u8,
    escape: impl Fn(&[u8], &mut Vec<u8>) -> Option<usize>,
) {
    out.reserve(text.len());
    while let Some(at) = next_percent(text) {
        out.extend(text[..at].iter().copied().map(&literal));
        text = &text[at + 1..];
        match escape(text, out) {
            Some(taken) => text = &text[taken..],
            None => out.push(b'%'),
        }
    }
    out.extend(text.iter().copied().map(literal));
}

fn byte(text: &[u8], out: &mut Vec<u8>) -> Option<usize> {
    out.push(hex(text.get(..2)?)? as u8);
    Some(2)
}

fn wide(text: &[u8], out: &mut Vec<u8>) -> Option<usize> {
    let [b'u' | b'U', digits @ ..] = text else { return None };
    push_char(hex(digits.get(..4)?)?, out);
    Some(5)
}

/// Escapes come in clusters, where a look at the next few bytes beats setting up a vector search.
fn next_percent(text: &[u8]) -> Option<usize> {
    let (near, far) = text.split_at(text.len().min(8));
    let found = near.iter().position(|&byte| byte == b'%');
    found.or_else(|| Some(near.len() + memchr(b'%', far)?))
}
