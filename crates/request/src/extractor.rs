use crate::{Exceeded, Field, FieldSink, Limits, Place};

/// Turns one request into fields. So far it only percent-decodes each part whole.
pub struct Extractor {}

impl Extractor {
    pub fn new(_limits: Limits) -> Self {
        Self {}
    }

    /// Reads the request target and the headers. Call it once, before any of the body.
    pub fn head<'h>(
        &mut self,
        target: &[u8],
        headers: impl Iterator<Item = (&'h str, &'h [u8])> + Clone,
        sink: &mut dyn FieldSink,
    ) -> Result<(), Exceeded> {
        emit(Place::Query, b"q", target, sink);
        headers.for_each(|(name, value)| emit(Place::Header, name.as_bytes(), value, sink));
        Ok(())
    }

    /// Reads the next piece of the body.
    pub fn body(&mut self, piece: &[u8], sink: &mut dyn FieldSink) -> Result<(), Exceeded> {
        emit(Place::Body, b"", piece, sink);
        Ok(())
    }

    /// Emits whatever the end of the body completes.
    pub fn finish(&mut self, _sink: &mut dyn FieldSink) -> Result<(), Exceeded> {
        Ok(())
    }

    /// Reads a lone value as if it were a query parameter that has been URL-decoded once.
    pub fn value(&mut self, value: &[u8], sink: &mut dyn FieldSink) -> Result<(), Exceeded> {
        emit(Place::Query, b"", value, sink);
        Ok(())
    }
}

fn emit(place: Place, name: &[u8], text: &[u8], sink: &mut dyn FieldSink) {
    let text: Vec<u8> = percent_encoding::percent_decode(text).collect();
    sink.field(&Field { place, name, text: &text });
}
