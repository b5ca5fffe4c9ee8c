//! Text as words and single marks, which is about how every model cuts it.

use std::ops::Range;

pub(crate) fn in_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_' || !letter.is_ascii()
}

/// Where each word and each mark is. Spaces are neither.
pub(crate) fn spans(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut letters = text.char_indices().filter(|(_, letter)| *letter != ' ').peekable();
    std::iter::from_fn(move || {
        let (start, first) = letters.next()?;
        let mut end = start + first.len_utf8();
        while let Some((_, next)) =
            letters.next_if(|&(at, next)| at == end && in_word(first) && in_word(next))
        {
            end += next.len_utf8();
        }
        Some(start..end)
    })
}

pub(crate) fn pieces(text: &str) -> impl Iterator<Item = &str> {
    spans(text).map(|span| &text[span])
}

/// The parts in a row, with a space wherever two words would run together.
pub(crate) fn join<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    let mut joined = String::new();
    for part in parts {
        if joined.ends_with(in_word) && part.starts_with(in_word) {
            joined.push(' ');
        }
        joined += part;
    }
    joined
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_stay_whole_and_apart() {
        let found: Vec<_> = pieces("/sτring a_b='1 2\r\n").collect();
        assert_eq!(found, ["/", "sτring", "a_b", "=", "'", "1", "2", "\r", "\n"]);
        assert_eq!(join(found), "/sτring a_b='1 2\r\n");
    }
}
