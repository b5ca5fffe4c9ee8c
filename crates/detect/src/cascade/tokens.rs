//! Cuts text into words and punctuation. A word of any length, and any stretch of spaces, is one
//! step, so neither can pad an attack apart.

use std::ops::Range;

use super::vocabulary::{Shape, Spelling, Vocabulary};

#[derive(Clone, Copy, Debug)]
pub(super) struct Token {
    pub start: u32,
    pub end: u32,
    pub id: u16,
    /// The number that it would have if no word were known.
    pub shape: u8,
    /// Coarser than `id`: a role, a shape or a character.
    pub kind: u8,
}

impl Token {
    pub fn bytes(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn is_word(self) -> bool {
        self.shape > Shape::NonAscii as u8
    }

    pub fn is_shape(self, shape: Shape) -> bool {
        self.shape == shape as u8
    }

    fn of_shape(shape: u8, bytes: Range<usize>) -> Self {
        Self {
            start: bytes.start as u32,
            end: bytes.end as u32,
            id: shape.into(),
            shape,
            kind: shape,
        }
    }
}

pub(super) const LINE_BREAK: u8 = 30;
pub(super) const CONTROL: u8 = 31;

/// More of the same punctuation in a row says nothing new.
const LONGEST_REPEAT: usize = 4;

/// The tokens of one text, between a start and an end token, in memory that is reused.
#[derive(Default)]
pub(super) struct Tokens {
    pub list: Vec<Token>,
    blocks: Vec<Block>,
}

/// A bit for each of 64 bytes.
#[derive(Clone, Copy)]
struct Block {
    word: u64,
    non_ascii: u64,
    space: u64,
}

impl Tokens {
    pub fn read(&mut self, text: &[u8], vocabulary: &Vocabulary) {
        self.list.clear();
        self.blocks.clear();
        pulp::Arch::new().dispatch(Cut { tokens: self, text, vocabulary });
    }

    #[inline(always)]
    fn cut(&mut self, text: &[u8], vocabulary: &Vocabulary) {
        let (whole, rest) = text.as_chunks();
        let mut last = [b' '; 64];
        last[..rest.len()].copy_from_slice(rest);
        for bytes in whole.iter().chain([&last]) {
            self.blocks.push(Block::of(bytes));
        }

        self.list.push(Token::of_shape(Shape::Start as u8, 0..0));
        let mut before = Block { word: 0, non_ascii: 0, space: 0 };
        let (mut last_kind, mut repeats) = (0, 0);
        for (index, &block) in self.blocks.iter().enumerate() {
            let continues = |now: u64, before: u64| now & (now << 1 | before >> 63);
            let mut starts = !(block.space
                | continues(block.word, before.word)
                | continues(block.non_ascii, before.non_ascii));
            while starts != 0 {
                let bit = starts.trailing_zeros() as usize;
                starts &= starts - 1;
                let start = index * 64 + bit;
                let token = if block.word >> bit & 1 != 0 {
                    word(text, start..run_end(&self.blocks, start, |block| block.word), vocabulary)
                } else if block.non_ascii >> bit & 1 != 0 {
                    Token::of_shape(
                        Shape::NonAscii as u8,
                        start..run_end(&self.blocks, start, |block| block.non_ascii),
                    )
                } else {
                    punctuation(text[start], start)
                };
                repeats = if token.kind == last_kind && !token.is_word() { repeats + 1 } else { 0 };
                last_kind = token.kind;
                if repeats < LONGEST_REPEAT {
                    self.list.push(token);
                }
            }
            before = block;
        }
        self.list.push(Token::of_shape(Shape::End as u8, text.len()..text.len()));
    }
}

/// Compiles [`Tokens::cut`] once for each instruction set.
struct Cut<'a> {
    tokens: &'a mut Tokens,
    text: &'a [u8],
    vocabulary: &'a Vocabulary,
}

impl pulp::WithSimd for Cut<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, _: S) {
        self.tokens.cut(self.text, self.vocabulary);
    }
}

