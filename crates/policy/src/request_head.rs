//! What rules can test of a request before its body is read.

use std::cell::OnceCell;

use bartizan_detect::Detector;
use bartizan_request::path::{Readings, Segments};

use crate::bias::Bias;
use crate::clients::{Client, ClientData, Clients, Location};

/// Gives a request's headers by their number, from 0.
pub type Headers<'a> = dyn Fn(usize) -> Option<(&'a str, &'a [u8])> + 'a;

/// A request's line, headers and client. What is derived from them is computed once, when a rule asks.
pub struct RequestHead<'a> {
    /// Who sent it.
    pub client: Client,
    pub(crate) method: &'a str,
    pub(crate) target: &'a [u8],
    pub(crate) headers: &'a Headers<'a>,
    /// Whether it is that of the address in a `Referer`, whose method is not known.
    pub(crate) is_referer: bool,
    /// For the rules that ask whether a value is an attack.
    pub(crate) detector: &'a Detector,
    client_data: &'a ClientData,
    location: Location,
    readings: OnceCell<Readings<'a>>,
    resolved_paths: OnceCell<Vec<Vec<u8>>>,
    fragment_start: OnceCell<Option<usize>>,
}

impl<'a> RequestHead<'a> {
    pub(crate) fn new(
        method: &'a str,
        target: &'a [u8],
        client: Client,
        detector: &'a Detector,
        client_data: &'a ClientData,
    ) -> Self {
        Self {
            client,
            method,
            target,
            headers: &|_| None,
            is_referer: false,
            detector,
            client_data,
            location: Location::default(),
            readings: OnceCell::new(),
            resolved_paths: OnceCell::new(),
            fragment_start: OnceCell::new(),
        }
    }

    /// The request's headers, in their order.
    pub fn headers(&self) -> impl Iterator<Item = (&'a str, &'a [u8])> + use<'a> {
        (0..).map_while(self.headers)
    }

    pub(crate) fn is_from(&self, clients: &Clients, bias: Bias) -> bool {
        match (self.client, bias) {
            (Client::At(address), _) | (Client::Behind(address), Bias::Possibly) => {
                clients.include(address, self.client_data, &self.location)
            }
            // A proxy's own address must not earn favours for everyone behind it.
            (Client::Behind(_) | Client::Unknown, _) => false,
        }
    }

    pub(crate) fn has_json_body(&self) -> bool {
        let mut types =
            self.headers().filter(|(name, _)| name.eq_ignore_ascii_case("content-type"));
        types.any(|(_, value)| {
            let media = value.split(|&byte| byte == b';').next().unwrap_or(value);
            media.windows(4).any(|word| word.eq_ignore_ascii_case(b"json"))
        })
    }

    /// Where the target has a `#`, which no browser sends.
    pub(crate) fn fragment_start(&self) -> Option<usize> {
        *self.fragment_start.get_or_init(|| memchr::memchr(b'#', self.target))
    }

    /// Each reading of the path, as one text.
    pub(crate) fn resolved_paths(&self) -> &[Vec<u8>] {
        let text = |path: &Segments<'_>| [&b"/"[..], &path.join(&b'/')].concat();
        self.resolved_paths.get_or_init(|| self.readings().iter().map(text).collect())
    }

    pub(crate) fn readings(&self) -> &Readings<'a> {
        self.readings.get_or_init(|| Readings::of(self.target))
    }
}
