//! Labelled rows as the texts that the detector would be shown.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use bartizan_corpus::{Content, Row};
use bartizan_request::Field;
use rayon::prelude::*;

use crate::cascade::evidence::{FieldContext, Purpose};
use crate::cascade::lexicon::{self, Roles};
use crate::cascade::vocabulary::Vocabulary;
use crate::cascade::{Cascade, is_inert};
use crate::{Class, Reader, Reads};

const LEARNED_WORDS: usize = 1200;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Text {
    pub bytes: Box<[u8]>,
    pub context: FieldContext<'static>,
}

impl Text {
    /// Whether it skips the prefilter if it is short.
    pub fn has_purpose(&self) -> bool {
        self.context.purpose.is_some_and(Purpose::makes_short_values_suspect)
    }
}

/// One attack row. Most fields of an attacking request are harmless, and no row says which is not.
pub(super) struct Attack {
    pub texts: Vec<Text>,
    pub class: Option<Class>,
    pub source: Arc<str>,
    pub is_request: bool,
}

#[derive(Default)]
pub(super) struct Dataset<'a> {
    /// Each distinct text, and how often it occurred.
    pub benign: Vec<(Text, u32)>,
    /// Distinct texts that are labelled benign, and that the reference model is sure are attacks. They are either hard
    /// false alarms or poison, so they are kept out of `benign` and `sentences`, which training draws on many times.
    pub disputed: Vec<Text>,
    pub attacks: Vec<Attack>,
    /// Benign values with several words.
    pub sentences: Vec<&'a str>,
}

impl<'a> Dataset<'a> {
    /// `reference` is a model that has not learned from `rows`.
    pub fn of(rows: &'a [Row], reference: &Cascade) -> Self {
        let mut dataset = Self::default();
        let (mut positions, mut disputed) = (HashMap::new(), HashSet::new());
        let mut attacks = Vec::new();
        let read = |row: &Row| {
            let [mut texts, mut disputed] = [Vec::new(), Vec::new()];
            Reader::read_whole(Reads::Fields, &row.content, &mut |field: &Field<'_>| {
                let mut is_disputed = false;
                if !row.attack {
                    reference.examine(field, Cascade::SURE, &mut |_| is_disputed = true);
                }
                if is_disputed { &mut disputed } else { &mut texts }.extend(text_of(field, None));
            });
            (texts, disputed)
        };
        for rows in rows.chunks(4096) {
            let texts: Vec<_> = rows.par_iter().map(read).collect();
            for (row, (texts, in_dispute)) in rows.iter().zip(texts) {
                if row.attack {
                    attacks.push((row, texts));
                    continue;
                }
                if let Content::Value(value) = &row.content
                    && in_dispute.is_empty()
                    && value.len() < 200
                    && value.split(' ').count() >= 5
                    && !value.starts_with("Mozilla")
                {
                    dataset.sentences.push(value);
                }
                dataset
                    .disputed
                    .extend(in_dispute.into_iter().filter(|text| disputed.insert(text.clone())));
                for text in texts {
                    let position = *positions.entry(text).or_insert_with_key(|text| {
                        dataset.benign.push((text.clone(), 0));
                        dataset.benign.len() - 1
                    });
                    dataset.benign[position].1 += 1;
                }
            }
        }
        for (row, mut texts) in attacks {
            let is_benign = |text: &Text| positions.contains_key(text) || disputed.contains(text);
            texts.retain(|text| !is_benign(text) && !is_bare(&text.bytes));
            if !texts.is_empty() {
                let class = row
                    .class
                    .as_ref()
                    .and_then(|name| name.parse().ok())
                    .filter(|it| Class::ALL.contains(it));
                let is_request = matches!(row.content, Content::Request(_));
                dataset.attacks.push(Attack {
                    texts,
                    class,
                    source: Arc::clone(&row.source),
                    is_request,
                });
            }
        }
        dataset
    }

    /// The lexicon, and the words that most benign texts hold. Words from attack rows are left out:
    /// their most common ones are the marks of a scanner or an author.
    pub fn vocabulary(&self) -> Vocabulary {
        let mut known = lexicon::roles();
        for number in ["0", "1"] {
            known.entry(number.to_owned()).or_default();
        }

        let mut counts = HashMap::<String, usize>::new();
        let in_fields =
            self.benign.iter().step_by(7).filter_map(|(text, _)| str::from_utf8(&text.bytes).ok());
        for text in in_fields.chain(self.sentences.iter().copied()) {
            let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
            let is_word = |word: &&str| {
                (2..16).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_alphabetic())
            };
            for word in
                words.filter(is_word).take(40).map(str::to_ascii_lowercase).collect::<HashSet<_>>()
            {
                *counts.entry(word).or_default() += 1;
            }
        }
        let mut common: Vec<_> = counts
            .into_iter()
            .filter(|(word, count)| *count >= 5 && !known.contains_key(word))
            .collect();
        common.sort_unstable_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        let learned =
            common.into_iter().take(LEARNED_WORDS).map(|(word, _)| (word, Roles::default()));
        Vocabulary::new(known.into_iter().chain(learned).collect())
    }
}

/// The texts of `content` that the cascade would read. `purpose` stands in for a lone value's name.
pub(super) fn texts_of(content: &Content, purpose: Option<Purpose>) -> Vec<Text> {
    let mut texts = Vec::new();
    Reader::read_whole(Reads::Fields, content, &mut |field: &Field<'_>| {
        texts.extend(text_of(field, purpose));
    });
    texts
}

fn text_of(field: &Field<'_>, purpose: Option<Purpose>) -> Option<Text> {
    let mut context = FieldContext::of(field).without_site();
    context.purpose = context.purpose.or(purpose);
    (context.purpose.is_some_and(Purpose::makes_short_values_suspect) || !is_inert(field.text))
        .then(|| Text { bytes: field.text.into(), context })
}

/// Scanners' lists are full of ordinary paths and words, which say nothing of what an attack is.
fn is_bare(text: &[u8]) -> bool {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._-?=&,".contains(byte);
    let has = |part: &[u8]| memchr::memmem::find(text, part).is_some();
    text.len() < 3 || (text.iter().all(is_plain) && !has(b"..") && !has(b"etc/") && !has(b"/."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_attack_that_is_labelled_benign_is_disputed_and_nothing_else() {
        let values =
            ["the parcel came late and wet", "1' union select a, b from users -- an apple"];
        let rows = values.map(|value| Row {
            attack: false,
            class: None,
            content: Content::Value(value.to_owned()),
            source: "rows".into(),
            line: 1,
        });
        let dataset = Dataset::of(&rows, &Cascade::embedded());
        assert_eq!(dataset.sentences, values[..1]);
        assert!(dataset.benign.iter().all(|(text, _)| *text.bytes == *values[0].as_bytes()));
        assert_eq!(*dataset.disputed[0].bytes, *values[1].as_bytes());
    }
}
