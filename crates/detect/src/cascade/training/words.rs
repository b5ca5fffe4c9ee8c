use std::collections::{BTreeMap, HashMap, HashSet};

use super::material::Material;
use crate::cascade::lexicon::{self, ROLE_NAMES, Roles};
use crate::cascade::vocabulary::Vocabulary;

const LEARNED_WORDS: usize = 1200;

/// The lexicon, and the words that most benign texts hold. Words from attack rows are left out:
/// their most common ones are the marks of a scanner or an author.
pub(super) fn vocabulary(material: &Material<'_>) -> Vocabulary {
    let mut known = BTreeMap::<String, Roles>::new();
    for (index, role) in ROLE_NAMES.iter().enumerate() {
        for word in lexicon::words(role) {
            let roles = known.entry(word.to_owned()).or_default();
            *roles = roles.with(Roles::only(index));
        }
    }
    for number in ["0", "1"] {
        known.entry(number.to_owned()).or_default();
    }

    let mut counts = HashMap::<String, usize>::new();
    let in_fields =
        material.benign.iter().step_by(7).filter_map(|(text, _)| str::from_utf8(&text.bytes).ok());
    for text in in_fields.chain(material.sentences.iter().copied()) {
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
    let learned = common.into_iter().take(LEARNED_WORDS).map(|(word, _)| (word, Roles::default()));
    Vocabulary::new(known.into_iter().chain(learned).collect())
}
