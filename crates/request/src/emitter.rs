//! Removes the layers of encoding and nesting from each value, and shows every reading to the sink.

use std::ops::Range;

use memchr::memmem;

use crate::charset::{Charset, EBCDIC_XML};
use crate::decode::byte_classes::ByteClasses;
use crate::decode::comments::CommentStyle;
use crate::decode::{base64, binary, comments, escapes, percent};
use crate::json::{Json, JsonError, Token, TokenKind};
use crate::state::RequestState;
use crate::{Ambiguity, CacheScope, ExtractError, Field, FieldSink, Place, Role, Step, Steps, xml};

/// Advertising redirects reach eight layers. The same number bounds all the work on a value as a
/// multiple of its length, since one layer can be read in several ways.
const MAX_LAYERS: usize = 24;

/// A shorter value is quicker to read again than to look up.
const MIN_CACHED_LEN: usize = 16;

// Prices for the request's `WorkBudget`, in nanoseconds.
const FIELD_COST: usize = 60;
const FIELD_BYTE_COST: usize = 6;
const LAYER_COST: usize = 200;
const LAYER_BYTE_COST: usize = 12;
const XML_BYTE_COST: usize = 50;
/// Once the sink has decided, it is shown this much more, so that an event can list the other
/// flagged fields of an ordinary form.
const WORK_AFTER_DECISION: usize = 2_000_000;

/// Where parsers put the names and values that they find.
pub(crate) struct Emitter<'a> {
    pub state: &'a mut RequestState,
    pub place: Place,
    sink: &'a mut dyn FieldSink,
    layer: usize,
    /// How many more bytes the layers of the current value may add up to.
    layer_bytes_left: usize,
    steps: Steps,
    is_second_reading: bool,
}

/// What a text is, apart from its bytes.
#[derive(Clone, Copy)]
struct Slot<'a> {
    name: &'a [u8],
    role: Role,
    /// It is a JSON document whose members have been read one by one, with all that they nest.
    is_parsed: bool,
}

impl<'a> Emitter<'a> {
    pub fn new(state: &'a mut RequestState, sink: &'a mut dyn FieldSink, place: Place) -> Self {
        let steps = Steps::default();
        Self { state, place, sink, layer: 0, layer_bytes_left: 0, steps, is_second_reading: false }
    }

    pub fn value(&mut self, name: &[u8], text: &[u8]) {
        self.text(name, Role::Value, text);
    }

    pub fn text(&mut self, name: &[u8], role: Role, text: &[u8]) {
        if role == Role::Value {
            self.parameter(name, text);
        }
        let read = |this: &mut Self| this.start(Slot { name, role, is_parsed: false }, text);
        // The path, headers and cookies are cached whole, before they get here.
        if text.len() >= MIN_CACHED_LEN
            && role == Role::Value
            && matches!(self.place, Place::Query | Place::Body)
        {
            self.cached(name, text, read);
        } else {
            read(self);
        }
    }

    /// Reads one of the many pieces into which a parser has cut binary data.
    pub fn binary_piece(&mut self, name: &[u8], bytes: &[u8]) {
        if self.charge(bytes.len() * LAYER_BYTE_COST) {
            self.with_step(Step::Binary, |this| {
                let slot = Slot { name, role: Role::Value, is_parsed: false };
                this.text_runs(slot, bytes, binary::MIN_RUN_IN_PIECE);
                binary::short_texts(bytes).for_each(|text| this.start(slot, text));
            });
        }
    }

    /// Reads the next block of a JSON body, and returns how much of it was taken.
    pub fn json_block(
        &mut self,
        name: &[u8],
        json: &mut Json,
        block: &[u8],
        last: bool,
    ) -> Result<usize, JsonError> {
        // Reading every body twice would halve the speed. An attack that spans several strings has
        // to keep the punctuation between them from its interpreter, in a comment or a tag.
        let slot = Slot { name, role: Role::Value, is_parsed: true };
        self.json(slot, json, block, last, leaves_comment_or_tag_open)
    }

    /// Reads the values of an XML document.
    pub fn xml(&mut self, name: &[u8], text: &[u8]) {
        if self.charge(text.len() * XML_BYTE_COST) {
            match xml::values(name, text, &mut |name, text| self.value(name, text)) {
                Ok(()) => {}
                Err(ExtractError::Ambiguous(ambiguity)) => self.note_ambiguity(ambiguity),
                Err(reason) => self.refuse(reason),
            }
        }
    }

