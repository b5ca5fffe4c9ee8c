use bartizan_corpus::Content;
use bartizan_request::target::origin_form;
use bartizan_request::{ExtractError, Extractor, Field, FieldSink, Limits, Place, SiteHosts};
use serde::{Deserialize, Serialize};

/// What a model takes as one text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reads {
    /// Each decoded field of a request.
    Fields,
    /// The path and query as one line, and each field of the body as if it were that path's query.
    Lines,
}

/// An [`Extractor`] that yields the texts which a model reads, in training and in the firewall alike.
pub struct Reader {
    extractor: Extractor,
    /// Only for [`Reads::Lines`].
    line: Option<Line>,
}

impl Reader {
    /// A reader for one request.
    pub fn new(reads: Reads, limits: Limits) -> Self {
        Self {
            extractor: Extractor::new(limits),
            line: (reads == Reads::Lines).then(Line::default),
        }
    }

    /// Reads the target and the headers.
    pub fn head<'h>(
        &mut self,
        target: &[u8],
        headers: impl Iterator<Item = (&'h str, &'h [u8])> + Clone,
        sink: &mut dyn FieldSink,
    ) -> Result<(), ExtractError> {
        let Some(line) = &mut self.line else {
            return self.extractor.head(target, headers, sink);
        };
        line.read_target(target, sink);
        self.extractor.head(target, headers, &mut AsLines { line: None, sink })
    }

    /// Reads the next piece of the body.
    pub fn body(&mut self, piece: &[u8], sink: &mut dyn FieldSink) -> Result<(), ExtractError> {
        match &mut self.line {
            Some(line) => self.extractor.body(piece, &mut AsLines { line: Some(line), sink }),
            None => self.extractor.body(piece, sink),
        }
    }

    /// Reads what was held back, once the body has ended.
    pub fn finish(&mut self, sink: &mut dyn FieldSink) -> Result<(), ExtractError> {
        match &mut self.line {
            Some(line) => self.extractor.finish(&mut AsLines { line: Some(line), sink }),
            None => self.extractor.finish(sink),
        }
    }

    /// As [`Extractor::for_site`].
    pub fn for_site(self, hosts: SiteHosts) -> Self {
        Self { extractor: self.extractor.for_site(hosts), ..self }
    }

    /// As [`Extractor::held_bytes`].
    pub fn held_bytes(&self) -> usize {
        self.extractor.held_bytes()
    }

    /// Reads a training row. One that is over a limit still teaches what came before the limit.
    pub(crate) fn read_whole(reads: Reads, content: &Content, sink: &mut dyn FieldSink) {
        let mut reader = Self::new(reads, Limits::default());
        let _ = match content {
            Content::Value(value) => reader.value(value.as_bytes(), sink),
            Content::Request(request) => {
                (reader.head(&request.target, request.header_pairs(), sink))
                    .and_then(|()| reader.body(&request.body, sink))
                    .and_then(|()| reader.finish(sink))
            }
        };
    }

    /// Reads a lone value: as a parameter, or as a line that is already decoded.
    pub fn value(&mut self, value: &[u8], sink: &mut dyn FieldSink) -> Result<(), ExtractError> {
        if self.line.is_none() {
            return self.extractor.value(value, sink);
        }
        sink.field(&Field { place: Place::Path, ..Field::of_value(value) });
        Ok(())
    }
}

/// Passes parameters on as they are, and fields as queries of `line`, or not at all.
struct AsLines<'a> {
    line: Option<&'a mut Line>,
    sink: &'a mut dyn FieldSink,
}

impl FieldSink for AsLines<'_> {
    fn field(&mut self, field: &Field<'_>) {
        if let Some(line) = &mut self.line {
            line.read_as_query(field, self.sink);
        }
    }

    fn parameter(&mut self, place: Place, name: &[u8], value: &[u8]) {
        self.sink.parameter(place, name, value);
    }

    fn second_reading(&mut self, place: Place, name: &[u8], value: &[u8]) {
        self.sink.second_reading(place, name, value);
    }

    fn is_decided(&self) -> bool {
        self.sink.is_decided()
    }
}

#[derive(Default)]
struct Line {
    text: Vec<u8>,
    path_length: usize,
}

impl Line {
    /// The path and the name are repeated for every field of a body, so each is cut to this many bytes.
    const CONTEXT: usize = 128;

    fn read_target(&mut self, target: &[u8], sink: &mut dyn FieldSink) {
        let target = origin_form(target);
        let (path, query) = target.split_at(memchr::memchr(b'?', target).unwrap_or(target.len()));
        self.text.extend(percent_encoding::percent_decode(path));
        self.path_length = self.text.len().min(Self::CONTEXT);
        let query: Vec<u8> =
            query.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }).collect();
        self.text.extend(percent_encoding::percent_decode(&query));
        sink.field(&Field { place: Place::Path, ..Field::of_value(&self.text) });
    }

    fn read_as_query(&mut self, field: &Field<'_>, sink: &mut dyn FieldSink) {
        self.text.truncate(self.path_length);
        for part in [b"?", &field.name[..field.name.len().min(Self::CONTEXT)], b"=", field.text] {
            self.text.extend_from_slice(part);
        }
        sink.field(&Field { text: &self.text, ..*field });
    }
}
