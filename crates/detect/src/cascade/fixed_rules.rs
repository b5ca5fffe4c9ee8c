//! Texts that are an attack only because of the field that holds them. Elsewhere each is an ordinary
//! link, and the span classifier tells the two apart too weakly to block on.

use bartizan_request::Field;

use super::evidence::{FieldContext, Purpose};
use super::lexicon::Role;
use super::vocabulary::{Spelling, Vocabulary};
use crate::Class;

/// The log-odds that such a field is given.
pub(super) const ODDS: f32 = 3.0;

/// The class of the rule that `field` breaks.
pub(super) fn broken_by(field: &Field<'_>, vocabulary: &Vocabulary) -> Option<Class> {
    if leaves_folder(field, vocabulary) {
        return Some(Class::Traversal);
    }
    leads_to_script(field).then_some(Class::Xss)
}

/// Whether `field` says where a browser was or should go, and holds a script in place of an address.
fn leads_to_script(field: &Field<'_>) -> bool {
    const SCHEME: &[u8] = b"javascript:";
    // Browsers drop the control characters in and before a scheme.
    let visible = field.text.iter().filter(|&&byte| byte > b' ').map(u8::to_ascii_lowercase);
    visible.take(SCHEME.len()).eq(SCHEME.iter().copied()) && FieldContext::of(field).is_link
}

/// Whether `field` is an upload's name that leaves its folder, or a path that leaves it for a script.
fn leaves_folder(field: &Field<'_>, vocabulary: &Vocabulary) -> bool {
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
