//! Would the text run script if it were pasted into a page, between tags or inside one?

use super::{Note, Window};
use crate::cascade::lexicon::Role;
use crate::cascade::vocabulary::Shape;

pub(super) const FACTS: usize = 8;

/// Where a browser's tokeniser would be. The order is part of the model format.
#[derive(Clone, Copy, Default, PartialEq)]
pub(in crate::cascade) enum State {
    #[default]
    Text,
    TagName,
    Attribute,
    Value,
    /// In a script element, an event handler or a `javascript:` address.
    RunsScript,
}

#[derive(Default)]
struct Found {
    active_tag: bool,
    script_element: bool,
    handler_in_tag: bool,
    handler_outside_tag: bool,
    script_address: bool,
    sink_in_script: bool,
    closes_outer_tag: bool,
    leaves_tag_open: bool,
}

pub(super) fn read(window: Window<'_>, notes: &mut [Note]) -> [f32; FACTS] {
    let mut found = Found::default();
    let (mut in_tag, mut seen_tag, mut in_script) = (false, false, false);
    // The quote that ends the current attribute value, or 0 if it is bare; and what the value is.
    let mut value: Option<(u8, State)> = None;
    let mut at = 0;
    while at < notes.len() {
        let (character, roles) = (window.char(at), notes[at].roles);
        if let Some((quote, _)) = value {
            let ends_bare =
                quote == 0 && (character == b'>' || window.is_spaced(at) || window.is_blank(at));
            if (quote != 0 && character == quote) || (ends_bare && window.char(at - 1) != b'=') {
                value = None;
            }
        }
        let closing = usize::from(window.char(at + 1) == b'/');
        if let Some((_, state)) = &mut value {
            if roles.has(Role::ScriptScheme)
                && (at + 1..at + 8).any(|soon| window.char(soon) == b':')
            {
                (*state, found.script_address) = (State::RunsScript, true);
            }
            notes[at].html = *state;
        } else if character == b'<' && window.is_word(at + 1 + closing) && !window.is_spaced(at + 1)
        {
            at += 1 + closing;
            let is_script = window.is(at, "script");
            notes[at].html = State::TagName;
            found.active_tag |= closing == 0 && notes[at].roles.has(Role::ActiveTag);
            found.closes_outer_tag |= closing == 1 && !seen_tag && window.starts_the_text();
            found.script_element |= is_script
                && (in_script || closing == 0)
                && (closing == 1 || window.char(at + 1) != b'>');
            (in_tag, seen_tag, in_script) = (true, true, is_script && closing == 0);
        } else if character == b'>' {
            found.closes_outer_tag |=
                !seen_tag && at > 0 && matches!(window.char(at - 1), b'"' | b'\'');
            in_tag = false;
        } else if let Some(equals) = equals_after(window, at) {
            let is_handler = roles.has(Role::Handler) || window.tokens[at].is_shape(Shape::OnWord);
            found.handler_in_tag |= is_handler && in_tag;
            found.handler_outside_tag |=
                is_handler && !in_tag && !matches!(window.char(at.wrapping_sub(1)), b'&' | b'?');
            if in_tag || is_handler {
                notes[at].html = State::Attribute;
                let quote = Some(window.char(equals + 1)).filter(|quote| b"'\"".contains(quote));
                value = Some((
                    quote.unwrap_or(0),
                    if is_handler { State::RunsScript } else { State::Value },
                ));
                at = equals + usize::from(quote.is_some());
            }
        } else if in_tag {
            notes[at].html = State::Attribute;
        } else if in_script {
            notes[at].html = State::RunsScript;
        }
        at += 1;
    }
    found.leaves_tag_open = in_tag && window.ends_the_text(notes.len() - 1);
    found.sink_in_script =
        notes.iter().any(|note| note.html == State::RunsScript && note.roles.has(Role::ScriptSink));
    [
        found.active_tag,
        found.script_element,
        found.handler_in_tag,
        found.handler_outside_tag,
        found.script_address,
        found.sink_in_script,
        found.closes_outer_tag,
        found.leaves_tag_open,
    ]
    .map(f32::from)
}

/// The `=` that makes the word at `at` an attribute's name.
fn equals_after(window: Window<'_>, at: usize) -> Option<usize> {
    let next = (at + 1..at + 6).find(|&next| !window.is_blank(next))?;
    (window.is_word(at) && window.char(next) == b'=').then_some(next)
}
