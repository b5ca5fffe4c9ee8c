//! The parts of a request, reduced to what a profile compares.

pub mod name;
pub mod path;
pub mod shape;

use std::borrow::Cow;

/// Where a request is going.
#[derive(Clone, Copy, Debug)]
pub struct Head<'a> {
    /// As the `Host` header gives it; empty if unknown.
    pub host: &'a [u8],
    pub method: &'a str,
    /// The path and query, without a scheme or host.
    pub target: &'a [u8],
}

impl<'a> Head<'a> {
    /// The host in lower case, without its port or final dot.
    pub(crate) fn site(&self) -> Cow<'a, str> {
        let host = &self.host[..self.host.len().min(260)];
        let digits = host.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
        let name = host[..host.len() - digits].strip_suffix(b":").unwrap_or(host);
        match String::from_utf8_lossy(name.strip_suffix(b".").unwrap_or(name)) {
            name if name.bytes().any(|byte| byte.is_ascii_uppercase()) => {
                name.to_ascii_lowercase().into()
            }
            name => name,
        }
    }

    /// Applications answer HEAD with their GET handler, and some read a method in any case.
    pub(crate) fn handler(&self) -> Cow<'a, str> {
        match self.method {
            "HEAD" | "" => "GET".into(),
            usual if usual.len() <= 24 && !usual.bytes().any(|b| b.is_ascii_lowercase()) => {
                usual.into()
            }
            odd => odd.chars().take(24).map(|letter| letter.to_ascii_uppercase()).collect(),
        }
    }
}

/// Whether `text` reads as something that a program made up, such as a key, a hash or a time.
pub fn is_token(text: &[u8]) -> bool {
    let text = &text[..text.len().min(64)];
    let digits = text.iter().filter(|byte| byte.is_ascii_digit()).count();
    let humps = || {
        let pairs = text.windows(2);
        pairs.filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()).count()
    };
    text.len() >= 8 && digits * 2 >= text.len()
        || text.len() >= 16 && (2 * digits + humps()) * 4 >= text.len()
}
