//! A JSON reader that is fed in blocks. It keeps duplicate keys, and takes several documents in a
//! row, trailing commas and bare control characters, as real parsers do.

use std::ops::Range;

use memchr::memchr2;

use crate::decode::{hex, push_char};
use crate::field::{MAX_NAME_LEN, shortened};
use crate::value_buffer::ValueBuffer;

/// One key or scalar of a document.
pub(crate) struct Token<'a> {
    pub kind: TokenKind,
    /// Where it stands: `queries[0].rawSql`.
    pub path: &'a [u8],
    /// Without quotes or escapes.
    pub text: &'a [u8],
    /// Where it is spelled in the current block, without its quotes.
    pub source: Range<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum TokenKind {
    Key,
    String,
    /// A number, `true`, `false` or `null`.
    Literal,
}

type Visitor<'a> = &'a mut dyn FnMut(Token<'_>);

pub(crate) struct Json {
    /// The path to the current value: `queries[0].rawSql`.
    path: Vec<u8>,
    open: Vec<Container>,
    max_depth: usize,
    expect: Expect,
    in_string: bool,
    /// Whether the current member's key is `constructor`.
    is_after_constructor: bool,
    string: ValueBuffer,
    /// Where the current token starts in the block.
    token_start: usize,
}

struct Container {
    path_length: usize,
    /// `None` in an object.
    index: Option<usize>,
    /// Whether it stands under the key `constructor`.
    is_constructor: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Expect {
    Document,
    Key,
    Colon,
    Value,
    Separator,
}

pub(crate) enum JsonError {
    Malformed,
    TooDeep,
}

/// No real number is longer, and a token that may go on in the next block is held back whole.
const MAX_LITERAL_LEN: usize = 1024;

impl Json {
    pub fn new(name: &[u8], max_depth: usize) -> Self {
        let mut path = Vec::with_capacity(name.len() + 64);
        path.extend_from_slice(name);
        let (open, string) = Default::default();
        Self {
            path,
            open,
            max_depth,
            expect: Expect::Document,
            in_string: false,
            is_after_constructor: false,
            string,
            token_start: 0,
        }
    }

    pub fn opens(text: &[u8]) -> bool {
        matches!(text.trim_ascii_start().first(), Some(b'{' | b'['))
    }

    /// Whether `text` starts and ends as a document does.
    pub fn may_be_whole(text: &[u8]) -> bool {
        Self::opens(text) && matches!(text.trim_ascii_end().last(), Some(b'}' | b']'))
    }

    pub fn held_bytes(&self) -> usize {
        self.string.bytes.capacity() + self.open.capacity() * size_of::<Container>()
    }

    /// Returns how much of `block` it took; the rest must start the next block.
    pub fn feed(
        &mut self,
        block: &[u8],
        last: bool,
        visit: Visitor<'_>,
    ) -> Result<usize, JsonError> {
        let mut at = 0;
        self.token_start = 0;
        while let Some(&byte) = block.get(at) {
            let taken = match byte {
                _ if self.in_string => self.string(block, at, visit),
                b' ' | b'\t' | b'\n' | b'\r' => 1,
                b'"' | b'{' | b'}' | b'[' | b']' | b':' | b',' => {
                    self.token_start = at + 1;
                    self.punctuation(byte).map(|()| 1)?
                }
                _ => self.literal(block, at, visit)?,
            };
            if taken == 0 {
                break;
            }
            at += taken;
        }
        if last && self.expect != Expect::Document {
            std::mem::take(&mut self.string)
                .finish(|text| visit(self.token(TokenKind::String, text, at)));
            return Err(JsonError::Malformed);
        }
        Ok(at)
    }

    fn token<'a>(&'a self, kind: TokenKind, text: &'a [u8], end: usize) -> Token<'a> {
        Token { kind, path: shortened(&self.path), text, source: self.token_start..end }
    }

    fn punctuation(&mut self, byte: u8) -> Result<(), JsonError> {
        use Expect::{Colon, Document, Key, Separator, Value};
        let in_array = self.open.last().is_some_and(|open| open.index.is_some());
        match (byte, self.expect) {
            (b'"', Key | Value) => self.in_string = true,
            (b':', Colon) => self.expect = Value,
            (b',', Separator) => self.next_member(),
            (b'{' | b'[', Document | Value) => {
                if self.open.len() >= self.max_depth {
                    return Err(JsonError::TooDeep);
                }
                self.open.push(Container {
                    path_length: self.path.len(),
                    index: (byte == b'[').then_some(0),
                    is_constructor: std::mem::take(&mut self.is_after_constructor),
                });
                self.next_member();
            }
            (b'}', Key | Separator) | (b']', Value | Separator) if in_array == (byte == b']') => {
                self.path.truncate(self.open.pop().map_or(0, |closed| closed.path_length));
                self.expect = if self.open.is_empty() { Document } else { Separator };
            }
            _ => return Err(JsonError::Malformed),
        }
        Ok(())
    }

    fn next_member(&mut self) {
        let Some(open) = self.open.last_mut() else { return };
        self.path.truncate(open.path_length);
        (self.expect, self.is_after_constructor) = (Expect::Key, false);
        if let Some(index) = &mut open.index {
            self.path.push(b'[');
            self.path.extend_from_slice(itoa::Buffer::new().format(*index).as_bytes());
            self.path.push(b']');
            *index += 1;
            self.expect = Expect::Value;
        }
    }

    fn literal(&mut self, block: &[u8], at: usize, visit: Visitor<'_>) -> Result<usize, JsonError> {
        let text = &block[at..];
        let is_number = |byte: &u8| matches!(byte, b'0'..=b'9' | b'.' | b'-' | b'+' | b'e' | b'E');
        let length =
            text.iter().take_while(|byte| is_number(byte) || byte.is_ascii_alphabetic()).count();
        let literal = &text[..length];
        if self.expect != Expect::Value || !(1..=MAX_LITERAL_LEN).contains(&length) {
            return Err(JsonError::Malformed);
        }
        if length == text.len() {
            return Ok(0);
        }
        if !(literal.iter().all(is_number)
            || matches!(
                literal,
                b"true" | b"false" | b"null" | b"NaN" | b"Infinity" | b"-Infinity"
            ))
        {
            return Err(JsonError::Malformed);
        }
        self.token_start = at;
        visit(self.token(TokenKind::Literal, literal, at + length));
        self.expect = Expect::Separator;
        Ok(length)
    }

    /// Takes nothing if the text at `at` is an escape that the block cuts off.
    fn string(&mut self, block: &[u8], at: usize, visit: Visitor<'_>) -> usize {
        let text = &block[at..];
        let stop = memchr2(b'"', b'\\', text).unwrap_or(text.len());
        let (literal, rest) = text.split_at(stop);
        let is_end = rest.first() == Some(&b'"');
        if is_end && self.string.bytes.is_empty() {
            self.end_string(literal, at + stop, visit);
            return stop + 1;
        }
        let mut string = std::mem::take(&mut self.string);
        string.bytes.extend_from_slice(literal);
        let taken = stop + if is_end { 1 } else { unescape(rest, &mut string.bytes) };
        if is_end {
            string.finish(|text| self.end_string(text, at + stop, visit));
        } else {
            string.flush_if_full(|part| visit(self.token(TokenKind::String, part, at + taken)));
        }
        self.string = string;
        taken
    }

    fn end_string(&mut self, text: &[u8], end: usize, visit: Visitor<'_>) {
        self.in_string = false;
        if self.expect == Expect::Value {
            self.expect = Expect::Separator;
            return visit(self.token(TokenKind::String, text, end));
        }
        self.expect = Expect::Colon;
        if self.path.len() < MAX_NAME_LEN {
            if !self.path.is_empty() {
                self.path.push(b'.');
            }
            self.path.extend_from_slice(shortened(text));
        }
        self.is_after_constructor = text == b"constructor";
        visit(self.token(TokenKind::Key, text, end));
        // Neither key means anything alone, so the pair is shown as a form would spell it.
        if text == b"prototype" && self.open.last().is_some_and(|open| open.is_constructor) {
            visit(self.token(TokenKind::Key, b"constructor[prototype]", end));
        }
    }
}

/// Undoes the escapes in text that could not be parsed, wherever its strings may be.
pub(crate) fn unescape_all(mut text: &[u8], out: &mut Vec<u8>) {
    while let Some(at) = memchr::memchr(b'\\', text) {
        out.extend_from_slice(&text[..at]);
        text = &text[at + unescape(&text[at..], out).max(1)..];
    }
    out.extend_from_slice(text);
}

fn unescape(text: &[u8], out: &mut Vec<u8>) -> usize {
    let Some(&kind) = text.get(1) else { return 0 };
    if kind == b'u' {
        match text.get(2..6).map(hex) {
            None => return 0,
            Some(Some(code)) => {
                push_char(code, out);
                return 6;
            }
            Some(None) => {}
        }
    }
    match kind {
        b'n' => out.push(b'\n'),
        b'r' => out.push(b'\r'),
        b't' => out.push(b'\t'),
        b'b' => out.push(0x08),
        b'f' => out.push(0x0c),
        b'"' | b'\\' | b'/' | b'\'' => out.push(kind),
        _ => out.extend_from_slice(&text[..2]),
    }
    2
}
