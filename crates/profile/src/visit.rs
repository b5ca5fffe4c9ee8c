//! A sampled request, for those who look for a site's routes in it.

use std::borrow::Cow;
use std::net::IpAddr;

use crate::observation::{MASKED, Observation, client_key, short_key};
use crate::read::shape::Shape;

/// A request of a learner's sample.
#[derive(Clone, Copy)]
pub struct Visit<'a>(pub(crate) &'a Observation);

/// All that a sample keeps of a value. It tells whether a known text was that value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ValueDigest(u16, u16, u64);

impl ValueDigest {
    /// The digest that this text would have left.
    pub fn of(text: &[u8]) -> Self {
        Self::of_shape(&Shape::of(text))
    }

    fn of_shape(shape: &Shape) -> Self {
        Self(shape.fingerprint, shape.length, shape.traits.pairs)
    }
}

/// All that a sample keeps of a client. Many addresses share each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ClientDigest(u64);

impl ClientDigest {
    /// The digest that this client would have left.
    pub fn of(client: IpAddr) -> Self {
        Self(short_key(client_key(client)))
    }
}

impl<'a> Visit<'a> {
    /// In lower case, without a port.
    pub fn host(self) -> &'a str {
        &self.0.site
    }

    /// In upper case. HEAD counts as GET.
    pub fn method(self) -> &'a str {
        &self.0.method
    }

    /// `None` if its source named no clients.
    pub fn client(self) -> Option<ClientDigest> {
        self.0.client.map(|key| ClientDigest(short_key(key)))
    }

    /// The path's segments, decoded. `None` stands for an id, or for what may be a secret.
    pub fn segments(self) -> impl Iterator<Item = Option<&'a str>> {
        self.0.segments.iter().map(|segment| segment.text.as_deref().filter(|&it| it != MASKED))
    }

    /// For each parameter: whether it is in the body, its name, and the digest of its value.
    pub fn parameters(self) -> impl Iterator<Item = (bool, Cow<'a, str>, ValueDigest)> {
        self.0.values.iter().map(move |value| {
            let name = String::from_utf8_lossy(self.0.name_of(value));
            (value.in_body, name, ValueDigest::of_shape(&value.shape))
        })
    }
}
