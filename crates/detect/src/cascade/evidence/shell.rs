//! Would the text start a program if it were pasted into a command line?

use super::{Mark, Note, Window};
use crate::cascade::lexicon::Role;
use crate::cascade::vocabulary::Shape;

pub(super) const FACTS: usize = 6;

pub(super) fn read(window: Window<'_>, notes: &mut [Note]) -> [f32; FACTS] {
    let [mut chained, mut substituted, mut leading, mut rare, mut with_argument, mut wildcard] =
        [false; FACTS];
    for separator in 0..notes.len() {
        let (character, before) = (window.char(separator), window.char(separator.wrapping_sub(1)));
        let substitutes = character == b'`' || (character == b'(' && b"$<>".contains(&before));
        let chains = b";|&\n{".contains(&character);
        if !(substitutes || chains || character == Shape::Start as u8) {
            continue;
        }
        let first = separator + 1;
        let end =
            (first..notes.len()).find(|&at| ends_program(window, first, at)).unwrap_or(notes.len());
        let has = |characters: &[u8]| (first..end).any(|at| characters.contains(&window.char(at)));
        if window.char(first) == b'/' && has(b"?*") && !has(b"=.") && end - first < 16 {
            notes[first..end].iter_mut().for_each(|note| note.mark = Mark::Wildcard);
            wildcard = true;
        }
        let Some(program) = program_name(window, notes, first, end) else { continue };
        let has_argument = takes_argument(window, end);
        notes[program].mark = if has_argument { Mark::CommandWithArgument } else { Mark::Command };
        chained |= chains;
        substituted |= substitutes;
        leading |= !chains && !substitutes;
        rare |= notes[program].roles.has(Role::RareCommand);
        with_argument |= has_argument;
    }
    [chained, substituted, leading, rare, with_argument, wildcard].map(f32::from)
}

fn ends_program(window: Window<'_>, first: usize, at: usize) -> bool {
    let character = window.char(at);
    let is_field_separator =
        character == b'$' && (at + 1..at + 3).any(|soon| window.spelling(soon).starts_with(b"IFS"));
    (at > first && window.is_spaced(at))
        || b";|&<>()`,+#\r\n\0".contains(&character)
        || is_field_separator
        || window.ends_the_text(at)
}

/// The command that the tokens `first..end` name, after any folders and quotes.
fn program_name(window: Window<'_>, notes: &[Note], first: usize, end: usize) -> Option<usize> {
    let is_folder = |&at: &usize| notes[at].roles.has(Role::SystemFolder) || window.is(at, "local");
    let program = (first..end).find(|at| window.is_word(*at) && !is_folder(at))?;
    let is_rest_of_name = |at: usize| match window.char(at) {
        b'\'' | b'"' | b'\\' | b'/' if !window.is_word(at + 1) => true,
        _ => notes[at].mark == Mark::SplitWord || window.is(at, "exe") || window.is(at + 1, "exe"),
    };
    let is_command = notes[program].roles.has_any(&[Role::Command, Role::RareCommand]);
    (is_command && (program + 1..end).all(is_rest_of_name)).then_some(program)
}

/// Whether what follows looks like a shell's argument and not like the next word of a sentence.
fn takes_argument(window: Window<'_>, at: usize) -> bool {
    let at = at + usize::from(b"+,".contains(&window.char(at)));
    let is_number =
        [Shape::Digit, Shape::ShortNumber].map(|shape| shape as u8).contains(&window.char(at));
    let is_name_with_dots =
        window.is_word(at) && b".:/".contains(&window.char(at + 1)) && !window.is_spaced(at + 2);
    b"-/$<.~*%".contains(&window.char(at))
        || is_number
        || (is_name_with_dots && !window.ends_the_text(at + 2))
}
