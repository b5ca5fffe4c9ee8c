use std::net::Ipv6Addr;

use bartizan_request::is_same_header;

use super::Malformed;

/// More than any client lists, and few enough to compare with every header.
const MOST_CONNECTION_OPTIONS: usize = 16;

/// One header, borrowed from the bytes that carried it.
#[derive(Clone, Copy, Debug)]
pub struct Header<'a> {
    /// As it was spelled.
    pub name: &'a str,
    /// Without spaces around it.
    pub value: &'a [u8],
    /// What it means to a proxy.
    pub kind: Kind,
}

/// The headers that a proxy must understand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is named after its header")]
pub enum Kind {
    Other,
    Host,
    ContentLength,
    /// Says how the body is to be read, so it must reach whoever reads it.
    Content,
    ForwardedFor,
    ForwardedProto,
    OtherForwarding,
    Connection,
    TransferEncoding,
    Upgrade,
    Expect,
    OtherHopByHop,
}

impl<'a> Header<'a> {
    /// Tells its kind from its name.
    pub fn new(name: &'a str, value: &'a [u8]) -> Self {
        Self { name, value, kind: Kind::of(name) }
    }

    /// Whether it has this name, in any letter case.
    pub fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }

    /// Whether it concerns one connection only, and so is not passed on.
    pub fn is_hop_by_hop(&self) -> bool {
        use Kind::*;
        matches!(self.kind, Connection | TransferEncoding | Upgrade | Expect | OtherHopByHop)
    }

    /// Whether it tells of an earlier hop.
    pub fn is_forwarding(&self) -> bool {
        matches!(self.kind, Kind::ForwardedFor | Kind::ForwardedProto | Kind::OtherForwarding)
    }

    /// The items of a comma-separated value.
    pub fn items(self) -> impl DoubleEndedIterator<Item = &'a [u8]> {
        self.value.split(|&byte| byte == b',').map(<[u8]>::trim_ascii)
    }

    pub(super) fn length(&self) -> Result<u64, Malformed> {
        let digits = str::from_utf8(self.value).ok().filter(|text| !text.starts_with('+'));
        digits.and_then(|text| text.parse().ok()).ok_or(Malformed("Content-Length is not a number"))
    }
}

impl Kind {
    const OF_NAME: &[(&str, Self)] = &[
        ("host", Self::Host),
        ("content-length", Self::ContentLength),
        ("content-type", Self::Content),
        ("content-encoding", Self::Content),
        ("x-forwarded-for", Self::ForwardedFor),
        ("x-forwarded-proto", Self::ForwardedProto),
        ("forwarded", Self::OtherForwarding),
        ("x-real-ip", Self::OtherForwarding),
        ("x-forwarded-host", Self::OtherForwarding),
        ("x-forwarded-port", Self::OtherForwarding),
        ("x-forwarded-protocol", Self::OtherForwarding),
        ("x-forwarded-scheme", Self::OtherForwarding),
        ("x-forwarded-ssl", Self::OtherForwarding),
        ("x-forwarded-prefix", Self::OtherForwarding),
        ("connection", Self::Connection),
        ("transfer-encoding", Self::TransferEncoding),
        ("upgrade", Self::Upgrade),
        ("expect", Self::Expect),
        ("keep-alive", Self::OtherHopByHop),
        ("proxy-connection", Self::OtherHopByHop),
        ("te", Self::OtherHopByHop),
        ("trailer", Self::OtherHopByHop),
        // CGI makes it `HTTP_PROXY`, through which the application would send its own requests.
        ("proxy", Self::OtherHopByHop),
    ];

    /// For each first letter, a bit for each length that one of those names has.
    const LENGTHS: [u32; 32] = {
        let (mut lengths, mut at) = ([0; 32], 0);
        while at < Self::OF_NAME.len() {
            let name = Self::OF_NAME[at].0.as_bytes();
            lengths[name[0] as usize % 32] |= 1 << name.len();
            at += 1;
        }
        lengths
    };

    /// CGI servers read `Content_Length` or `Content.Length` as `Content-Length`, so such a twin
    /// goes no further.
    fn of(name: &str) -> Self {
        // Nearly every other name differs in its length or its first letter.
        let first = name.bytes().next().map_or(0, |letter| usize::from(letter % 32));
        if Self::LENGTHS[first].unbounded_shr(name.len() as u32) & 1 == 0 {
            return Self::Other;
        }
        let resembles = |known: &str| is_same_header(known.as_bytes(), name.as_bytes());
        match Self::OF_NAME.iter().find(|(known, _)| resembles(known)) {
            None => Self::Other,
            Some(&(known, kind)) if name.eq_ignore_ascii_case(known) => kind,
            Some(_) => Self::OtherHopByHop,
        }
    }
}

/// What the `Connection` headers say.
#[derive(Default)]
pub(super) struct ConnectionOptions {
    close: bool,
    keep_alive: bool,
    pub upgrade: bool,
}

impl ConnectionOptions {
    /// Also marks the headers that they name as hop-by-hop.
    pub fn read(headers: &mut [Header<'_>]) -> Result<Self, Malformed> {
        let (mut options, mut named) = (Self::default(), Vec::new());
        let lists = headers.iter().filter(|header| header.kind == Kind::Connection);
        for option in lists.flat_map(|header| header.items()) {
            match option {
                _ if option.eq_ignore_ascii_case(b"close") => options.close = true,
                _ if option.eq_ignore_ascii_case(b"keep-alive") => options.keep_alive = true,
                _ if option.eq_ignore_ascii_case(b"upgrade") => options.upgrade = true,
                _ if named.len() < MOST_CONNECTION_OPTIONS => named.push(option),
                _ => return Err(Malformed("Connection names too many headers")),
            }
        }
        for name in named {
            let ordinary = headers.iter_mut().filter(|header| header.kind == Kind::Other);
            ordinary
                .filter(|header| name.eq_ignore_ascii_case(header.name.as_bytes()))
                .for_each(|header| header.kind = Kind::OtherHopByHop);
        }
        Ok(options)
    }

    pub fn persists(&self, is_http_10: bool) -> bool {
        !self.close && (self.keep_alive || !is_http_10)
    }
}

pub fn push_header(out: &mut Vec<u8>, name: &str, value: &[u8]) {
    out.reserve(name.len() + value.len() + 4);
    out.extend_from_slice(name.as_bytes());
    out.extend_from_slice(b": ");
    out.extend_from_slice(value);
    out.extend_from_slice(b"\r\n");
}

/// HTTP also allows quotes and a shell's punctuation, which no method has and nothing would inspect.
pub fn is_method(text: &[u8]) -> bool {
    !text.is_empty() && text.iter().all(|&byte| is_name_byte(byte))
}

/// Servers disagree on which site `a.example:x` or `a.example@b.example` means.
pub fn check_host(value: &[u8]) -> Result<(), Malformed> {
    let digits = value.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    let is_valid = match value[..value.len() - digits].strip_suffix(b":").unwrap_or(value) {
        [b'[', address @ .., b']'] => {
            str::from_utf8(address).is_ok_and(|text| text.parse::<Ipv6Addr>().is_ok())
        }
        name => name.iter().all(|&b| is_name_byte(b) || b == b'.') && !name.ends_with(b".."),
    };
    is_valid.then_some(()).ok_or(Malformed("Host is not a name or an address, with a port or none"))
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() | (byte == b'-') | (byte == b'_')
}
