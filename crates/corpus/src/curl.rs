//! The request that a curl command, or a bare URL, would send.

use std::path::PathBuf;
use std::{fs, io};

use bartizan_request::Request;
use bartizan_request::target::web_scheme;
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, percent_encode};

use crate::shell_words;

/// What a browser encodes in an address that was typed.
const IN_URL: &AsciiSet = &CONTROLS.add(b' ');
const BOUNDARY: &str = "------------------------d74496d66958873e";
/// Options that change nothing in the request: those without a value, and those with one.
const IGNORED: &str = "-s -S -v -i -k -L -g -f -N -O -4 -6 --silent --show-error --verbose --include \
    --insecure --location --globoff --fail --fail-with-body --compressed --path-as-is --http1.1 --http2";
const IGNORED_WITH_VALUE: &str = "-o -w -m -c -D -x --output --write-out --max-time --cookie-jar \
    --dump-header --proxy --noproxy --connect-timeout --resolve --connect-to --cacert --retry";

/// Why a command describes no request.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what it is")]
pub enum CurlError {
    #[error("a quote in the command is never closed")]
    OpenQuote,
    #[error("these lines are neither a curl command nor a URL: use a browser's \"Copy as cURL\"")]
    NotACommand,
    #[error("the command has no URL")]
    NoUrl,
    #[error("the command has a second URL, {0:?}: is a quote missing?")]
    SecondUrl(String),
    #[error("curl's option {0} needs a value")]
    NoValue(String),
    #[error("curl's option {0} is not understood: leave it out")]
    UnknownOption(String),
    #[error("cannot read {}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
}

/// A request as it would go on the wire.
pub struct CurlRequest {
    /// With `Host` and `Content-Length`.
    pub request: Request,
    /// Whether its URL starts `https://`.
    pub is_tls: bool,
}

#[derive(Default)]
struct Command {
    url: Option<Vec<u8>>,
    method: Option<String>,
    headers: Vec<(String, Vec<u8>)>,
    data: Vec<Vec<u8>>,
    parts: Vec<u8>,
    is_data_a_query: bool,
    is_json: bool,
}

impl CurlRequest {
    /// Reads a command as a browser copies it for bash or for Windows' cmd, or else a URL or a path.
    pub fn parse(text: &str) -> Result<Self, CurlError> {
        let (text, mut command) = (text.trim(), Command::default());
        if !matches!(text.split_whitespace().next(), Some("curl" | "curl.exe")) {
            if text.contains('\n') {
                return Err(CurlError::NotACommand);
            }
            return Command { url: Some(text.into()), ..command }.into_request();
        }
        let mut words = shell_words::split(text).ok_or(CurlError::OpenQuote)?;
        words.reverse();
        words.pop();
        while let Some(word) = words.pop() {
            match &word[..] {
                [b'-', b'-', ..] | [b'-', _] => command.option(&lossy(&word), || words.pop())?,
                // `-XPOST` has its value attached, and `-sS` is two options.
                [b'-', letter, rest @ ..] => {
                    let mut rest = Some(rest.to_vec());
                    command.option(&lossy(&[b'-', *letter]), || rest.take())?;
                    words.extend(rest.map(|rest| [b"-", &rest[..]].concat()));
                }
                _ => command.option("--url", || Some(word.clone()))?,
            }
        }
        command.into_request()
    }
}

impl Command {
    fn option(
        &mut self,
        name: &str,
        mut next: impl FnMut() -> Option<Vec<u8>>,
    ) -> Result<(), CurlError> {
        let mut value = || next().ok_or_else(|| CurlError::NoValue(name.to_owned()));
        match name {
            "--url" if self.url.is_some() => return Err(CurlError::SecondUrl(lossy(&value()?))),
            "--url" => self.url = Some(value()?),
            "-X" | "--request" => self.method = Some(lossy(&value()?)),
            "-I" | "--head" => self.method = Some("HEAD".into()),
            "-G" | "--get" => self.is_data_a_query = true,
            "-H" | "--header" => {
                let line = value()?;
                let (name, value) = cut(&line, b':').or(cut(&line, b';')).unwrap_or((&line, b""));
                self.headers.push((lossy(name), value.trim_ascii().to_vec()));
            }
            "-b" | "--cookie" => self.headers.push(("Cookie".into(), value()?)),
            "-A" | "--user-agent" => self.headers.push(("User-Agent".into(), value()?)),
            "-e" | "--referer" => self.headers.push(("Referer".into(), value()?)),
            "-u" | "--user" => {
                let basic = format!("Basic {}", BASE64_STANDARD.encode(value()?));
                self.headers.push(("Authorization".into(), basic.into()));
            }
            "--data-raw" => self.data.push(value()?),
            "-d" | "--data" | "--data-ascii" | "--data-binary" | "--json" => {
                let data = value()?;
                self.data.push(data.strip_prefix(b"@").map(read).transpose()?.unwrap_or(data));
                self.is_json |= name == "--json";
            }
            "--data-urlencode" => {
                let pair = value()?;
                let (name, text) = cut(&pair, b'=').unwrap_or((b"", &pair));
                let text = percent_encode(text, NON_ALPHANUMERIC).to_string();
                self.data.push(
                    [name, if name.is_empty() { b"" } else { b"=" }, text.as_bytes()].concat(),
                );
            }
            "-F" | "--form" => self.add_part(&value()?)?,
            _ if IGNORED.split_whitespace().any(|known| known == name) => {}
            _ if IGNORED_WITH_VALUE.split_whitespace().any(|known| known == name) => _ = value()?,
            _ => return Err(CurlError::UnknownOption(name.to_owned())),
        }
        Ok(())
    }

