//! Whether a response is the same for everyone, and the copy that is kept of one that is.

use serde::{Deserialize, Serialize};

use crate::{Fetched, Result};

/// The header that marks a response as the last good copy.
pub(crate) const MARK: &str = "x-bartizan-shield";

/// What browsers, crawlers and proxies send for anyone. Any other header may say who is asking.
const ANONYMOUS: &str = "host user-agent connection keep-alive te referer from dnt priority pragma \
    purpose cache-control upgrade-insecure-requests if-none-match if-modified-since save-data via \
    forwarded x-forwarded-for x-forwarded-proto x-forwarded-host x-forwarded-port x-forwarded-server \
    x-real-ip x-request-id x-amzn-trace-id traceparent tracestate cdn-loop cf-ray cf-visitor \
    cf-connecting-ip cf-ipcountry accept accept-encoding accept-language accept-charset content-length";
/// The response headers that a copy keeps.
const KEPT: &str = "content-type content-language content-security-policy referrer-policy \
    permissions-policy strict-transport-security x-content-type-options x-frame-options";

pub type Headers<'a> = &'a [(&'a [u8], &'a [u8])];

/// A GET request for a shielded page, and the application's whole response.
#[derive(Clone, Copy)]
pub struct Exchange<'a> {
    pub request: Headers<'a>,
    pub has_query: bool,
    pub status: u16,
    pub response: Headers<'a>,
    /// As it was sent, with any `Content-Encoding`.
    pub body: &'a [u8],
}

impl Exchange<'_> {
    pub(super) fn is_personal(&self) -> bool {
        let is_anonymous = |name: &[u8]| {
            listed(ANONYMOUS, name)
                || name.get(..4).is_some_and(|start| start.eq_ignore_ascii_case(b"sec-"))
        };
        let caching = self.header("cache-control").to_ascii_lowercase();
        let varies_by =
            |name: &str| !name.is_empty() && !name.eq_ignore_ascii_case("accept-encoding");
        self.has_query
            || !self.request.iter().all(|(name, _)| is_anonymous(name))
            || !self.header("set-cookie").is_empty()
            || caching.contains("private")
            || caching.contains("no-store")
            || self.header("vary").split(',').map(str::trim).any(varies_by)
    }

    /// Every value of a response header, joined by commas.
    pub(super) fn header(&self, name: &str) -> String {
        let values =
            self.response.iter().filter(|(found, _)| found.eq_ignore_ascii_case(name.as_bytes()));
        values.map(|(_, value)| String::from_utf8_lossy(value)).collect::<Vec<_>>().join(", ")
    }
}

/// A page to send with status 200 in place of a defaced one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Copy {
    /// All but `Content-Length`.
    pub headers: Vec<(String, String)>,
    /// Not compressed.
    #[serde(skip)]
    pub body: Vec<u8>,
}

impl Copy {
    pub(super) fn new(exchange: &Exchange<'_>, page: &Fetched) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let kept = exchange.response.iter().filter(|(name, _)| listed(KEPT, name));
        let added = [("cache-control", "no-store"), (MARK, "last-good-copy")];
        let added = added.map(|(name, value)| (name.to_owned(), value.to_owned()));
        let headers =
            kept.map(|(name, value)| (text(name).to_lowercase(), text(value))).chain(added);
        Self { headers: headers.collect(), body: page.body.to_vec() }
    }

    /// A line of JSON, then the body.
    pub(super) fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok([&serde_json::to_vec(self)?[..], b"\n", &self.body].concat())
    }

    pub(super) fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let mut parts = bytes.splitn(2, |byte| *byte == b'\n');
        let [head, body] = [parts.next(), parts.next()].map(Option::unwrap_or_default);
        Ok(Self { body: body.to_vec(), ..serde_json::from_slice(head)? })
    }
}

fn listed(names: &str, name: &[u8]) -> bool {
    names.split(' ').any(|known| known.as_bytes().eq_ignore_ascii_case(name))
}
