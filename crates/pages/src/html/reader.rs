//! One pass over the tokens, which fills a [`Page`].

use html_escape::decode_html_entities;
use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::element::Attributes;
use super::tokens::{Name, Token, Tokens};
use super::{Block, Look, Origin, Page, Region, asides, clip, dress, host_of, script, style};
use crate::hash::{self, mix};

/// Deeper elements count as part of their ancestor.
const DEEPEST: usize = 200;
/// Blocks end at the first full stop past the first length, or at the second.
const SENTENCE: (usize, usize) = (60, 300);
/// The bytes of tags, of styles and of scripts whose words describe the markup.
const MARKUP_BUDGET: usize = 6000;
/// A longer sheet is a site's theme, whose rules depend on scripts and media queries.
const LONGEST_SHEET: usize = 1500;
/// With fewer bytes of text than this, a page may be saying something elsewhere.
const LITTLE_TEXT: usize = 300;
/// Bounds the memory that a page of millions of tiny elements takes.
const MOST_ITEMS: usize = 200_000;

pub(super) fn read(html: &str) -> Page {
    let mut reader = Reader { budgets: [MARKUP_BUDGET; 3], ..Reader::default() };
    let is_markup = html.trim_start().starts_with('<') || has_tag(html);
    if is_markup {
        reader.feed(html);
    } else {
        html.lines().take(MOST_ITEMS).for_each(|line| reader.line(line, Origin::Body));
    }
    reader.unwind(0);
    let mut page = Page { bytes: html.len(), ..reader.page };
    for list in [&mut page.skeleton, &mut page.shapes, &mut page.addresses] {
        list.sort_unstable();
        list.dedup();
    }
    page.script_hosts.sort();
    page.script_hosts.dedup();
    if is_markup && !page.is_full_site() {
        page.dress = dress::of(html, &page);
        if page.text_length() < LITTLE_TEXT {
            page.asides = asides::of(html);
        }
    }
    page
}

fn has_tag(text: &str) -> bool {
    text.contains('>') && Tokens(text).any(|token| !matches!(token, Token::Text(_)))
}

#[derive(Default)]
struct Reader {
    page: Page,
    open: Vec<Open>,
    block: Block,
    origin: Origin,
    /// The classes and ids that short style sheets hide or spread over the page.
    styled: Vec<(String, Look)>,
    budgets: [usize; 3],
}

struct Open {
    name: Name,
    tag: u32,
    /// Its tag and first class.
    label: u32,
    place: u32,
    in_link: bool,
    region: Option<usize>,
}

impl Reader {
    fn feed(&mut self, html: &str) {
        for token in Tokens(html) {
            match token {
                Token::Text(text) => self.text(text),
                Token::Open { name, attributes, body } => self.start(name, attributes, body),
                Token::Close(name) => {
                    // Browsers put what follows these back inside them.
                    let stays_open = matches!(name.bytes(), b"body" | b"html");
                    match self.open.iter().rposition(|open| open.name == name) {
                        Some(depth) if !stays_open => self.unwind(depth),
                        _ if name.is_inline() => {}
                        _ => self.end_block(),
                    }
                }
            }
        }
        self.end_block();
    }

    fn start(&mut self, name: Name, inside: &str, body: Option<&str>) {
        let attributes = Attributes::read(inside);
        let tag = hash::of_bytes(name.bytes().iter().copied());
        if self.budgets[0] > 0 {
            self.page.markup.push(tag);
            self.describe(0, tag, clip(inside, 300));
        }
        if name.ends_itself() && self.open.last().is_some_and(|open| open.name == name) {
            self.unwind(self.open.len() - 1);
        }
        let look = self.look(&attributes);
        if !name.is_inline() || look != Look::Plain {
            self.end_block();
        }
        let class = attributes.class.split_ascii_whitespace().next().unwrap_or(attributes.id);
        let label = mix(tag, hash::without_digits(class) ^ u32::from(attributes.style.is_empty()));
        let above = || self.open.iter().rev().take(2);
        let place = above().fold(label, |place, open| mix(place, open.label));
        if self.page.skeleton.len() < MOST_ITEMS {
            self.page.skeleton.push(above().fold(tag, |path, open| mix(path, open.tag)));
            self.page.shapes.extend((!class.is_empty()).then_some(place));
        }
        let region = (look != Look::Plain && self.page.regions.len() < 2000).then(|| {
            let (blocks, links) = (self.page.blocks.len(), self.page.link_hosts.len());
            let names = format!("{} {}", attributes.class, attributes.id).to_lowercase();
            let (blocks, link_hosts) = (blocks..blocks, links..links);
            self.page.regions.push(Region { look, place, names, blocks, link_hosts });
            self.page.regions.len() - 1
        });
        self.gather(name, &attributes, body.unwrap_or_default());
        if body.is_none() && !name.is_void() && !inside.ends_with('/') && self.open.len() < DEEPEST
        {
            let in_link = name.bytes() == b"a" || self.open.last().is_some_and(|open| open.in_link);
            self.open.push(Open { name, tag, label, place, in_link, region });
        }
    }

