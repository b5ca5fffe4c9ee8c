//! Where the attack is in a text that may also hold a path and harmless parameters.

use std::ops::Range;

use crate::pieces::{in_word, spans};

/// The marks of an ordinary path or query.
const PLAIN: &str = "/.-?&=+,@:";

/// From the first piece that `is_telling` to the last, widened to whole values: a quote before them or a comment after
/// is part of the attack too. A text that starts with no path or name is all attack.
pub(crate) fn payload(text: &str, is_telling: impl Fn(&str) -> bool) -> Range<usize> {
    let spans = Vec::from_iter(spans(text));
    let pieces = Vec::from_iter(spans.iter().map(|span| &text[span.clone()]));
    let is_word = |at: usize| pieces.get(at).is_some_and(|piece| piece.starts_with(in_word));
    let is_name = |at: usize| is_word(at) && pieces.get(at + 1) == Some(&"=");
    let is_odd = |&at: &usize| match at.checked_sub(1) {
        _ if is_telling(pieces[at]) => true,
        Some(before) if is_word(at) => is_word(before),
        Some(before) if pieces[before] == pieces[at] => true,
        _ => !is_word(at) && !PLAIN.contains(pieces[at]),
    };
    let mut odd = (0..pieces.len()).filter(is_odd);
    let Some(first) = odd.next().filter(|_| text.starts_with('/') || is_name(0)) else {
        return 0..text.len();
    };
    let after = |marks: &[&str]| pieces[..first].iter().rposition(|piece| marks.contains(piece));
    let start = after(&["=", "?"]).or_else(|| after(&["/"])).map_or(0, |at| spans[at].end);
    let last = odd.next_back().unwrap_or(first);
    let next_name = (last + 1..pieces.len()).find(|&at| pieces[at] == "&" && is_name(at + 1));
    start..next_name.map_or(text.len(), |at| spans[at].start)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_attack_keeps_its_quotes_and_comments_and_loses_its_address() {
        for (before, attack, after) in [
            ("", "admin' union select 1 --", ""),
            ("", "a b\" onload=alert(1) x=\"", ""),
            ("", "/ordinary/path", ""),
            ("/shop/item?lang=en&id=", "7') union select 1 -- ", "&page=2"),
            ("id=", "1 and 2=2 union select 1", ""),
            ("/ files /", " . . / . . / secret ", ""),
        ] {
            let text = [before, attack, after].concat();
            assert_eq!(&text[payload(&text, |piece| ["union", "alert"].contains(&piece))], attack);
        }
    }
}
