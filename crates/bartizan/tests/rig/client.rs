use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use super::PATIENCE;

pub fn get(target: &str, headers: &str) -> Vec<u8> {
    format!("GET {target} HTTP/1.1\r\n{}\r\n", with_host(headers)).into()
}

pub fn post(target: &str, headers: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let (headers, length) = (with_host(headers), body.as_ref().len());
    let head = format!("POST {target} HTTP/1.1\r\n{headers}Content-Length: {length}\r\n\r\n");
    [head.as_bytes(), body.as_ref()].concat()
}

fn with_host(headers: &str) -> String {
    let host = (!headers.starts_with("Host:")).then_some("Host: shop.example");
    host.into_iter().chain(headers.lines()).map(|line| format!("{line}\r\n")).collect()
}

/// Either end of a connection.
pub struct Client(pub BufReader<TcpStream>);

/// A request or a response.
#[derive(Clone, Debug)]
pub struct Message {
    /// Each byte as the character of that number.
    pub head: String,
    pub body: Vec<u8>,
}

impl Client {
    pub fn to(port: u16) -> Self {
        Self::over(TcpStream::connect(("127.0.0.1", port)).unwrap())
    }

    pub fn over(stream: TcpStream) -> Self {
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_nodelay(true).unwrap();
        Self(BufReader::new(stream))
    }

    pub fn ask(&mut self, request: impl AsRef<[u8]>) -> Message {
        self.send(request);
        self.message().expect("an answer")
    }

    pub fn send(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.get_mut().write_all(bytes.as_ref()).unwrap();
    }

    pub fn head(&mut self) -> Option<Message> {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            self.0.read_until(b'\n', &mut head).ok().filter(|&count| count > 0)?;
        }
        Some(Message { head: head.into_iter().map(char::from).collect(), body: Vec::new() })
    }

    /// `None` if the connection ends before the message does.
    pub fn message(&mut self) -> Option<Message> {
        let mut message = self.head()?;
        if let Some(length) = message.header("content-length") {
            message.body = self.exactly(length.parse().unwrap())?;
        } else if message.header("transfer-encoding").is_some() {
            while let Some(chunk) = Some(self.chunk()?).filter(|chunk| !chunk.is_empty()) {
                message.body.extend(chunk);
            }
        }
        Some(message)
    }

    pub fn chunk(&mut self) -> Option<Vec<u8>> {
        let mut line = String::new();
        self.0.read_line(&mut line).ok()?;
        let chunk = self.exactly(usize::from_str_radix(line.trim(), 16).ok()?)?;
        self.exactly(2).map(|_| chunk)
    }

    pub fn exactly(&mut self, count: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; count];
        self.0.read_exact(&mut bytes).ok().map(|()| bytes)
    }

    /// Everything up to the end of the connection.
    pub fn rest(&mut self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.0.read_to_end(&mut bytes).unwrap();
        bytes
    }
}

impl Message {
    pub fn status(&self) -> u16 {
        self.head[9..12].parse().unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let mut pairs = self.head.lines().filter_map(|line| line.split_once(':'));
        pairs.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
    }

    pub fn event_id(&self) -> &str {
        self.header("x-bartizan-event").unwrap()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }
}
