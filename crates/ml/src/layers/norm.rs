use crate::kernel::{add_scaled, dot, vectorised};
use crate::{Gradients, Init, Matrix, ParamId, Params};

/// Layer normalisation of each row.
#[derive(Clone, Debug)]
pub struct LayerNorm {
    gain: ParamId,
    bias: ParamId,
    epsilon: f32,
    /// One over the width, in every column: a dot product with it is a mean.
    averager: Vec<f32>,
}

/// What a forward pass leaves for the backward pass.
#[derive(Debug, Default)]
pub struct NormState {
    normalised: Matrix,
    inverse_spreads: Vec<f32>,
}

impl LayerNorm {
    /// Adds the layer's gain and bias to `params`. `epsilon` is added to each variance.
    pub fn new(params: &mut Params, name: &str, width: usize, epsilon: f32) -> Self {
        Self {
            epsilon,
            gain: params.add(format!("{name}.gain"), 1, width, Init::Constant(1.0)),
            bias: params.add(format!("{name}.bias"), 1, width, Init::Constant(0.0)),
            averager: vec![1.0 / width as f32; width],
        }
    }

    /// Normalises `values` in place.
    pub fn forward(&self, params: &Params, values: &mut Matrix, state: &mut NormState) {
        let (gain, bias) = (params.get(self.gain).values(), params.get(self.bias).values());
        state.normalised.reshape(values.rows(), values.cols());
        state.inverse_spreads.clear();
        for row in values.iter_rows_mut() {
            let mean = dot(row, &self.averager);
            let variance = (dot(row, row) / row.len() as f32 - mean * mean).max(0.0);
            let inverse_spread = 1.0 / (variance + self.epsilon).sqrt();
            let normalised = state.normalised.row_mut(state.inverse_spreads.len());
            state.inverse_spreads.push(inverse_spread);
            vectorised(
                #[inline(always)]
                || {
                    for (((value, normalised), gain), bias) in
                        row.iter_mut().zip(normalised).zip(gain).zip(bias)
                    {
                        *normalised = (*value - mean) * inverse_spread;
                        *value = *normalised * gain + bias;
                    }
                },
            );
        }
    }

    /// Turns the output's `gradient` into the input's, in place.
    pub fn backward(
        &self,
        params: &Params,
        state: &NormState,
        gradient: &mut Matrix,
        gradients: &mut Gradients,
    ) {
        let gain = params.get(self.gain).values();
        vectorised(
            #[inline(always)]
            || {
                let rows = gradient.iter_rows_mut().zip(state.normalised.iter_rows());
                for ((row, normalised), inverse_spread) in rows.zip(&state.inverse_spreads) {
                    let mean = dot(row, gain) / row.len() as f32;
                    add_scaled(gradients.dense(self.bias).values_mut(), 1.0, row);
                    let d_gain = gradients.dense(self.gain).values_mut();
                    for (((value, d_gain), normalised), gain) in
                        row.iter_mut().zip(d_gain).zip(normalised).zip(gain)
                    {
                        *d_gain += *value * normalised;
                        *value *= gain;
                    }
                    let along = dot(row, normalised) / row.len() as f32;
                    for (value, normalised) in row.iter_mut().zip(normalised) {
                        *value = (*value - mean - normalised * along) * inverse_spread;
                    }
                }
            },
        );
    }
}
