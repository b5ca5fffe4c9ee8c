//! A request body, or one part of it, read in each way that an application might read it.
//!
//! An application may honour a declared type, encoding or charset, or ignore it. So a [`Body`] has a
//! reader for each possibility. One that decodes or splits the bytes feeds bodies of its own.

mod binary_file;
mod headers;
mod multipart;
mod part;
mod transcode;

use binary_file::{FileKind, Scanned};
pub(crate) use headers::BodyHeaders;
use headers::ContentKind;
use multipart::{Event, Multipart};
use part::PartHead;
use transcode::Transcoder;

use crate::charset::Charset;
use crate::decode::serialised;
use crate::emitter::Emitter;
use crate::field::shortened;
use crate::form::Form;
use crate::json::{self, Json, JsonError};
use crate::value_buffer::ValueBuffer;
use crate::{ExtractError, Role, Step, xml};

/// Readers see blocks of this size however the bytes arrived.
const BLOCK: usize = 16 << 10;
/// Encodings on top of each other, or multiparts inside each other. Real requests have two.
const MAX_DEPTH: usize = 6;
/// How much of a file of [`FileKind::Data`] is also searched for any text.
const DATA_OPENING: usize = 4 << 10;
const GZIP: &[u8] = b"\x1f\x8b";

// Prices for the request's `WorkBudget`, in nanoseconds.
const BODY_COST: usize = 1_000;
const BYTE_COST: usize = 4;
/// For the parsers that stop at single bytes: JSON, and the search of a binary file.
const SCANNED_BYTE_COST: usize = 20;

pub(crate) struct Body {
    headers: BodyHeaders,
    block: Vec<u8>,
    /// Empty until the first block has shown what the body looks like.
    readers: Vec<Reader>,
}

struct Reader {
    parser: Parser,
    /// How much of the first block is not for the parser, such as a byte-order mark.
    skip: usize,
    /// What the parser left of the last block.
    held: Vec<u8>,
}

enum Parser {
    Json(Json),
    Form(Box<Form>),
    Multipart(Box<Parts>),
    Text(ValueBuffer, Syntax),
    BinaryFile(FileKind),
    Transcoded(Transcoder, Box<Body>),
}

/// What else a text may be.
#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    Plain,
    Xml,
    /// JSON that our parser gave up on, and that a more lenient one may read.
    LooseJson,
}

struct Parts {
    multipart: Multipart,
    /// The current part, once for each of its names.
    current: Vec<Body>,
    /// Whether frameworks will parse it. Only then is an ambiguity a reason to refuse the request.
    is_declared: bool,
}

impl Body {
    pub fn new(headers: BodyHeaders) -> Self {
        Self { headers, block: Vec::new(), readers: Vec::new() }
    }

    pub fn feed(&mut self, mut piece: &[u8], out: &mut Emitter<'_>) {
        // A full block waits for the next byte, since its readers need to know whether it is the last.
        while self.block.len() + piece.len() > BLOCK {
            if out.is_refused() {
                return;
            }
            let fits;
            (fits, piece) = piece.split_at(BLOCK - self.block.len());
            if self.block.is_empty() {
                self.read(fits, false, out);
            } else {
                let mut block = std::mem::take(&mut self.block);
                block.extend_from_slice(fits);
                self.read(&block, false, out);
                block.clear();
                self.block = block;
            }
        }
        self.block.extend_from_slice(piece);
    }

    pub fn finish(&mut self, out: &mut Emitter<'_>) {
        let block = std::mem::take(&mut self.block);
        self.read(&block, true, out);
    }

    pub fn held_bytes(&self) -> usize {
        let readers = self.readers.iter().map(|it| it.held.capacity() + it.parser.held_bytes());
        self.block.capacity() + readers.sum::<usize>()
    }

