//! The words of a page that are not its text. Where there is hardly any text, a message may be in
//! a script that types it out, or in what describes a picture.

use html_escape::decode_html_entities;

use super::tokens::{self, Token, Tokens};
use super::{Block, Origin, clip, script};

/// Of its source, the bytes that are looked at, and the most asides that are kept.
const OPENING: usize = 16 << 10;
const MOST: usize = 24;

pub(super) fn of(html: &str) -> Vec<Block> {
    let texts = Tokens(clip(html, OPENING)).flat_map(|token| match token {
        Token::Open { name, attributes, body } => match name.bytes() {
            b"script" => script::strings(body.unwrap_or_default()),
            b"meta" | b"img" => tokens::attributes(attributes)
                .filter(|(name, _)| matches!(name.bytes(), b"content" | b"alt" | b"title"))
                .map(|(_, value)| decode_html_entities(value).into_owned())
                .collect(),
            _ => Vec::new(),
        },
        _ => Vec::new(),
    });
    let block = |text: String| Block {
        text: clip(text.trim(), 300).to_owned(),
        origin: Origin::Code,
        ..Block::default()
    };
    texts.filter(|text| script::is_prose(text)).take(MOST).map(block).collect()
}
