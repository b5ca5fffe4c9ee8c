use std::ops::Range;

use super::{Dense, MaxPool};
use crate::kernel::{
    add_scaled, multiply_add, sparse_multiply_add, transposed_multiply_add, vectorised,
};
use crate::{Gradients, Layout, Matrix, Params, SparseRows};

/// A convolution along each sequence, as if zeros lay beyond its ends: the output has the input's rows.
#[derive(Clone, Copy, Debug)]
pub struct Conv1d {
    /// Maps a window of rows, laid end to end, to one output row.
    window: Dense,
    width: usize,
}

/// The rows that one position of the window connects.
struct Tap {
    /// Its position in the window, times the caller's stride.
    offset: usize,
    input: usize,
    output: usize,
    rows: usize,
}

impl Conv1d {
    /// Adds the layer's tensors to `params`. Each output row reads `width` input rows.
    pub fn new(
        params: &mut Params,
        name: &str,
        inputs: usize,
        outputs: usize,
        width: usize,
    ) -> Self {
        Self { window: Dense::new(params, name, width * inputs, outputs), width }
    }

    /// Convolves each sequence of `input`.
    pub fn forward(&self, params: &Params, layout: &Layout, input: &Matrix, output: &mut Matrix) {
        let weight = params.transposed(self.window.weight);
        assert_eq!(
            input.cols() * self.width,
            weight.rows(),
            "the input's width is not the layer's"
        );
        self.window.start_from_bias(params, input.rows(), output);
        for tap in self.taps(layout, input.cols()) {
            let shape = [tap.rows, input.cols(), weight.cols()];
            multiply_add(
                output.at_mut(tap.output, 0),
                input.at(tap.input, 0),
                weight.at(tap.offset, 0),
                shape,
            );
        }
    }

    /// As `forward`, given the distinct input rows and which of them is at each position. Tokens
    /// repeat, and each distinct one is multiplied only once.
    pub fn forward_distinct(
        &self,
        params: &Params,
        layout: &Layout,
        (vectors, which): (&Matrix, &[usize]),
        scratch: &mut Matrix,
        output: &mut Matrix,
    ) {
        let weight = params.transposed(self.window.weight);
        let (distinct, inputs) = (vectors.rows(), vectors.cols());
        self.window.start_from_bias(params, layout.rows(), output);
        scratch.reset(self.width * distinct, weight.cols());
        for position in 0..self.width {
            let (products, weight) =
                (scratch.at_mut(position * distinct, 0), weight.at(position * inputs, 0));
            multiply_add(products, vectors.at(0, 0), weight, [distinct, inputs, output.cols()]);
        }
        for tap in self.taps(layout, distinct) {
            vectorised(
                #[inline(always)]
                || {
                    for (row, vector) in (tap.output..).zip(&which[tap.input..][..tap.rows]) {
                        add_scaled(output.row_mut(row), 1.0, scratch.row(tap.offset + vector));
                    }
                },
            );
        }
    }

    /// As `forward`, and quicker if most of `input` is zero, as it is after a ReLU.
    pub fn forward_sparse(
        &self,
        params: &Params,
        layout: &Layout,
        input: &Matrix,
        scratch: &mut SparseRows,
        output: &mut Matrix,
    ) {
        scratch.compress(input);
        self.window.start_from_bias(params, input.rows(), output);
        for sequence in layout.sequences() {
            let windows = sequence.clone().map(|row| {
                let first = row.wrapping_sub(self.reach()).wrapping_mul(input.cols());
                (scratch.of(self.window_at(row, sequence).1), first as u32)
            });
            let weight = params.transposed(self.window.weight).at(0, 0);
            sparse_multiply_add(output.at_mut(sequence.start, 0), windows, weight);
        }
    }

    /// What each of `vectors` adds to the output rows around its own, for [`forward_table`](Self::forward_table).
    pub fn table(&self, params: &Params, vectors: &Matrix) -> Matrix {
        let weight = params.transposed(self.window.weight);
        let mut table = Matrix::zeros(vectors.rows(), self.width * weight.cols());
        for (block, position) in (0..self.width).rev().enumerate() {
            multiply_add(
                table.at_mut(0, block * weight.cols()),
                vectors.at(0, 0),
                weight.at(position * vectors.cols(), 0),
                [vectors.rows(), vectors.cols(), weight.cols()],
            );
        }
        table
    }

    /// As `forward`, for one sequence in which each input row is a sum of the vectors that made `table`. The layer is
    /// linear, so their products are only added up.
    pub fn forward_table(
        &self,
        params: &Params,
        table: &Matrix,
        sums: &SparseRows,
        output: &mut Matrix,
    ) {
        self.window.start_from_bias(params, sums.rows() + self.width - 1, output);
        let rows = (0..sums.rows()).map(|row| (sums.of(row..row + 1), 0));
        sparse_multiply_add(output.at_mut(0, 0), rows, table.at(0, 0));
        let (before, outputs) = (self.width - 1 - self.reach(), output.cols());
        output.values_mut().copy_within(before * outputs.., 0);
        output.reshape(sums.rows(), outputs);
    }

