//! Query strings and URL-encoded bodies.

use memchr::{memchr, memchr2, memrchr};

use crate::charset::Charset;
use crate::decode::{binary, percent};
use crate::emitter::Emitter;
use crate::field::{MAX_NAME_LEN, shortened};
use crate::rejoin::{Rejoiner, is_ordinary_name};
use crate::value_buffer::ValueBuffer;
use crate::{Role, Step};

/// The price of a pair for the request's `WorkBudget`, in nanoseconds.
const PAIR_COST: usize = 100;

/// A form that is fed in blocks.
#[derive(Default)]
pub(crate) struct Form {
    /// The readings of the declared charset, which applies after percent-decoding.
    charsets: Vec<Charset>,
    is_second_reading: bool,
    /// The current name, and after it `=` and the value. Once a long value has been flushed, only
    /// the end of that value.
    pair: ValueBuffer,
    /// Where the value starts in `pair`, once the name has ended.
    value_start: Option<usize>,
    /// The start of the name, under which the value is shown.
    label: Vec<u8>,
    name_kind: NameKind,
    rejoiner: Rejoiner,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum NameKind {
    #[default]
    Ordinary,
    /// It has spaces, quotes or the like, and may be a piece of some other text.
    Irregular,
    /// It is a piece of the JSON or XML that the first reading parses, such as `<a href`. No
    /// application asks for such a name, and what follows the `=` would look like a broken-out quote.
    Markup,
    /// It is random bytes, as when a script posts compressed telemetry as a form.
    Binary,
}

impl Form {
    pub fn new(charsets: Vec<Charset>) -> Self {
        Self { charsets, ..Self::default() }
    }

    /// Shows only what a form's parser would find under a name, because another reading of the
    /// same bytes shows the rest.
    pub fn into_second_reading(self) -> Self {
        Self { is_second_reading: true, ..self }
    }

    /// Whether a body starts like a form, whatever its `Content-Type` says.
    pub fn opens(text: &[u8]) -> bool {
        memchr(b'=', &text[..text.len().min(MAX_NAME_LEN)])
            .is_some_and(|end| end > 0 && is_ordinary_name(&text[..end]))
    }

    pub fn held_bytes(&self) -> usize {
        self.pair.bytes.capacity() + self.rejoiner.held_bytes()
    }

    /// Returns how much of `block` it took; the rest must start the next block.
    pub fn feed(&mut self, block: &[u8], last: bool, out: &mut Emitter<'_>) -> usize {
        let near_end = block.len().saturating_sub("%4".len());
        let cut_escape = memrchr(b'%', &block[near_end..]).filter(|_| !last);
        let block = &block[..cut_escape.map_or(block.len(), |at| near_end + at)];
        match self.is_second_reading {
            true => out.second_reading(|out| self.split(block, last, out)),
            false => self.split(block, last, out),
        }
        block.len()
    }

    fn split(&mut self, mut text: &[u8], last: bool, out: &mut Emitter<'_>) {
        while let Some(end) = match self.value_start {
            Some(_) => memchr(b'&', text),
            None => memchr2(b'&', b'=', text),
        } {
            percent::decode_form(&text[..end], &mut self.pair.bytes);
            if text[end] == b'&' {
                self.end_pair(out);
            } else {
                self.end_name(out);
                self.pair.bytes.push(b'=');
                self.value_start = Some(self.pair.bytes.len());
            }
            text = &text[end + 1..];
        }
        percent::decode_form(text, &mut self.pair.bytes);
        if last {
            if !self.pair.bytes.is_empty() {
                self.end_pair(out);
            }
            return self.rejoiner.finish(out);
        }
        let mut pair = std::mem::take(&mut self.pair);
        pair.flush_if_full(|part| match self.value_start {
            Some(start) => {
                self.show_value(&part[start..], out);
                self.value_start = Some(0);
            }
            None => {
                if self.label.is_empty() {
                    self.label.extend_from_slice(shortened(part));
                }
                self.show(b"", Role::Value, part, out)
            }
        });
        self.pair = pair;
    }

    fn end_name(&mut self, out: &mut Emitter<'_>) {
        let name = &self.pair.bytes[..];
        if self.label.is_empty() {
            self.label.extend_from_slice(shortened(name));
        }
        // PHP reads `q`, followed by a NUL or by `[` and anything, as `q`.
        let root = &name[..memchr2(0, b'[', name).unwrap_or(name.len())];
        self.name_kind = match is_ordinary_name(name) {
            _ if !root.is_ascii() && binary::is_mostly_non_text(root) => NameKind::Binary,
            true => NameKind::Ordinary,
            _ if self.is_second_reading && root.iter().any(|byte| b"\"<{".contains(byte)) => {
                NameKind::Markup
            }
            false => NameKind::Irregular,
        };
        match self.name_kind {
            NameKind::Ordinary => self.show(&self.label, Role::Name, name, out),
            NameKind::Irregular if !self.is_second_reading => {
                self.show(b"", Role::Value, name, out)
            }
            NameKind::Irregular | NameKind::Markup | NameKind::Binary => {}
        }
    }

    fn end_pair(&mut self, out: &mut Emitter<'_>) {
        out.charge(PAIR_COST);
        match self.value_start.take() {
            Some(start) => self.show_value(&self.pair.bytes[start..], out),
            None => {
                self.end_name(out);
                if self.name_kind == NameKind::Ordinary && !self.label.is_empty() {
                    out.parameter(&self.label, b"");
                }
            }
        }
        if self.name_kind == NameKind::Binary {
            self.rejoiner.finish(out);
            out.binary_piece(b"", &self.pair.bytes);
        } else if !self.is_second_reading {
            let is_irregular = self.name_kind == NameKind::Irregular;
            self.rejoiner.push(b'&', &self.pair.bytes, is_irregular, out);
        }
        self.pair.bytes.clear();
        self.label.clear();
    }

    fn show_value(&self, value: &[u8], out: &mut Emitter<'_>) {
        if self.name_kind == NameKind::Markup {
            return;
        }
        let is_noise = self.name_kind == NameKind::Binary
            && self.charsets.is_empty()
            && binary::is_mostly_non_text(value);
        if !is_noise {
            self.show(&self.label, Role::Value, value, out);
        } else if self.value_start.is_some() {
            // The pair is too long to be searched whole at its end.
            out.binary_piece(b"", value);
        }
    }

    fn show(&self, name: &[u8], role: Role, text: &[u8], out: &mut Emitter<'_>) {
        out.text(name, role, text);
        let wide = [percent::decode_wide(name), percent::decode_wide(text)];
        if wide.iter().any(Option::is_some) {
            let (name, text) =
                (wide[0].as_deref().unwrap_or(name), wide[1].as_deref().unwrap_or(text));
            out.with_step(Step::Percent, |out| {
                out.second_reading(|out| out.text(name, role, text))
            });
        }
        // Express files `[]a` under an index, so no exclusion by name may cover it.
        if name.starts_with(b"[]") {
            out.second_reading(|out| out.text(b"", role, text));
        }
        for charset in &self.charsets {
            // Django converts a name or a value only if it has a `%`, so any pairing can occur.
            let (new_name, new_text) = (charset.decode(name), charset.decode(text));
            let new_name = shortened(&new_name);
            out.with_step(Step::Charset, |out| {
                if new_text != text {
                    out.text(name, role, &new_text);
                }
                if new_name != name {
                    out.second_reading(|out| {
                        out.text(new_name, role, text);
                        out.text(new_name, role, &new_text);
                    });
                }
            });
        }
    }
}
