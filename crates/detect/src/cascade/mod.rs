//! The default detector: a cheap prefilter finds suspect spans in a field, and small neural networks
//! classify each, with the help of lexers that read it as SQL, HTML, a shell command and an address. A
//! linear model scores what a shell or a database would run of the whole field.

mod breakout;
mod ensemble;
mod evidence;
mod file;
mod fixed_rules;
mod lexicon;
mod prefilter;
mod span;
mod span_classifier;
mod syntax;
mod tokens;
mod training;
mod vocabulary;

use std::cell::RefCell;

use bartizan_request::Field;

pub use breakout::breakout;
use ensemble::Ensemble;
use evidence::{FieldContext, Purpose, Window};
use prefilter::Prefilter;
use span::Span;
use span_classifier::Workspace;
use syntax::SyntaxClassifier;
use tokens::Tokens;
pub use training::{Grammar, TrainError, TrainOptions, Variation};
use vocabulary::Vocabulary;

use crate::Hit;

/// A prefilter and the span classifiers behind it.
pub struct Cascade {
    vocabulary: Vocabulary,
    prefilter: Prefilter,
    ensemble: Ensemble,
    /// Version 1 files have none.
    syntax: Option<SyntaxClassifier>,
    /// Whether it has learned which short values are attacks in a field of some [`Purpose`].
    reads_short_values: bool,
}

/// What a request's [`WorkBudget`](bartizan_request::WorkBudget) is charged, in nanoseconds: for
/// each token of a field, for each suspect span, and for the evidence on each token of that span.
const TOKEN_COST: usize = 20;
const SPAN_COST: usize = 1_000;
const SPAN_TOKEN_COST: usize = 200;
const PARSED_BYTE_COST: usize = 20;

thread_local! {
    static SCRATCH: RefCell<(Tokens, Workspace)> = RefCell::default();
}

impl Cascade {
    /// The words that it tells apart. Any other is only a shape to it.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.vocabulary.words.iter().map(|(word, _)| word.as_str())
    }

    /// Reports each span of `field` that passes the prefilter and scores `floor` or more.
    pub fn examine(&self, field: &Field<'_>, floor: f32, report: &mut dyn FnMut(Hit)) {
        let has_purpose = self.reads_short_values && Purpose::of_short_value(field).is_some();
        if !has_purpose && is_inert(field.text) {
            return;
        }
        let mut report = |class, odds: f32, span| {
            let score = 1.0 / (1.0 + (-odds).exp());
            if score >= floor {
                report(Hit { class, score, span });
            }
        };
        SCRATCH.with_borrow_mut(|(tokens, workspace)| {
            tokens.read(field.text, &self.vocabulary);
            field.charge(tokens.list.len() * TOKEN_COST);
            let mut is_suspect = false;
            self.prefilter.windows(&tokens.list, prefilter::THRESHOLD, has_purpose, |suspect| {
                is_suspect = true;
                if !field.charge(SPAN_COST + suspect.len() * SPAN_TOKEN_COST) {
                    return;
                }
                let window = Window { text: field.text, tokens: &tokens.list[suspect] };
                let span = Span::new(window, &FieldContext::of(field), &self.vocabulary);
                let Some((class, odds)) = self.ensemble.classify_for(field, &span, workspace)
                else {
                    return;
                };
                report(class, odds - self.ensemble.logit_bias, window.bytes());
            });
            let Some(classifier) = &self.syntax else { return };
            if is_suspect && let Some(class) = fixed_rules::broken_by(field, &self.vocabulary) {
                report(class, fixed_rules::ODDS, 0..field.text.len());
            }
            let (value, mut found) =
                (Window { text: field.text, tokens: &tokens.list }, Vec::new());
            field.charge(syntax::read(value, &self.vocabulary, &mut found) * PARSED_BYTE_COST);
            if let Some((worst, odds)) = classifier.worst(&found) {
                report(worst.signature.kind.class(), odds, worst.bytes.clone());
            }
        });
    }
}

/// A lone word, number or file name means nothing to any interpreter. A class name, with its
/// several dots, can.
fn is_inert(text: &[u8]) -> bool {
    /// A dot counts 1, and what no word or number holds counts more than all dots could.
    const WEIGHTS: [u8; 256] = {
        let (mut weights, mut byte) = ([0; 256], 0);
        while byte < weights.len() {
            weights[byte] = match byte as u8 {
                b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'-' | b'_' => 0,
                b'.' => 1,
                _ => u8::MAX,
            };
            byte += 1;
        }
        weights
    };
    let weight = || text.iter().map(|&byte| usize::from(WEIGHTS[usize::from(byte)])).sum::<usize>();
    match text {
        [] => true,
        _ if text.len() > LONGEST_INERT => false,
        [b'0'..=b'9', ..] => weight() <= LONGEST_INERT,
        [first, ..] => first.is_ascii_alphabetic() && weight() < 2,
    }
}

/// The prefilter is quicker than [`is_inert`] on anything longer.
const LONGEST_INERT: usize = 48;