    fn read(&mut self, block: &[u8], last: bool, out: &mut Emitter<'_>) {
        if self.readers.is_empty() {
            if self.headers.depth + self.headers.encodings.len() > MAX_DEPTH {
                return out.refuse(ExtractError::Encodings(MAX_DEPTH));
            }
            out.charge(BODY_COST);
            let text = block.strip_prefix("\u{feff}".as_bytes()).unwrap_or(block);
            let bom = block.len() - text.len();
            let parsers = self.parsers(text, last, out);
            self.readers.extend(parsers.into_iter().map(|parser| Reader::new(parser, bom)));
            self.add_transcoders(text, bom, out);
        }
        for reader in &mut self.readers {
            let is_scanned = matches!(reader.parser, Parser::Json(_) | Parser::BinaryFile(_));
            let byte_cost = if is_scanned { SCANNED_BYTE_COST } else { BYTE_COST };
            if !out.is_refused() && out.charge(block.len() * byte_cost) {
                reader.feed(&self.headers, block, last, out);
            }
        }
    }

    /// The parsers for the bytes as they are.
    fn parsers(&self, opening: &[u8], last: bool, out: &mut Emitter<'_>) -> Vec<Parser> {
        let headers = &self.headers;
        let text = || Parser::Text(ValueBuffer::default(), Syntax::Plain);
        let form = || Form::new(headers.charsets.clone());
        let main = match &headers.kind {
            ContentKind::Field => return vec![text()],
            // Most frameworks take a multipart within a part for that part's value.
            ContentKind::Multipart(boundary) if headers.is_part => {
                return vec![text(), Parser::multipart(boundary, false, headers)];
            }
            ContentKind::Multipart(boundary) if !last || Multipart::is_in(opening, boundary) => {
                Parser::multipart(boundary, true, headers)
            }
            _ if Json::opens(opening) || (!last && opening.trim_ascii().is_empty()) => {
                Parser::Json(Json::new(&headers.name, out.state.limits.nesting))
            }
            _ if headers.is_part => Parser::for_file(headers, opening, out).unwrap_or_else(text),
            _ => match Multipart::sniff(opening) {
                Some(boundary) => Parser::multipart(boundary, false, headers),
                None => Parser::for_file(headers, opening, out).unwrap_or_else(|| {
                    if opening.trim_ascii_start().starts_with(b"<") {
                        Parser::Text(ValueBuffer::default(), Syntax::Xml)
                    } else if headers.kind == ContentKind::Form || Form::opens(opening) {
                        Parser::Form(Box::new(form()))
                    } else {
                        text()
                    }
                }),
            },
        };
        let may_be_form = matches!(headers.kind, ContentKind::Form | ContentKind::Undeclared);
        if may_be_form && !matches!(main, Parser::Form(_)) {
            return vec![main, Parser::Form(Box::new(form().into_second_reading()))];
        }
        vec![main]
    }

    /// Adds a reading for the outermost encoding, and one for each charset that is declared or
    /// detected. `bom` is the length of the byte-order mark before `opening`.
    fn add_transcoders(&mut self, opening: &[u8], bom: usize, out: &mut Emitter<'_>) {
        let Self { headers, readers, .. } = self;
        if let Some((encoding, inner)) = headers.decoded() {
            let parser = Parser::Transcoded(Transcoder::new(encoding), Box::new(Body::new(inner)));
            readers.push(Reader::new(parser, 0));
        }
        let sniffed = match readers[0].parser {
            // Its parts are converted one by one.
            Parser::Multipart(_) => return,
            Parser::BinaryFile(FileKind::Media) => None,
            _ => Charset::sniff(opening).filter(|charset| !headers.charsets.contains(charset)),
        };
        let converted = |charset: Charset, prefix: &[u8]| {
            let body = Body { block: prefix.to_vec(), ..Body::new(headers.converted()) };
            Parser::Transcoded(Transcoder::Charset(charset.decoder()), Box::new(body))
        };
        if !headers.is_converted {
            let charsets = headers.charsets.iter().copied().chain(sniffed);
            readers.extend(charsets.map(|charset| Reader::new(converted(charset, b""), 0)));
        }
        match xml::declared_charsets(opening) {
            Ok((charsets, start)) => readers.extend(charsets.into_iter().map(|charset| {
                Reader::new(converted(charset, xml::DECLARATION_START), bom + start)
            })),
            Err(ambiguity) => out.note_ambiguity(ambiguity),
        }
    }
}

