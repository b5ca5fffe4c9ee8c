//! Serialised objects of Java and .NET. They are binary, but name the classes that they would load.

use std::io::Read;

use flate2::bufread::GzDecoder;

const JAVA: &[u8] = b"\xac\xed\0\x05";
const DOTNET: &[u8] = b"\0\x01\0\0\0\xff\xff\xff\xff";

/// An object is inflated to at most this many times its size.
const MAX_INFLATION: u64 = 8;

pub(crate) fn opens(bytes: &[u8]) -> bool {
    bytes.starts_with(JAVA) || bytes.starts_with(DOTNET)
}

/// Writes nothing unless `gzip` holds an object. Telemetry is often gzipped too, and stays unread.
pub(crate) fn inflate(gzip: &[u8], out: &mut Vec<u8>) {
    let (mut inflated, mut header) = (GzDecoder::new(gzip), [0; DOTNET.len()]);
    if inflated.read_exact(&mut header).is_ok() && opens(&header) {
        out.extend(header);
        // An application also acts on what comes before a fault.
        let _ = inflated.take(MAX_INFLATION * gzip.len() as u64).read_to_end(out);
    }
}
