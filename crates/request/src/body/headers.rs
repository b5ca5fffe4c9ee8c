//! What the headers of a request, or of one part, say about the bytes that follow them.

use memchr::memmem;

use super::transcode::Encoding;
use crate::Ambiguity;
use crate::bytes::{contains_ignore_case, split_once};
use crate::charset::Charset;
use crate::decompress::Coding;

/// RFC 2046 allows 70 bytes, and parsers a few times that.
pub(super) const MAX_BOUNDARY_LEN: usize = 256;

#[derive(Clone, Default)]
pub(crate) struct BodyHeaders {
    /// The multipart field that this is the content of.
    pub(super) name: Vec<u8>,
    /// Whether this is a part of a multipart body.
    pub(super) is_part: bool,
    /// How many multiparts and encodings enclose it.
    pub(super) depth: usize,
    pub(super) kind: ContentKind,
    pub(super) has_content_type: bool,
    /// In the order in which the client applied them.
    pub(super) encodings: Vec<Encoding>,
    pub(super) transfer_encoding: Option<Encoding>,
    /// Each reading of the declared charset.
    pub charsets: Vec<Charset>,
    /// Whether these bytes have already been converted from a charset.
    pub(super) is_converted: bool,
    pub ambiguity: Option<Ambiguity>,
}

#[derive(Clone, Default, PartialEq)]
pub(super) enum ContentKind {
    /// There is no `Content-Type`. Rack then reads a form.
    #[default]
    Undeclared,
    Form,
    Multipart(Vec<u8>),
    /// Something that applications parse, however binary it looks.
    Text,
    /// The value of one multipart field.
    Field,
    File,
}

impl BodyHeaders {
    /// Takes any header, and keeps what it says about the body.
    pub fn note(&mut self, name: &[u8], value: &[u8]) {
        let outcome = if name.eq_ignore_ascii_case(b"content-type") {
            self.note_content_type(value)
        } else if name.eq_ignore_ascii_case(b"content-transfer-encoding") {
            self.note_transfer_encoding(value)
        } else {
            if name.eq_ignore_ascii_case(b"content-encoding") {
                let codings = value.split(|&byte| byte == b',').filter_map(Coding::named);
                self.encodings.extend(codings.map(Encoding::Compression));
            }
            Ok(())
        };
        self.ambiguity = self.ambiguity.or(outcome.err());
    }

    /// The outermost encoding, and the headers of what it yields.
    pub(super) fn decoded(&self) -> Option<(Encoding, Self)> {
        let encoding = self.transfer_encoding.or(self.encodings.last().copied())?;
        let mut inner = Self { depth: self.depth + 1, ..self.clone() };
        if inner.transfer_encoding.take().is_none() {
            inner.encodings.pop();
        }
        Some((encoding, inner))
    }

    /// The headers of these bytes once they are converted from a charset.
    pub(super) fn converted(&self) -> Self {
        Self {
            depth: self.depth + 1,
            encodings: Vec::new(),
            transfer_encoding: None,
            is_converted: true,
            ..self.clone()
        }
    }

    fn note_content_type(&mut self, value: &[u8]) -> Result<(), Ambiguity> {
        let (kind, charsets) = (ContentKind::of(value), declared_charsets(value));
        let earlier = std::mem::replace(&mut self.kind, kind.clone().unwrap_or(ContentKind::Text));
        let earlier_charsets = std::mem::replace(&mut self.charsets, charsets?);
        if std::mem::replace(&mut self.has_content_type, true)
            && (earlier != self.kind || earlier_charsets != self.charsets)
        {
            return Err(Ambiguity::ContentType);
        }
        // Django would decode the parts' names, but not the headers around them.
        if matches!(kind?, ContentKind::Multipart(_))
            && !self.charsets.iter().all(|charset| charset.keeps_ascii())
        {
            return Err(Ambiguity::Charset);
        }
        Ok(())
    }

