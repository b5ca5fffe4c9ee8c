use super::Dense;
use super::attention::scale;
use crate::kernel::{add_scaled, dot, multiply_add, transposed_multiply_add, vectorised};
use crate::{Gradients, Layout, Matrix, Params, softmax};

/// Self-attention for the first position of each sequence alone, which is all that BERT's classifier reads.
///
/// With one query a head, no position needs its key or its value. The query is taken back through the keys' weights and
/// compared with the inputs themselves, and the values' weights are applied once, to the inputs' weighted mean. The
/// keys' bias adds the same to every score, so it drops out.
#[derive(Debug, Default)]
pub(super) struct FirstAttention {
    /// The input's first row for each sequence.
    pub firsts: Matrix,
    queries: Matrix,
    /// For each sequence and then each head, a vector as wide as the input.
    probes: Matrix,
    means: Matrix,
    /// For each head, a weight for each position.
    weights: Matrix,
    d_queries: Matrix,
    d_probes: Matrix,
    d_means: Matrix,
    d_weights: Vec<f32>,
}

impl FirstAttention {
    /// `project` holds the weights of the queries, then of the keys, then of the values.
    pub fn forward(
        &mut self,
        (params, project, heads): (&Params, &Dense, usize),
        (layout, input): (&Layout, &Matrix),
        output: &mut Matrix,
    ) {
        let Self { firsts, queries, probes, means, weights, .. } = self;
        let (count, width) = (layout.sequences().len(), input.cols());
        let (size, bias) = (width / heads, params.get(project.bias).values());
        let (weight, transposed) = (params.get(project.weight), params.transposed(project.weight));
        firsts.reshape(count, width);
        queries.reshape(count, width);
        output.reshape(count, width);
        for (index, rows) in layout.sequences().iter().enumerate() {
            firsts.row_mut(index).copy_from_slice(input.row(rows.start));
            queries.row_mut(index).copy_from_slice(&bias[..width]);
            output.row_mut(index).copy_from_slice(&bias[2 * width..]);
        }
        let square = [count, width, width];
        multiply_add(queries.at_mut(0, 0), firsts.at(0, 0), transposed.at(0, 0), square);
        probes.reset(count, heads * width);
        means.reset(count, heads * width);
        weights.reshape(heads, input.rows());
        for head in 0..heads {
            let (column, wide) = (head * size, head * width);
            let keys = weight.at(width + column, 0);
            multiply_add(probes.at_mut(0, wide), queries.at(0, column), keys, [count, size, width]);
            for (index, rows) in layout.sequences().iter().enumerate() {
                let probe = &probes.row(index)[wide..][..width];
                let shares = &mut weights.row_mut(head)[rows.clone()];
                for (share, row) in shares.iter_mut().zip(rows.clone()) {
                    *share = dot(probe, input.row(row)) * scale(size);
                }
                softmax(shares);
                // Smaller shares would lead to subnormal numbers, which are slow.
                shares.iter_mut().filter(|share| **share < 1e-11).for_each(|share| *share = 0.0);
                let (shares, shape) = ((&*shares, rows.len()), [1, rows.len(), width]);
                multiply_add(means.at_mut(index, wide), shares, input.at(rows.start, 0), shape);
            }
            let values = transposed.at(0, 2 * width + column);
            multiply_add(output.at_mut(0, column), means.at(0, wide), values, [count, width, size]);
        }
    }

    /// Writes the input's gradient to `d_input`. `d_firsts` is the gradient that reached its first rows by another way.
    pub fn backward(
        &mut self,
        (params, project, heads): (&Params, &Dense, usize),
        (layout, input): (&Layout, &Matrix),
        (d_output, d_firsts): (&Matrix, &mut Matrix),
        gradients: &mut Gradients,
        d_input: &mut Matrix,
    ) {
        let Self { firsts, queries, probes, means, weights, .. } = self;
        let Self { d_queries, d_probes, d_means, d_weights, .. } = self;
        let (count, width) = (layout.sequences().len(), input.cols());
        let size = width / heads;
        let (weight, transposed) = (params.get(project.weight), params.transposed(project.weight));
        d_input.reset(input.rows(), width);
        d_queries.reset(count, width);
        d_probes.reset(count, heads * width);
        d_means.reset(count, heads * width);
        let d_weight = gradients.dense(project.weight);
        for head in 0..heads {
            let (column, wide) = (head * size, head * width);
            let (key, value) = (width + column, 2 * width + column);
            let (d_head, by_head) = (d_output.at(0, column), [size, count, width]);
            transposed_multiply_add(d_weight.at_mut(value, 0), d_head, means.at(0, wide), by_head);
            multiply_add(
                d_means.at_mut(0, wide),
                d_head,
                weight.at(value, 0),
                [count, size, width],
            );
            for (index, rows) in layout.sequences().iter().enumerate() {
                let (probe, d_mean) =
                    (&probes.row(index)[wide..][..width], &d_means.row(index)[wide..][..width]);
                let d_probe = &mut d_probes.row_mut(index)[wide..][..width];
                let shares = &weights.row(head)[rows.clone()];
                d_weights.clear();
                d_weights.extend(rows.clone().map(|row| dot(d_mean, input.row(row))));
                let mean = dot(shares, d_weights);
                vectorised(
                    #[inline(always)]
                    || {
                        for ((row, share), d_share) in rows.clone().zip(shares).zip(&*d_weights) {
                            let d_score = share * (d_share - mean) * scale(size);
                            add_scaled(d_probe, d_score, input.row(row));
                            add_scaled(d_input.row_mut(row), d_score, probe);
                            add_scaled(d_input.row_mut(row), *share, d_mean);
                        }
                    },
                );
            }
            let (query, d_probe) = (queries.at(0, column), d_probes.at(0, wide));
            transposed_multiply_add(d_weight.at_mut(key, 0), query, d_probe, by_head);
            let keys = transposed.at(0, key);
            multiply_add(d_queries.at_mut(0, column), d_probe, keys, [count, width, size]);
        }
        let d_query = d_queries.at(0, 0);
        transposed_multiply_add(
            d_weight.at_mut(0, 0),
            d_query,
            firsts.at(0, 0),
            [width, count, width],
        );
        multiply_add(d_firsts.at_mut(0, 0), d_query, weight.at(0, 0), [count, width, width]);
        let d_bias = gradients.dense(project.bias).values_mut();
        for (index, rows) in layout.sequences().iter().enumerate() {
            add_scaled(&mut d_bias[..width], 1.0, d_queries.row(index));
            add_scaled(&mut d_bias[2 * width..], 1.0, d_output.row(index));
            add_scaled(d_input.row_mut(rows.start), 1.0, d_firsts.row(index));
        }
    }
}
