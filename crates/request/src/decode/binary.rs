//! Tells binary data from text. Enough random bytes spell any short attack by chance, so binary
//! data is searched only for runs of text that are too long to be chance.

/// A value up to this long is inspected as text whatever it holds, since control characters also
/// serve to disguise an attack.
pub(crate) const MAX_BINARY_AS_TEXT: usize = 512;

/// The [`min_run`] for a piece of binary data whose whole length is not the piece's to know.
pub(crate) const MIN_RUN_IN_PIECE: usize = 16;

pub(crate) fn is_text(byte: u8) -> bool {
    matches!(byte, 0x20..0x7f | b'\t'..=b'\r')
}

pub(crate) fn is_control(byte: u8) -> bool {
    byte < 0x80 && !is_text(byte)
}

pub(crate) fn is_binary(bytes: &[u8]) -> bool {
    let controls = bytes.iter().filter(|&&byte| is_control(byte)).count();
    // Random bytes are 11% control characters; text in any charset has none.
    controls >= 4 && controls * 32 > bytes.len()
}

/// Whether a third or more is control characters and invalid UTF-8. Random bytes have over half.
/// Unlike [`is_binary`], this can tell from a few bytes.
pub(crate) fn is_mostly_non_text(bytes: &[u8]) -> bool {
    let non_text = bytes.utf8_chunks().map(|chunk| {
        chunk.invalid().len() + chunk.valid().bytes().filter(|&byte| is_control(byte)).count()
    });
    non_text.sum::<usize>() * 3 >= bytes.len().max(1)
}

/// Whether there are as many NULs as in UTF-16 or UTF-32, at the start or overall.
pub(crate) fn is_wide_or_padded(bytes: &[u8]) -> bool {
    let has_many_nuls = |bytes: &[u8]| memchr::memchr_iter(0, bytes).count() * 3 > bytes.len();
    has_many_nuls(&bytes[..bytes.len().min(64)]) || has_many_nuls(bytes)
}

/// Leaves the ASCII of wide text, without its byte-order mark.
pub(crate) fn drop_nuls(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend(bytes.iter().filter(|&&byte| !matches!(byte, 0 | 0xfe | 0xff)));
}

/// The length of text that so many random bytes are unlikely to hold.
pub(crate) fn min_run(binary_len: usize) -> usize {
    binary_len.max(64).ilog2() as usize + 1
}

/// The text that `bytes` start with, and the text that they end with.
pub(crate) fn text_edges(bytes: &[u8]) -> [&[u8]; 2] {
    let mut runs = bytes.split(|&byte| !is_text(byte));
    [runs.next(), runs.next_back()].map(Option::unwrap_or_default)
}

/// The unbroken texts in a piece that are under [`MIN_RUN_IN_PIECE`], and yet long enough for an
/// attack such as `admin'--`. Random bytes hold one in 5 KB.
pub(crate) fn short_texts(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|&byte| !is_text(byte)).filter(|text| (8..MIN_RUN_IN_PIECE).contains(&text.len()))
}

/// The runs in which text bytes outnumber twice the other bytes by `min_run` or more.
pub(crate) fn text_runs(bytes: &[u8], min_run: usize) -> impl Iterator<Item = &[u8]> {
    let enough = min_run as isize;
    let mut at = 0;
    std::iter::from_fn(move || {
        let (mut start, mut end, mut score, mut best) = (at, at, 0_isize, 0);
        while let Some(&byte) = bytes.get(at) {
            at += 1;
            score += if is_text(byte) { 1 } else { -2 };
            if score > best {
                (best, end) = (score, at);
            }
            if best >= enough && score < best - enough {
                at = end;
                break;
            }
            if score <= 0 && best < enough {
                (start, score, best) = (at, 0, 0);
            }
        }
        (best >= enough).then(|| &bytes[start..end])
    })
}
