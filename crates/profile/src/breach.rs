//! A value with a character that its field has never held.

use bartizan_request::Place;

use crate::parameter::{Parameter, new_characters};

/// A value with a character that its field has never held. That is no attack by itself, and need not
/// even be an anomaly. It is one if the value also reads as an injection.
#[derive(Clone, Copy)]
pub struct Breach<'a> {
    /// The part of the request that it is in.
    pub place: Place,
    /// The parameter's name as it was sent. Empty for a segment of the path.
    pub name: &'a [u8],
    /// As the application would read it.
    pub value: &'a [u8],
    pub(crate) parameter: &'a Parameter,
}

impl Breach<'_> {
    /// Whether the field has never held this character. All letters count as one, as do all digits.
    pub fn is_new(&self, byte: u8) -> bool {
        self.parameter.unseen(&[byte]) != 0
    }

    /// Such as `id was always 2 digits; this has letters and spaces`. It holds no value.
    pub fn explanation(&self) -> String {
        let Self { parameter, value, .. } = self;
        let (usual, new) = (parameter.describe(), new_characters(parameter.unseen(value)));
        format!("{} was always {usual}; this has {new}", parameter.name)
    }
}
