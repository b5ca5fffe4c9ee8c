use crate::kernel::vectorised;
use crate::{Matrix, Noise, Rng};

pub fn relu(values: &mut Matrix) {
    vectorised(
        #[inline(always)]
        || {
            values
                .values_mut()
                .iter_mut()
                .for_each(|value| *value = if *value > 0.0 { *value } else { 0.0 })
        },
    );
}

/// Turns the gradient of a ReLU's `output` into that of its input, in place.
pub fn relu_backward(output: &Matrix, gradient: &mut Matrix) {
    vectorised(
        #[inline(always)]
        || {
            for (gradient, &output) in gradient.values_mut().iter_mut().zip(output.values()) {
                *gradient = if output > 0.0 { *gradient } else { 0.0 };
            }
        },
    );
}

/// Zeroes a share of the values while training, and scales up the rest.
#[derive(Clone, Copy, Debug)]
pub struct Dropout {
    rate: f32,
    site: u64,
}

impl Dropout {
    /// `site` tells this dropout from the network's others, so that their masks differ.
    pub fn new(rate: f32, site: u64) -> Self {
        Self { rate, site }
    }

    /// Serves both passes: the mask is a hash of the noise and the position, so it need not be stored.
    pub fn apply(&self, noise: Noise, values: &mut Matrix) {
        let Some(seed) = noise.0.filter(|_| self.rate > 0.0) else { return };
        let key = Rng::with_seed(seed.wrapping_add(self.site)).u32(..);
        let (threshold, scale) =
            ((f64::from(self.rate) * f64::from(u32::MAX)) as u32, 1.0 / (1.0 - self.rate));
        vectorised(
            #[inline(always)]
            || {
                for (position, value) in values.values_mut().iter_mut().enumerate() {
                    let hash = (position as u32).wrapping_add(key).wrapping_mul(0x9e37_79b1);
                    let hash = (hash ^ (hash >> 15)).wrapping_mul(0x85eb_ca6b);
                    let hash = (hash ^ (hash >> 13)).wrapping_mul(0xc2b2_ae35);
                    *value *= if hash < threshold { 0.0 } else { scale };
                }
            },
        );
    }
}
