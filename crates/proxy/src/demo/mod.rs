//! The small site that `bartizan demo` protects.

use crate::http::Head;
use crate::page::{HTML, Page};

pub fn page(head: &Head<'_>) -> Page {
    let query = head.target.splitn(2, |&byte| byte == b'?').nth(1).unwrap_or_default();
    let search = form_urlencoded::parse(query).find(|(name, _)| name == "q");
    let note = match search {
        Some((_, text)) => {
            let text = text.replace('&', "&amp;").replace('<', "&lt;");
            format!("<p class=note>The shop received your search for <b>{text}</b></p>")
        }
        None if head.has_body() => "<p class=note>The shop received your review.</p>".to_owned(),
        None => String::new(),
    };
    Page::new(200, HTML, include_str!("shop.html").replace("<!-- note -->", &note))
}
