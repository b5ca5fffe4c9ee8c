use std::borrow::Cow;
use std::ops::Range;

use ahash::HashMap;
use porter_stemmers_rs::{Algorithm, Stemmer};
use serde::{Deserialize, Serialize};

use super::word_pieces::WordPieces;

/// Opens every sequence, so that none is empty and a network can tell where a text starts.
pub const START: u16 = 0;
pub(super) const UNKNOWN: u16 = 1;
/// Ids for unknown words by their shape: numbers, words with letters outside ASCII, and then by first letters.
const SHAPES: u16 = 512;

/// How text becomes tokens. All ignore ASCII letter case and spaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tokens {
    /// Porter stems of words, and nothing else.
    Stems,
    /// Words, and each punctuation mark or control character.
    Words,
    /// As `Words`, but a rare word is known by its shape, so that `onpointerup` resembles `onload`.
    Shapes,
    /// As `Words`, but each word is cut into the pieces that a pretrained BERT knows.
    Pieces,
}

/// Turns text into token ids, with a vocabulary learned from the training rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Tokeniser {
    stored: Stored,
    ids: HashMap<Box<[u8]>, u16>,
    /// Most tokens are one byte long, and need no hashing.
    byte_ids: Vec<u16>,
    /// The known stems that are their own stem. Most words are, and stemming is slow.
    whole_stems: HashMap<Box<[u8]>, u16>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Stored {
    tokens: Tokens,
    /// Commonest first.
    vocabulary: Vec<String>,
    /// If there are pieces, the ids are theirs, and `vocabulary` only says which words training showed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pieces: Option<WordPieces>,
}

impl Tokeniser {
    /// Keeps the commonest tokens of `texts`, so that there are at most `size` ids.
    pub fn learn<'a>(tokens: Tokens, size: u16, texts: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut counts: HashMap<Vec<u8>, usize> = HashMap::default();
        for text in texts {
            each_word(tokens, text, |word, _| {
                let token = tokens.of(word);
                match counts.get_mut(&*token) {
                    Some(count) => *count += 1,
                    None => drop(counts.insert(token.into_owned(), 1)),
                }
            });
        }
        // Shapes are learnt from the rare words that are left out.
        let kept = counts.into_iter().filter(|(token, count)| {
            matches!(tokens, Tokens::Stems | Tokens::Words) || *count > 2 || token.len() == 1
        });
        let mut ranked: Vec<_> = kept
            .filter_map(|(token, count)| Some((String::from_utf8(token).ok()?, count)))
            .collect();
        ranked.sort_unstable_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        ranked.truncate(usize::from(size.saturating_sub(tokens.first_word())));
        let vocabulary = ranked.into_iter().map(|(token, _)| token).collect();
        Stored { tokens, vocabulary, pieces: None }.into()
    }

    /// Takes its ids from a pretrained model's `pieces`.
    pub(super) fn with_pieces(self, pieces: WordPieces) -> Self {
        Stored { pieces: Some(pieces), ..self.stored }.into()
    }

    /// The number of ids.
    pub fn size(&self) -> usize {
        let (first, words) = self.stored.numbered();
        usize::from(first) + words.len()
    }

    /// How it cuts text into tokens.
    pub fn tokens(&self) -> Tokens {
        self.stored.tokens
    }

    /// The tokens that it learned from the training rows, commonest first.
    pub fn vocabulary(&self) -> &[String] {
        &self.stored.vocabulary
    }

    /// The ids of the tokens of `text`.
    pub fn ids(&self, text: &[u8]) -> Vec<u16> {
        let mut ids = Vec::with_capacity(text.len() / 2);
        self.read(text, |id, _| ids.push(id));
        ids
    }

    /// Reports each token's id and where it is in `text`.
    pub fn read(&self, text: &[u8], mut report: impl FnMut(u16, Range<usize>)) {
        let tokens = self.stored.tokens;
        each_word(tokens, text, |word, span| match word {
            [byte] => report(self.byte_ids[usize::from(*byte)], span),
            _ if let Some(&id) = self.whole_stems.get(word) => report(id, span),
            _ => {
                let token = tokens.of(word);
                match (self.ids.get(&*token), &self.stored.pieces) {
                    (Some(&id), _) => report(id, span),
                    (None, Some(pieces)) => pieces.cut(&token, |id| report(id, span.clone())),
                    (None, None) => report(tokens.unknown(&token), span),
                }
            }
        });
    }
}

impl Stored {
    /// The tokens that have ids of their own, and the first of those ids.
    fn numbered(&self) -> (u16, &[String]) {
        match &self.pieces {
            Some(vocabulary) => (START, &vocabulary.pieces),
            None => (self.tokens.first_word(), &self.vocabulary),
        }
    }
}

