use memchr::memchr_iter;

/// Puts a space for each `/* comment */`, which SQL, PHP and JavaScript all ignore between words.
/// MySQL runs what is inside `/*!50000 ... */`, so that stays. So does a comment left open.
pub(crate) fn strip(mut text: &[u8], out: &mut Vec<u8>) {
    while let Some(open) = find_opening(text) {
        let inside = &text[open + 2..];
        let Some(close) = memchr_iter(b'*', inside).find(|&at| inside.get(at + 1) == Some(&b'/'))
        else {
            break;
        };
        out.extend_from_slice(&text[..open]);
        out.push(b' ');
        if let Some(code) = inside[..close].strip_prefix(b"!") {
            let version = code.iter().take(6).take_while(|byte| byte.is_ascii_digit()).count();
            out.extend_from_slice(&code[if version >= 5 { version } else { 0 }..]);
            out.push(b' ');
        }
        text = &inside[close + 2..];
    }
    out.extend_from_slice(text);
}

pub(crate) fn find_opening(text: &[u8]) -> Option<usize> {
    memchr_iter(b'*', text).filter_map(|at| at.checked_sub(1)).find(|&at| text[at] == b'/')
}
