//! Attacks that one detail tells from an ordinary link. The span classifier weighs that detail too
//! lightly to block on.

use bartizan_request::Field;

use super::evidence::Purpose;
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
    has_markup_in_script_url(field.text).then_some(Class::Xss)
}

/// Whether `text`, or a parameter of the address that it is, is a `javascript:` URL with a tag in
/// it. A browser shows what such a script returns as a page of the site.
fn has_markup_in_script_url(text: &[u8]) -> bool {
    const SCHEME: &[u8] = b"javascript:";
    // Prose and HTML have a space before their first tag or attribute.
    let address = text.split(u8::is_ascii_whitespace).next().unwrap_or_default();
    let opens_value = |at: usize| at == 0 || address[at - 1] == b'=';
    let start = memchr::memchr_iter(b':', address)
        .filter_map(|colon| (colon + 1).checked_sub(SCHEME.len()))
        .find(|&at| address[at..][..SCHEME.len()].eq_ignore_ascii_case(SCHEME) && opens_value(at));
    start.is_some_and(|at| {
        address[at..].windows(2).any(|pair| pair[0] == b'<' && pair[1].is_ascii_alphabetic())
    })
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
