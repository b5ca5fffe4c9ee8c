use super::header::ConnectionOptions;
use super::{Framing, Header, Kind, Malformed};

/// The status and headers of an answer.
pub struct Reply<'a> {
    pub status: u16,
    pub reason: &'a str,
    pub headers: Vec<Header<'a>>,
    pub framing: Framing,
    /// Whether its sender will take another request on the same connection.
    pub keep_alive: bool,
}

impl<'a> Reply<'a> {
    /// Reads the head of the application's answer to a request with this method.
    pub fn parse(raw: &'a [u8], lines: usize, method: &str) -> Result<Self, Malformed> {
        let mut slots = vec![httparse::EMPTY_HEADER; lines];
        let mut parsed = httparse::Response::new(&mut slots);
        let outcome = httparse::ParserConfig::default()
            .allow_spaces_after_header_name_in_responses(true)
            .ignore_invalid_headers_in_responses(true)
            .parse_response(&mut parsed, raw);
        let (Ok(httparse::Status::Complete(_)), Some(status @ 100..)) = (outcome, parsed.code)
        else {
            return Err(Malformed("its answer is not HTTP/1"));
        };
        let mut headers: Vec<_> =
            parsed.headers.iter().map(|h| Header::new(h.name, h.value)).collect();
        let keep_alive = ConnectionOptions::read(&mut headers)?.persists(parsed.version == Some(0));

        let mut codings = headers.iter().filter(|header| header.kind == Kind::TransferEncoding);
        let is_chunked = codings.any(|header| header.value.eq_ignore_ascii_case(b"chunked"));
        let mut framing = if is_chunked { Framing::Chunked } else { Framing::UntilClose };
        for header in headers.iter_mut().filter(|header| header.kind == Kind::ContentLength) {
            match (framing, header.length()?) {
                (Framing::UntilClose, length) => framing = Framing::Length(length),
                (Framing::Length(first), length) if first != length => {
                    return Err(Malformed("its answer has two lengths"));
                }
                _ => header.kind = Kind::OtherHopByHop,
            }
        }
        if method == "HEAD" || matches!(status, ..200 | 204 | 304) {
            framing = Framing::Empty;
        }
        Ok(Self {
            status,
            reason: parsed.reason.unwrap_or_default(),
            headers,
            framing,
            keep_alive: keep_alive && framing != Framing::UntilClose,
        })
    }

    pub fn end_to_end_headers(&self) -> impl Iterator<Item = &Header<'a>> {
        self.headers.iter().filter(|header| !header.is_hop_by_hop())
    }
}