    /// Adds to the weights' gradients, and writes the input's to `d_input`.
    pub fn backward(
        &self,
        params: &Params,
        layout: &Layout,
        input: &Matrix,
        d_output: &Matrix,
        gradients: &mut Gradients,
        d_input: &mut Matrix,
    ) {
        let (inputs, outputs) = (input.cols(), d_output.cols());
        self.window.bias_backward(d_output, gradients);
        let (weight, d_weight) =
            (params.get(self.window.weight), gradients.dense(self.window.weight));
        d_input.reset(input.rows(), inputs);
        for Tap { offset, input: from, output: to, rows } in self.taps(layout, inputs) {
            let d_rows = d_output.at(to, 0);
            transposed_multiply_add(
                d_weight.at_mut(0, offset),
                d_rows,
                input.at(from, 0),
                [outputs, rows, inputs],
            );
            multiply_add(
                d_input.at_mut(from, 0),
                d_rows,
                weight.at(0, offset),
                [rows, outputs, inputs],
            );
        }
    }

    /// The backward pass through this layer and the `pool` over its output, which visits only the rows that won.
    ///
    /// It adds to `d_input`, which the caller has sized, so that several convolutions can share one input.
    pub fn backward_pooled(
        &self,
        params: &Params,
        (layout, input): (&Layout, &Matrix),
        pool: &MaxPool,
        d_pooled: &Matrix,
        gradients: &mut Gradients,
        d_input: &mut Matrix,
    ) {
        for (index, sequence) in
            layout.sequences().iter().enumerate().filter(|(_, rows)| !rows.is_empty())
        {
            let (winners, d_channels) = pool.winners(index, d_pooled);
            add_scaled(gradients.dense(self.window.bias).values_mut(), 1.0, d_channels);
            let outputs = winners.iter().zip(d_channels).enumerate();
            let outputs =
                outputs.map(|(channel, (&row, &gradient))| (row as usize, channel, gradient));
            self.backward_from(params, (sequence, input), outputs, gradients, d_input);
        }
    }

    /// As `backward`, and quicker if most of `d_output` is zero.
    pub fn backward_sparse(
        &self,
        params: &Params,
        (layout, input): (&Layout, &Matrix),
        (d_output, scratch): (&Matrix, &mut SparseRows),
        gradients: &mut Gradients,
        d_input: &mut Matrix,
    ) {
        scratch.compress(d_output);
        self.window.bias_backward(d_output, gradients);
        d_input.reset(input.rows(), input.cols());
        let channels = d_output.cols() as u32;
        for sequence in layout.sequences() {
            let outputs = scratch.of(sequence.clone()).iter();
            let outputs = outputs.map(|&(at, gradient)| {
                ((at / channels) as usize, (at % channels) as usize, gradient)
            });
            self.backward_from(params, (sequence, input), outputs, gradients, d_input);
        }
    }

    /// Adds the gradients that come from some of one sequence's outputs: each a row, a channel and its gradient.
    fn backward_from(
        &self,
        params: &Params,
        (sequence, input): (&Range<usize>, &Matrix),
        outputs: impl Iterator<Item = (usize, usize, f32)>,
        gradients: &mut Gradients,
        d_input: &mut Matrix,
    ) {
        let (inputs, weight) = (input.cols(), params.get(self.window.weight));
        let d_weight = gradients.dense(self.window.weight);
        vectorised(
            #[inline(always)]
            || {
                for (row, channel, gradient) in outputs {
                    if gradient == 0.0 {
                        continue;
                    }
                    let (skipped, rows) = self.window_at(row, sequence);
                    let values = rows.start * inputs..rows.end * inputs;
                    let weights = skipped * inputs..skipped * inputs + values.len();
                    let window = &input.values()[values.clone()];
                    add_scaled(&mut d_weight.row_mut(channel)[weights.clone()], gradient, window);
                    add_scaled(
                        &mut d_input.values_mut()[values],
                        gradient,
                        &weight.row(channel)[weights],
                    );
                }
            },
        );
    }

    /// How many rows before its own an output row reads.
    fn reach(&self) -> usize {
        (self.width - 1) / 2
    }

    /// How many positions of the window at `row` fall before the sequence, and the rows under the others.
    #[inline(always)]
    fn window_at(&self, row: usize, sequence: &Range<usize>) -> (usize, Range<usize>) {
        let before = self.reach().min(row - sequence.start);
        (self.reach() - before, row - before..sequence.end.min(row + self.width - self.reach()))
    }

    fn taps(&self, layout: &Layout, stride: usize) -> impl Iterator<Item = Tap> {
        layout.sequences().iter().flat_map(move |sequence| {
            (0..self.width).filter_map(move |position| {
                let rows = sequence.len().saturating_sub(position.abs_diff(self.reach()));
                let input = sequence.start + position.saturating_sub(self.reach());
                let output = sequence.start + self.reach().saturating_sub(position);
                (rows > 0).then_some(Tap { offset: position * stride, input, output, rows })
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rng;

    #[test]
    fn a_sparse_input_gives_the_same_output_at_any_size() {
        let mut rng = Rng::with_seed(1);
        for _ in 0..50 {
            let (mut params, mut layout) = (Params::new(1), Layout::default());
            let [inputs, outputs, width] = [rng.usize(1..80), rng.usize(1..200), rng.usize(1..6)];
            let conv = Conv1d::new(&mut params, "conv", inputs, outputs, width);
            layout.set([rng.usize(1..8), 0, rng.usize(1..8)]);
            let mut input = Matrix::zeros(layout.rows(), inputs);
            input.values_mut().fill_with(|| (rng.f32() - 0.7).max(0.0));
            let [mut dense, mut sparse] = [(); 2].map(|()| Matrix::default());
            conv.forward(&params, &layout, &input, &mut dense);
            conv.forward_sparse(&params, &layout, &input, &mut SparseRows::default(), &mut sparse);
            assert!(dense.values().iter().zip(sparse.values()).all(|(a, b)| (a - b).abs() < 1e-5));
        }
    }
}
