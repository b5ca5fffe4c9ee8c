use std::borrow::Cow;
use std::io::Read;

use brotli_decompressor::BrotliDecoderParameter::BROTLI_DECODER_PARAM_LARGE_WINDOW;
use flate2::read::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};

/// Undoes a `Content-Encoding`, and refuses more than `limit` bytes.
pub(crate) fn inflate<'a>(
    body: &'a [u8],
    encoding: &str,
    limit: u64,
) -> Result<Cow<'a, [u8]>, String> {
    let mut body = Cow::Borrowed(body);
    for name in encoding.to_ascii_lowercase().rsplit(',').take(3).map(str::trim) {
        let packed = &body[..];
        let reader: Box<dyn Read> = match name {
            _ if packed.is_empty() => continue,
            "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(packed)),
            // Servers disagree on whether deflate has zlib's header.
            "deflate" if packed[0] & 15 == 8 => Box::new(ZlibDecoder::new(packed)),
            "deflate" => Box::new(DeflateDecoder::new(packed)),
            "br" => {
                let mut decoder = brotli_decompressor::Decompressor::new(packed, 4096);
                // Browsers refuse this extension, with which 1 KB fills a window of 1 GiB.
                decoder.set_parameter(BROTLI_DECODER_PARAM_LARGE_WINDOW, 0);
                Box::new(decoder)
            }
            "zstd" => Box::new(zstd::Decoder::new(packed).map_err(|error| error.to_string())?),
            // Browsers ignore a name that they do not know.
            _ => continue,
        };
        let mut plain = Vec::new();
        let read = reader.take(limit.saturating_add(1)).read_to_end(&mut plain);
        read.map_err(|error| format!("its {name} compression is broken: {error}"))?;
        body = Cow::Owned(plain);
        within(body.len(), limit)?;
    }
    Ok(body)
}

pub(super) fn within(length: usize, limit: u64) -> Result<(), String> {
    if length as u64 > limit {
        Err(format!("it is larger than the limit of {limit} bytes"))
    } else {
        Ok(())
    }
}
