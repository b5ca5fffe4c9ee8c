use super::activation::{gelu, gelu_backward};
use super::attention::Attention;
use super::first_attention::FirstAttention;
use super::{Dense, Dropout, LayerNorm, NormState};
use crate::{Gradients, Layout, Matrix, Noise, Params};

/// One encoder block of BERT: self-attention, then a feed-forward pair, each added to its input and normalised.
#[derive(Clone, Debug)]
pub struct Transformer {
    heads: usize,
    outputs: Outputs,
    project: Dense,
    merge: Dense,
    first_norm: LayerNorm,
    expand: Dense,
    contract: Dense,
    second_norm: LayerNorm,
    dropouts: [Dropout; 2],
}

/// The sizes of a [`Transformer`].
#[derive(Clone, Copy, Debug)]
pub struct TransformerShape {
    /// The width of its input and its output.
    pub width: usize,
    /// The width between the feed-forward layers.
    pub inner: usize,
    /// The number of attention heads, which divides `width`.
    pub heads: usize,
    /// What layer normalisation adds to each variance.
    pub epsilon: f32,
}

/// The positions for which a [`Transformer`] writes a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outputs {
    /// Every position.
    All,
    /// The first position of each sequence. A last block that is read only there then costs almost nothing.
    First,
}

/// What a forward pass leaves for the backward pass.
#[derive(Debug, Default)]
pub struct TransformerState {
    projected: Matrix,
    attention: Attention,
    first_attention: FirstAttention,
    attended: Matrix,
    middle: Matrix,
    first_norm: NormState,
    expanded: Matrix,
    activated: Matrix,
    second_norm: NormState,
    d_branch: Matrix,
    d_wide: Matrix,
    d_attended: Matrix,
}

impl Transformer {
    /// Adds the block's tensors to `params`.
    pub fn new(
        params: &mut Params,
        name: &str,
        TransformerShape { width, inner, heads, epsilon }: TransformerShape,
        outputs: Outputs,
        dropout: f32,
    ) -> Self {
        let project = Dense::new(params, &format!("{name}.project"), width, 3 * width);
        // Tensor ids are unique in a network, so they tell its dropouts apart.
        let dropouts =
            [project.weight, project.bias].map(|id| Dropout::new(dropout, (id.0 as u64) << 32));
        Self {
            heads,
            outputs,
            project,
            merge: Dense::new(params, &format!("{name}.merge"), width, width),
            first_norm: LayerNorm::new(params, &format!("{name}.first_norm"), width, epsilon),
            expand: Dense::new(params, &format!("{name}.expand"), width, inner),
            contract: Dense::new(params, &format!("{name}.contract"), inner, width),
            second_norm: LayerNorm::new(params, &format!("{name}.second_norm"), width, epsilon),
            dropouts,
        }
    }

    /// Runs the block over each sequence of `input`.
    pub fn forward(
        &self,
        params: &Params,
        (layout, input): (&Layout, &Matrix),
        noise: Noise,
        state: &mut TransformerState,
        output: &mut Matrix,
    ) {
        let input = if self.outputs == Outputs::First {
            let weights = (params, &self.project, self.heads);
            state.first_attention.forward(weights, (layout, input), &mut state.attended);
            &state.first_attention.firsts
        } else {
            self.project.forward(params, input, &mut state.projected);
            state.attention.forward(self.heads, layout, &state.projected, &mut state.attended);
            input
        };
        self.merge.forward(params, &state.attended, &mut state.middle);
        self.dropouts[0].apply(noise, &mut state.middle);
        state.middle.add(input);
        self.first_norm.forward(params, &mut state.middle, &mut state.first_norm);

        self.expand.forward(params, &state.middle, &mut state.expanded);
        gelu(&state.expanded, &mut state.activated);
        self.contract.forward(params, &state.activated, output);
        self.dropouts[1].apply(noise, output);
        output.add(&state.middle);
        self.second_norm.forward(params, output, &mut state.second_norm);
    }

    /// Turns the output's `gradient` into the input's, in place.
    pub fn backward(
        &self,
        params: &Params,
        (layout, input): (&Layout, &Matrix),
        noise: Noise,
        state: &mut TransformerState,
        gradient: &mut Matrix,
        gradients: &mut Gradients,
    ) {
        let TransformerState { d_branch, d_wide, d_attended, .. } = state;
        self.second_norm.backward(params, &state.second_norm, gradient, gradients);
        d_branch.copy_from(gradient);
        self.dropouts[1].apply(noise, d_branch);
        self.contract.backward(params, &state.activated, d_branch, gradients, d_wide);
        gelu_backward(&state.expanded, d_wide);
        self.expand.backward(params, &state.middle, d_wide, gradients, d_branch);
        gradient.add(d_branch);

        self.first_norm.backward(params, &state.first_norm, gradient, gradients);
        d_branch.copy_from(gradient);
        self.dropouts[0].apply(noise, d_branch);
        self.merge.backward(params, &state.attended, d_branch, gradients, d_attended);
        if self.outputs == Outputs::First {
            let (weights, given) =
                ((params, &self.project, self.heads), (&*d_attended, &mut *gradient));
            state.first_attention.backward(weights, (layout, input), given, gradients, d_branch);
            return std::mem::swap(gradient, d_branch);
        }
        state.attention.backward(self.heads, layout, &state.projected, d_attended, d_wide);
        self.project.backward(params, input, d_wide, gradients, d_branch);
        gradient.add(d_branch);
    }
}
