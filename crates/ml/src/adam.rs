use rayon::prelude::*;

use crate::gradients::Total;
use crate::{Matrix, Params, kernel};

const MEAN_DECAY: f32 = 0.9;
const SQUARE_DECAY: f32 = 0.999;
const EPSILON: f32 = 1e-8;
/// The moments of an unused embedding row decay towards subnormal numbers, which are slow. They stop here.
const NEGLIGIBLE: f32 = 1e-30;
const VALUES_PER_TASK: usize = 1 << 15;

/// Adam with decoupled weight decay.
pub(crate) struct Adam {
    /// For each tensor, the running means of its gradient and of its square.
    moments: Vec<(Matrix, Matrix)>,
    steps: i32,
    weight_decay: f32,
}

impl Adam {
    pub fn new(params: &Params, weight_decay: f32) -> Self {
        let zeros = params
            .tensors
            .iter()
            .map(|tensor| Matrix::zeros(tensor.values().rows(), tensor.values().cols()));
        Self {
            moments: zeros.map(|zeros| (zeros.clone(), zeros)).collect(),
            steps: 0,
            weight_decay,
        }
    }

    /// Takes one step against `gradients` times `scale`.
    pub fn step(&mut self, params: &mut Params, gradients: &[Total], scale: f32, rate: f32) {
        self.steps = self.steps.saturating_add(1);
        let step_size = rate / (1.0 - MEAN_DECAY.powi(self.steps));
        let square_correction = 1.0 / (1.0 - SQUARE_DECAY.powi(self.steps));
        let weight_decay = self.weight_decay;
        (&mut params.tensors, &mut self.moments, gradients).into_par_iter().for_each(
            |(tensor, moments, Total { rows, values: gradient })| {
                // Biases and normalisation gains have one row, and do not decay.
                let kept = if moments.0.rows() > 1 { 1.0 - rate * weight_decay } else { 1.0 };
                let step = Step { scale, step_size, square_correction, kept };
                if tensor.is_sparse {
                    let values = tensor.values_mut();
                    return kernel::vectorised(
                        #[inline(always)]
                        || {
                            for (&row, gradients) in rows.iter().zip(gradient.iter_rows()) {
                                let values =
                                    &mut values[row * gradients.len()..][..gradients.len()];
                                step.apply(
                                    values,
                                    moments.0.row_mut(row),
                                    moments.1.row_mut(row),
                                    gradients,
                                );
                            }
                        },
                    );
                }
                tensor.update(|values| {
                    let tasks = (
                        values.par_chunks_mut(VALUES_PER_TASK),
                        moments.0.values_mut().par_chunks_mut(VALUES_PER_TASK),
                        moments.1.values_mut().par_chunks_mut(VALUES_PER_TASK),
                        gradient.values().par_chunks(VALUES_PER_TASK),
                    );
                    tasks.into_par_iter().for_each(|(values, means, squares, gradients)| {
                        kernel::vectorised(
                            #[inline(always)]
                            || step.apply(values, means, squares, gradients),
                        );
                    });
                });
            },
        );
    }
}

#[derive(Clone, Copy)]
struct Step {
    scale: f32,
    step_size: f32,
    square_correction: f32,
    kept: f32,
}

impl Step {
    #[inline(always)]
    fn apply(self, values: &mut [f32], means: &mut [f32], squares: &mut [f32], gradients: &[f32]) {
        for (((value, mean), square), gradient) in
            values.iter_mut().zip(means).zip(squares).zip(gradients)
        {
            let gradient = gradient * self.scale;
            let new_mean = MEAN_DECAY * *mean + (1.0 - MEAN_DECAY) * gradient;
            *mean = if new_mean.abs() < NEGLIGIBLE { 0.0 } else { new_mean };
            *square = (SQUARE_DECAY * *square + (1.0 - SQUARE_DECAY) * gradient * gradient)
                .max(NEGLIGIBLE);
            let spread = (*square * self.square_correction).sqrt() + EPSILON;
            *value = *value * self.kept - self.step_size * *mean / spread;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Gradients, Init};

    #[test]
    fn a_sparse_table_moves_its_used_rows_as_a_dense_one_does_and_no_others() {
        let [dense, sparse] = [false, true].map(|is_sparse| {
            let mut params = Params::new(0);
            let table = params.add("table", 5, 2, Init::Constant(1.0));
            if is_sparse {
                params.make_sparse(table);
            }
            let [mut first, mut second] = [(); 2].map(|()| Gradients::new(&params));
            first.add_to_rows(table, [3, 1], &[1.0, -2.0]);
            second.add_to_rows(table, [3], &[-4.0, 1.0]);
            let mut totals = Vec::new();
            Gradients::sum(&[&first, &second], &mut totals);
            Adam::new(&params, 0.5).step(&mut params, &totals, 1.0, 0.1);
            params.get(table).clone()
        });
        for row in 0..5 {
            let expected = if row % 2 == 1 { dense.row(row) } else { &[1.0; 2] };
            assert_eq!(sparse.row(row), expected);
        }
        assert!(sparse.row(1) != sparse.row(3) && dense.row(0) != [1.0; 2]);
    }
}
