//! The default detector: a cheap screen finds suspect spans in a field, and a few small neural
//! networks judge each with the evidence of a few lexers.

mod evidence;
mod file;
mod judge;
mod lexicon;
mod panel;
mod screen;
mod span;
mod tokens;
mod training;
mod vocabulary;

use std::cell::RefCell;

use bartizan_request::Field;

use evidence::{Setting, Window};
use judge::Workspace;
use panel::Panel;
use screen::Screen;
use span::Span;
use tokens::Tokens;
pub use training::{TrainError, TrainOptions};
use vocabulary::Vocabulary;

use crate::Hit;

pub struct Cascade {
    vocabulary: Vocabulary,
    screen: Screen,
    panel: Panel,
}

thread_local! {
    static SCRATCH: RefCell<(Tokens, Workspace)> = RefCell::default();
}

impl Cascade {
    /// The words that it tells apart. Any other is only a shape to it.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.vocabulary.words.iter().map(|(word, _)| word.as_str())
    }

    pub fn examine(&self, field: &Field<'_>, floor: f32, report: &mut dyn FnMut(Hit)) {
        if is_inert(field.text) {
            return;
        }
        SCRATCH.with_borrow_mut(|(tokens, workspace)| {
            tokens.read(field.text, &self.vocabulary);
            self.screen.windows(&tokens.list, screen::THRESHOLD, |suspect| {
                let window = Window { text: field.text, tokens: &tokens.list[suspect] };
                let span = Span::new(window, &Setting::of(field), &self.vocabulary);
                let (class, odds) = self.panel.weigh(&span, workspace);
                let score = 1.0 / (1.0 + (self.panel.even_odds - odds).exp());
                if score >= floor {
                    report(Hit { class, score, span: window.bytes() });
                }
            });
        });
    }
}

/// A lone word, number or file name means nothing to any interpreter. A class name, with its
/// several dots, can.
fn is_inert(text: &[u8]) -> bool {
    let (mut is_plain, mut dots) = (true, 0_usize);
    for &byte in text.iter().take(LONGEST_INERT + 1) {
        is_plain &= byte.is_ascii_alphanumeric() | (byte == b'-') | (byte == b'_') | (byte == b'.');
        dots += usize::from(byte == b'.');
    }
    match text.first() {
        None => true,
        Some(first) => {
            is_plain
                && text.len() <= LONGEST_INERT
                && (first.is_ascii_digit() || (first.is_ascii_alphabetic() && dots < 2))
        }
    }
}

/// The screen is quicker than [`is_inert`] on anything longer.
const LONGEST_INERT: usize = 48;
