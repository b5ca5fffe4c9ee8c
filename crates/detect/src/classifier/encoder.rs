//! The three ways from a sequence of embedded tokens to one vector.

use bartizan_ml::layers::{
    Conv1d, Embedding, LayerNorm, Lstm, LstmState, MaxPool, NormState, Outputs, Transformer,
    TransformerShape, TransformerState, relu, relu_backward,
};
use bartizan_ml::{Gradients, Layout, Matrix, Noise, Params};

use super::{Architecture, BertShape, Recipe};

const FILTER_WIDTHS: [usize; 3] = [3, 4, 5];

#[derive(Clone, Debug)]
pub(super) struct Encoder {
    layers: Layers,
    /// Pool a recurrent or attending network by the ends of its sequence, and not by its highest values.
    by_ends: bool,
    pub width: usize,
}

#[derive(Clone, Debug)]
enum Layers {
    Cnn([Conv1d; 3]),
    Lstm([Lstm; 2]),
    Bert { positions: Embedding, counting: Vec<u16>, norm: LayerNorm, blocks: Vec<Transformer> },
}

/// A batch as an encoder reads it.
#[derive(Debug, Default)]
pub(super) struct Input {
    pub layout: Layout,
    /// A row for each token.
    pub embedded: Matrix,
    /// A row for each distinct token, and which of those each token is.
    pub distinct: Matrix,
    pub which: Vec<usize>,
}

#[derive(Debug, Default)]
pub(super) struct EncoderState {
    /// A row for each token: what is pooled.
    sequence: Matrix,
    scratch: Matrix,
    pools: [MaxPool; 3],
    lstms: [LstmState; 2],
    norm: NormState,
    /// Each block's input, and its state.
    blocks: Vec<(Matrix, TransformerState)>,
    d_sequence: Matrix,
    d_backwards: Matrix,
}

impl Encoder {
    pub fn new(params: &mut Params, recipe: &Recipe) -> Self {
        let Recipe { embedding, hidden, dropout, length, .. } = *recipe;
        let by_ends = recipe.preset.is_some() || recipe.pretrained.is_some();
        let (layers, width) = match recipe.architecture {
            Architecture::TextCnn => {
                let conv =
                    |width| Conv1d::new(params, &format!("conv{width}"), embedding, hidden, width);
                (Layers::Cnn(FILTER_WIDTHS.map(conv)), FILTER_WIDTHS.len() * hidden)
            }
            Architecture::Bilstm => {
                let lstm =
                    |(name, backwards)| Lstm::new(params, name, embedding, hidden, backwards);
                (Layers::Lstm([("forwards", false), ("backwards", true)].map(lstm)), 2 * hidden)
            }
            Architecture::TinyBert => {
                let positions = Embedding::new(params, "positions", length + 1, embedding, 1);
                let BertShape { blocks, heads, epsilon } = recipe.bert();
                let shape = TransformerShape { width: embedding, inner: hidden, heads, epsilon };
                let norm = LayerNorm::new(params, "norm", embedding, epsilon);
                let block = |index| {
                    let is_read_at_first = by_ends && index + 1 == blocks;
                    let outputs = if is_read_at_first { Outputs::First } else { Outputs::All };
                    Transformer::new(params, &format!("block{index}"), shape, outputs, dropout)
                };
                let (counting, blocks) =
                    ((0..=length as u16).collect(), (0..blocks).map(block).collect());
                (Layers::Bert { positions, counting, norm, blocks }, embedding)
            }
        };
        Self { layers, by_ends, width }
    }

    /// Whether `backward` yields a row for each distinct token, and not for each token.
    pub fn learns_by_distinct(&self) -> bool {
        matches!(self.layers, Layers::Lstm(_))
    }

    /// More sequences share more tokens' projections, but a transformer's wide layers must stay in the cache.
    pub fn scoring_batch(&self) -> usize {
        match self.layers {
            Layers::Cnn(_) => 24,
            Layers::Lstm(_) => 72,
            Layers::Bert { .. } => 6,
        }
    }

