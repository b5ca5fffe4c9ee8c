//! Logistic regression over a [`Sample`].

use bartizan_ml::{
    Gradients, Init, Matrix, ModelError, ModelFile, Network, Noise, ParamId, Params,
};

use super::features::{FEATURES, Sample};

/// Weights are stored as whole multiples of this.
const STEP: f32 = 1.0 / 256.0;

pub(super) struct Linear {
    params: Params,
    /// One for each feature, then the bias.
    weights: ParamId,
}

impl Linear {
    pub fn new() -> Self {
        let mut params = Params::new(0);
        let weights = params.add("weights", FEATURES + 1, 1, Init::Constant(0.0));
        Self { params, weights }
    }

    /// The log-odds that the sample is a defacement.
    pub fn logit(&self, sample: &Sample) -> f32 {
        let weights = self.params.get(self.weights).values();
        let sum = |features: &[u32]| features.iter().map(|&at| weights[at as usize]).sum::<f32>();
        weights[FEATURES]
            + sample.0.iter().map(|(scale, features)| scale * sum(features)).sum::<f32>()
    }

    pub fn write(&self, file: &mut ModelFile, name: &str) {
        let weights = self.params.get(self.weights).values().iter();
        let steps: Vec<_> = weights.map(|weight| (weight / STEP).round() as i16).collect();
        file.put(name, &[steps.len()], &steps);
    }

    pub fn read(file: &ModelFile, name: &str) -> Result<Self, ModelError> {
        let (mut linear, steps) = (Self::new(), file.get::<i16>(name)?);
        if steps.len() != FEATURES + 1 {
            return Err(ModelError::Damaged(format!("the tensor {name} has the wrong size")));
        }
        let weights = linear.params.values_mut(linear.weights).iter_mut();
        weights.zip(steps).for_each(|(weight, steps)| *weight = f32::from(steps) * STEP);
        Ok(linear)
    }
}

impl Network for Linear {
    type Sample = Sample;
    type Workspace = Matrix;

    fn params(&self) -> &Params {
        &self.params
    }

    fn params_mut(&mut self) -> &mut Params {
        &mut self.params
    }

    fn forward<'w>(&self, samples: &[&Sample], _: Noise, logits: &'w mut Matrix) -> &'w Matrix {
        logits.reset(samples.len(), 2);
        logits.iter_rows_mut().zip(samples).for_each(|(row, sample)| row[1] = self.logit(sample));
        logits
    }

    fn backward(
        &self,
        samples: &[&Sample],
        _: Noise,
        _: &mut Matrix,
        d_logits: &Matrix,
        gradients: &mut Gradients,
    ) {
        for (row, sample) in d_logits.iter_rows().zip(samples) {
            gradients.add_to_rows(self.weights, [FEATURES], &[row[1]]);
            for (scale, features) in &sample.0 {
                let rows = features.iter().map(|&feature| feature as usize);
                gradients.add_to_rows(self.weights, rows, &[row[1] * scale]);
            }
        }
    }
}
