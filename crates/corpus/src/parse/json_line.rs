//! One line of JSON: a stored row, or an access log line from nginx, Caddy or Traefik.

use super::json::{self, Json};
use crate::{Entry, Fault, Shown};

pub(super) fn parse(line: Json<'_>, entry: &mut Entry) -> Result<(), Fault> {
    let mut found = Found::default();
    found.gather(line, entry, 0)?;
    found.get(Key::Label).append_to(&mut entry.label);
    found.get(Key::Class).append_to(&mut entry.class);
    let is_logged = [Key::RequestLine, Key::Uri, Key::Path].into_iter().any(|key| found.has(key));
    if found.has(Key::Target) && (found.has(Key::Method) || !is_logged) {
        entry.clear_headers();
        entry.shown = Shown::Whole;
        found.get(Key::Target).append_to(&mut entry.request.target);
    } else if found.has(Key::Value) && !(is_logged && found.has(Key::Method)) {
        entry.clear_headers();
        entry.shown = Shown::Value;
        found.get(Key::Value).append_to(&mut entry.value);
        return Ok(());
    } else if is_logged {
        found.read_logged(entry);
    } else {
        return Err(Fault::NoRequest);
    }
    found.read_rest(entry)
}

/// What a member means, whatever a format calls it.
#[derive(Clone, Copy)]
enum Key {
    Label,
    Class,
    Value,
    Target,
    RequestLine,
    /// A target as it was sent.
    Uri,
    /// A target that may have been decoded, or parted from its query.
    Path,
    Query,
    Method,
    Headers,
    Body,
    BodyBase64,
    /// The client as the server worked it out, which is better than the peer's address.
    Client,
    Peer,
    Host,
    Time,
    Status,
}

impl Key {
    fn is_target(self) -> bool {
        matches!(self, Self::Target | Self::RequestLine | Self::Uri | Self::Path)
    }
}

enum Meaning {
    Key(Key),
    Header(&'static str),
    /// An object whose members count as the line's own.
    Group,
    Unknown,
}

/// nginx has no fixed names, so these are its variables' names and their usual short forms.
fn meaning(name: &[u8], value: Json<'_>) -> Meaning {
    Meaning::Key(match name {
        b"request" | b"req" | b"http" | b"httprequest" | b"nginx" if value.is_object() => {
            return Meaning::Group;
        }
        b"useragent" | b"agent" | b"ua" => return Meaning::Header("User-Agent"),
        b"referer" | b"referrer" | b"httpreferrer" => return Meaning::Header("Referer"),
        b"cookie" | b"cookies" => return Meaning::Header("Cookie"),
        b"contenttype" => return Meaning::Header("Content-Type"),
        b"xff" | b"xforwardedfor" | b"forwardedfor" => return Meaning::Header("X-Forwarded-For"),
        b"label" => Key::Label,
        b"class" | b"attacktype" => Key::Class,
        b"value" | b"payload" | b"sentence" | b"text" => Key::Value,
        b"target" => Key::Target,
        b"request" | b"requestline" | b"httprequest" | b"req" => Key::RequestLine,
        b"requesturi" | b"requesturl" => Key::Uri,
        b"uri" | b"url" | b"path" | b"requestpath" | b"httppath" | b"httpuri" | b"httpurl" => {
            Key::Path
        }
        b"args" | b"query" | b"querystring" | b"requestquery" => Key::Query,
        b"method" | b"requestmethod" | b"httpmethod" | b"verb" => Key::Method,
        b"headers" => Key::Headers,
        b"body" | b"requestbody" => Key::Body,
        b"bodybase64" => Key::BodyBase64,
        b"clientip" | b"clienthost" | b"client" => Key::Client,
        b"remoteaddr" | b"remoteip" | b"clientaddr" | b"remoteaddress" | b"ip" => Key::Peer,
        b"host" | b"httphost" | b"requesthost" | b"vhost" | b"servername" => Key::Host,
        b"ts" | b"time" | b"timestamp" | b"timelocal" | b"timeiso8601" | b"msec" | b"startutc" => {
            Key::Time
        }
        b"status" | b"statuscode" | b"downstreamstatus" | b"httpstatus" => Key::Status,
        _ => return Meaning::Unknown,
    })
}

/// The first member of each meaning that is not blank.
#[derive(Default)]
struct Found<'a>([Json<'a>; Key::Status as usize + 1]);

