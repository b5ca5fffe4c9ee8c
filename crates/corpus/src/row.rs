use std::sync::Arc;

use bartizan_request::Request;

/// One labelled example.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    pub attack: bool,
    /// The kind of attack in lower case, where the file names one.
    pub class: Option<String>,
    pub content: Content,
    /// The name of the file that held it, without folder or extensions.
    pub source: Arc<str>,
    /// Where it starts in that file, counted from 1.
    pub line: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    /// One value as an application sees it, after one URL decoding.
    Value(String),
    Request(Request),
}
