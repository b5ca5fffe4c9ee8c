use std::ops::Range;

use crate::Matrix;
use crate::kernel::{Entry, vectorised};

/// The nonzero values of some rows, in memory that is reused.
#[derive(Clone, Debug, Default)]
pub struct SparseRows {
    /// Longer than needed, so that an entry can be written before it is known to count.
    entries: Vec<Entry>,
    /// Where each row's entries start, and where the last one's end.
    starts: Vec<usize>,
}

impl SparseRows {
    /// Takes the nonzero values of `dense`, each under its position in the whole matrix.
    pub(crate) fn compress(&mut self, dense: &Matrix) {
        self.reset(dense.values().len());
        vectorised(
            #[inline(always)]
            || {
                let (mut count, mut first) = (0, 0);
                for row in dense.iter_rows() {
                    for values in row.chunks(u64::BITS as usize) {
                        let bit = |(at, value): (usize, &f32)| u64::from(*value != 0.0) << at;
                        let mut nonzero =
                            values.iter().enumerate().map(bit).fold(0, |bits, bit| bits | bit);
                        while nonzero != 0 {
                            let at = nonzero.trailing_zeros();
                            self.entries[count] = (first + at, values[at as usize]);
                            (count, nonzero) = (count + 1, nonzero & (nonzero - 1));
                        }
                        first += values.len() as u32;
                    }
                    self.starts.push(count);
                }
            },
        );
    }

    /// Takes a row for each `N` of `ids`, with a one in the column of each that is not `usual` in its place.
    pub fn set_ones<const N: usize>(&mut self, ids: &[u16], usual: [u16; N]) {
        self.reset(ids.len());
        let mut count = 0;
        for ids in ids.as_chunks::<N>().0 {
            for (&id, usual) in ids.iter().zip(usual) {
                self.entries[count] = (id.into(), 1.0);
                count += usize::from(id != usual);
            }
            self.starts.push(count);
        }
    }

    fn reset(&mut self, room: usize) {
        self.entries.resize(room.max(self.entries.len()), (0, 0.0));
        self.starts.clear();
        self.starts.push(0);
    }

    pub(crate) fn rows(&self) -> usize {
        self.starts.len().saturating_sub(1)
    }

    #[inline(always)]
    pub(crate) fn of(&self, rows: Range<usize>) -> &[Entry] {
        &self.entries[self.starts[rows.start]..self.starts[rows.end]]
    }
}
