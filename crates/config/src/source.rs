//! The file's text, and errors that point into it.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::de::DeserializeOwned;

/// Why the file cannot be used.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its fields hold")]
pub enum ConfigError {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{}, line {line}: {problem}\n    {line} | {text}", path.display())]
    Invalid { path: PathBuf, line: usize, text: String, problem: String },
    #[error("{} is no MaxMind database: give an unpacked .mmdb file", path.display())]
    NoDatabase { path: PathBuf },
    #[error(
        "a rule names clients by `{entry}`, but no database has those: add `geoip = \"{example}\"` at the top"
    )]
    NoGeography { entry: &'static str, example: &'static str },
}

impl ConfigError {
    pub(crate) fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::Unreadable { path: path.to_owned(), cause }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Source {
    pub path: PathBuf,
    pub text: String,
}

impl Source {
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        let bytes = fs::read(path).map_err(ConfigError::unreadable(path))?;
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        let source = Self { path: path.to_owned(), text: text.into_owned() };
        match source.text.find(char::REPLACEMENT_CHARACTER).filter(|_| is_malformed) {
            Some(at) => Err(source.error_at(at, "this is not UTF-8: save the file as UTF-8")),
            None => Ok(source),
        }
    }

    /// Where relative paths start.
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T, ConfigError> {
        toml::from_str(&self.text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            self.error_at(offset, &reworded::<T>(error.message(), self.line_at(offset).1))
        })
    }

    pub fn error_at(&self, offset: usize, problem: &str) -> ConfigError {
        let (line, text) = self.line_at(offset);
        let (path, problem) = (self.path.clone(), problem.to_owned());
        ConfigError::Invalid { path, line, text: without_secrets(text), problem }
    }

    /// An error on the line that sets a top-level key.
    pub fn error_on(&self, key: &str, problem: &str) -> ConfigError {
        let table = toml::de::DeTable::parse(&self.text).ok();
        let value = table.as_ref().and_then(|table| table.get_ref().get(key));
        self.error_at(value.map_or(0, |value| value.span().start), problem)
    }

    pub fn place_of(&self, offset: usize) -> String {
        format!("{}, line {}", self.path.display(), self.line_at(offset).0)
    }

    /// The keys of a table in an array, as they were written. `span` is that of its header, such as
    /// `[[deny]]`, or of the whole of an inline table.
    pub fn table_at(&self, span: std::ops::Range<usize>) -> String {
        let start = &self.text[span.clone()];
        let Some(name) = start.strip_prefix("[[") else { return start.to_owned() };
        let inner = format!("{}.", name.trim_end_matches(']').trim());
        let is_own =
            |line: &&str| !line.starts_with('[') || line.trim_matches('[').starts_with(&inner);
        let lines = self.text[span.end..].lines().map(str::trim).take_while(is_own);
        Vec::from_iter(lines.filter(|line| !line.is_empty() && !line.starts_with('#'))).join("\n")
    }

    /// Its number, from 1, and its text.
    fn line_at(&self, offset: usize) -> (usize, &str) {
        let before = self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        (before + 1, self.text.lines().nth(before).unwrap_or_default().trim())
    }
}

/// Serde's message in the file's terms, and without a value of the wrong type, which may be secret.
fn reworded<T: DeserializeOwned>(message: &str, line: &str) -> String {
    let is_top_level = || !line.starts_with('[') && toml::from_str::<T>(line).is_ok();
    if message.starts_with("unknown field") && is_top_level() {
        return "this key belongs at the top: move it above the first [table]".to_owned();
    }
    match message.rsplit_once(", expected ").filter(|_| message.starts_with("invalid type")) {
        Some((_, "a sequence")) if line.starts_with('[') => {
            "there can be several of these, so write it in [[double brackets]]".to_owned()
        }
        Some((_, table)) if table.starts_with("struct ") => "expected a table".to_owned(),
        Some((_, "a string" | "path string")) => "expected a value in quotes".to_owned(),
        Some((_, "a boolean")) => "expected true or false, without quotes".to_owned(),
        Some((_, wanted)) => format!("expected {wanted}"),
        None => message.replace("unknown field", "unknown key").replace("variant", "value"),
    }
}

/// A line of the file without its secrets, since a failed reload is logged and sent as an alert.
fn without_secrets(line: &str) -> String {
    let is_url_with_path = line.split_once("://").is_some_and(|(_, rest)| rest.contains('/'));
    let holds_secret = is_url_with_path
        || ["pass", "database", "webhook", "slack", "@", "header", "cookie"]
            .iter()
            .any(|sign| line.contains(sign));
    match line.split_once('=') {
        _ if !holds_secret => line.to_owned(),
        Some((key, _)) if !key.contains(['"', '\'']) => format!("{key}= …"),
        _ => "…".to_owned(),
    }
}
