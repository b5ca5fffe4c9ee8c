//! HTML entities, the backslash escapes of JavaScript, CSS and C, UTF-7, and the characters that
//! some platforms fold into ASCII.

use super::{base64, hex, push_char};

/// A character, and how many bytes spelled it.
type Escape = Option<(u32, usize)>;

const MAY_START: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < 256 {
        table[byte] = matches!(
            byte as u8,
            b'&' | b'\\' | b'+' | 0xc0..=0xc2 | 0xe0 | 0xe2 | 0xe5 | 0xef | 0xf0 | 0xf8 | 0xfc
        );
        byte += 1;
    }
    table
};

pub(crate) fn decode(text: &[u8], out: &mut Vec<u8>) {
    let (mut copied, mut at, mut has_octal) = (0, 0, false);
    let may_start = |&byte: &u8| MAY_START[usize::from(byte)];
    while let Some(skipped) = text[at..].iter().position(may_start) {
        at += skipped;
        let rest = &text[at..];
        let mut keep_literal = |out: &mut Vec<u8>, length| {
            out.extend_from_slice(&text[copied..at]);
            copied = at + length;
            length
        };
        let escape = match rest[0] {
            b'&' => entity(rest),
            b'\\' => backslash(rest, &mut has_octal),
            b'+' => None,
            _ => overlong(rest).or_else(|| look_alike(rest)),
        };
        at += if let Some((code, length)) = escape {
            keep_literal(out, length);
            // `\xc0` is a byte, which the next layer may find to be part of a character.
            if rest.starts_with(b"\\x") {
                out.push(code as u8)
            } else {
                push_char(code, out)
            }
            length
        } else if let Some(length) = invisible(rest) {
            keep_literal(out, length)
        } else if let Some((ascii, length)) = utf7(rest) {
            keep_literal(out, length);
            out.extend(ascii);
            length
        } else {
            1
        };
    }
    out.extend_from_slice(&text[copied..]);
}

/// The length of a character of no width, which cuts a word for us and which an application may drop.
fn invisible(text: &[u8]) -> Option<usize> {
    let first = text[..text.len().min(3)].utf8_chunks().next()?.valid().chars().next()?;
    matches!(
        first,
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}'
    )
    .then_some(first.len_utf8())
}

/// The names of ASCII characters: no other entity can spell syntax.
#[rustfmt::skip]
const ENTITIES: [(&str, u8); 36] = [
    ("lt", b'<'), ("gt", b'>'), ("amp", b'&'), ("quot", b'"'), ("apos", b'\''), ("nbsp", b' '),
    ("tab", b'\t'), ("newline", b'\n'), ("excl", b'!'), ("num", b'#'), ("dollar", b'$'),
    ("percnt", b'%'), ("lpar", b'('), ("rpar", b')'), ("ast", b'*'), ("plus", b'+'),
    ("comma", b','), ("period", b'.'), ("sol", b'/'), ("colon", b':'), ("semi", b';'),
    ("equals", b'='), ("quest", b'?'), ("commat", b'@'), ("lsqb", b'['), ("lbrack", b'['),
    ("bsol", b'\\'), ("rsqb", b']'), ("rbrack", b']'), ("lowbar", b'_'), ("grave", b'`'),
    ("diacriticalgrave", b'`'), ("lcub", b'{'), ("lbrace", b'{'), ("rcub", b'}'), ("rbrace", b'}'),
];

fn entity(text: &[u8]) -> Escape {
    let (start, radix) = match text {
        [_, b'#', b'x' | b'X', ..] => (3, 16),
        [_, b'#', ..] => (2, 10),
        _ => {
            let length = text[1..].iter().take(17).position(|byte| !byte.is_ascii_alphabetic())?;
            let name = (text[1 + length] == b';').then_some(&text[1..=length])?;
            let known =
                ENTITIES.iter().find(|(known, _)| known.as_bytes().eq_ignore_ascii_case(name));
            return Some((known?.1.into(), length + 2));
        }
    };
    let (code, digits) = number(&text[start..], radix, usize::MAX)?;
    let end = start + digits;
    Some((code, end + usize::from(text.get(end) == Some(&b';'))))
}

