use std::net::Ipv6Addr;

use super::Malformed;

/// More than any client lists, and few enough to compare with every header.
const MOST_CONNECTION_OPTIONS: usize = 16;

#[derive(Clone, Copy, Debug)]
pub struct Header<'a> {
    pub name: &'a str,
    pub value: &'a [u8],
    pub kind: Kind,
}

/// The headers that a proxy must understand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    pub fn new(name: &'a str, value: &'a [u8]) -> Self {
        Self { name, value, kind: Kind::of(name) }
    }

    pub fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }

    pub fn is_hop_by_hop(&self) -> bool {
        use Kind::*;
        matches!(self.kind, Connection | TransferEncoding | Upgrade | Expect | OtherHopByHop)
    }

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
    fn of(name: &str) -> Self {
        let mut folded = [0; 18];
        let Some(folded) = folded.get_mut(..name.len()) else { return Self::Other };
        for (to, from) in folded.iter_mut().zip(name.bytes()) {
            *to = if from.is_ascii_alphanumeric() { from.to_ascii_lowercase() } else { b'-' };
        }
        let kind = match &*folded {
            b"host" => Self::Host,
            b"content-length" => Self::ContentLength,
            b"content-type" | b"content-encoding" => Self::Content,
            b"x-forwarded-for" => Self::ForwardedFor,
            b"x-forwarded-proto" => Self::ForwardedProto,
            b"forwarded"
            | b"x-real-ip"
            | b"x-forwarded-host"
            | b"x-forwarded-port"
            | b"x-forwarded-scheme"
            | b"x-forwarded-ssl"
            | b"x-forwarded-prefix" => Self::OtherForwarding,
            b"connection" => Self::Connection,
            b"transfer-encoding" => Self::TransferEncoding,
            b"upgrade" => Self::Upgrade,
            b"expect" => Self::Expect,
            b"keep-alive" | b"proxy-connection" | b"te" | b"trailer" => Self::OtherHopByHop,
            _ => return Self::Other,
        };
        // CGI servers read `Content_Length` or `Content.Length` as `Content-Length`, so such a twin
        // goes no further.
        if name.as_bytes().eq_ignore_ascii_case(folded) { kind } else { Self::OtherHopByHop }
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
