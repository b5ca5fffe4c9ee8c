//! Content codings, transfer encodings and charsets, undone as the bytes arrive.

use crate::charset::CharsetDecoder;
use crate::decode::{base64, hex};
use crate::decompress::{Coding, DecompressError, Decompressor};
use crate::emitter::Emitter;
use crate::{Ambiguity, ExtractError, Step};

/// A decoder starts only once this much of its stream has arrived, or all of it. A client that
/// sends less and stalls therefore holds no more memory than it sent.
const DEFERRED_LEN: usize = 512 << 10;

// Prices for the request's `WorkBudget`, in nanoseconds.
const DECODER_COST: usize = 20_000;
/// A stream can make its decoder build new Huffman tables every few bytes.
const COMPRESSED_BYTE_COST: usize = 300;

/// What `Content-Encoding` or `Content-Transfer-Encoding` names.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Encoding {
    Compression(Coding),
    Base64,
    QuotedPrintable,
}

pub(super) enum Transcoder {
    Compression(Compressed),
    /// The digits of an unfinished group, and whether padding has been seen.
    Base64(Vec<u8>, bool),
    /// An unfinished `=41` or soft line break.
    QuotedPrintable(Vec<u8>),
    Charset(CharsetDecoder),
}

/// Takes the next piece of decoded bytes.
type Output<'a> = &'a mut dyn FnMut(&[u8], &mut Emitter<'_>);

impl Transcoder {
    pub fn new(encoding: Encoding) -> Self {
        match encoding {
            Encoding::Compression(coding) => Self::Compression(Compressed::Waiting(coding, vec![])),
            Encoding::Base64 => Self::Base64(Vec::new(), false),
            Encoding::QuotedPrintable => Self::QuotedPrintable(Vec::new()),
        }
    }

    pub fn step(&self) -> Step {
        match self {
            Self::Compression(_) => Step::Compression,
            Self::Base64(..) => Step::Base64,
            Self::QuotedPrintable(_) | Self::Charset(_) => Step::Charset,
        }
    }

    pub fn held_bytes(&self) -> usize {
        match self {
            Self::Compression(Compressed::Waiting(_, input)) => input.capacity(),
            Self::Compression(Compressed::Decoding(decoder)) => decoder.held_bytes(),
            _ => 0,
        }
    }

    pub fn feed(&mut self, piece: &[u8], last: bool, out: &mut Emitter<'_>, output: Output<'_>) {
        let mut plain = Vec::new();
        match self {
            Self::Compression(stream) => return stream.feed(piece, last, out, output),
            Self::Base64(digits, is_padded) => {
                for &byte in piece.iter().filter(|byte| !byte.is_ascii_whitespace()) {
                    match base64::digit(byte) {
                        Some(_) if !*is_padded => digits.push(byte),
                        _ if byte == b'=' => *is_padded = true,
                        _ => out.note_ambiguity(Ambiguity::Base64),
                    }
                }
                let whole = if last { digits.len() } else { digits.len() / 4 * 4 };
                base64::decode_digits(&digits[..whole], &mut plain);
                digits.drain(..whole);
            }
            Self::QuotedPrintable(escape) => {
                piece.iter().for_each(|&byte| quoted_printable(byte, escape, &mut plain));
                if last {
                    plain.append(escape);
                }
            }
            Self::Charset(decoder) => decoder.decode(piece, &mut plain),
        }
        output(&plain, out);
    }
}

/// `=41` is `A`, and `=` at the end of a line joins it to the next. Any other `=` stays.
fn quoted_printable(byte: u8, escape: &mut Vec<u8>, out: &mut Vec<u8>) {
    match (&escape[..], byte) {
        (_, b'=') => {
            out.append(escape);
            escape.push(byte);
        }
        ([], _) => out.push(byte),
        ([_] | [_, b' '], b'\n') => escape.clear(),
        ([_] | [_, b' '], b' ' | b'\t' | b'\r') => escape.resize(2, b' '),
        ([_], _) if byte.is_ascii_hexdigit() => escape.push(byte),
        (&[.., first], _) => match hex(&[first, byte]) {
            Some(code) => {
                out.push(code as u8);
                escape.clear();
            }
            None => {
                out.append(escape);
                out.push(byte);
            }
        },
    }
}

pub(super) enum Compressed {
    Waiting(Coding, Vec<u8>),
    Decoding(Decompressor),
    /// The stream broke. What it yielded until then has been read.
    Broken,
}

impl Compressed {
    fn feed(&mut self, piece: &[u8], last: bool, out: &mut Emitter<'_>, output: Output<'_>) {
        if let Self::Waiting(coding, input) = self {
            input.extend_from_slice(piece);
            if (last || input.len() >= DEFERRED_LEN) && out.charge(DECODER_COST) {
                let input = std::mem::take(input);
                *self = Self::Decoding(Decompressor::new(*coding, &input));
                self.feed(&input, last, out, output);
            }
            return;
        }
        let Self::Decoding(decoder) = self else { return };
        if !out.charge(piece.len() * COMPRESSED_BYTE_COST) {
            return;
        }
        // Brotli may fill its whole window before it yields a byte, at about 2 ns a byte.
        decoder.limit_window(out.state.work.left() / 2);
        let held_before = decoder.held_bytes();
        let outcome = decoder.feed(piece, last, &mut |plain| {
            out.count_decompressed(plain.len());
            output(plain, out);
            !out.is_refused()
        });
        match outcome {
            Ok(()) => return,
            // An application might decode such a stream, so it must not pass unread.
            Err(DecompressError::Window) => out.refuse(ExtractError::Window),
            Err(DecompressError::TooLarge(_)) => out.refuse(ExtractError::Work),
            // The window may have been filled although nothing came out.
            Err(DecompressError::Corrupt(_)) => {
                out.charge(decoder.held_bytes().saturating_sub(held_before) / 4);
            }
        }
        *self = Self::Broken;
    }
}