impl Block {
    #[inline(always)]
    fn of(bytes: &[u8; 64]) -> Self {
        let mut classes = [0_u8; 64];
        for (class, &byte) in classes.iter_mut().zip(bytes) {
            let word = ((byte | 0x20).wrapping_sub(b'a') < 26)
                | (byte.wrapping_sub(b'0') < 10)
                | (byte == b'_');
            let space = (byte == b' ') | (byte == b'\t') | (byte == 0x0b) | (byte == 0x0c);
            *class = u8::from(word) | u8::from(space) << 1 | byte & 0x80;
        }
        let mut block = Self { word: 0, non_ascii: 0, space: 0 };
        for (index, &eight) in classes.as_chunks().0.iter().enumerate() {
            // The product gathers the lowest bit of eight bytes into its top byte.
            let gather = |bit: u32| {
                let bits = u64::from_le_bytes(eight) >> bit & 0x0101_0101_0101_0101;
                bits.wrapping_mul(0x0102_0408_1020_4080) >> 56 << (8 * index)
            };
            block.word |= gather(0);
            block.space |= gather(1);
            block.non_ascii |= gather(7);
        }
        block
    }
}

/// The last block ends in a space, so every run ends.
#[inline(always)]
fn run_end(blocks: &[Block], mut at: usize, members: impl Fn(&Block) -> u64) -> usize {
    loop {
        let length = (members(&blocks[at / 64]) >> (at % 64)).trailing_ones() as usize;
        at += length;
        if length == 0 || !at.is_multiple_of(64) {
            return at;
        }
    }
}

/// Known words are numbered above the shapes, and roles below them, which spares two branches.
#[inline(always)]
fn word(text: &[u8], bytes: Range<usize>, vocabulary: &Vocabulary) -> Token {
    let spelling = Spelling::of(text, bytes.start, bytes.end);
    let token = Token::of_shape(spelling.shape() as u8, bytes);
    let id = vocabulary.find(spelling).unwrap_or(0).max(token.id);
    Token { id, kind: vocabulary.kind(id).unwrap_or(u8::MAX).min(token.shape), ..token }
}

#[inline(always)]
fn punctuation(byte: u8, at: usize) -> Token {
    let (shape, kind) = match byte {
        b'\r' | b'\n' => (byte, LINE_BREAK),
        0 => (0, CONTROL),
        1..0x20 | 0x7f => (1, CONTROL),
        _ => (byte, byte),
    };
    Token { kind, ..Token::of_shape(shape, at..at + 1) }
}

#[cfg(test)]
mod tests {
    use bartizan_ml::Rng;

    use super::*;
    use crate::cascade::Cascade;

    fn cut(text: &[u8], vocabulary: &Vocabulary) -> Vec<Token> {
        let mut tokens = Tokens::default();
        tokens.read(text, vocabulary);
        tokens.list[1..tokens.list.len() - 1].to_vec()
    }

    #[test]
    fn every_known_word_is_found_in_any_case_and_at_any_place() {
        let (vocabulary, mut rng) = (Cascade::embedded().vocabulary, Rng::with_seed(1));
        for (word, _) in &vocabulary.words {
            let alone = cut(word.as_bytes(), &vocabulary)[0];
            assert_ne!(alone.id, u16::from(alone.shape), "{word}");
            let gap = " ".repeat(rng.usize(..130));
            let placed = format!("{gap}{}{}", word.to_uppercase(), &"( x"[..rng.usize(..4)]);
            assert_eq!(cut(placed.as_bytes(), &vocabulary)[0].id, alone.id, "{placed}");
        }
    }

    #[test]
    fn words_are_the_runs_of_letters_and_digits() {
        let (vocabulary, mut rng) = (Vocabulary::new(Vec::new()), Rng::with_seed(1));
        for _ in 0..500 {
            let mut byte = || if rng.u8(..6) == 0 { rng.u8(..) } else { rng.alphanumeric() as u8 };
            let text: Vec<_> = (0..200).map(|_| byte()).collect();
            let runs = text.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_');
            let words = cut(&text, &vocabulary).into_iter().filter(|token| token.is_word());
            assert!(words.map(|word| &text[word.bytes()]).eq(runs.filter(|run| !run.is_empty())));
        }
    }
}