    fn note_transfer_encoding(&mut self, value: &[u8]) -> Result<(), Ambiguity> {
        let names = [("base64", Encoding::Base64), ("quoted-printable", Encoding::QuotedPrintable)];
        for (name, encoding) in names {
            if contains_ignore_case(value, name)
                && self.transfer_encoding.replace(encoding).is_some()
            {
                return Err(Ambiguity::PartHeaders);
            }
        }
        Ok(())
    }
}

impl ContentKind {
    fn of(content_type: &[u8]) -> Result<Self, Ambiguity> {
        let media = split_once(content_type, b';').0.trim_ascii().to_ascii_lowercase();
        let has = |word| contains_ignore_case(&media, word);
        Ok(if media.starts_with(b"multipart/") {
            // Without a boundary, Rack reads a form.
            declared_boundary(content_type)?.map_or(Self::Undeclared, Self::Multipart)
        } else if has("urlencoded") {
            Self::Form
        } else if media.is_empty() {
            Self::Undeclared
        } else if media.starts_with(b"text/")
            || has("json")
            || has("graphql")
            || media.ends_with(b"xml")
        {
            Self::Text
        } else {
            Self::File
        })
    }
}

/// The readings of the charset. Parsers split parameters differently, so every `charset=` counts,
/// even one within quotes.
fn declared_charsets(content_type: &[u8]) -> Result<Vec<Charset>, Ambiguity> {
    let mut declared = None;
    for parameter in content_type.split(|byte| b";,".contains(byte)).skip(1) {
        let (key, label) = split_once(parameter, b'=');
        if contains_ignore_case(key, "charset") {
            let label = label.trim_ascii();
            let label =
                label.strip_prefix(b"\"").and_then(|it| it.strip_suffix(b"\"")).unwrap_or(label);
            let readings = Charset::readings(label)?;
            if key.contains(&b'*') || *declared.get_or_insert(readings.clone()) != readings {
                return Err(Ambiguity::Charset);
            }
        }
    }
    Ok(declared.unwrap_or_default())
}

/// PHP takes what follows the first `boundary` anywhere in the header, Rack what follows the last
/// `boundary=`, and others parse the parameters. The boundary counts only if they all agree.
fn declared_boundary(content_type: &[u8]) -> Result<Option<Vec<u8>>, Ambiguity> {
    const KEY: &[u8] = b"boundary=";
    let lower = content_type.to_ascii_lowercase();
    let word = &KEY[..KEY.len() - 1];
    let Some(at) = memmem::find(content_type, word).or(memmem::find(&lower, word)) else {
        return Ok(None);
    };
    let (before, after) = (&lower[..at], &lower[at + word.len()..]);
    let is_parameter = before.trim_ascii_end().ends_with(b";")
        && before.iter().filter(|&&byte| byte == b'"').count() % 2 == 0
        && !before.contains(&b'\\')
        && !contains_ignore_case(before, "boundary")
        && after.starts_with(b"=");
    let repeats =
        |parameter: &[u8]| contains_ignore_case(split_once(parameter, b'=').0, "boundary");
    if !is_parameter
        || memmem::find(after, KEY).is_some()
        || after.split(|&byte| byte == b';').skip(1).any(repeats)
    {
        return Err(Ambiguity::Boundary);
    }
    let value = split_once(&content_type[at + KEY.len()..], b';').0;
    let boundary = match value.trim_ascii_end() {
        [b'"', quoted @ .., b'"'] => quoted,
        bare if bare.len() == value.len() && !bare.contains(&b' ') => bare,
        _ => return Err(Ambiguity::Boundary),
    };
    let is_plain = |byte: &u8| matches!(byte, b' '..=b'~') && !b"\",\\".contains(byte);
    let is_valid = (1..=MAX_BOUNDARY_LEN).contains(&boundary.len())
        && boundary.iter().all(is_plain)
        && boundary.trim_ascii() == boundary;
    is_valid.then(|| Some(boundary.to_vec())).ok_or(Ambiguity::Boundary)
}