impl Reader {
    fn new(parser: Parser, skip: usize) -> Self {
        Self { parser, skip, held: Vec::new() }
    }

    fn feed(&mut self, headers: &BodyHeaders, block: &[u8], last: bool, out: &mut Emitter<'_>) {
        let block = &block[std::mem::take(&mut self.skip)..];
        if self.held.is_empty() {
            let taken = self.parser.feed(headers, block, last, out);
            if !last {
                self.held.extend_from_slice(&block[taken..]);
            }
        } else {
            self.held.extend_from_slice(block);
            let taken = self.parser.feed(headers, &self.held, last, out);
            self.held.drain(..taken);
        }
    }
}

impl Parser {
    fn multipart(boundary: &[u8], is_declared: bool, outer: &BodyHeaders) -> Self {
        let current = vec![Body::new(Parts::nameless(outer))];
        Self::Multipart(Box::new(Parts {
            multipart: Multipart::new(boundary),
            current,
            is_declared,
        }))
    }

    /// `None` unless this is a binary file.
    fn for_file(headers: &BodyHeaders, opening: &[u8], out: &mut Emitter<'_>) -> Option<Self> {
        if headers.kind != ContentKind::File {
            return None;
        }
        let (kind, start) = (FileKind::of(opening), &opening[..opening.len().min(DATA_OPENING)]);
        match kind {
            FileKind::Text => return None,
            FileKind::Media => out.parameter(&headers.name, start),
            FileKind::Data => out.value(&headers.name, start),
        }
        if start.starts_with(GZIP) {
            out.with_buffer(
                |object| serialised::inflate(start, object),
                |out, object| {
                    out.with_step(Step::Binary, |out| {
                        out.second_reading(|out| out.value(&headers.name, object))
                    })
                },
            );
        }
        Some(Self::BinaryFile(kind))
    }

    /// Returns how much of `block` it took; the rest must start the next block.
    fn feed(
        &mut self,
        headers: &BodyHeaders,
        block: &[u8],
        last: bool,
        out: &mut Emitter<'_>,
    ) -> usize {
        let name = &headers.name[..];
        match self {
            Self::Json(json) => match out.json_block(name, json, block, last) {
                Ok(taken) => return taken,
                Err(JsonError::TooDeep) => {
                    out.refuse(ExtractError::Nesting(out.state.limits.nesting))
                }
                Err(JsonError::Malformed) => {
                    *self = Self::for_file(headers, block, out)
                        .unwrap_or(Self::Text(ValueBuffer::default(), Syntax::LooseJson));
                    return self.feed(headers, block, last, out);
                }
            },
            Self::Form(form) => return form.feed(block, last, out),
            Self::Multipart(parts) => return parts.feed(headers, block, last, out),
            Self::Text(buffer, syntax) => {
                if *syntax == Syntax::Plain && buffer.bytes.is_empty() && xml::is_declared(block) {
                    *syntax = Syntax::Xml;
                }
                let read = |text: &[u8]| syntax.read(name, text, out);
                buffer.bytes.extend_from_slice(block);
                if last { buffer.finish(read) } else { buffer.flush_if_full(read) }
            }
            Self::BinaryFile(_) => {
                for entry in binary_file::escaping_zip_entries(block) {
                    out.with_step(Step::Binary, |out| out.text(name, Role::FileName, entry));
                }
                let show = &mut |text: &[u8]| {
                    out.with_step(Step::Binary, |out| {
                        out.second_reading(|out| out.value(name, text))
                    });
                };
                match binary_file::scan(block, show) {
                    Scanned::Taken(taken) => return taken,
                    Scanned::Php(start) => {
                        *self = Self::Text(ValueBuffer::default(), Syntax::Plain);
                        return start + self.feed(headers, &block[start..], last, out);
                    }
                }
            }
            Self::Transcoded(transcoder, body) => {
                out.with_step(transcoder.step(), |out| {
                    transcoder.feed(block, last, out, &mut |plain, out| body.feed(plain, out));
                    if last {
                        body.finish(out);
                    }
                });
            }
        }
        block.len()
    }

