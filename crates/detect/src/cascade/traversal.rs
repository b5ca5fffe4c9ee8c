//! A single `../` in a field that names a file. In any other field the same text is a relative link,
//! and the span classifier tells the two apart too weakly to block on.

use bartizan_request::Field;

use super::evidence::Purpose;
use super::lexicon::Role;
use super::vocabulary::{Spelling, Vocabulary};

/// The log-odds that such a field is given.
pub(super) const ODDS: f32 = 3.0;

/// Whether `field` is an upload's name that leaves its folder, or a path that leaves it for a script.
pub(super) fn leaves_folder(field: &Field<'_>, vocabulary: &Vocabulary) -> bool {
    let text = field.text;
    let steps_up =
        || text.split(|byte| b"/\\".contains(byte)).rev().skip(1).any(|step| step == b"..");
    let names_script = || {
        memchr::memrchr(b'.', text)
            .and_then(|dot| vocabulary.find(Spelling::of(text, dot + 1, text.len())))
            .is_some_and(|id| vocabulary.roles(id).has(Role::ScriptExtension))
    };
    match Purpose::of(field) {
        Some(Purpose::Upload) => steps_up(),
        Some(Purpose::FileName | Purpose::Path) => names_script() && steps_up(),
        _ => false,
    }
}