    /// Calls `read`, unless it has been called with the same text in the same place and the sink
    /// found nothing.
    pub fn cached(&mut self, name: &[u8], text: &[u8], read: impl FnOnce(&mut Self)) {
        let Some(CacheScope { cache, settings, findings }) = self.sink.cache_scope() else {
            return read(self);
        };
        let hosts = &self.state.site_hosts;
        let settings = *self.state.settings_key.get_or_insert_with(|| cache.key((settings, hosts)));
        let key = cache.key((settings ^ self.place as u64, name, text));
        if cache.has(key) {
            self.charge(FIELD_COST);
            return;
        }
        let ambiguities = self.state.ambiguities;
        read(self);
        let was_read_whole = !self.is_refused() && self.state.ambiguities == ambiguities;
        if let Some(now) = self.sink.cache_scope()
            && was_read_whole
            && now.findings == findings
        {
            now.cache.add(key);
        }
    }

    pub fn parameter(&mut self, name: &[u8], value: &[u8]) {
        if self.layer > 0 || !matches!(self.place, Place::Query | Place::Body) {
            return;
        }
        if self.is_second_reading {
            self.sink.second_reading(self.place, name, value);
        } else if self.charge(FIELD_COST + name.len()) {
            self.sink.parameter(self.place, name, value);
        }
    }

    /// Pays for work in advance, and returns whether it may be done.
    pub fn charge(&self, nanoseconds: usize) -> bool {
        self.state.work.spend(nanoseconds)
    }

    pub fn count_decompressed(&mut self, bytes: usize) {
        let limit = self.state.limits.decompressed_bytes;
        self.state.decompressed += bytes as u64;
        if self.state.decompressed > limit {
            self.refuse(ExtractError::DecompressedBytes(limit));
        }
    }

    pub fn refuse(&mut self, reason: ExtractError) {
        self.state.exceeded.get_or_insert(reason);
    }

    /// Has the request refused at its end. Until then, reading goes on.
    pub fn note_ambiguity(&mut self, ambiguity: Ambiguity) {
        self.state.ambiguity.get_or_insert(ambiguity);
        self.state.ambiguities += 1;
    }

    pub fn is_refused(&self) -> bool {
        self.state.outcome().is_err()
    }

    /// Lends `write` an empty buffer and hands `read` the result.
    pub fn with_buffer<T>(
        &mut self,
        write: impl FnOnce(&mut Vec<u8>),
        read: impl FnOnce(&mut Self, &[u8]) -> T,
    ) -> T {
        let mut buffer = self.state.buffer_pool.pop().unwrap_or_else(|| Vec::with_capacity(512));
        write(&mut buffer);
        let result = read(self, &buffer);
        buffer.clear();
        self.state.buffer_pool.push(buffer);
        result
    }

    /// Notes `step` on every field that `read` finds.
    pub fn with_step<T>(&mut self, step: Step, read: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.steps;
        self.steps = outer.then(step);
        let result = read(self);
        self.steps = outer;
        result
    }

