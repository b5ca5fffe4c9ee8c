//! Whether a value would break out of its place in a query or a command line.
//!
//! This is weak evidence: `5 or 6` is a sentence too. It counts only in a field that has never held
//! the characters that the break-out needs, which a site's profile knows. The tests are lexical and
//! need no model, so they hold for every architecture and after any training.

mod shell;
mod sql;

use std::collections::HashSet;

use super::lexicon;
use crate::Class;

/// The kind of injection that `value` reads as, in a field where `is_new` tells the characters that
/// it has never held. Letters count as one character, and so do digits.
///
/// ```
/// use bartizan_detect::{Class, cascade::breakout};
///
/// let only_digits = |byte: u8| !byte.is_ascii_digit();
/// assert_eq!(breakout(b"42 or 1", &only_digits), Some(Class::Sqli));
/// assert_eq!(breakout(b"12,13", &only_digits), None);
/// ```
pub fn breakout(value: &[u8], is_new: &dyn Fn(u8) -> bool) -> Option<Class> {
    if sql::breaks_out(value, is_new) {
        return Some(Class::Sqli);
    }
    shell::breaks_out(value, is_new).then_some(Class::Cmdi)
}

type Words = HashSet<&'static [u8]>;

/// The words of some of the lexicon's roles, and some more.
fn words(roles: &[&str], more: &'static str) -> Words {
    let known = roles.iter().flat_map(|role| lexicon::words(role));
    known.chain(more.split_whitespace()).map(str::as_bytes).collect()
}

fn is_one_of(word: &[u8], list: &str) -> bool {
    list.split(' ').any(|listed| listed.as_bytes() == word)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In a field that has held the characters of `usual`.
    fn reads_as(usual: &str, value: &str) -> Option<Class> {
        let kind = |byte: u8| match byte {
            b'0'..=b'9' => b'0',
            b'a'..=b'z' | b'A'..=b'Z' => b'a',
            other => other,
        };
        breakout(value.as_bytes(), &|byte| usual.bytes().all(|held| kind(held) != kind(byte)))
    }

    #[test]
    fn working_injections_break_out() {
        for (usual, value) in [
            ("42", "42 or 1"),
            ("42", "42or-1"),
            ("42", "42/**/OR/**/id"),
            ("42", "7) or (true"),
            ("42", "5 notnull"),
            ("42", "1||1"),
            ("42", "(select max(id) from items)"),
            ("42", "1' or '1"),
            ("ann", "ann'--"),
            ("ann lee", "x'='"),
            ("ann lee", "it''s' or name like'%"),
            ("name", "(case when 1 then id end)"),
        ] {
            assert_eq!(reads_as(usual, value), Some(Class::Sqli), "{value}");
        }
        for (usual, value) in [
            ("42", "42;w"),
            ("a.pdf", "a.pdf|who"),
            ("a.pdf", "a`date`.pdf"),
            ("a.pdf", "a$(x).pdf"),
            ("a b", "a b&&u=1 d\\at'e'"),
            ("a b", "a\n/???/b??/i[d]"),
            ("42", "1;a=i;b=d;$a$b"),
            ("42", "1;if :;then frob;fi"),
        ] {
            assert_eq!(reads_as(usual, value), Some(Class::Cmdi), "{value}");
        }
    }

    #[test]
    fn values_that_are_merely_odd_do_not() {
        let odd = "undefined¦12,13¦7)¦Tom's plan (2).pdf¦Q&A.pdf¦10 or more¦2 adults and 1 child¦12 in¦\
            3-5¦1/2¦42#top¦42&id=7¦42;jsessionid=9f¦42?a=1¦page=2¦>5¦12;13¦5'-6'¦5' or 6' ladder¦\
            Kids' and parents' guide¦12\" or larger¦Dog & Cat.pdf¦R&D - cat.pdf¦\
            Tom`s and Ann`s¦${price}¦a|{id}¦5|$10¦[object Object]¦42\n¦Terms and conditions (2).pdf¦42<br>";
        for value in odd.split('¦') {
            for usual in ["42", "a-1.pdf", "ann lee"] {
                assert_eq!(reads_as(usual, value), None, "{value} for {usual}");
            }
        }
        for prose in ["dog & cat", r#""black" or "white""#, r#"the "or" key"#, "tea; finally"] {
            assert_eq!(reads_as("ann lee", prose), None, "{prose}");
        }
        assert_eq!(reads_as("id|name", "name|date"), None);
        assert_eq!(reads_as("O'Neil", "x'--"), None);
    }

    #[test]
    fn any_bytes_are_safe() {
        let mut rng = bartizan_ml::Rng::with_seed(1);
        let parts = Vec::from_iter("' \" ` \\ / * ! - # ; & $ ( ) { < > = 1 e or cat é".split(' '));
        for _ in 0..20_000 {
            let value =
                String::from_iter((0..rng.usize(..9)).map(|_| parts[rng.usize(..parts.len())]));
            assert_eq!(breakout(value.as_bytes(), &|_| false), None, "{value}");
            breakout(value.as_bytes(), &|_| true);
        }
    }
}