    /// Notes what an element links to, loads, says or does.
    fn gather(&mut self, name: Name, attributes: &Attributes<'_>, body: &str) {
        let Attributes { address, subject, content, onload, .. } = *attributes;
        let is_about = |names: &[&str]| names.iter().any(|name| subject.eq_ignore_ascii_case(name));
        self.page.media += usize::from(name.is_media());
        if address.len() > 1 && (name.is_media() || name.bytes() == b"a") {
            self.page.addresses.push(hash::of(clip(address, 120)));
        }
        match name.bytes() {
            b"a" => self.page.link_hosts.extend(host_of(address)),
            b"iframe" | b"frame" => self.page.script_hosts.extend(host_of(address)),
            b"script" => {
                self.page.scripts += 1;
                self.page.script_hosts.extend(host_of(address));
                self.describe(1, 1, body);
                self.run(body);
            }
            b"style" => self.sheet(body),
            b"title" if self.open.iter().all(|open| open.name.bytes() != b"svg") => {
                self.line(clip(body, 1000), Origin::Title);
            }
            b"textarea" => self.line(body, self.origin),
            b"meta" if is_about(&["description", "og:title"]) => {
                self.line(content, Origin::Description)
            }
            b"meta" if is_about(&["refresh"]) => {
                let target = content.split_once([';', ',']).map_or("", |(_, target)| target).trim();
                let named = target
                    .split_once('=')
                    .filter(|(key, _)| key.trim().eq_ignore_ascii_case("url"));
                let target = decode_html_entities(named.map_or(target, |(_, target)| target));
                self.page.redirects.extend(host_of(target.trim_matches(['\'', '"', ' '])));
            }
            _ => {}
        }
        if !onload.is_empty() {
            self.run(&decode_html_entities(onload));
        }
    }

    fn run(&mut self, code: &str) {
        self.page.redirects.extend(script::redirect(code));
        if self.origin == Origin::Code {
            return;
        }
        self.end_block();
        let outside = std::mem::take(&mut self.open);
        self.origin = Origin::Code;
        for html in script::written(code) {
            self.feed(&html);
        }
        self.unwind(0);
        (self.origin, self.open) = (Origin::Body, outside);
    }

    fn sheet(&mut self, sheet: &str) {
        self.describe(2, 2, sheet);
        if sheet.len() > LONGEST_SHEET {
            return;
        }
        for (selector, declarations) in style::rules(sheet) {
            if let Some((_, content)) = declarations.split_once("content:") {
                self.line(content.split(['"', '\'']).nth(1).unwrap_or_default(), Origin::Code);
            }
            let look = Look::of(declarations);
            if look != Look::Plain && selector.starts_with(['#', '.']) && self.styled.len() < 32 {
                self.styled.push((selector[1..].to_owned(), look));
            }
        }
    }

    fn look(&self, attributes: &Attributes<'_>) -> Look {
        let Attributes { class, id, style, is_hidden, .. } = *attributes;
        let named =
            |name: &str| name == id || class.split_ascii_whitespace().any(|own| own == name);
        let by_sheet = self.styled.iter().filter(|(name, _)| named(name)).map(|(_, look)| *look);
        let inline = (style.len() > 8).then(|| Look::of(clip(style, 2000)));
        by_sheet.chain(inline).chain(is_hidden.then_some(Look::Hidden)).max().unwrap_or_default()
    }

    fn describe(&mut self, budget: usize, salt: u32, code: &str) {
        let code = clip(code, self.budgets[budget].min(MARKUP_BUDGET / 2));
        self.budgets[budget] = self.budgets[budget].saturating_sub(code.len() + 8);
        let words = code.as_bytes().split(|byte| !byte.is_ascii_alphanumeric());
        let words = words.filter(|word| (2..20).contains(&word.len()));
        self.page.markup.extend(words.map(|word| mix(salt, hash::of_bytes(word.iter().copied()))));
    }

    /// Closes every element from `depth` inwards.
    fn unwind(&mut self, depth: usize) {
        if self.open[depth..].iter().any(|open| !open.name.is_inline() || open.region.is_some()) {
            self.end_block();
        }
        for index in self.open.drain(depth..).filter_map(|open| open.region) {
            self.page.regions[index].blocks.end = self.page.blocks.len();
            self.page.regions[index].link_hosts.end = self.page.link_hosts.len();
        }
    }

    fn line(&mut self, text: &str, origin: Origin) {
        self.end_block();
        let outer = std::mem::replace(&mut self.origin, origin);
        self.text(text);
        self.end_block();
        self.origin = outer;
    }

    fn text(&mut self, text: &str) {
        let mut text =
            if text.trim_ascii().is_empty() { " ".into() } else { decode_html_entities(text) };
        if !text.is_ascii() && !is_nfc(&text) {
            text = text.nfc().collect();
        }
        for (index, word) in text.split(char::is_whitespace).enumerate() {
            let so_far = &self.block.text;
            if index > 0 && !so_far.is_empty() && !so_far.ends_with(' ') {
                if so_far.len() > SENTENCE.0 && so_far.ends_with(['.', '!', '?']) {
                    self.end_block();
                } else {
                    self.block.text.push(' ');
                }
            }
            self.word(word);
        }
    }

    fn word(&mut self, mut word: &str) {
        while !word.is_empty() {
            if self.block.text.len() >= SENTENCE.1 {
                self.end_block();
            }
            if self.block.text.is_empty() {
                let around = self.open.last();
                self.block.place = around.map_or(0, |open| open.place) ^ self.origin as u32;
                self.block.is_link = around.is_some_and(|open| open.in_link);
                self.block.origin = self.origin;
            }
            let piece = clip(word, SENTENCE.1);
            self.block.text.push_str(piece);
            word = &word[piece.len()..];
        }
    }

    fn end_block(&mut self) {
        if !self.block.text.is_empty() && self.page.blocks.len() < MOST_ITEMS {
            let text = self.block.text.trim_end().to_owned();
            self.page.blocks.push(Block { text, ..self.block });
        }
        self.block.text.clear();
    }
}
