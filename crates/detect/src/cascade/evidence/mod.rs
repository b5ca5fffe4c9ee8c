//! What small lexers make of a window when they read it as SQL, HTML, a shell command or a
//! location. They decide nothing: their marks and counts are inputs to the span classifier.

mod context;
mod html;
mod location;
mod purpose;
mod shell;
mod sql;

pub(super) use context::FieldContext;
pub(super) use purpose::Purpose;

use super::lexicon::{Role, Roles};
use super::syntax::{self, FEATURES, KINDS};
use super::tokens::{CONTROL, LINE_BREAK, Token};
use super::vocabulary::{Shape, Spelling, Vocabulary};
use crate::Class;

/// The facts that version 2 of the model format added, which follow the others.
pub(super) const ADDED_FACTS: usize = SYNTAX_FACTS + purpose::FACTS;
pub(super) const FACTS: usize =
    sql::FACTS + html::FACTS + shell::FACTS + location::FACTS + context::FACTS + 6 + ADDED_FACTS;
const SYNTAX_FACTS: usize = 2 * FEATURES;
pub(super) const PARTS: usize = KINDS + 1;
pub(super) const HTML_STATES: usize = html::State::RunsScript as usize + 1;
pub(super) const MARKS: usize = Mark::MetadataHost as usize + 1;

/// The order is part of the model format.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Mark {
    #[default]
    None,
    Sql,
    SqlAfterQuote,
    SplitWord,
    Command,
    CommandWithArgument,
    Wildcard,
    InternalHost,
    LoopbackHost,
    DisguisedHost,
    MetadataHost,
}

/// What the lexers note beside one token.
#[derive(Clone, Copy, Default)]
pub(super) struct Note {
    pub roles: Roles,
    pub mark: Mark,
    pub html: html::State,
    /// The kind of injection that it is part of.
    pub part: Option<syntax::Kind>,
}

/// Some tokens of a text.
#[derive(Clone, Copy)]
pub(super) struct Window<'a> {
    pub text: &'a [u8],
    pub tokens: &'a [Token],
}

impl<'a> Window<'a> {
    pub fn evidence(
        self,
        context: &FieldContext<'_>,
        vocabulary: &Vocabulary,
    ) -> (Vec<Note>, [f32; FACTS]) {
        let note = |token: &Token| Note { roles: vocabulary.roles(token.id), ..Note::default() };
        let mut notes: Vec<_> = self.tokens.iter().map(note).collect();
        let has_split_word = self.join_split_words(&mut notes, vocabulary);
        let syntax_facts = self.syntax(&mut notes, vocabulary);
        let mut facts = [0.0; FACTS];
        let found = (sql::read(self, &mut notes).into_iter())
            .chain(html::read(self, &mut notes))
            .chain(shell::read(self, &mut notes))
            .chain(location::read(self, context.site_hosts, &mut notes))
            .chain(context.facts())
            .chain(self.proportions(&notes))
            .chain([f32::from(has_split_word)])
            .chain(syntax_facts)
            .chain(purpose::facts(context.purpose));
        facts.iter_mut().zip(found).for_each(|(fact, value)| *fact = value);
        (notes, facts)
    }

    pub fn bytes(self) -> std::ops::Range<usize> {
        self.tokens[0].bytes().start..self.tokens[self.tokens.len() - 1].bytes().end
    }

    /// The character of a punctuation token. Any other token, or none, gives a byte past ASCII.
    pub fn char(self, at: usize) -> u8 {
        self.tokens.get(at).map_or(Shape::End as u8, |token| token.shape)
    }

