//! Takes out of a live request what a stored sample must not give away.

use std::sync::LazyLock;

use bartizan_event::mask;

use crate::observation::{MASKED, Observation, short_key};
use crate::read::shape::{DIGIT, LETTER, NON_ASCII, Shape, marks};

/// A number of this many characters may be a postcode, a one-time code or an account.
const PERSONAL_NUMBER: u16 = 5;
/// How many parameters' names are remembered.
const MOST_NAMES: usize = 4096;

/// Never stored, so that no guess can be tested against a fingerprint that was made with it.
static KEY: LazyLock<ahash::RandomState> = LazyLock::new(ahash::RandomState::new);

/// Hides in an observation what an event would mask.
#[derive(Clone, Debug, Default)]
pub(crate) struct Redactor {
    /// By key. Reading a name is slow, and most requests repeat the same few.
    names: ahash::HashMap<u64, Name>,
}

#[derive(Clone, Debug)]
struct Name {
    is_password: bool,
    is_secret: bool,
    /// What to store in its place, if the name itself holds a secret.
    masked: Option<String>,
}

impl Redactor {
    pub fn redact(&mut self, observation: &mut Observation) {
        observation.client = observation.client.map(short_key);
        redact_path(observation);
        if self.names.len() > MOST_NAMES {
            self.names.clear();
        }
        for value in &mut observation.values {
            let text = &mut observation.names[value.name_range()];
            let name = self.names.entry(value.key).or_insert_with(|| Name::of(text));
            if let Some(masked) = &name.masked {
                text.iter_mut().zip(masked.bytes()).for_each(|(byte, shown)| *byte = shown);
            }
            if name.is_password {
                value.shape = Shape::of(b"");
            } else if name.is_secret || is_personal(&value.shape) {
                conceal(&mut value.shape);
            }
        }
    }
}

impl Name {
    fn of(text: &[u8]) -> Self {
        let masked = mask::whole(text);
        Self {
            is_password: mask::names_a_password(text),
            is_secret: mask::names_a_secret(text),
            masked: (masked != String::from_utf8_lossy(text)).then_some(masked),
        }
    }
}

/// Drops the text of segments such as the one after `/reset/`.
fn redact_path(Observation { segments, .. }: &mut Observation) {
    let texts = segments.iter().flat_map(|segment| ["/", segment.text.as_deref().unwrap_or("0")]);
    let (masked, mut end) = (mask::whole(String::from_iter(texts).as_bytes()), 0);
    for segment in segments {
        let start = end + 1;
        end = start + segment.text.as_ref().map_or(1, String::len);
        match &mut segment.text {
            Some(text) if masked.get(start..end) == Some(text) => continue,
            Some(text) => *text = MASKED.to_owned(),
            None => {}
        }
        conceal(&mut segment.shape);
    }
}

/// Whether it may be a key, an e-mail address, or a number that stands for a person.
fn is_personal(Shape { traits, length, is_token, .. }: &Shape) -> bool {
    let is_number = traits.characters & (DIGIT | LETTER | NON_ASCII) == DIGIT;
    *is_token || traits.characters & marks(b"@") != 0 || is_number && *length >= PERSONAL_NUMBER
}

/// Equal values keep equal fingerprints within this process. As a token, the value joins no list.
fn conceal(shape: &mut Shape) {
    shape.fingerprint = KEY.hash_one((shape.fingerprint, shape.length)) as u16;
    shape.is_token = true;
}