/// `\50` is `(` in JavaScript and `P` in CSS; an earlier three-digit escape settles which.
fn backslash(text: &[u8], has_octal: &mut bool) -> Escape {
    match text {
        [_, b'u', b'{', rest @ ..] => {
            let (code, digits) = number(rest, 16, usize::MAX)?;
            (rest.get(digits) == Some(&b'}')).then_some((code, digits + 4))
        }
        [_, b'u' | b'U', rest @ ..] => Some((hex(rest.get(..4)?)?, 6)),
        [_, b'x', rest @ ..] => Some((hex(rest.get(..2)?)?, 4)),
        // Windows paths and back-references look like octal and CSS escapes, so only those that
        // give a printable character count.
        [_, rest @ ..] => {
            let printable = |&(code, _): &(u32, usize)| (0x20..0x7f).contains(&code);
            let octal = number(rest, 8, 3)
                .filter(|&(_, digits)| digits == 3 || *has_octal)
                .filter(printable);
            *has_octal |= octal.is_some();
            let (code, digits) = octal.or_else(|| number(rest, 16, 6).filter(printable))?;
            Some((code, digits + 1))
        }
        [] => None,
    }
}

fn number(text: &[u8], radix: u32, most_digits: usize) -> Escape {
    let digits = text.iter().take(most_digits).map_while(|&byte| char::from(byte).to_digit(radix));
    let (code, count) = digits.fold((0_u32, 0), |(code, count), digit| {
        (code.saturating_mul(radix).saturating_add(digit), count + 1)
    });
    (count > 0).then_some((code, count))
}

/// ASCII spelled in more bytes than it needs, which old UTF-8 decoders accept.
fn overlong(text: &[u8]) -> Escape {
    let length = text[0].leading_ones() as usize;
    let tail = text.get(1..length).filter(|_| length <= 6)?;
    let code = tail.iter().try_fold(u32::from(text[0]) & (0x7f >> length), |code, &byte| {
        (byte & 0xc0 == 0x80).then_some(code << 6 | u32::from(byte & 0x3f))
    })?;
    (code < 0x80).then_some((code, length))
}

/// Characters that Unicode normalisation, best-fit mapping or a cast to a byte turns into syntax.
fn look_alike(text: &[u8]) -> Escape {
    let [lead @ (0xe2 | 0xe5 | 0xef), second @ 0x80..0xc0, third @ 0x80..0xc0, ..] = *text else {
        return None;
    };
    let code =
        u32::from(lead & 0x0f) << 12 | u32::from(second & 0x3f) << 6 | u32::from(third & 0x3f);
    let ascii = match code {
        0xff01..=0xff5e => (code - 0xfee0) as u8,
        0x2024 | 0xfe52 => b'.',
        0x2044 | 0x2215 => b'/',
        0x2216 | 0xfe68 => b'\\',
        0xfe64 => b'<',
        0xfe65 => b'>',
        0x2028 | 0x2029 | 0x560a => b'\n',
        0x560d => b'\r',
        _ => return None,
    };
    Some((ascii.into(), 3))
}

/// `+ADw-` is `<`. Only a shift that holds nothing but ASCII counts.
fn utf7(text: &[u8]) -> Option<(Vec<u8>, usize)> {
    let digits = text.strip_prefix(b"+").filter(|digits| digits.starts_with(b"A"))?;
    let length = digits.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
    if length < 3 || digits.get(length) != Some(&b'-') {
        return None;
    }
    let mut wide = Vec::new();
    base64::decode_digits(&digits[..length], &mut wide);
    let ascii = wide.chunks(2).map(|unit| match *unit {
        [0, byte @ 0x20..0x7f] => Some(byte),
        _ => None,
    });
    Some((ascii.collect::<Option<_>>()?, length + 2))
}
