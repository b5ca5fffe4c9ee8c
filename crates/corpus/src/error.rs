use std::fmt;
use std::path::{Path, PathBuf};

use crate::RECORD_LIMIT;

/// Why a file could not be read.
#[derive(Debug, thiserror::Error)]
#[error("{}: {reason}", path.display())]
pub struct Error {
    path: PathBuf,
    reason: String,
}

impl Error {
    pub(crate) fn new(path: &Path, reason: impl ToString) -> Self {
        Self { path: path.to_owned(), reason: reason.to_string() }
    }
}

/// A line, or an entry of a HAR file, that could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unreadable {
    pub line: u64,
    pub fault: Fault,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("not an access log line")]
    NotLogLine,
    #[error("not an HTTP request")]
    NotHttp,
    #[error("not a whole JSON object")]
    BrokenJson,
    #[error("JSON with no request or value in it")]
    NoRequest,
    #[error("the body is not valid base64")]
    BrokenBase64,
    #[error("JSON with no page in it")]
    NoPage,
    #[error("no label")]
    NoLabel,
    #[error("longer than {} MiB", RECORD_LIMIT >> 20)]
    TooLong,
}

/// The unreadable lines of one file: all counted, and the first of them named.
#[derive(Clone, Debug)]
pub struct Skipped {
    path: PathBuf,
    count: u64,
    first: Vec<Unreadable>,
}

impl Skipped {
    const NAMED: usize = 20;

    pub fn new(path: &Path) -> Self {
        Self { path: path.to_owned(), count: 0, first: Vec::new() }
    }

    pub fn add(&mut self, unreadable: Unreadable) {
        self.count += 1;
        if self.first.len() < Self::NAMED {
            self.first.push(unreadable);
        }
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    /// An error if the file had lines and not one of them could be read.
    pub fn require_some(&self, readable: u64) -> Result<(), Error> {
        match self.first.first() {
            Some(Unreadable { line, fault }) if readable == 0 => Err(Error::new(
                &self.path,
                format!("no line is readable ({} tried); line {line}: {fault}", self.count),
            )),
            _ => Ok(()),
        }
    }

    pub(crate) fn require_none(&self) -> Result<(), Error> {
        self.first.first().map_or(Ok(()), |Unreadable { line, fault }| {
            Err(Error::new(&self.path, format!("line {line}: {fault}")))
        })
    }
}

impl fmt::Display for Skipped {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (path, count) = (self.path.display(), self.count);
        write!(out, "{path}: {count} unreadable line{}", if count == 1 { "" } else { "s" })?;
        for Unreadable { line, fault } in &self.first {
            write!(out, "\n  line {line}: {fault}")?;
        }
        match count - self.first.len() as u64 {
            0 => Ok(()),
            more => write!(out, "\n  and {more} more"),
        }
    }
}
