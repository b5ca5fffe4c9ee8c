use crate::network::Pass;
use crate::{Example, Gradients, Network, Noise, Rng};

/// A value whose gradient by the backward pass is not the slope of the loss.
#[derive(Debug, thiserror::Error)]
#[error(
    "{tensor}[{index}]: the backward pass gives {backward}, finite differences give {measured}"
)]
pub struct GradientMismatch {
    /// The tensor's name.
    pub tensor: String,
    /// The value's position in the tensor.
    pub index: usize,
    /// The gradient that the backward pass gave.
    pub backward: f32,
    /// The slope by finite differences.
    pub measured: f32,
}

/// Compares the backward pass with finite differences, dropout on, at each tensor's steepest values and at random ones.
/// No tensor may be [sparse](crate::Params::make_sparse).
pub fn check_gradients<N: Network>(
    network: &mut N,
    examples: &[Example<N::Sample>],
) -> Result<(), GradientMismatch> {
    const PROBES: usize = 12;
    // A step may cross the kink of a ReLU or a maximum, or drown in rounding: one size and side that agrees is enough.
    const STEPS: [f32; 5] = [1e-2, 3e-3, 1e-3, 3e-4, 1e-4];
    let examples: Vec<_> = examples.iter().collect();
    let (mut pass, mut gradients, mut totals) =
        (Pass::default(), Gradients::new(network.params()), Vec::new());
    let noise = Noise::seeded(1);
    let loss = pass.run(network, &examples, noise, &mut gradients).0;
    Gradients::sum(&[&gradients], &mut totals);

    let mut rng = Rng::with_seed(1);
    for (tensor, total) in totals.iter().map(|total| total.values.values()).enumerate() {
        let mut indices: Vec<_> = (0..total.len()).collect();
        indices.sort_by(|&a, &b| total[b].abs().total_cmp(&total[a].abs()));
        indices.truncate(PROBES);
        indices.extend((0..PROBES).map(|_| rng.usize(..total.len())));
        for index in indices {
            let original = network.params().tensors[tensor].values().values()[index];
            let mut rise_at = |value| {
                network.params_mut().tensors[tensor].values_mut()[index] = value;
                (pass.run(network, &examples, noise, &mut gradients).0 - loss) as f32
            };
            let slopes = STEPS.map(|step| {
                let (right, left) =
                    (rise_at(original + step) / step, -rise_at(original - step) / step);
                [(left + right) / 2.0, left, right]
            });
            network.params_mut().tensors[tensor].values_mut()[index] = original;
            let backward = total[index];
            if !slopes
                .iter()
                .flatten()
                .any(|slope| (slope - backward).abs() <= 5e-4 + 0.02 * backward.abs())
            {
                let tensor = network.params().tensors[tensor].name.clone();
                return Err(GradientMismatch { tensor, index, backward, measured: slopes[1][0] });
            }
        }
    }
    Ok(())
}
