use rayon::prelude::*;

use crate::params::Tensor;
use crate::{Matrix, ParamId, Params, kernel};

/// The gradient of a loss for every tensor of a [`Params`]. Backward passes add to it.
#[derive(Clone, Debug)]
pub struct Gradients {
    tensors: Vec<Gradient>,
}

#[derive(Clone, Debug, Default)]
struct Gradient {
    shape: (usize, usize),
    is_sparse: bool,
    /// Without rows until something is added.
    dense: Matrix,
    /// A batch touches few rows of an embedding table, so those are listed: the row, and where its values start.
    listed: Vec<(usize, usize)>,
    listed_values: Vec<f32>,
}

/// One tensor's gradient over a whole batch.
#[derive(Default)]
pub(crate) struct Total {
    /// For a sparse tensor, the rows that `values` holds, in order.
    pub rows: Vec<usize>,
    pub values: Matrix,
}

impl Gradients {
    /// Zero gradients in the shapes of `params`.
    pub fn new(params: &Params) -> Self {
        let zero = |tensor: &Tensor| Gradient {
            shape: (tensor.values().rows(), tensor.values().cols()),
            is_sparse: tensor.is_sparse,
            ..Gradient::default()
        };
        Self { tensors: params.tensors.iter().map(zero).collect() }
    }

    /// One tensor's gradient, to add to.
    pub fn dense(&mut self, id: ParamId) -> &mut Matrix {
        let gradient = &mut self.tensors[id.0];
        if gradient.dense.rows() == 0 {
            gradient.dense.reset(gradient.shape.0, gradient.shape.1);
        }
        &mut gradient.dense
    }

    /// Adds `values` to each of a tensor's `rows`.
    pub fn add_to_rows(
        &mut self,
        id: ParamId,
        rows: impl IntoIterator<Item = usize>,
        values: &[f32],
    ) {
        let gradient = &mut self.tensors[id.0];
        let start = gradient.listed_values.len();
        gradient.listed_values.extend_from_slice(values);
        gradient.listed.extend(rows.into_iter().map(|row| (row, start)));
    }

    pub(crate) fn clear(&mut self) {
        for gradient in &mut self.tensors {
            gradient.dense.reshape(0, 0);
            gradient.listed.clear();
            gradient.listed_values.clear();
        }
    }

    /// Sets `totals` to the sum of `parts`, taken in order so that threads cannot change the rounding.
    pub(crate) fn sum(parts: &[&Self], totals: &mut Vec<Total>) {
        totals.resize_with(parts[0].tensors.len(), Total::default);
        totals.par_iter_mut().enumerate().for_each(
            |(index, Total { rows: used, values: total })| {
                let Gradient { shape: (rows, cols), is_sparse, .. } = parts[0].tensors[index];
                let parts = parts.iter().map(|part| &part.tensors[index]);
                used.clear();
                if is_sparse {
                    used.extend(parts.clone().flat_map(|part| &part.listed).map(|&(row, _)| row));
                    used.sort_unstable();
                    used.dedup();
                }
                total.reset(if is_sparse { used.len() } else { rows }, cols);
                for part in parts {
                    if part.dense.rows() > 0 {
                        total.add(&part.dense);
                    }
                    kernel::vectorised(
                        #[inline(always)]
                        || {
                            for &(row, start) in &part.listed {
                                kernel::add_scaled(
                                    total.row_mut(used.binary_search(&row).unwrap_or(row)),
                                    1.0,
                                    &part.listed_values[start..][..cols],
                                );
                            }
                        },
                    );
                }
            },
        );
    }
}
