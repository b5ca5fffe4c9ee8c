//! HTML as a stream of tags and text, cut where a browser would cut it. Nothing is copied.

use memchr::{memchr, memchr_iter, memchr3};

/// A tag's name in lower case, padded with zeros. Longer names are cut.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Name([u8; 12], usize);

impl Name {
    fn new(text: &[u8]) -> Self {
        let (mut name, length) = ([0; 12], text.len().min(12));
        name[..length].copy_from_slice(&text[..length]);
        name.make_ascii_lowercase();
        Self(name, length)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0[..self.1]
    }
}

pub(super) enum Token<'a> {
    Text(&'a str),
    /// `body` is the content of an element that holds no tags, such as a script.
    Open {
        name: Name,
        attributes: &'a str,
        body: Option<&'a str>,
    },
    Close(Name),
}

pub(super) struct Tokens<'a>(pub &'a str);

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        loop {
            match self.0.as_bytes() {
                [] => return None,
                comment @ [b'<', b'!', b'-', b'-', ..] => {
                    let closes = |&at: &usize| {
                        comment[..at].ends_with(b"--") || comment[4..at].ends_with(b"--!")
                    };
                    let end = memchr_iter(b'>', comment).find(closes);
                    self.take(end.map_or(comment.len(), |end| end + 1));
                }
                [b'<', b'!' | b'?', ..] => self.skip_tag(),
                [b'<', b'/', rest @ ..] => {
                    let name = Name::new(&rest[..name_length(rest)]);
                    self.skip_tag();
                    return Some(Token::Close(name));
                }
                [b'<', first, ..] if first.is_ascii_alphabetic() => return Some(self.open()),
                [_, rest @ ..] => {
                    let end = memchr(b'<', rest).unwrap_or(rest.len());
                    return Some(Token::Text(self.take(end + 1)));
                }
            }
        }
    }
}

impl<'a> Tokens<'a> {
    fn take(&mut self, length: usize) -> &'a str {
        let taken;
        (taken, self.0) = self.0.split_at(length.min(self.0.len()));
        taken
    }

    fn skip_tag(&mut self) {
        self.take(memchr(b'>', self.0.as_bytes()).map_or(self.0.len(), |end| end + 1));
    }

    fn open(&mut self) -> Token<'a> {
        self.take(1);
        let name = Name::new(self.take(name_length(self.0.as_bytes())).as_bytes());
        let attributes = self.take(tag_length(self.0.as_bytes()));
        self.take(1);
        let is_raw = match name.bytes() {
            // Icons in SVG often have an empty `<title/>`.
            b"style" | b"title" => !attributes.ends_with('/'),
            other => matches!(other, b"script" | b"textarea"),
        };
        let body = is_raw.then(|| {
            let bytes = self.0.as_bytes();
            let closes = |&at: &usize| {
                let tag = bytes.get(at + 1..at + 2 + name.1);
                tag.is_some_and(|tag| tag[0] == b'/' && tag[1..].eq_ignore_ascii_case(name.bytes()))
                    && bytes.get(at + 2 + name.1).is_none_or(ends_name)
            };
            let body = self.take(memchr_iter(b'<', bytes).find(closes).unwrap_or(bytes.len()));
            self.skip_tag();
            body
        });
        Token::Open { name, attributes, body }
    }
}

fn name_length(bytes: &[u8]) -> usize {
    bytes.iter().position(ends_name).unwrap_or(bytes.len())
}

fn ends_name(byte: &u8) -> bool {
    byte.is_ascii_whitespace() || matches!(byte, b'>' | b'/')
}

/// Up to the `>` that is outside any quoted value.
fn tag_length(bytes: &[u8]) -> usize {
    let mut at = 0;
    while let Some(found) = memchr3(b'>', b'"', b'\'', &bytes[at..]) {
        at += found;
        if bytes[at] == b'>' {
            return at;
        }
        if bytes[..at].trim_ascii_end().ends_with(b"=") {
            let Some(length) = memchr(bytes[at], &bytes[at + 1..]) else { break };
            at += length + 1;
        }
        at += 1;
    }
    bytes.len()
}

/// Each name and value in the inside of a tag.
pub(super) fn attributes(mut rest: &str) -> impl Iterator<Item = (Name, &str)> {
    std::iter::from_fn(move || {
        rest = &rest[rest.bytes().position(|byte| byte > b' ' && byte != b'/')?..];
        let end = rest.bytes().position(|byte| byte <= b' ' || byte == b'=').unwrap_or(rest.len());
        let name = Name::new(&rest.as_bytes()[..end]);
        rest = rest[end..].trim_ascii_start();
        let Some(after) = rest.strip_prefix('=') else { return Some((name, "")) };
        let after = after.trim_ascii_start();
        let (value, end) = match after.as_bytes() {
            [quote @ (b'"' | b'\''), quoted @ ..] => (&after[1..], memchr(*quote, quoted)),
            bare => (after, bare.iter().position(u8::is_ascii_whitespace)),
        };
        rest = end.map_or("", |end| &value[end + 1..]);
        Some((name, &value[..end.unwrap_or(value.len())]))
    })
}
