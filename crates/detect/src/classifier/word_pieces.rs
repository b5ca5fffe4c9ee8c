//! BERT's WordPiece, which cuts a word into the longest pieces that its vocabulary holds.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, json};
use tokenizers::{EncodeOptions, Tokenizer};

/// The piece that stands for a word which cannot be cut.
pub(super) const UNKNOWN_PIECE: &str = "[UNK]";

/// A vocabulary of pieces. It is stored as their list, in the order of their ids.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub(super) struct WordPieces {
    pub pieces: Vec<String>,
    tokenizer: Arc<Tokenizer>,
}

impl WordPieces {
    /// Reports the id of each piece of one word, which holds no ASCII capitals.
    pub fn cut(&self, word: &[u8], mut report: impl FnMut(u16)) {
        let word = String::from_utf8_lossy(word).to_lowercase();
        // Its one error is a vocabulary without the unknown piece, which `try_from` refuses.
        let encodings = self.tokenizer.encode(word, &EncodeOptions::default()).wait();
        encodings.iter().flatten().flat_map(|word| word.ids()).for_each(|&id| report(id as u16));
    }
}

impl TryFrom<Vec<String>> for WordPieces {
    type Error = tokenizers::Error;

    fn try_from(pieces: Vec<String>) -> Result<Self, Self::Error> {
        let ids = Map::from_iter(pieces.iter().cloned().zip((0_u32..).map(Into::into)));
        if !ids.contains_key(UNKNOWN_PIECE) {
            return Err(tokenizers::models::wordpiece::Error::MissingUnkToken.into());
        }
        let model = json!({
            "type": "WordPiece",
            "unk_token": UNKNOWN_PIECE,
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": ids,
        });
        let file = json!({ "version": "2.0", "added_tokens": [], "model": model });
        Ok(Self { pieces, tokenizer: tokenizers::from_str(&file.to_string())?.into() })
    }
}

impl From<WordPieces> for Vec<String> {
    fn from(vocabulary: WordPieces) -> Self {
        vocabulary.pieces
    }
}

impl fmt::Debug for WordPieces {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} word pieces", self.pieces.len())
    }
}
