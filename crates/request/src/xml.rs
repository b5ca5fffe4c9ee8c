//! The text and attribute values of XML. Callers also show the raw markup, which covers the
//! document type, the tags themselves, and whatever follows a syntax error.

use std::collections::HashMap;
use std::rc::Rc;

use memchr::memmem;
use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use crate::bytes::split_once;
use crate::charset::Charset;
use crate::decode::escapes;
use crate::field::shortened;
use crate::{Ambiguity, ExtractError};

/// What a document that is converted from the middle of its declaration needs put before it.
pub(crate) const DECLARATION_START: &[u8] = b"<?xml ";
/// Entities may add this many times a document's length to it.
const MAX_EXPANSION: usize = 16;
const MAX_ENTITY_DEPTH: usize = 40;

/// Takes a value's name and text.
type Visitor<'a> = &'a mut dyn FnMut(&[u8], &[u8]);

pub(crate) fn is_declared(text: &[u8]) -> bool {
    text.starts_with(b"<?xml")
}

/// The readings of the `encoding` in a document's declaration, and the offset from which libxml2
/// applies it.
pub(crate) fn declared_charsets(text: &[u8]) -> Result<(Vec<Charset>, usize), Ambiguity> {
    if !is_declared(text) {
        return Ok((Vec::new(), 0));
    }
    let end = memchr::memchr(b'>', text);
    let declaration = &text[..end.unwrap_or(text.len())];
    let label = memmem::find(declaration, b"encoding").and_then(|at| {
        let open = at + memchr::memchr2(b'"', b'\'', &declaration[at..])?;
        let length = memchr::memchr(declaration[open], &declaration[open + 1..])?;
        Some(open + 1..open + 1 + length)
    });
    match label {
        Some(label) => Ok((Charset::readings(&text[label.clone()])?, label.end + 1)),
        // White space may have pushed the encoding out of sight.
        None if end.is_none() && text.len() > 1024 => Err(Ambiguity::Charset),
        None => Ok((Vec::new(), 0)),
    }
}

/// Names each value `element` or `element.@attribute`, after `name`. An element's text is all the
/// text directly within it. Entities that the document declares are expanded, and the others stay
/// for the next layer of decoding.
pub(crate) fn values(name: &[u8], xml: &[u8], visit: Visitor<'_>) -> Result<(), ExtractError> {
    let xml = String::from_utf8_lossy(xml);
    let mut reader = Reader::from_str(&xml);
    let config = reader.config_mut();
    (config.check_end_names, config.allow_unmatched_ends, config.allow_dangling_amp) =
        (false, true, true);

    let mut entities = Entities { declared: HashMap::new(), room: xml.len() * MAX_EXPANSION };
    // The document itself, and each open element.
    let mut document = Element { name: name.to_vec(), text: Vec::new() };
    let mut open: Vec<Element> = Vec::new();
    loop {
        let text = &mut open.last_mut().unwrap_or(&mut document).text;
        match reader.read_event() {
            Ok(Event::Text(piece)) => text.extend_from_slice(piece.as_bytes()),
            Ok(Event::CData(piece)) => text.extend_from_slice(piece.as_bytes()),
            Ok(Event::GeneralRef(entity)) => entities.reference(entity.as_bytes(), 0, text)?,
            Ok(Event::DocType(doctype)) => entities.declare(doctype.as_bytes())?,
            Ok(Event::Start(tag)) => open.push(Element::start(name, &tag, &mut entities, visit)?),
            Ok(Event::Empty(tag)) => _ = Element::start(name, &tag, &mut entities, visit)?,
            // A long document is read in parts, so an element may have started in an earlier one.
            Ok(Event::End(_)) => open.pop().as_mut().unwrap_or(&mut document).end(visit),
            Ok(Event::Eof) | Err(_) => break,
            Ok(_) => {}
        }
    }
    open.iter_mut().chain([&mut document]).for_each(|element| element.end(visit));
    Ok(())
}

struct Element {
    name: Vec<u8>,
    text: Vec<u8>,
}

impl Element {
    /// Visits the attributes.
    fn start(
        outer: &[u8],
        tag: &BytesStart<'_>,
        entities: &mut Entities,
        visit: Visitor<'_>,
    ) -> Result<Self, ExtractError> {
        let (mut name, mut text) = (outer.to_vec(), Vec::new());
        extend_name(&mut name, b"", tag.local_name().as_ref());
        let element_len = name.len();
        for attribute in tag.html_attributes().with_checks(false).flatten() {
            extend_name(&mut name, b"@", attribute.key.as_ref());
            entities.expand(attribute.value.as_bytes(), 0, &mut text)?;
            visit(shortened(&name), &text);
            name.truncate(element_len);
            text.clear();
        }
        Ok(Self { name, text })
    }

    fn end(&mut self, visit: Visitor<'_>) {
        visit(shortened(&self.name), self.text.trim_ascii());
        self.text.clear();
    }
}

fn extend_name(name: &mut Vec<u8>, mark: &[u8], step: &str) {
    if !name.is_empty() {
        name.push(b'.');
    }
    name.extend_from_slice(mark);
    name.extend_from_slice(shortened(step.as_bytes()));
}

/// The internal entities of a document, with which it can spell a value in pieces.
struct Entities {
    declared: HashMap<Vec<u8>, Rc<[u8]>>,
    /// How many more bytes may be expanded.
    room: usize,
}

impl Entities {
    fn declare(&mut self, doctype: &[u8]) -> Result<(), ExtractError> {
        const KEYWORD: &[u8] = b"<!ENTITY";
        for at in memmem::find_iter(doctype, KEYWORD) {
            let rest = doctype[at + KEYWORD.len()..].trim_ascii_start();
            let name_len = rest.iter().position(|it| it.is_ascii_whitespace() || *it == b'<');
            let (name, rest) = rest.split_at(name_len.unwrap_or(0));
            if let [quote @ (b'"' | b'\''), quoted @ ..] = rest.trim_ascii_start() {
                let mut value = Vec::new();
                escapes::decode(split_once(quoted, *quote).0, &mut value);
                self.room = self.room.checked_sub(value.len()).ok_or(ExtractError::Work)?;
                if self.declared.insert(name.to_vec(), value.into()).is_some() {
                    return Err(ExtractError::Ambiguous(Ambiguity::Entity));
                }
            }
        }
        Ok(())
    }

    fn reference(
        &mut self,
        name: &[u8],
        depth: usize,
        out: &mut Vec<u8>,
    ) -> Result<(), ExtractError> {
        let Some(value) = self.declared.get(name).cloned() else {
            [b"&", name, b";"].iter().for_each(|piece| out.extend_from_slice(piece));
            return Ok(());
        };
        let room = self.room.checked_sub(value.len() + 1).filter(|_| depth < MAX_ENTITY_DEPTH);
        self.room = room.ok_or(ExtractError::Work)?;
        self.expand(&value, depth + 1, out)
    }

    fn expand(&mut self, text: &[u8], depth: usize, out: &mut Vec<u8>) -> Result<(), ExtractError> {
        let mut pieces = text.split(|&byte| byte == b'&');
        out.extend_from_slice(pieces.next().unwrap_or_default());
        for piece in pieces {
            match memchr::memchr(b';', piece) {
                Some(end) => {
                    self.reference(&piece[..end], depth, out)?;
                    out.extend_from_slice(&piece[end + 1..]);
                }
                None => [b"&", piece].iter().for_each(|piece| out.extend_from_slice(piece)),
            }
        }
        Ok(())
    }
}