    /// What `read` finds is shown as fields, but does not count again among the parameters.
    pub fn second_reading(&mut self, read: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.is_second_reading, true);
        read(self);
        self.is_second_reading = outer;
    }

    /// Reads a text that a parser found.
    fn start(&mut self, slot: Slot<'_>, text: &[u8]) {
        if self.layer == 0 {
            self.layer_bytes_left = (text.len() + 64) * MAX_LAYERS;
        }
        self.decode(slot, text, true);
    }

    /// `as_sent` is false for text that our own decoding produced.
    fn decode(&mut self, slot: Slot<'_>, text: &[u8], as_sent: bool) {
        if text.is_empty() || self.state.work.is_exhausted() {
            return;
        }
        let classes = ByteClasses::of(text);
        if classes.is_plain() && base64::find(text).is_none() {
            return self.emit(slot, text);
        }
        if self.layer >= MAX_LAYERS || text.len() > self.layer_bytes_left {
            return self.refuse(ExtractError::Encodings(MAX_LAYERS));
        }
        if self.charge(LAYER_COST + text.len() * LAYER_BYTE_COST) {
            if !slot.is_parsed {
                self.layer_bytes_left -= text.len();
            }
            self.layer += 1;
            self.decode_layer(slot, text, classes, as_sent);
            self.layer -= 1;
        }
    }

    fn decode_layer(&mut self, slot: Slot<'_>, text: &[u8], classes: ByteClasses, as_sent: bool) {
        if !slot.is_parsed && Json::may_be_whole(text) {
            let mut json = Json::new(slot.name, self.state.limits.nesting);
            let has_syntax = |string: &[u8]| !ByteClasses::of(string).is_inert();
            if self
                .json(Slot { is_parsed: true, ..slot }, &mut json, text, true, has_syntax)
                .is_ok()
            {
                return;
            }
        }
        if classes.has_control_or_non_ascii() {
            if text.starts_with(EBCDIC_XML) {
                self.with_step(Step::Charset, |this| {
                    this.decode(slot, &Charset::Ebcdic.decode(text), true)
                });
            }
            if text.len() > binary::MAX_BINARY_AS_TEXT && binary::is_binary(text) {
                return self.with_step(Step::Binary, |this| this.binary(slot, text));
            }
            if text.contains(&0) {
                self.decoded(slot, text, Step::Nuls, binary::drop_nuls);
            }
        }
        if xml::is_declared(text) {
            self.with_step(Step::Xml, |this| this.declared_xml(slot, text));
        }
        // Decoding can also destroy an attack, as it does `1%benchmark(...)`.
        let keep = as_sent && classes.has_syntax();
        let decoded = (classes.has_percent()
            && self.decoded(slot, text, Step::Percent, percent::decode))
            || (classes.may_hold_escapes()
                && self.decoded(slot, text, Step::Escapes, escapes::decode));
        if keep || !decoded {
            self.emit(slot, text);
        }
        if decoded {
            return;
        }
        if classes.may_hold_comments() {
            self.uncommented(slot, text);
        }
        if !slot.is_parsed {
            self.base64_runs(slot, text);
        }
    }

    /// Reads each member of `text`. If `needs_whole` holds for one of its strings, it also reads the
    /// text whole, as an application does that never parses it.
    fn json(
        &mut self,
        slot: Slot<'_>,
        json: &mut Json,
        text: &[u8],
        last: bool,
        needs_whole: impl Fn(&[u8]) -> bool,
    ) -> Result<usize, JsonError> {
        let (mut flagged, mut read_whole, mut end) = (Vec::new(), false, 0);
        let mut findings = self.findings();
        let outer_steps = self.steps;
        if self.layer > 0 {
            self.steps = outer_steps.then(Step::Json);
        }
        let taken = json.feed(text, last, &mut |Token { kind, path, text, source }| {
            end = source.end;
            match kind {
                TokenKind::Key => self.text(path, Role::Name, text),
                TokenKind::String => self.value(path, text),
                TokenKind::Literal => {
                    self.parameter(path, text);
                    return self.emit(Slot { name: path, role: Role::Value, ..slot }, text);
                }
            }
            read_whole = read_whole || needs_whole(text);
            let now = self.findings();
            if std::mem::replace(&mut findings, now) != now {
                flagged.push(source);
            }
        });
        self.steps = outer_steps;
        if read_whole && taken.is_ok() {
            // The string that a block ends in has not been judged yet.
            let text = if last { text } else { &text[..end] };
            self.with_buffer(
                |whole| mask_json(text, &flagged, whole),
                |this, whole| this.start(slot, whole),
            );
        }
        taken
    }

    fn declared_xml(&mut self, slot: Slot<'_>, text: &[u8]) {
        self.xml(slot.name, text);
        match xml::declared_charsets(text) {
            Err(ambiguity) => self.note_ambiguity(ambiguity),
            Ok((charsets, start)) => {
                for charset in charsets {
                    let converted =
                        [xml::DECLARATION_START, &charset.decode(&text[start..])].concat();
                    self.with_step(Step::Charset, |this| this.decode(slot, &converted, true));
                }
            }
        }
    }

    /// Whether `decode` found anything to do. Every escape is longer than what it stands for.
    fn decoded(
        &mut self,
        slot: Slot<'_>,
        text: &[u8],
        step: Step,
        decode: fn(&[u8], &mut Vec<u8>),
    ) -> bool {
        self.with_buffer(
            |plain| decode(text, plain),
            |this, plain| {
                let changed = plain.len() != text.len();
                if changed {
                    this.with_step(step, |this| this.decode(slot, plain, false));
                }
                changed
            },
        )
    }

    fn uncommented(&mut self, slot: Slot<'_>, text: &[u8]) {
        // Within a string `#` and `--` start no comment, so the rest of their line is read as well.
        for style in [CommentStyle::BlocksAndLines, CommentStyle::Blocks] {
            let mut took_line = false;
            self.with_buffer(
                |bare| took_line = comments::strip(text, style, bare),
                |this, bare| match bare.len() == text.len() {
                    true => {}
                    false if bare.len() > binary::MAX_BINARY_AS_TEXT && binary::is_binary(bare) => {
                    }
                    false => this.with_step(Step::Comments, |this| this.emit(slot, bare)),
                },
            );
            if !took_line {
                break;
            }
        }
    }

    fn base64_runs(&mut self, slot: Slot<'_>, text: &[u8]) {
        let mut rest = text;
        while let Some(start) = base64::find(rest) {
            rest = &rest[start..];
            let mut used = 0;
            self.with_buffer(
                |plain| used = base64::decode(rest, plain),
                |this, plain| this.with_step(Step::Base64, |this| this.decode(slot, plain, true)),
            );
            rest = &rest[used..];
        }
    }

    /// Reads a value that is too long and too binary to be judged as text.
    fn binary(&mut self, slot: Slot<'_>, bytes: &[u8]) {
        self.uncommented(slot, bytes);
        if binary::is_wide_or_padded(bytes) {
            self.decoded(slot, bytes, Step::Nuls, binary::drop_nuls);
        }
        let min_run = binary::min_run(bytes.len());
        // Padding goes before or after an attack, so the text at either end counts however short.
        for edge in binary::text_edges(bytes).into_iter().filter(|edge| edge.len() < min_run) {
            self.decode(slot, edge, true);
        }
        self.text_runs(slot, bytes, min_run);
    }

    fn text_runs(&mut self, slot: Slot<'_>, bytes: &[u8], min_run: usize) {
        let blank = |&byte: &u8| if binary::is_text(byte) { byte } else { b' ' };
        for run in binary::text_runs(bytes, min_run) {
            self.with_buffer(
                |text| text.extend(run.iter().map(blank)),
                |this, text| this.start(slot, text),
            );
        }
    }

    fn findings(&self) -> usize {
        self.sink.cache_scope().map_or(0, |scope| scope.findings)
    }

    fn emit(&mut self, Slot { name, role, .. }: Slot<'_>, text: &[u8]) {
        if !self.charge(FIELD_COST + text.len() * FIELD_BYTE_COST) {
            return;
        }
        let Self { place, steps, .. } = *self;
        let (site_hosts, budget) = (self.state.site_hosts.as_ref(), Some(&self.state.work));
        self.sink.field(&Field { place, name, role, text, steps, site_hosts, budget, cache: None });
        if !self.state.is_decided && self.sink.is_decided() {
            self.state.is_decided = true;
            self.state.work.lower_to(WORK_AFTER_DECISION);
        }
    }
}

/// Copies a JSON document without what has been judged better member by member. That is each string
/// in `flagged`, which an exclusion may cover under its own name, and the `$` of keys such as `$gt`,
/// which is harmless or not depending on the keys around it.
fn mask_json(text: &[u8], flagged: &[Range<usize>], out: &mut Vec<u8>) {
    out.extend_from_slice(text);
    flagged.iter().for_each(|string| out[string.clone()].fill(b'_'));
    for at in memmem::find_iter(text, b"\"$") {
        let word = text[at + 2..].iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
        if word > 0 && matches!(text.get(at + 2 + word), Some(b'"' | b'\\')) {
            out[at + 1] = b'_';
        }
    }
}

fn leaves_comment_or_tag_open(string: &[u8]) -> bool {
    let (mut in_comment, mut in_tag) = (false, false);
    for at in memchr::memchr3_iter(b'*', b'<', b'>', string) {
        match (string[at], string.get(at + 1)) {
            (b'*', Some(b'/')) if in_comment => in_comment = false,
            (b'*', _) => in_comment |= string[..at].ends_with(b"/"),
            (b'<', next) => in_tag |= next.is_some_and(u8::is_ascii_alphabetic),
            _ => in_tag = false,
        }
    }
    in_comment || in_tag
}
