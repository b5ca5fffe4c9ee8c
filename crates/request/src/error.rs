//! Why a request is refused although no attack was found in it.

/// The reason why a request could not be inspected whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ExtractError {
    /// [`Limits::decompressed_bytes`](crate::Limits::decompressed_bytes) was exceeded.
    #[error("the body decompresses to more than {0} bytes")]
    DecompressedBytes(u64),
    /// A Brotli or zstd stream asks for more memory than HTTP allows it.
    #[error("the body is compressed with a larger window than HTTP allows")]
    Window,
    /// [`Limits::nesting`](crate::Limits::nesting) was exceeded.
    #[error("the body nests deeper than {0} levels")]
    Nesting(usize),
    /// There are more encodings on top of each other than real requests have.
    #[error("a value or the body is wrapped in more than {0} layers of encoding")]
    Encodings(usize),
    /// The [`WorkBudget`](crate::WorkBudget) ran out.
    #[error("the request takes more work to inspect than its size allows")]
    Work,
    /// Applications would disagree on what the request says.
    #[error("the request is ambiguous: {0}")]
    Ambiguous(Ambiguity),
}

impl ExtractError {
    /// The HTTP status that tells a client so.
    pub fn status(self) -> u16 {
        match self {
            Self::DecompressedBytes(_) | Self::Work => 413,
            Self::Window | Self::Nesting(_) | Self::Encodings(_) | Self::Ambiguous(_) => 400,
        }
    }
}

/// Something that frameworks read in different ways, and that no ordinary client sends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Ambiguity {
    /// Some servers believe the first, some the last, and some join them.
    #[error("it has two different Content-Type headers")]
    ContentType,
    /// In a charset that we cannot decode, any bytes could spell an attack.
    #[error("it declares an unknown charset, or more than one")]
    Charset,
    /// Parsers would pick different boundaries out of the `Content-Type`.
    #[error("its multipart boundary is declared twice, or holds quotes or separators")]
    Boundary,
    /// Some parsers would start a part where others do not.
    #[error("its multipart body has a boundary or a Content-Disposition out of place")]
    Delimiter,
    /// Parsers would end a part or its headers in different places.
    #[error("its multipart body mixes CRLF and LF line endings")]
    LineEndings,
    /// Parsers would find different headers in a part.
    #[error("a part has a malformed, folded or repeated header")]
    PartHeaders,
    /// Parsers would give a part different names, or disagree on whether it is a file.
    #[error("a part's Content-Disposition has a malformed or repeated parameter")]
    Disposition,
    /// Decoders skip, or stop at, different characters.
    #[error("a part's base64 holds other characters, or goes on after its padding")]
    Base64,
    /// An XML parser may expand an entity to either text.
    #[error("its XML declares an entity twice")]
    Entity,
}