    fn held_bytes(&self) -> usize {
        match self {
            Self::Json(json) => json.held_bytes(),
            Self::Form(form) => form.held_bytes(),
            Self::Multipart(parts) => parts.current.iter().map(Body::held_bytes).sum(),
            Self::Text(buffer, _) => buffer.bytes.capacity(),
            Self::BinaryFile(_) => 0,
            Self::Transcoded(transcoder, body) => transcoder.held_bytes() + body.held_bytes(),
        }
    }
}

impl Syntax {
    fn read(self, name: &[u8], text: &[u8], out: &mut Emitter<'_>) {
        match self {
            // A value that declares itself XML is parsed wherever it stands.
            Self::Xml if !xml::is_declared(text) => out.xml(name, text),
            Self::LooseJson if text.contains(&b'\\') => out.second_reading(|out| {
                out.with_buffer(
                    |plain| json::unescape_all(text, plain),
                    |out, plain| out.value(name, plain),
                );
            }),
            _ => {}
        }
        out.value(name, text);
    }
}

impl Parts {
    fn nameless(outer: &BodyHeaders) -> BodyHeaders {
        BodyHeaders {
            name: outer.name.clone(),
            is_part: true,
            depth: outer.depth + 1,
            kind: ContentKind::Field,
            ..BodyHeaders::default()
        }
    }

    fn feed(
        &mut self,
        outer: &BodyHeaders,
        block: &[u8],
        last: bool,
        out: &mut Emitter<'_>,
    ) -> usize {
        let Self { multipart, current, is_declared } = self;
        let taken = multipart.feed(block, last, &mut |event| match event {
            Event::Data(data) => current.iter_mut().for_each(|part| part.feed(data, out)),
            Event::Ambiguous(ambiguity) if *is_declared => out.note_ambiguity(ambiguity),
            Event::Ambiguous(_) => {}
            Event::Part(head) => {
                current.drain(..).for_each(|mut part| part.finish(out));
                let Some(head) = head else {
                    return current.push(Body::new(Self::nameless(outer)));
                };
                if let Some(ambiguity) = head.content.ambiguity.filter(|_| *is_declared) {
                    out.note_ambiguity(ambiguity);
                }
                Self::start(head, outer, current, out);
            }
        });
        if last {
            current.drain(..).for_each(|mut part| part.finish(out));
        }
        taken
    }

    /// Shows a part's headers, and adds a body for each of its names.
    fn start(
        head: PartHead<'_>,
        outer: &BodyHeaders,
        bodies: &mut Vec<Body>,
        out: &mut Emitter<'_>,
    ) {
        let PartHead { mut names, file_names, other_lines, mut content, .. } = head;
        names.iter().for_each(|name| out.text(shortened(name), Role::Name, name));
        if names.is_empty() {
            names.push(outer.name.clone());
        }
        let label = shortened(&names[0]);
        file_names.iter().for_each(|file_name| out.text(label, Role::FileName, file_name));
        other_lines.iter().for_each(|line| out.value(label, line));

        (content.is_part, content.depth) = (true, outer.depth + 1);
        // Django decodes each field by the request's charset, and others by the part's own.
        if content.kind == ContentKind::Field {
            content.charsets.extend(&outer.charsets);
            content.charsets.dedup();
        }
        let named =
            |name: &Vec<u8>| BodyHeaders { name: shortened(name).to_vec(), ..content.clone() };
        bodies.extend(names.iter().map(named).map(Body::new));
    }
}
