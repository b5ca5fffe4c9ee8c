use std::ops::Range;

use super::activation::exp;
use crate::kernel::{multiply_add, transposed_multiply_add, vectorised};
use crate::{Layout, Matrix};

/// Queries go across a row of weights, padded to whole blocks of this many, so that softmax runs down whole vectors.
const LANES: usize = 16;

/// Scaled dot-product self-attention within each sequence. It has no parameters and keeps its weights for the
/// backward pass, so it lives in a workspace.
#[derive(Debug, Default)]
pub struct Attention {
    /// For each sequence and head in turn, a row for each key.
    weights: Matrix,
    d_weights: Matrix,
    transposed: Matrix,
}

/// One head's view of one sequence.
struct Head {
    first_row: usize,
    length: usize,
    column: usize,
    /// Its place among all the weights, and the distance between its rows there.
    weights: Range<usize>,
    stride: usize,
}

impl Attention {
    /// Each row of `input` holds a position's queries, then its keys, then its values.
    pub fn forward(&mut self, heads: usize, layout: &Layout, input: &Matrix, output: &mut Matrix) {
        let width = input.cols() / 3;
        let size = width / heads;
        self.weights
            .reset(1, each_head(heads, size, layout).last().map_or(0, |head| head.weights.end));
        self.transposed.transpose_from(input, width);
        output.reset(input.rows(), width);
        for Head { first_row: row, length, column, weights, stride } in
            each_head(heads, size, layout)
        {
            let weights = &mut self.weights.values_mut()[weights];
            let (keys, values) = (input.at(row, width + column), input.at(row, 2 * width + column));
            multiply_add(
                (weights, stride),
                keys,
                self.transposed.at(column, row),
                [length, size, length],
            );
            vectorised(
                #[inline(always)]
                || softmax_columns(weights.as_chunks_mut().0, stride / LANES, scale(size)),
            );
            transposed_multiply_add(
                output.at_mut(row, column),
                (weights, stride),
                values,
                [length, length, size],
            );
        }
    }

    pub fn backward(
        &mut self,
        heads: usize,
        layout: &Layout,
        input: &Matrix,
        d_output: &Matrix,
        d_input: &mut Matrix,
    ) {
        let width = d_output.cols();
        let size = width / heads;
        self.transposed.transpose_from(d_output, width);
        d_input.reset(input.rows(), input.cols());
        for Head { first_row: row, length, column, weights, stride } in
            each_head(heads, size, layout)
        {
            let (query, key, value) = (column, width + column, 2 * width + column);
            let (weights, shape) = (&self.weights.values()[weights], [length, length, size]);
            multiply_add(
                d_input.at_mut(row, value),
                (weights, stride),
                d_output.at(row, column),
                shape,
            );
            let d_weights = &mut self.d_weights;
            d_weights.reset(length, stride);
            let d_transposed = self.transposed.at(column, row);
            multiply_add(
                d_weights.at_mut(0, 0),
                input.at(row, value),
                d_transposed,
                [length, size, length],
            );
            let d_blocks = d_weights.values_mut().as_chunks_mut().0;
            vectorised(
                #[inline(always)]
                || {
                    softmax_columns_backward(
                        weights.as_chunks().0,
                        d_blocks,
                        stride / LANES,
                        scale(size),
                    )
                },
            );
            multiply_add(d_input.at_mut(row, key), d_weights.at(0, 0), input.at(row, query), shape);
            transposed_multiply_add(
                d_input.at_mut(row, query),
                d_weights.at(0, 0),
                input.at(row, key),
                shape,
            );
        }
    }
}

pub(super) fn scale(size: usize) -> f32 {
    1.0 / (size as f32).sqrt()
}

fn each_head(heads: usize, size: usize, layout: &Layout) -> impl Iterator<Item = Head> {
    let pairs =
        layout.sequences().iter().flat_map(move |rows| (0..heads).map(move |head| (rows, head)));
    pairs.scan(0, move |end, (rows, head)| {
        let (start, stride) = (*end, rows.len().next_multiple_of(LANES));
        *end += rows.len() * stride;
        Some(Head {
            first_row: rows.start,
            length: rows.len(),
            column: head * size,
            weights: start..*end,
            stride,
        })
    })
}

#[inline(always)]
fn softmax_columns(blocks: &mut [[f32; LANES]], across: usize, scale: f32) {
    for first in 0..across {
        let (mut highest, mut totals) = ([f32::MIN; LANES], [0.0; LANES]);
        for block in blocks[first..].iter().step_by(across) {
            highest = lanes(
                highest,
                *block,
                |highest, value| if value > highest { value } else { highest },
            );
        }
        for block in blocks[first..].iter_mut().step_by(across) {
            *block = lanes(
                *block,
                highest,
                #[inline(always)]
                |value, highest| exp((value - highest) * scale),
            );
            totals = lanes(totals, *block, |total, value| total + value);
        }
        let shares = totals.map(f32::recip);
        for block in blocks[first..].iter_mut().step_by(across) {
            *block = lanes(*block, shares, |value, share| value * share);
        }
    }
}

#[inline(always)]
fn softmax_columns_backward(
    weights: &[[f32; LANES]],
    gradients: &mut [[f32; LANES]],
    across: usize,
    scale: f32,
) {
    for first in 0..across {
        let mut means = [0.0; LANES];
        for index in (first..weights.len()).step_by(across) {
            means =
                lanes(means, lanes(weights[index], gradients[index], |a, b| a * b), |a, b| a + b);
        }
        for index in (first..weights.len()).step_by(across) {
            let centred = lanes(gradients[index], means, |gradient, mean| gradient - mean);
            gradients[index] =
                lanes(centred, weights[index], |gradient, weight| gradient * weight * scale);
        }
    }
}

#[inline(always)]
fn lanes(mut a: [f32; LANES], b: [f32; LANES], combine: impl Fn(f32, f32) -> f32) -> [f32; LANES] {
    for lane in 0..LANES {
        a[lane] = combine(a[lane], b[lane]);
    }
    a
}
