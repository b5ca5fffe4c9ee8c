//! A window and its evidence as the numbers that the span classifier reads.

use super::evidence::{FACTS, FieldContext, HTML_STATES, MARKS, PARTS, Window};
use super::lexicon::ROLE_NAMES;
use super::vocabulary::Vocabulary;

/// The token, its three most telling roles, its style, its place in HTML, its mark, and the kind of
/// injection that it is part of.
pub(super) const IDS_PER_TOKEN: usize = 8;

const NO_ROLE: usize = ROLE_NAMES.len();
const FIRST_STYLE: usize = NO_ROLE + 1;
const FIRST_HTML_STATE: usize = FIRST_STYLE + 16;
const FIRST_MARK: usize = FIRST_HTML_STATE + HTML_STATES;
const FIRST_PART: usize = FIRST_MARK + MARKS;
pub(super) const FIRST_TOKEN: usize = FIRST_PART + PARTS;

/// The id that most tokens have in each place. The first place has none.
pub(super) const USUAL_IDS: [u16; IDS_PER_TOKEN] = [
    u16::MAX,
    NO_ROLE as u16,
    NO_ROLE as u16,
    NO_ROLE as u16,
    FIRST_STYLE as u16,
    FIRST_HTML_STATE as u16,
    FIRST_MARK as u16,
    FIRST_PART as u16,
];

/// The ids that version 2 of the model format added.
pub(super) const ADDED_IDS: std::ops::Range<usize> = FIRST_PART..FIRST_TOKEN;

#[derive(Clone)]
pub(super) struct Span {
    pub ids: Vec<u16>,
    pub facts: [f32; FACTS],
}

impl Span {
    pub fn new(window: Window<'_>, context: &FieldContext<'_>, vocabulary: &Vocabulary) -> Self {
        let (notes, facts) = window.evidence(context, vocabulary);
        let mut ids = Vec::with_capacity(notes.len() * IDS_PER_TOKEN);
        for (at, (token, note)) in window.tokens.iter().zip(notes).enumerate() {
            let mut roles = note.roles.indexes();
            let mut role = || roles.next().unwrap_or(NO_ROLE);
            let of_token = [
                FIRST_TOKEN + usize::from(token.id),
                role(),
                role(),
                role(),
                FIRST_STYLE + style(window, at),
                FIRST_HTML_STATE + note.html as usize,
                FIRST_MARK + note.mark as usize,
                FIRST_PART + note.part.map_or(0, |kind| kind as usize + 1),
            ];
            ids.extend(of_token.map(|id| id as u16));
        }
        Self { ids, facts }
    }
}

/// Whether a space comes first, the letter case, and whether the word echoes one just before it,
/// as in `1=1` or `'a'='a`.
fn style(window: Window<'_>, at: usize) -> usize {
    let spaced = usize::from(window.is_spaced(at));
    if !window.tokens[at].is_word() {
        return spaced;
    }
    let word = window.spelling(at);
    let inner = &word[1..word.len().min(12)];
    let case = match (
        inner.iter().any(u8::is_ascii_uppercase),
        inner.iter().any(u8::is_ascii_lowercase),
    ) {
        (false, _) => usize::from(word[0].is_ascii_uppercase()),
        (true, false) => 2,
        (true, true) => 3,
    };
    let echoes = (at.saturating_sub(4)..at).any(|before| window.spelling(before) == word);
    spaced | case << 1 | usize::from(echoes) << 3
}
