use crate::body::{Body, BodyHeaders};
use crate::charset::Charset;
use crate::decode::percent;
use crate::emitter::Emitter;
use crate::form::Form;
use crate::state::RequestState;
use crate::{ExtractError, FieldSink, Limits, Place, Role, SiteHosts, Step, cookie, target};

/// Turns one request into fields, in bounded time and memory. The fields do not depend on how the
/// body was cut into pieces.
///
/// A limit is reported as soon as it is exceeded, and ends the work. An
/// [`Ambiguity`](crate::Ambiguity) is reported by [`finish`](Self::finish), after the sink has seen
/// all that could be read. Either way the request must not pass.
pub struct Extractor {
    state: RequestState,
    body_headers: BodyHeaders,
    body: Option<Box<Body>>,
}

impl Extractor {
    /// An extractor for one request.
    pub fn new(limits: Limits) -> Self {
        Self { state: RequestState::new(limits), body_headers: BodyHeaders::default(), body: None }
    }

    /// Sets [`Field::site_hosts`](crate::Field::site_hosts) for every field.
    pub fn for_site(mut self, hosts: SiteHosts) -> Self {
        self.state.site_hosts = Some(hosts);
        self
    }

    /// Reads the request target and the headers. Call it once, before any of the body.
    pub fn head<'h>(
        &mut self,
        target: &[u8],
        headers: impl Iterator<Item = (&'h str, &'h [u8])> + Clone,
        sink: &mut dyn FieldSink,
    ) -> Result<(), ExtractError> {
        let mut size = target.len();
        for (name, value) in headers.clone() {
            self.body_headers.note(name.as_bytes(), value);
            size += name.len() + value.len();
        }
        self.state.earn(size);

        let (path, query) = target::split_query(target::origin_form(target));
        let mut out = Emitter::new(&mut self.state, sink, Place::Path);
        out.cached(b"", path, |out| {
            out.with_buffer(
                |plain| percent::decode(path, plain),
                |out, plain| out.value(b"", plain),
            );
        });
        if !query.is_empty() {
            out.place = Place::Query;
            // Django decodes the query by the charset of the `Content-Type`, even in a GET.
            self.body_headers.ambiguity.into_iter().for_each(|it| out.note_ambiguity(it));
            read_query(query, &self.body_headers.charsets, &mut out);
        }
        for (name, value) in headers {
            if name.eq_ignore_ascii_case("cookie") {
                out.place = Place::Cookie;
                out.cached(b"header", value, |out| cookie::read(value, out));
            } else {
                out.place = Place::Header;
                out.cached(name.as_bytes(), value, |out| read_header(name, value, out));
            }
        }
        self.state.outcome()
    }

    /// Reads the next piece of the body.
    pub fn body(&mut self, piece: &[u8], sink: &mut dyn FieldSink) -> Result<(), ExtractError> {
        if !piece.is_empty() {
            self.state.earn(piece.len());
            let mut out = Emitter::new(&mut self.state, sink, Place::Body);
            let body = self.body.get_or_insert_with(|| {
                self.body_headers.ambiguity.into_iter().for_each(|it| out.note_ambiguity(it));
                Box::new(Body::new(std::mem::take(&mut self.body_headers)))
            });
            body.feed(piece, &mut out);
        }
        self.state.outcome().inspect_err(|_| self.body = None)
    }

    /// Reads whatever the end of the request completes. Call it also if there is no body.
    pub fn finish(&mut self, sink: &mut dyn FieldSink) -> Result<(), ExtractError> {
        if let Some(mut body) = self.body.take() {
            body.finish(&mut Emitter::new(&mut self.state, sink, Place::Body));
        }
        self.state.final_outcome()
    }

    /// Reads a lone value as if it were a query parameter that has been URL-decoded once.
    pub fn value(&mut self, value: &[u8], sink: &mut dyn FieldSink) -> Result<(), ExtractError> {
        self.state.earn(value.len());
        Emitter::new(&mut self.state, sink, Place::Query).value(b"", value);
        self.state.final_outcome()
    }

    /// About how many bytes of buffers and decoder windows it holds while it waits for more of the
    /// body.
    pub fn held_bytes(&self) -> usize {
        self.state.held_bytes() + self.body.as_ref().map_or(0, |body| body.held_bytes())
    }
}

fn read_query(query: &[u8], charsets: &[Charset], out: &mut Emitter<'_>) {
    let form = || Form::new(charsets.to_vec());
    form().feed(query, true, out);
    for charset in charsets {
        let converted = charset.decode(query);
        if converted != query {
            out.with_step(Step::Charset, |out| {
                form().into_second_reading().feed(&converted, true, out)
            });
        }
    }
    // Rack 2, and older versions of Django and Go, also split a query at semicolons.
    if query.contains(&b';') {
        let mut split = form().into_second_reading();
        for pair in query.split(|&byte| byte == b'&').filter(|pair| pair.contains(&b';')) {
            pair.split(|&byte| byte == b';').for_each(|piece| _ = split.feed(piece, true, out));
        }
    }
}

fn read_header(name: &str, value: &[u8], out: &mut Emitter<'_>) {
    let mut lower = [0; 64];
    let lower = &mut lower[..name.len().min(64)];
    lower.copy_from_slice(&name.as_bytes()[..lower.len()]);
    lower.make_ascii_lowercase();
    if !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
        out.text(lower, Role::Name, name.as_bytes());
    }
    out.value(lower, value);
}
