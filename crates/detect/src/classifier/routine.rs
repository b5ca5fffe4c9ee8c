//! Fields that every browser sends. A file of labelled values holds few of them, so a network's answer to one is a
//! guess, and one wrong guess about a User-Agent would block every visitor who has that browser.

use bartizan_request::{Field, Place, Role};
use serde::{Deserialize, Serialize};

/// Which routine fields a classifier passes unread. Routine headers and cookies it always does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Routine {
    words: bool,
    paths: bool,
}

impl Routine {
    /// Passes single words and plain paths, unless one in twenty of the `attacks` is of that shape.
    pub fn learn<'a>(attacks: impl Iterator<Item = &'a [u8]> + Clone) -> Self {
        let rare = |shape: fn(&[u8]) -> bool| {
            attacks.clone().filter(|text| shape(text)).count() * 20 < attacks.clone().count()
        };
        Self { words: rare(is_word), paths: rare(is_plain_path) }
    }

    pub fn passes(self, field: &Field<'_>) -> bool {
        is_envelope(field)
            || (self.words
                && (is_word(field.text)
                    || (field.role == Role::Name && holds_only(field.text, b"[]:@/"))))
            || (self.paths && field.place == Place::Path && holds_only(field.text, b"/,@~+=:"))
    }
}

/// Whether `field` is empty, or is a header or cookie with nothing in it that breaks out of a string or a tag.
pub(super) fn is_envelope(field: &Field<'_>) -> bool {
    const OPAQUE: &[u8] = b"/+=:,|%&~*@#?![]";
    let named = |prefixes: &[&str]| {
        let starts = |prefix: &&str| {
            field
                .name
                .get(..prefix.len())
                .is_some_and(|start| start.eq_ignore_ascii_case(prefix.as_bytes()))
        };
        prefixes.iter().any(starts)
    };
    match field.place {
        Place::Header if named(&["sec-", "if-"]) => holds_only(field.text, b"/+=:,*?;() \""),
        Place::Header
            if named(&[
                "accept",
                "user-agent",
                "content-",
                "cache-control",
                "authorization",
                "priority",
            ]) =>
        {
            holds_only(field.text, b"/+=:,*@;()[] ")
        }
        Place::Header | Place::Cookie => {
            field.text.split(|&byte| byte == b',').all(|item| holds_only(item.trim_ascii(), OPAQUE))
        }
        _ => field.text.is_empty(),
    }
}

fn is_word(text: &[u8]) -> bool {
    holds_only(text, b"")
}

fn is_plain_path(text: &[u8]) -> bool {
    text.starts_with(b"/") && holds_only(text, b"/")
}

/// Letters, digits, `_-.` and `marks`, with nothing that climbs a folder or opens a comment.
fn holds_only(text: &[u8], marks: &[u8]) -> bool {
    let allowed =
        |byte: &u8| byte.is_ascii_alphanumeric() || b"_-.".contains(byte) || marks.contains(byte);
    let alarming = |three: &[u8]| matches!(three, b"../" | b"/.." | b"/**" | b"/*!" | b"-- ");
    text.iter().all(allowed) && !text.windows(3).any(alarming) && !text.ends_with(b"--")
}
