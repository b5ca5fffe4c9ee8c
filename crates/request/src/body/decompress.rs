//! Feeds the libraries' decompressors, which pull their input, with bytes as they arrive.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use flate2::read::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};

use super::filter::Reader;
use crate::Exceeded;

/// The 8 MiB that RFC 9659 allows in HTTP. The library tells of more only in its error's text.
const ZSTD_WINDOW_BITS: u32 = 23;
const ZSTD_WINDOW_ERROR: &str = "Frame requires too much memory for decoding";

/// How an extension of Brotli starts whose window may be a gigabyte.
const BROTLI_LARGE_WINDOW: u8 = 0x11;

#[derive(Clone, Copy)]
pub(crate) enum Compression {
    Gzip,
    Deflate,
    Brotli,
    Zstd,
}

pub(crate) struct Decompressor {
    kind: Compression,
    input: Arrived,
    decoder: Option<Box<dyn Read + Send>>,
    /// The stream ended or broke. What it yielded until then has been read.
    is_stopped: bool,
}

impl Decompressor {
    pub fn new(kind: Compression) -> Self {
        Self { kind, input: Arrived::default(), decoder: None, is_stopped: false }
    }

    /// A stream that an application might decode and we will not is refused, not passed unread.
    pub fn feed(&mut self, piece: &[u8], last: bool, read: Reader<'_>) -> Result<(), Exceeded> {
        if self.is_stopped {
            return Ok(());
        }
        self.input.lock().bytes.extend(piece);
        self.input.lock().is_complete = last;
        if self.decoder.is_none() {
            self.decoder = self.start()?;
        }
        let Some(decoder) = &mut self.decoder else { return Ok(()) };
        let mut plain = [0; 4096];
        loop {
            match decoder.read(&mut plain) {
                Ok(length @ 1..) if read(&plain[..length]) => plain[..length].fill(0),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
                Err(error) if error.to_string() == ZSTD_WINDOW_ERROR => {
                    return Err(Exceeded::Window);
                }
                // An error does not say how much was written before it, which an application may read.
                Err(_) => {
                    read(
                        &plain[..plain.iter().rposition(|&byte| byte != 0).map_or(0, |at| at + 1)],
                    );
                    break;
                }
                Ok(_) => break,
            }
        }
        (self.decoder, self.is_stopped) = (None, true);
        Ok(())
    }

    /// `None` until enough has arrived to tell zlib from the raw deflate that some clients send.
    fn start(&self) -> Result<Option<Box<dyn Read + Send>>, Exceeded> {
        let opening = Vec::from_iter(self.input.lock().bytes.iter().copied().take(2));
        let [first, second] = opening[..] else { return Ok(None) };
        let is_zlib = first & 0x0f == 8 && u16::from_be_bytes([first, second]).is_multiple_of(31);
        let input = self.input.clone();
        Ok(Some(match self.kind {
            Compression::Gzip => Box::new(MultiGzDecoder::new(input)),
            Compression::Deflate if is_zlib => Box::new(ZlibDecoder::new(input)),
            Compression::Deflate => Box::new(DeflateDecoder::new(input)),
            Compression::Brotli if first == BROTLI_LARGE_WINDOW => return Err(Exceeded::Window),
            // It gives up its output only when it runs out of input, and never after an error.
            Compression::Brotli => Box::new(brotli_decompressor::Decompressor::new(input, 1)),
            Compression::Zstd => {
                let mut decoder = zstd::Decoder::new(input).map_err(|_| Exceeded::Window)?;
                decoder.window_log_max(ZSTD_WINDOW_BITS).map_err(|_| Exceeded::Window)?;
                Box::new(decoder)
            }
        }))
    }
}

/// Compressed bytes that wait for a decoder, which would block once it has had them all.
#[derive(Clone, Default)]
struct Arrived(Arc<Mutex<Queue>>);

#[derive(Default)]
struct Queue {
    bytes: VecDeque<u8>,
    is_complete: bool,
}

impl Arrived {
    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Read for Arrived {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut queue = self.lock();
        match queue.bytes.read(buffer)? {
            0 if !queue.is_complete => Err(ErrorKind::WouldBlock.into()),
            length => Ok(length),
        }
    }
}