impl From<Stored> for Tokeniser {
    fn from(stored: Stored) -> Self {
        let (first, words) = stored.numbered();
        let ids: HashMap<Box<[u8]>, u16> =
            words.iter().map(|word| word.as_bytes().into()).zip(first..u16::MAX).collect();
        let byte_id =
            |byte| ids.get(&[byte][..]).copied().unwrap_or_else(|| stored.tokens.unknown(&[byte]));
        let is_whole =
            |stem: &[u8]| stored.tokens == Tokens::Stems && stored.tokens.of(stem) == stem;
        let whole_stems = ids.iter().filter(|(stem, _)| is_whole(stem));
        let whole_stems = whole_stems.map(|(stem, &id)| (stem.clone(), id)).collect();
        Self { byte_ids: (0..=u8::MAX).map(byte_id).collect(), whole_stems, ids, stored }
    }
}

impl From<Tokeniser> for Stored {
    fn from(tokeniser: Tokeniser) -> Self {
        tokeniser.stored
    }
}

impl Tokens {
    fn first_word(self) -> u16 {
        UNKNOWN + if self == Self::Shapes { SHAPES } else { 1 }
    }

    fn of(self, word: &[u8]) -> Cow<'_, [u8]> {
        // No suffix ends in a digit.
        if self != Self::Stems
            || word.len() <= 2
            || word.last().is_some_and(u8::is_ascii_digit) && word.is_ascii()
        {
            return word.into();
        }
        let word = String::from_utf8_lossy(word);
        Stemmer::create(Algorithm::Porter).stem(&word).into_owned().into_bytes().into()
    }

    fn unknown(self, token: &[u8]) -> u16 {
        let shape = match *token {
            _ if self != Self::Shapes => 0,
            _ if token.iter().all(u8::is_ascii_digit) => 1,
            _ if !token.is_ascii() => 2,
            [first, second, ..] if token.iter().any(u8::is_ascii_digit) => {
                3 + u16::from([first, second] == *b"0x")
            }
            [first, second, ..] => 5 + (u16::from(first) * 27 + u16::from(second)) % (SHAPES - 5),
            _ => 0,
        };
        UNKNOWN + shape
    }
}

/// In lower case, and not yet stemmed.
fn each_word(tokens: Tokens, text: &[u8], mut report: impl FnMut(&[u8], Range<usize>)) {
    let in_word = |byte: u8| {
        byte.is_ascii_alphanumeric()
            || !byte.is_ascii()
            || (byte == b'_' && matches!(tokens, Tokens::Words | Tokens::Shapes))
    };
    let lower = text.to_ascii_lowercase();
    let mut start = 0;
    for token in lower.chunk_by(|&a, &b| in_word(a) && in_word(b)) {
        let span = start..start + token.len();
        start = span.end;
        match tokens {
            Tokens::Stems if !in_word(token[0]) => {}
            _ if token == b" " => {}
            _ => report(token, span),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(tokens: Tokens, text: &str) -> String {
        let mut found = Vec::new();
        each_word(tokens, text.as_bytes(), |word, _| {
            found.push(String::from_utf8_lossy(&tokens.of(word)).into_owned())
        });
        found.join(" ")
    }

    #[test]
    fn stems_lose_punctuation_and_words_keep_it() {
        assert_eq!(
            split(Tokens::Stems, "' Selecting ponies FROM(sys_objects)--"),
            "select poni from sy object"
        );
        assert_eq!(
            split(Tokens::Words, "/sτring?A_b=1'  --\r\n"),
            "/ sτring ? a_b = 1 ' - - \r \n"
        );
    }

    #[test]
    fn a_word_that_spells_another_words_stem_is_still_stemmed() {
        // "agreed" gives "agre", which gives "agr".
        let tokeniser = Tokeniser::learn(Tokens::Stems, 9, [&b"agreed cat"[..]].into_iter());
        assert_eq!(tokeniser.ids(b"agreed agre cat cats"), [2, UNKNOWN, 3, 3]);
    }

    #[test]
    fn unknown_words_share_an_id_with_words_of_their_shape() {
        let tokeniser =
            Tokeniser::learn(Tokens::Shapes, 600, [&b"alert alert alert onload"[..]].into_iter());
        let [alert, onload, onfocus, other, number, another] =
            tokeniser.ids(b"alert onload onFocus hello 12 9876")[..]
        else {
            panic!("not six tokens");
        };
        assert_eq!(usize::from(alert), tokeniser.size() - 1);
        assert!(onload == onfocus && onload != other && number == another);
    }
}
