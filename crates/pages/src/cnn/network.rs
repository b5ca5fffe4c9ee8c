//! Conv1D, flatten and four dense layers, with ELU between them.

use bartizan_ml::layers::{Dense, elu, elu_backward};
use bartizan_ml::{Gradients, Matrix, Network, Noise, Params};

use super::tfidf::FEATURES;

/// The convolution's width and stride. With the two equal, it is a dense layer over each window.
const WINDOW: usize = 16;
const FILTERS: usize = 16;
const WIDTHS: [usize; 5] = [FEATURES / WINDOW * FILTERS, 32, 32, 16, 2];

pub(super) struct Cnn {
    pub params: Params,
    convolution: Dense,
    dense: [Dense; 4],
}

#[derive(Default)]
pub(super) struct Workspace {
    windows: Matrix,
    /// The convolution's output, then each dense layer's.
    outputs: [Matrix; 5],
    d_output: Matrix,
    d_input: Matrix,
}

impl Cnn {
    pub fn new(seed: u64) -> Self {
        let mut params = Params::new(seed);
        let convolution = Dense::new(&mut params, "convolution", WINDOW, FILTERS);
        let dense = std::array::from_fn(|at| {
            Dense::new(&mut params, &format!("dense{}", at + 1), WIDTHS[at], WIDTHS[at + 1])
        });
        Self { params, convolution, dense }
    }
}

impl Network for Cnn {
    type Sample = Vec<f32>;
    type Workspace = Workspace;

    fn params(&self) -> &Params {
        &self.params
    }

    fn params_mut(&mut self) -> &mut Params {
        &mut self.params
    }

    fn forward<'w>(&self, samples: &[&Vec<f32>], _: Noise, space: &'w mut Workspace) -> &'w Matrix {
        let Workspace { windows, outputs, .. } = space;
        windows.reshape(samples.len(), FEATURES);
        windows.iter_rows_mut().zip(samples).for_each(|(row, sample)| row.copy_from_slice(sample));
        windows.reshape(samples.len() * FEATURES / WINDOW, WINDOW);
        self.convolution.forward(&self.params, windows, &mut outputs[0]);
        outputs[0].reshape(samples.len(), WIDTHS[0]);
        for (at, layer) in self.dense.iter().enumerate() {
            let (input, output) = outputs.split_at_mut(at + 1);
            elu(&mut input[at]);
            layer.forward(&self.params, &input[at], &mut output[0]);
        }
        &outputs[4]
    }

    fn backward(
        &self,
        _: &[&Vec<f32>],
        _: Noise,
        space: &mut Workspace,
        d_logits: &Matrix,
        gradients: &mut Gradients,
    ) {
        let Workspace { windows, outputs, d_output, d_input } = space;
        d_output.copy_from(d_logits);
        for (layer, input) in self.dense.iter().zip(&outputs[..4]).rev() {
            layer.backward(&self.params, input, d_output, gradients, d_input);
            elu_backward(input, d_input);
            std::mem::swap(d_input, d_output);
        }
        d_output.reshape(windows.rows(), FILTERS);
        self.convolution.backward(&self.params, windows, d_output, gradients, d_input);
    }
}

#[cfg(test)]
mod tests {
    use bartizan_ml::{Example, Rng, check_gradients};

    #[test]
    fn gradients_match_finite_differences() {
        let mut rng = Rng::with_seed(1);
        let mut example =
            |label| Example::new((0..super::FEATURES).map(|_| rng.f32() - 0.5).collect(), label);
        check_gradients(&mut super::Cnn::new(1), &[example(0), example(1)]).unwrap();
    }
}