    fn add_part(&mut self, pair: &[u8]) -> Result<(), CurlError> {
        let (name, text) = cut(pair, b'=').unwrap_or((pair, b""));
        let mut head =
            format!("--{BOUNDARY}\r\nContent-Disposition: form-data; name=\"{}\"", lossy(name));
        let mut content = text.to_vec();
        if let Some(file) = text.strip_prefix(b"@") {
            let mut options = file.split(|&byte| byte == b';');
            let path = options.next().unwrap_or_default();
            let named = options.find_map(|option| option.strip_prefix(b"filename="));
            let file_name = named.or(path.rsplit(|&byte| byte == b'/').next()).unwrap_or_default();
            head += &format!("; filename=\"{}\"", lossy(file_name));
            content = read(path)?;
        }
        self.parts.extend([head.as_bytes(), b"\r\n\r\n", &content, b"\r\n"].concat());
        Ok(())
    }

    fn into_request(self) -> Result<CurlRequest, CurlError> {
        let url = self.url.filter(|url| !url.is_empty()).ok_or(CurlError::NoUrl)?;
        let (scheme, rest) = url.split_at(web_scheme(&url).unwrap_or(0));
        let rest = cut(rest, b'#').map_or(rest, |(before, _)| before);
        let (host, path) = rest.split_at(memchr::memchr2(b'/', b'?', rest).unwrap_or(rest.len()));
        let path = path.strip_prefix(b"/").unwrap_or(path);
        let mut target = format!("/{}", percent_encode(path, IN_URL)).into_bytes();

        let (mut body, mut content_type) = (self.data.join(&b'&'), None);
        if self.is_data_a_query && !body.is_empty() {
            target.push(if target.contains(&b'?') { b'&' } else { b'?' });
            target.append(&mut body);
        } else if !self.parts.is_empty() {
            body = [&self.parts, format!("--{BOUNDARY}--\r\n").as_bytes()].concat();
            content_type = Some(format!("multipart/form-data; boundary={BOUNDARY}"));
        } else if !self.data.is_empty() {
            let subtype = if self.is_json { "json" } else { "x-www-form-urlencoded" };
            content_type = Some(format!("application/{subtype}"));
        }
        let usual_method = if content_type.is_some() { "POST" } else { "GET" };

        let mut headers = self.headers;
        headers.retain(|(name, _)| !name.eq_ignore_ascii_case("content-length"));
        let host = if host.is_empty() { b"localhost" } else { host };
        let length = content_type.as_ref().map(|_| body.len().to_string().into());
        let usual = [
            ("Host", Some(host.to_vec())),
            ("Content-Type", content_type.map(Into::into)),
            ("Content-Length", length),
        ];
        for (name, value) in usual {
            if !headers.iter().any(|(given, _)| given.eq_ignore_ascii_case(name)) {
                headers.extend(value.map(|value| (name.to_owned(), value)));
            }
        }
        let method = self.method.unwrap_or_else(|| usual_method.into());
        let is_tls = scheme.eq_ignore_ascii_case(b"https://");
        Ok(CurlRequest { request: Request { method, target, headers, body }, is_tls })
    }
}

fn cut(text: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    memchr::memchr(separator, text).map(|at| (&text[..at], &text[at + 1..]))
}

fn read(path: &[u8]) -> Result<Vec<u8>, CurlError> {
    let path = PathBuf::from(lossy(path));
    fs::read(&path).map_err(|cause| CurlError::File { path, cause })
}

fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(command: &str) -> Request {
        CurlRequest::parse(command).unwrap().request
    }

    #[test]
    fn each_browsers_copy_gives_the_same_request() {
        let body = "{\"q\":\"it's 5% é!\"}";
        let copies = [
            "curl 'https://a.example/x?y=1' \\\n  -H 'content-type: application/json' \\\r\n  -b 'k=v' \\\n  --data-raw $'{\"q\":\"it\\'s 5% \\u00e9\\u0021\"}'",
            r#"curl 'https://a.example/x?y=1' --compressed -X POST -H 'content-type: application/json' -H 'Cookie: k=v' --data-raw $'{"q":"it\'s 5% \xc3\xa9\041"}'"#,
            "curl ^\"https://a.example/x?y=1^\" ^\n  -H ^\"content-type: application/json^\" ^\n  -b ^\"k=v^\" ^\n  --data-raw ^\"^{^\\^\"q^\\^\":^\\^\"it's 5^% ^é^!^\\^\"^}^\"",
            r#"curl -sSXPOST --url https://a.example/x\?y=1 -H"content-type: application/json" -bk=v -d '{"q":"it'\''s 5% é!"}'"#,
        ];
        for copy in copies {
            let Request { method, target, headers, body: read } = request(copy);
            assert_eq!(
                (&*method, &*target, &*lossy(&read)),
                ("POST", &b"/x?y=1"[..], body),
                "{copy}"
            );
            let values = Vec::from_iter(headers.iter().map(|(_, value)| lossy(value)));
            assert_eq!(values, ["application/json", "k=v", "a.example", &body.len().to_string()]);
        }
    }

    #[test]
    fn an_address_is_taken_as_typed() {
        assert_eq!(request("a.example?q=' or 1#x").target, b"/?q='%20or%201");
        assert_eq!(request("/a/../b").target, b"/a/../b");
        assert_eq!(request("curl -G a.example/s --data-urlencode 'q=a&b'").target, b"/s?q=a%26b");
    }

    #[test]
    fn a_mistake_is_named() {
        for (command, cause) in [
            ("curl 'a", "never closed"),
            ("curl -s", "no URL"),
            ("curl a b", "second"),
            ("curl a -H", "-H"),
            ("curl a --ntlm", "--ntlm"),
        ] {
            assert!(
                CurlRequest::parse(command).err().unwrap().to_string().contains(cause),
                "{command}"
            );
        }
    }
}
