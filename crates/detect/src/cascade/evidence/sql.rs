//! Would the text go on as valid SQL if it were pasted into a query, bare or inside quotes? The
//! grammar is loose, but prose soon puts two operands in a row.

use super::{Mark, Note, Window};
use crate::cascade::lexicon::Role;

pub(super) const FACTS: usize = 14;

/// Trying every quote would make a text of quotes quadratic.
const MOST_STARTS: usize = 6;

#[derive(Clone, Copy, Default)]
struct Reading {
    start: usize,
    end: usize,
    /// The quote that it breaks out of, or 0.
    quote: u8,
    is_first_quote: bool,
    logic: bool,
    comparison: bool,
    select: bool,
    union: bool,
    stacked: bool,
    call: bool,
    probe: bool,
    closes_bracket: bool,
    /// It ends in a comment, or leaves the query's own closing quote something to close.
    swallows_rest: bool,
    is_complete: bool,
}

pub(super) fn read(window: Window<'_>, notes: &mut [Note]) -> [f32; FACTS] {
    let is_quote = |&at: &usize| matches!(window.char(at), b'\'' | b'"');
    let after_quotes =
        (0..notes.len()).filter(is_quote).take(MOST_STARTS).enumerate().map(|(nth, at)| Reading {
            start: at + 1,
            quote: window.char(at),
            is_first_quote: nth == 0 && window.starts_the_text(),
            ..Reading::default()
        });
    let is_keyword = |&at: &usize| {
        notes[at].roles.has(Role::SqlLogic) || window.is(at, "union") || window.char(at) == b';'
    };
    let bare = (0..notes.len()).filter(is_keyword).take(MOST_STARTS).map(|at| at.saturating_sub(1));
    let bare = [1].into_iter().chain(bare).map(|start| Reading { start, ..Reading::default() });
    let readings = bare.chain(after_quotes).map(|reading| reading.parse(window, notes));
    let best = readings.max_by_key(|reading| (reading.weight(), reading.end - reading.start));
    let Some(best) = best.filter(|best| best.weight() >= 2) else { return [0.0; FACTS] };

    let mark = if best.quote == 0 { Mark::Sql } else { Mark::SqlAfterQuote };
    notes
        .iter_mut()
        .take(best.end)
        .skip(best.start)
        .filter(|note| note.mark == Mark::None)
        .for_each(|note| note.mark = mark);
    [
        best.quote != 0,
        best.is_first_quote,
        best.start == 1 && window.starts_the_text(),
        best.logic,
        best.comparison,
        best.select,
        best.union,
        best.stacked,
        best.call,
        best.probe,
        best.closes_bracket,
        best.swallows_rest,
        best.is_complete,
        best.weight() >= 4,
    ]
    .map(f32::from)
}

impl Reading {
    fn weight(&self) -> usize {
        let Self {
            logic,
            comparison,
            select,
            union,
            stacked,
            call,
            probe,
            swallows_rest,
            is_complete,
            ..
        } = *self;
        let found =
            [logic, comparison, select, union, stacked, call, probe, swallows_rest, is_complete];
        found.into_iter().filter(|&found| found).count()
    }

    fn parse(mut self, window: Window<'_>, notes: &[Note]) -> Self {
        let (mut after_operand, mut may_alias, mut depth) = (self.quote != 0, false, 0);
        let mut at = self.start;
        while at < notes.len() {
            let (roles, next) = (notes[at].roles, window.char(at + 1));
            let was_after_operand = std::mem::take(&mut after_operand);
            let is_misplaced = was_after_operand && !std::mem::take(&mut may_alias);
            match window.char(at) {
                _ if window.is_blank(at) => after_operand = was_after_operand,
                _ if window.ends_the_text(at) => {
                    self.is_complete = was_after_operand && self.quote == 0;
                    break;
                }
                character @ (b'#' | b'-' | b'/')
                    if matches!((character, next), (b'#', _) | (b'-', b'-') | (b'/', b'*')) =>
                {
                    // A closed comment is gone from another reading of the same field.
                    self.swallows_rest =
                        was_after_operand || window.char(at.wrapping_sub(1)) == b';';
                    self.is_complete = self.swallows_rest;
                    break;
                }
                b'\'' | b'"' | b'`' if is_misplaced => break,
                quote @ (b'\'' | b'"' | b'`') => {
                    let Some(close) =
                        (at + 1..notes.len()).find(|&close| window.char(close) == quote)
                    else {
                        self.swallows_rest =
                            quote == self.quote && window.ends_the_text(notes.len() - 1);
                        self.is_complete = self.swallows_rest;
                        at += 1;
                        break;
                    };
                    (at, after_operand) = (close, true);
                }
                b'(' => depth += 1,
                b')' => {
                    self.closes_bracket |= depth == 0;
                    (depth, after_operand, may_alias) = (0.max(depth - 1), true, depth > 0);
                }
                b';' if notes
                    .get(at + 1)
                    .is_some_and(|next| next.roles.has(Role::SqlStatement)) =>
                {
                    self.stacked = true
                }
                b';' if window.ends_the_text(at + 1) || matches!(next, b'-' | b'#' | b'/' | 0) => {
                    after_operand = was_after_operand
                }
                b'=' | b'<' | b'>' => self.comparison |= was_after_operand,
                operator @ (b'|' | b'&') => self.logic |= next == operator,
                b'@' => self.probe |= next == b'@',
                b':' if next == b':' || next == b'=' => at += 1,
                b'*' => after_operand = !was_after_operand,
                b'+' | b'-' | b'/' | b'%' | b'^' | b'~' | b'!' | b',' | b'.' => {}
                _ if !window.is_word(at) => break,
                _ if roles.has(Role::SqlLogic) => {
                    self.logic |= was_after_operand || window.char(at.wrapping_sub(1)) == b'+'
                }
                _ if roles.has(Role::SqlCompare) => self.comparison |= was_after_operand,
                _ if next == b'(' && roles.has_any(&[Role::SqlFunction, Role::SqlProbe]) => {
                    self.call = true;
                    self.probe |= roles.has(Role::SqlProbe);
                }
                _ if roles.has_any(&[Role::SqlWord, Role::SqlStatement]) => {
                    self.select |= window.is(at, "select");
                    self.union |= window.is(at, "union")
                        && (at + 1..at + 4).any(|soon| window.is(soon, "select"));
                    after_operand = ["null", "true", "false", "end", "dual", "asc", "desc"]
                        .iter()
                        .any(|word| window.is(at, word));
                }
                _ if is_misplaced => break,
                _ => {
                    self.probe |= roles.has(Role::SqlProbe);
                    after_operand = true;
                }
            }
            at += 1;
        }
        Self { end: at, ..self }
    }
}
