//! The `Cookie` header.

use memchr::{memchr, memchr_iter};

use crate::Role;
use crate::bytes::split_once;
use crate::decode::percent;
use crate::emitter::Emitter;
use crate::field::shortened;
use crate::rejoin::{Rejoiner, is_ordinary_name};

pub(crate) fn read(header: &[u8], out: &mut Emitter<'_>) {
    let mut rejoiner = Rejoiner::default();
    let mut start = 0;
    for end in memchr_iter(b';', header).chain([header.len()]) {
        let piece = &header[start..end];
        let pair = piece.trim_ascii();
        let (name, value) = split_once(pair, b'=');
        let label = shortened(name.trim_ascii());
        out.cached(b"pair", pair, |out| {
            out.text(label, Role::Name, name);
            if pair.contains(&b'=') {
                out.value(label, value)
            } else {
                out.value(b"", pair)
            }
            // Rack reads `+` as a space.
            if value.contains(&b'+') {
                out.with_buffer(
                    |plain| percent::decode_form(value, plain),
                    |out, plain| out.value(label, plain),
                );
            }
        });
        if let Some(equals) = memchr(b'=', piece)
            && let Some(quoted) = quoted_value(&header[start + equals + 1..])
            && quoted.contains(&b';')
        {
            out.value(label, quoted);
        }
        // Browsers write `; ` before each cookie but the first.
        let is_regular = (start == 0 || piece.starts_with(b" "))
            && pair.contains(&b'=')
            && is_ordinary_name(name);
        if !pair.is_empty() {
            rejoiner.push(b';', piece, !is_regular, out);
        }
        start = end + 1;
    }
    rejoiner.finish(out);
}

/// What is between the quotes that `text` starts with. Flask reads it as one value, semicolons too.
fn quoted_value(text: &[u8]) -> Option<&[u8]> {
    let quoted = text.trim_ascii_start().strip_prefix(b"\"")?;
    let mut at = 0;
    loop {
        at += memchr::memchr2(b'"', b'\\', quoted.get(at..)?)?;
        if quoted[at] == b'"' {
            return Some(&quoted[..at]);
        }
        at += 2;
    }
}