impl<'a> Found<'a> {
    fn gather(&mut self, object: Json<'a>, entry: &mut Entry, depth: usize) -> Result<(), Fault> {
        let mut nested = Ok(());
        object.members(|key, value| {
            let name = key.scalar().unwrap_or_default();
            let is_blank = value.is_blank();
            match meaning(plain(name, &mut [0; 24]), value) {
                Meaning::Group if depth < 3 => {
                    nested = nested.and(self.gather(value, entry, depth + 1))
                }
                Meaning::Key(Key::Value) if name == b"value" => self.0[Key::Value as usize] = value,
                // A blank target still marks the line as a request.
                Meaning::Key(key) if !is_blank || key.is_target() => {
                    if self.get(key).is_blank() {
                        self.0[key as usize] = value;
                    }
                }
                _ if is_blank || value.scalar().is_none() => {}
                Meaning::Header(name) => value.append_to(entry.add_header(name)),
                _ => add_prefixed_header(name, value, entry),
            }
        })?;
        nested
    }

    fn get(&self, key: Key) -> Json<'a> {
        self.0[key as usize]
    }

    fn has(&self, key: Key) -> bool {
        self.get(key).scalar().is_some()
    }

    fn read_logged(&self, entry: &mut Entry) {
        let order = [Key::RequestLine, Key::Uri, Key::Path];
        let is_filled = |key: &Key| !self.get(*key).is_blank();
        if let Some(key) = order.into_iter().find(is_filled) {
            self.get(key).append_to(&mut entry.request.target);
            entry.split_request_line();
        }
        let target = &mut entry.request.target;
        if let Some(query) = self.get(Key::Query).scalar().filter(|_| !target.contains(&b'?')) {
            target.extend(if query.starts_with(b"?") { None } else { Some(b'?') });
            self.get(Key::Query).append_to(target);
        }
        if entry.host.is_empty() {
            self.get(Key::Host).append_to(&mut entry.host);
        }
        if self.get(Key::Headers).is_object() {
            entry.shown = Shown::Head;
        }
    }

    fn read_rest(&self, entry: &mut Entry) -> Result<(), Fault> {
        if entry.request.method.is_empty() {
            entry.request.method.push_str(&self.get(Key::Method).text());
        }
        json::headers(self.get(Key::Headers), |name, value| {
            value.append_to(entry.add_header(name))
        })?;
        if self.has(Key::BodyBase64) {
            self.get(Key::BodyBase64).append_base64_to(&mut entry.request.body)?;
        } else {
            self.get(Key::Body).append_any_to(&mut entry.request.body);
        }
        let client = if self.has(Key::Client) { Key::Client } else { Key::Peer };
        entry.client.extend_from_slice(without_port(self.get(client).scalar().unwrap_or_default()));
        self.get(Key::Time).append_to(&mut entry.time);
        entry.status = self.get(Key::Status).scalar().and_then(super::status);
        Ok(())
    }
}

/// A name's letters and digits in lower case, so that `remote_addr` is `remoteAddr`.
fn plain<'b>(name: &[u8], buffer: &'b mut [u8; 24]) -> &'b [u8] {
    let mut length = 0;
    for (slot, byte) in
        buffer.iter_mut().zip(name.iter().filter(|byte| byte.is_ascii_alphanumeric()))
    {
        *slot = byte.to_ascii_lowercase();
        length += 1;
    }
    &buffer[..length]
}

/// nginx writes a header as `http_user_agent`, and Traefik as `request_User-Agent`.
fn add_prefixed_header(name: &[u8], value: Json<'_>, entry: &mut Entry) {
    let traefik = name
        .strip_prefix(b"request_")
        .filter(|name| name.first().is_some_and(u8::is_ascii_uppercase));
    let nginx =
        name.strip_prefix(b"http_").filter(|name| !matches!(*name, b"version" | b"protocol"));
    let Some(name) = traefik.or(nginx) else { return };
    value.append_to(entry.add_header(""));
    if let Some((dashed, _)) = entry.request.headers.last_mut() {
        dashed.extend(name.iter().map(|&byte| if byte == b'_' { '-' } else { char::from(byte) }));
    }
}

fn without_port(address: &[u8]) -> &[u8] {
    match (address, memchr::memrchr(b':', address)) {
        ([b'[', rest @ ..], _) => rest.split(|&byte| byte == b']').next().unwrap_or(rest),
        (_, Some(colon)) if !address[..colon].contains(&b':') => &address[..colon],
        _ => address,
    }
}
