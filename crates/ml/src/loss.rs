/// Turns logits into probabilities, in place.
pub fn softmax(values: &mut [f32]) {
    let highest = values.iter().copied().fold(f32::MIN, f32::max);
    values.iter_mut().for_each(|value| *value = (*value - highest).exp());
    let total: f32 = values.iter().sum();
    values.iter_mut().for_each(|value| *value /= total);
}

/// The index of the first highest value.
pub fn argmax(values: &[f32]) -> usize {
    (0..values.len()).fold(0, |best, index| if values[index] > values[best] { index } else { best })
}

/// Returns the weighted cross-entropy of `logits`, and replaces them with its gradient.
pub(crate) fn cross_entropy(logits: &mut [f32], label: usize, weight: f32) -> f64 {
    // A class that is all but ruled out would send subnormal numbers, which are slow, through every layer.
    const NEGLIGIBLE: f32 = 1e-12;
    // In double precision, or rounding would swamp the small differences that the gradient check measures.
    let highest = f64::from(logits[argmax(logits)]);
    let total: f64 = logits.iter().map(|&logit| (f64::from(logit) - highest).exp()).sum();
    let loss = total.ln() + highest - f64::from(logits[label]);
    softmax(logits);
    logits[label] -= 1.0;
    logits
        .iter_mut()
        .for_each(|value| *value = if value.abs() < NEGLIGIBLE { 0.0 } else { *value * weight });
    loss * f64::from(weight)
}