    pub fn forward(
        &self,
        params: &Params,
        Input { layout, embedded, distinct, which }: &Input,
        noise: Noise,
        state: &mut EncoderState,
        pooled: &mut Matrix,
    ) {
        pooled.reshape(layout.sequences().len(), self.width);
        match &self.layers {
            Layers::Cnn(convs) => {
                let (scratch, filtered) = (&mut state.scratch, &mut state.sequence);
                for (index, (conv, pool)) in convs.iter().zip(&mut state.pools).enumerate() {
                    conv.forward_distinct(params, layout, (distinct, which), scratch, filtered);
                    pool.forward(layout, filtered, pooled, index * filtered.cols());
                }
                return relu(pooled);
            }
            Layers::Lstm(directions) => {
                state.sequence.reshape(layout.rows(), self.width);
                for (lstm, lstm_state) in directions.iter().zip(&mut state.lstms) {
                    lstm.forward(
                        params,
                        layout,
                        (distinct, which),
                        noise,
                        lstm_state,
                        &mut state.sequence,
                    );
                }
            }
            Layers::Bert { positions, counting, norm, blocks } => {
                let sequence = &mut state.sequence;
                positions.forward(params, places(counting, layout), sequence);
                sequence.add(embedded);
                norm.forward(params, sequence, &mut state.norm);
                state.blocks.resize_with(blocks.len(), Default::default);
                for (block, (input, block_state)) in blocks.iter().zip(&mut state.blocks) {
                    std::mem::swap(input, sequence);
                    block.forward(params, (layout, input), noise, block_state, sequence);
                }
                if self.by_ends {
                    return pooled.copy_from(sequence);
                }
            }
        }
        let sequence = &state.sequence;
        if !self.by_ends {
            return state.pools[0].forward(layout, sequence, pooled, 0);
        }
        // The forward LSTM ends at the last token, and the backward one at the first.
        let split = self.width / 2;
        for (row, rows) in pooled.iter_rows_mut().zip(layout.sequences()) {
            row[..split].copy_from_slice(&sequence.row(rows.end - 1)[..split]);
            row[split..].copy_from_slice(&sequence.row(rows.start)[split..]);
        }
    }

    /// Turns the `gradient` of `pooled` into that of the embedded tokens, in place.
    pub fn backward(
        &self,
        params: &Params,
        (Input { layout, embedded, distinct, which }, pooled): (&Input, &Matrix),
        noise: Noise,
        state: &mut EncoderState,
        gradient: &mut Matrix,
        gradients: &mut Gradients,
    ) {
        match &self.layers {
            Layers::Cnn(convs) => {
                relu_backward(pooled, gradient);
                state.d_sequence.reset(embedded.rows(), embedded.cols());
                for (conv, pool) in convs.iter().zip(&state.pools) {
                    conv.backward_pooled(
                        params,
                        (layout, embedded),
                        pool,
                        gradient,
                        gradients,
                        &mut state.d_sequence,
                    );
                }
                gradient.copy_from(&state.d_sequence);
            }
            Layers::Lstm(directions) => {
                self.unpool(layout, gradient, state);
                let targets = state.lstms.iter_mut().zip([&mut *gradient, &mut state.d_backwards]);
                for (lstm, (lstm_state, target)) in directions.iter().zip(targets) {
                    lstm.backward(
                        params,
                        (distinct, which),
                        lstm_state,
                        &state.d_sequence,
                        gradients,
                        target,
                    );
                }
                gradient.add(&state.d_backwards);
            }
            Layers::Bert { positions, counting, norm, blocks } => {
                if !self.by_ends {
                    self.unpool(layout, gradient, state);
                    gradient.copy_from(&state.d_sequence);
                }
                for (block, (input, block_state)) in blocks.iter().zip(&mut state.blocks).rev() {
                    block.backward(
                        params,
                        (layout, input),
                        noise,
                        block_state,
                        gradient,
                        gradients,
                    );
                }
                norm.backward(params, &state.norm, gradient, gradients);
                positions.backward(places(counting, layout), gradient, gradients);
            }
        }
    }

    fn unpool(&self, layout: &Layout, d_pooled: &Matrix, state: &mut EncoderState) {
        if !self.by_ends {
            return state.pools[0].backward(layout, d_pooled, &mut state.d_sequence);
        }
        let split = self.width / 2;
        state.d_sequence.reset(layout.rows(), self.width);
        for (row, rows) in d_pooled.iter_rows().zip(layout.sequences()) {
            state.d_sequence.row_mut(rows.end - 1)[..split].copy_from_slice(&row[..split]);
            state.d_sequence.row_mut(rows.start)[split..].copy_from_slice(&row[split..]);
        }
    }
}

fn places<'a>(counting: &'a [u16], layout: &'a Layout) -> impl Iterator<Item = &'a [u16]> + Clone {
    layout.sequences().iter().map(|rows| &counting[..rows.len()])
}
