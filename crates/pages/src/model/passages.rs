//! The stretches of a page's text that are judged on their own.

use std::ops::Range;

use crate::html::Block;

/// Neighbouring blocks are also read together, up to about this many bytes.
const WINDOW: usize = 200;

/// Each block, then runs of blocks that overlap by half.
pub(crate) fn spans(blocks: &[Block]) -> impl Iterator<Item = Range<usize>> {
    let run_from = |start: usize| {
        (start < blocks.len()).then(|| start..start + reach(&blocks[start..], WINDOW))
    };
    let runs = std::iter::successors(run_from(0), move |run| {
        run_from(run.start + run.len().div_ceil(2)).filter(|_| run.end < blocks.len())
    });
    (0..blocks.len()).map(|at| at..at + 1).chain(runs.filter(|run| run.len() > 1))
}

/// The text of a span. A long block's opening is read alone too, since a message that starts with
/// its claim may go on to quote anything.
pub(super) fn readings(blocks: &[Block]) -> impl Iterator<Item = String> {
    const OPENING_WORDS: usize = 6;
    let opening = match blocks {
        [Block { text, .. }] if text.len() > 50 => {
            text.match_indices(' ').nth(OPENING_WORDS - 1).map(|(end, _)| text[..end].to_owned())
        }
        _ => None,
    };
    opening.into_iter().chain([text(blocks)])
}

/// How many blocks it takes to have `bytes` of text, or all of them.
pub(super) fn reach(blocks: &[Block], bytes: usize) -> usize {
    let mut total = 0;
    let enough = blocks.iter().position(|block| {
        total += block.text.len();
        total >= bytes
    });
    enough.map_or(blocks.len(), |last| last + 1)
}

pub(crate) fn text(blocks: &[Block]) -> String {
    blocks.iter().map(|block| block.text.as_str()).collect::<Vec<_>>().join(" ")
}