    pub fn spelling(self, at: usize) -> &'a [u8] {
        self.tokens.get(at).map_or(b"", |token| &self.text[token.bytes()])
    }

    pub fn is_spaced(self, at: usize) -> bool {
        at > 0 && self.tokens.get(at).is_some_and(|token| token.start > self.tokens[at - 1].end)
    }

    fn is(self, at: usize, word: &str) -> bool {
        self.spelling(at).eq_ignore_ascii_case(word.as_bytes())
    }

    fn is_word(self, at: usize) -> bool {
        self.tokens.get(at).is_some_and(|token| token.is_word())
    }

    fn is_blank(self, at: usize) -> bool {
        self.tokens.get(at).is_some_and(|token| matches!(token.kind, LINE_BREAK | CONTROL))
    }

    fn starts_the_text(self) -> bool {
        self.char(0) == Shape::Start as u8
    }

    fn ends_the_text(self, at: usize) -> bool {
        self.tokens.get(at).is_some_and(|token| token.is_shape(Shape::End))
    }

    /// The features of the commands, and then of the SQL, that would run. Only a whole value parses.
    fn syntax(self, notes: &mut [Note], vocabulary: &Vocabulary) -> [f32; SYNTAX_FACTS] {
        let (mut facts, mut found) = ([0.0; SYNTAX_FACTS], Vec::new());
        if self.starts_the_text() && self.ends_the_text(notes.len() - 1) {
            syntax::read(self, vocabulary, &mut found);
        }
        for syntax::Injection { signature, bytes } in found {
            let first = if signature.kind.class() == Class::Cmdi { 0 } else { FEATURES };
            signature.features().for_each(|at| facts[first + at] = 1.0);
            for (token, note) in self.tokens.iter().zip(&mut *notes) {
                if bytes.contains(&token.bytes().start) {
                    note.part.get_or_insert(signature.kind);
                }
            }
        }
        facts
    }

    /// `c'a't`, `'al'+'ert'` and `java\nscript` get the roles of the word that they spell.
    fn join_split_words(self, notes: &mut [Note], vocabulary: &Vocabulary) -> bool {
        use Role::{
            ActiveTag, Command, Exec, Gadget, RareCommand, ScriptScheme, ScriptSink, SecretFile,
            SqlProbe, SqlStatement,
        };
        const WORTH_HIDING: &[Role] = &[
            ActiveTag,
            Command,
            Exec,
            Gadget,
            RareCommand,
            ScriptScheme,
            ScriptSink,
            SecretFile,
            SqlProbe,
            SqlStatement,
        ];
        let mut found = false;
        for first in (0..notes.len()).filter(|&at| self.is_word(at)) {
            let (mut joined, mut length) = ([0; 16], 0);
            let mut quoted = false;
            for at in first..notes.len() {
                let (piece, spaced) = (self.spelling(at), at > first && self.is_spaced(at));
                if !self.is_word(at) {
                    quoted |= b"'\"`".contains(&self.char(at));
                    let glue = b"'\"`\\^$@[]*%/".contains(&self.char(at)) || self.is_blank(at);
                    if (glue && !spaced) || (quoted && b"'\"`+.,~|".contains(&self.char(at))) {
                        continue;
                    }
                    break;
                }
                let Some(room) = joined.get_mut(length..length + piece.len()) else { break };
                if spaced && !matches!(self.text[self.tokens[at].start as usize - 1], b'\t') {
                    break;
                }
                room.copy_from_slice(piece);
                length += piece.len();
                let word = vocabulary.find(Spelling::of(&joined, 0, length)).filter(|_| at > first);
                let roles = word.map(|id| vocabulary.roles(id)).unwrap_or_default();
                if roles.has_any(WORTH_HIDING) {
                    notes[first].roles = notes[first].roles.with(roles);
                    notes[first..=at].iter_mut().for_each(|note| note.mark = Mark::SplitWord);
                    found = true;
                }
            }
        }
        found
    }

    /// Proportions, which a convolution cannot count.
    fn proportions(self, notes: &[Note]) -> [f32; 5] {
        let share = |counts: &dyn Fn(usize) -> bool| {
            (0..notes.len()).filter(|&at| counts(at)).count() as f32 * 2.0 / notes.len() as f32
        };
        [
            share(&|at| notes[at].roles.has(Role::Prose)),
            share(&|at| self.is_word(at) && self.is_word(at + 1)),
            share(&|at| {
                self.tokens[at].is_shape(Shape::NonAscii) || self.tokens[at].kind == CONTROL
            }),
            share(&|at| self.is_spaced(at)),
            notes.len() as f32 / 32.0,
        ]
    }
}
