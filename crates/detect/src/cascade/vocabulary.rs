//! Gives each token a number: its ASCII code, the shape of an unknown word, or a known word's own.

use super::lexicon::{ROLE_NAMES, Roles};

/// What is left of a word that the model does not know.
#[derive(Clone, Copy)]
pub(super) enum Shape {
    Start = 128,
    End,
    NonAscii,
    Digit,
    ShortNumber,
    LongNumber,
    Hexadecimal,
    Letter,
    ShortWord,
    Word,
    /// Starts with `on`, like an event handler that browsers may add.
    OnWord,
    Mixed,
    Long,
}

pub(super) const FIRST_WORD: u16 = Shape::Long as u16 + 1;
const ID_BITS: u32 = 12;
pub(super) const MAX_WORDS: usize = (1 << ID_BITS) - FIRST_WORD as usize;
const SLOTS: usize = 4 << ID_BITS;

pub(super) struct Vocabulary {
    /// In lower case, in the order of their numbers.
    pub words: Vec<(String, Roles)>,
    roles: Vec<Roles>,
    /// An open hash table: the rest of a word's hash above its number, or 0.
    slots: Box<[u32; SLOTS]>,
}

impl Vocabulary {
    /// Words past [`MAX_WORDS`] are dropped.
    pub fn new(mut words: Vec<(String, Roles)>) -> Self {
        words.truncate(MAX_WORDS);
        let mut roles = vec![Roles::default(); FIRST_WORD.into()];
        let mut slots = Box::new([0; SLOTS]);
        for (word, its_roles) in &words {
            let (mut slot, tag) = Spelling::of(word.as_bytes(), 0, word.len()).hash();
            while slots[slot] != 0 {
                slot = (slot + 1) % SLOTS;
            }
            slots[slot] = tag | roles.len() as u32;
            roles.push(*its_roles);
        }
        Self { words, roles, slots }
    }

    /// How many numbers there are.
    pub fn size(&self) -> usize {
        self.roles.len()
    }

    #[inline]
    pub fn find(&self, word: Spelling) -> Option<u16> {
        let (mut slot, tag) = word.hash();
        loop {
            match self.slots[slot % SLOTS] {
                0 => return None,
                entry if (entry ^ tag) >> ID_BITS == 0 => return Some((entry ^ tag) as u16),
                _ => slot += 1,
            }
        }
    }

    pub fn roles(&self, id: u16) -> Roles {
        self.roles[usize::from(id)]
    }

    /// A known word's most telling role, as a number below 32 that no printable character has.
    #[inline]
    pub fn kind(&self, id: u16) -> Option<u8> {
        const { assert!(ROLE_NAMES.len() <= 30) };
        self.roles(id).indexes().next().map(|index| index as u8)
    }
}

/// A word of letters, digits and underscores, reduced to its length and both ends in lower case.
#[derive(Clone, Copy)]
pub(super) struct Spelling {
    head: u64,
    tail: u64,
    length: usize,
}

impl Spelling {
    #[inline]
    pub fn of(text: &[u8], start: usize, end: usize) -> Self {
        const LOWER: u64 = u64::from_le_bytes([0x20; 8]);
        let load = |at: usize| match text[at..].first_chunk() {
            Some(bytes) => u64::from_le_bytes(*bytes),
            None => text[at..].iter().rev().fold(0, |bytes, &byte| bytes << 8 | u64::from(byte)),
        };
        let length = end - start;
        let unused_bits = 8 * (8 - length.clamp(1, 8));
        let head = (load(start) | LOWER) & u64::MAX >> unused_bits;
        Self { head, tail: if length > 8 { load(end - 8) | LOWER } else { 0 }, length }
    }

    #[inline]
    pub fn shape(self) -> Shape {
        // Letters and the underscore have this bit, and digits do not.
        const LETTER: u64 = u64::from_le_bytes([0x40; 8]);
        let letters = self.head & LETTER;
        let all_letters = letters == LETTER >> (8 * (8 - self.length.clamp(1, 8)));
        match (self.length, &(self.head as u16).to_le_bytes()) {
            (_, b"0x") => Shape::Hexadecimal,
            (28.., _) => Shape::Long,
            (1, _) if letters == 0 => Shape::Digit,
            (..=4, _) if letters == 0 => Shape::ShortNumber,
            _ if letters == 0 => Shape::LongNumber,
            _ if !all_letters => Shape::Mixed,
            (1, _) => Shape::Letter,
            (..=3, _) => Shape::ShortWord,
            (6.., b"on") => Shape::OnWord,
            _ => Shape::Word,
        }
    }

    #[inline]
    fn hash(self) -> (usize, u32) {
        let mixed =
            self.head ^ (self.tail ^ self.length as u64).wrapping_mul(0xc2b2_ae3d_27d4_eb4f);
        let product = u128::from(mixed) * 0x9e37_79b9_7f4a_7c15;
        let hash = (product >> 64) as u64 ^ product as u64;
        ((hash >> 40) as usize % SLOTS, (hash as u32) << ID_BITS)
    }
}
