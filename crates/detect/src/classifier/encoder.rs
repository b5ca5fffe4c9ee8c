//! The three ways from a sequence of embedded tokens to one vector.

use bartizan_ml::layers::{
    Conv1d, Embedding, LayerNorm, Lstm, LstmState, MaxPool, NormState, Transformer,
    TransformerState, relu, relu_backward,
};
use bartizan_ml::{Gradients, Layout, Matrix, Noise, Params};

use super::{Architecture, Recipe};

pub(super) const HEADS: usize = 4;
const BLOCKS: usize = 2;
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
    /// A row for each token: what is pooled is the last. The others are earlier layers' or scratch.
    stages: [Matrix; BLOCKS + 1],
    pools: [MaxPool; 3],
    lstms: [LstmState; 2],
    norm: NormState,
    blocks: [TransformerState; BLOCKS],
    d_sequence: Matrix,
    d_backwards: Matrix,
}

impl Encoder {
    pub fn new(params: &mut Params, recipe: &Recipe) -> Self {
        let Recipe { embedding, hidden, dropout, length, .. } = *recipe;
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
                let norm = LayerNorm::new(params, "norm", embedding);
                let block = |index| {
                    Transformer::new(
                        params,
                        &format!("block{index}"),
                        [embedding, hidden],
                        HEADS,
                        dropout,
                    )
                };
                let (counting, blocks) =
                    ((0..=length as u16).collect(), (0..BLOCKS).map(block).collect());
                (Layers::Bert { positions, counting, norm, blocks }, embedding)
            }
        };
        Self { layers, by_ends: recipe.preset.is_some(), width }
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
                let [scratch, .., filtered] = &mut state.stages;
                for (index, (conv, pool)) in convs.iter().zip(&mut state.pools).enumerate() {
                    conv.forward_distinct(params, layout, (distinct, which), scratch, filtered);
                    pool.forward(layout, filtered, pooled, index * filtered.cols());
                }
                return relu(pooled);
            }
            Layers::Lstm(directions) => {
                state.stages[BLOCKS].reshape(layout.rows(), self.width);
                for (lstm, lstm_state) in directions.iter().zip(&mut state.lstms) {
                    lstm.forward(
                        params,
                        layout,
                        (distinct, which),
                        noise,
                        lstm_state,
                        &mut state.stages[BLOCKS],
                    );
                }
            }
            Layers::Bert { positions, counting, norm, blocks } => {
                positions.forward(params, places(counting, layout), &mut state.stages[0]);
                state.stages[0].add(embedded);
                norm.forward(params, &mut state.stages[0], &mut state.norm);
                for (index, (block, block_state)) in
                    blocks.iter().zip(&mut state.blocks).enumerate()
                {
                    let (done, next) = state.stages.split_at_mut(index + 1);
                    if self.by_ends && noise.is_off() && index + 1 == BLOCKS {
                        return block.summarise(
                            params,
                            (layout, &done[index]),
                            block_state,
                            pooled,
                        );
                    }
                    block.forward(params, (layout, &done[index]), noise, block_state, &mut next[0]);
                }
            }
        }
        let sequence = &state.stages[BLOCKS];
        if !self.by_ends {
            return state.pools[0].forward(layout, sequence, pooled, 0);
        }
        let split = self.columns_from_last_row();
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
                self.unpool(layout, gradient, state);
                gradient.copy_from(&state.d_sequence);
                for ((block, block_state), input) in
                    blocks.iter().zip(&mut state.blocks).zip(&state.stages).rev()
                {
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
        let split = self.columns_from_last_row();
        state.d_sequence.reset(layout.rows(), self.width);
        for (row, rows) in d_pooled.iter_rows().zip(layout.sequences()) {
            state.d_sequence.row_mut(rows.end - 1)[..split].copy_from_slice(&row[..split]);
            state.d_sequence.row_mut(rows.start)[split..].copy_from_slice(&row[split..]);
        }
    }

    /// The forward LSTM ends at the last token. The backward one ends at the first, where BERT's summary is too.
    fn columns_from_last_row(&self) -> usize {
        if matches!(self.layers, Layers::Lstm(_)) { self.width / 2 } else { 0 }
    }
}

fn places<'a>(counting: &'a [u16], layout: &'a Layout) -> impl Iterator<Item = &'a [u16]> + Clone {
    layout.sequences().iter().map(|rows| &counting[..rows.len()])
}
