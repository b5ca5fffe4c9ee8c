//! The attributes that matter, and the kinds of tag.

use super::tokens::{self, Name};

#[derive(Default)]
pub(super) struct Attributes<'a> {
    pub class: &'a str,
    pub id: &'a str,
    pub style: &'a str,
    /// `href` or `src`.
    pub address: &'a str,
    /// What a `meta` tag is about.
    pub subject: &'a str,
    pub content: &'a str,
    pub onload: &'a str,
    pub is_hidden: bool,
}

impl<'a> Attributes<'a> {
    pub fn read(inside: &'a str) -> Self {
        let mut found = Self::default();
        for (name, value) in tokens::attributes(inside) {
            let known = match name.bytes() {
                b"class" => &mut found.class,
                b"id" => &mut found.id,
                b"style" => &mut found.style,
                b"href" | b"src" => &mut found.address,
                b"name" | b"property" | b"http-equiv" => &mut found.subject,
                b"content" => &mut found.content,
                b"onload" | b"onerror" => &mut found.onload,
                other => {
                    found.is_hidden |= other == b"hidden";
                    continue;
                }
            };
            // Browsers take the first of a name, and obey `http-equiv` whatever stands beside it.
            if known.is_empty() || name.bytes() == b"http-equiv" {
                *known = value;
            }
        }
        found
    }
}

#[rustfmt::skip]
impl Name {
    /// Whether text runs on through it.
    pub fn is_inline(&self) -> bool {
        matches!(self.bytes(), b"a" | b"span" | b"b" | b"i" | b"u" | b"s" | b"em" | b"strong"
            | b"font" | b"small" | b"big" | b"code" | b"tt" | b"sub" | b"sup" | b"abbr" | b"mark"
            | b"blink" | b"time" | b"wbr" | b"cite" | b"q" | b"img")
    }

    pub fn is_void(&self) -> bool {
        matches!(self.bytes(), b"br" | b"img" | b"meta" | b"link" | b"input" | b"hr" | b"source"
            | b"area" | b"base" | b"col" | b"embed" | b"param" | b"track" | b"wbr" | b"frame")
    }

    /// Whether the next tag of its name ends it.
    pub fn ends_itself(&self) -> bool {
        matches!(self.bytes(), b"p" | b"li" | b"td" | b"th" | b"tr" | b"dd" | b"dt" | b"option" | b"a")
    }

    pub fn is_media(&self) -> bool {
        matches!(self.bytes(), b"img" | b"iframe" | b"frame" | b"embed" | b"object" | b"video"
            | b"audio" | b"canvas" | b"svg")
    }
}
