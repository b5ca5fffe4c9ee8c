//! The default detector: a cheap screen finds suspect spans in a field, and a small neural network
//! judges each with the evidence of a few lexers.

mod evidence;
mod file;
mod judge;
mod lexicon;
mod memo;
mod screen;
mod span;
mod tokens;
mod training;
mod vocabulary;

use std::cell::RefCell;

use bartizan_request::Field;

use evidence::{Setting, Window};
use judge::{Judge, Workspace};
use memo::Memo;
use screen::Screen;
use span::Span;
use tokens::Tokens;
pub use training::{TrainError, TrainOptions};
use vocabulary::Vocabulary;

use crate::Hit;

pub struct Cascade {
    vocabulary: Vocabulary,
    screen: Screen,
    judge: Judge,
    /// The judge's log-odds that count as even. Attacks are far rarer in traffic than in training.
    even_odds: f32,
    memo: Memo,
}

thread_local! {
    static SCRATCH: RefCell<(Tokens, Workspace)> = RefCell::default();
}

impl Cascade {
    pub fn examine(&self, field: &Field<'_>, floor: f32, report: &mut dyn FnMut(Hit)) {
        if is_inert(field.text) {
            return;
        }
        self.memo.unless_cleared(field.text, || {
            SCRATCH.with_borrow_mut(|(tokens, workspace)| {
                tokens.read(field.text, &self.vocabulary);
                self.screen.windows(&tokens.list, screen::THRESHOLD, |suspect| {
                    let window = Window { text: field.text, tokens: &tokens.list[suspect] };
                    let span = Span::new(window, &Setting::of(field), &self.vocabulary);
                    let (class, odds) = self.judge.weigh(&span, workspace);
                    let score = 1.0 / (1.0 + (self.even_odds - odds).exp());
                    if score >= floor {
                        report(Hit { class, score, span: window.bytes() });
                    }
                })
            })
        });
    }
}

/// A lone word, number or identifier means nothing to any interpreter.
fn is_inert(text: &[u8]) -> bool {
    text.first().is_none_or(u8::is_ascii_alphanumeric)
        && text
            .iter()
            .all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.'))
}
