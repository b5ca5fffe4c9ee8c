//! Seeded defacements in many languages, and ordinary text and pages that resemble them.

use bartizan_ml::Rng;
use html_escape::encode_text;

use crate::lists::{self, Lists};

pub(super) struct Generator<'a> {
    rng: Rng,
    lists: Lists,
    harmless: &'a [&'a str],
}

impl<'a> Generator<'a> {
    pub fn new(seed: u64, harmless: &'a [&'a str]) -> Self {
        let files = [
            include_str!("messages.txt"),
            include_str!("ordinary.txt"),
            include_str!("layouts.txt"),
        ];
        Self { rng: Rng::with_seed(seed), lists: lists::parse(&files), harmless }
    }

    /// The lines of a defacer's message.
    pub fn message(&mut self) -> Vec<String> {
        let mut lines = vec![self.line("claim")];
        for _ in 0..self.rng.usize(..4).saturating_sub(self.rng.usize(..2)) {
            // Defacers quote anything, so ordinary sentences must not clear them.
            let line = if self.rng.u8(..5) == 0 { self.sentence() } else { self.line("boast") };
            lines.insert(self.rng.usize(lines.len() - 1..=lines.len()), line);
        }
        lines
    }

    /// The lines of a notice, a headline or a small page.
    pub fn ordinary(&mut self) -> Vec<String> {
        let kind = ["news", "news", "credit", "notice", "notice", "profile"][self.rng.usize(..6)];
        let mut lines = vec![self.line(kind)];
        for _ in 0..self.rng.usize(..4).saturating_sub(self.rng.usize(..3)) {
            lines.push(match self.rng.u8(..4) {
                0 => self.sentence(),
                1 => self.line("credit"),
                _ => self.line(kind),
            });
        }
        lines
    }

    pub fn sentence(&mut self) -> String {
        let Some(text) = self.rng.choice(self.harmless) else { return self.expand("{notice}") };
        text.chars().take(self.rng.usize(20..250)).collect()
    }

    /// Both kinds of page come in the same layouts, so that a layout proves nothing.
    pub fn page(&mut self, defaced: bool) -> String {
        let mut lines = if defaced { self.message() } else { self.ordinary() };
        if !defaced && self.rng.u8(..3) == 0 {
            lines = (0..self.rng.usize(1..4)).map(|_| self.sentence()).collect();
        }
        if !defaced && self.rng.u8(..10) == 0 {
            return self.expand("{shell}");
        }
        if self.rng.u8(..8) == 0 {
            return lines.join("\n");
        }
        let body =
            lines.iter().map(|line| self.expand("{element}").replace("TEXT", &encode_text(line)));
        let body: String = body.collect();
        let title = if self.rng.bool() { lines[0].clone() } else { self.expand("{title}") };
        self.expand("{layout}").replace("TITLE", &encode_text(&title)).replace("BODY", &body)
    }

    fn line(&mut self, list: &str) -> String {
        let line = self.expand(&format!("{{{list}}}"));
        match self.rng.u8(..10) {
            0 | 1 => line.to_uppercase(),
            2 => line.to_lowercase(),
            _ => line,
        }
    }

    /// Replaces each `{name}` of a list with one of its entries.
    fn expand(&mut self, template: &str) -> String {
        let mut pieces = template.split('{');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (name, rest) = piece.split_once('}').unwrap_or(("", piece));
            match self.lists.get(name).and_then(|list| self.rng.choice(list)).copied() {
                Some(entry) => text += &(self.expand(entry) + rest),
                None if name == "word" => text += &(self.word() + rest),
                None if name == "number" => text += &format!("{}{rest}", self.rng.u32(1..2030)),
                None => text += &format!("{{{piece}"),
            }
        }
        text
    }

    /// A made-up name, so that no real one is learned.
    fn word(&mut self) -> String {
        let mut word = String::new();
        for _ in 0..self.rng.usize(2..4) {
            word.extend(self.rng.choice(b"bcdfghjklmnprstvyz").map(|&letter| char::from(letter)));
            word.extend(self.rng.choice(b"aeiou").map(|&letter| char::from(letter)));
        }
        word[..1].to_uppercase() + &word[1..word.len() - self.rng.usize(..2)]
    }
}
