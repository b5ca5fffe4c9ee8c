//! The second stage: a small convolutional network over a span's tokens, joined with its evidence.

use std::sync::OnceLock;

use bartizan_ml::layers::{Conv1d, Dense, Dropout, Embedding, MaxPool, relu, relu_backward};
use bartizan_ml::{
    Gradients, Layout, Matrix, ModelError, ModelFile, Network, Noise, Params, SparseRows, argmax,
};

use super::evidence::{ADDED_FACTS, FACTS};
use super::span::{ADDED_IDS, FIRST_TOKEN, IDS_PER_TOKEN, Span, USUAL_IDS};
use super::vocabulary::FIRST_WORD;
use crate::Class;

const WIDTH: usize = 32;
const LOCAL: usize = 64;
const POOLED: usize = 96;
const HIDDEN: usize = 64;

/// The network's outputs, in the order of the model format. The output after them is [`BENIGN`].
const CLASSES: [Class; 16] = {
    use Class::*;
    [
        Sqli, Nosql, Ldap, Xpath, Xss, Traversal, Cmdi, Code, Ssti, Ssi, Xxe, Ssrf, Crlf, Deser,
        Anomaly, Other,
    ]
};
pub(super) const BENIGN: usize = CLASSES.len();

/// The output that stands for `class`. A class without an output of its own counts as `Other`.
pub(super) fn label(class: Class) -> usize {
    CLASSES.iter().position(|&known| known == class).unwrap_or(BENIGN - 1)
}

#[derive(Clone)]
pub(super) struct SpanClassifier {
    params: Params,
    embedding: Embedding,
    first: Conv1d,
    second: Conv1d,
    hidden: Dense,
    dropout: Dropout,
    output: Dense,
    /// The weight of an L1 penalty on the first convolution's output. The second skips zeros, so
    /// this makes the network quicker.
    pub activation_penalty: f32,
    /// The embedding and the first convolution in one, for scoring. Training drops it.
    table: OnceLock<Matrix>,
}

#[derive(Default)]
pub(super) struct Workspace {
    layout: Layout,
    embedded: Matrix,
    first: Matrix,
    sparse: SparseRows,
    second: Matrix,
    pool: MaxPool,
    joined: Matrix,
    hidden: Matrix,
    logits: Matrix,
    gradients: [Matrix; 2],
}

impl SpanClassifier {
    /// Its index in the ensemble varies its first weights, and names its tensors.
    pub fn new(index: usize, vocabulary_size: usize, seed: u64) -> Self {
        let mut params = Params::new(seed ^ (index as u64) << 32);
        let name = |layer: &str| layer_name(index, layer);
        let ids = FIRST_TOKEN + vocabulary_size;
        let embedding = Embedding::new(&mut params, &name("embedding"), ids, WIDTH, IDS_PER_TOKEN);
        // A word that training seldom shows then means what its roles do, and nothing by chance.
        params.values_mut(embedding.table())[(FIRST_TOKEN + usize::from(FIRST_WORD)) * WIDTH..]
            .fill(0.0);
        Self {
            embedding,
            first: Conv1d::new(&mut params, &name("first"), WIDTH, LOCAL, 5),
            second: Conv1d::new(&mut params, &name("second"), LOCAL, POOLED, 5),
            hidden: Dense::new(&mut params, &name("hidden"), POOLED + FACTS, HIDDEN),
            dropout: Dropout::new(0.1, 0),
            output: Dense::new(&mut params, &name("output"), HIDDEN, BENIGN + 1),
            params,
            activation_penalty: 0.0,
            table: OnceLock::new(),
        }
    }

    /// Moves each weight by `share` of the way to that of `earlier`, whose words must come first in this
    /// one's vocabulary.
    pub fn blend(&mut self, earlier: &Self, share: f32) {
        self.table.take();
        for (id, from) in self.params.ids().zip(earlier.params.ids()) {
            let values = self.params.values_mut(id).iter_mut();
            for (value, from) in values.zip(earlier.params.get(from).iter_rows().flatten()) {
                *value = (1.0 - share) * *value + share * from;
            }
        }
    }

    /// The likeliest class, and the log-odds of any attack against none.
    pub fn classify(&self, span: &Span, workspace: &mut Workspace) -> (Class, f32) {
        workspace.layout.set([self.cost(span)]);
        workspace.sparse.set_ones(&span.ids, USUAL_IDS);
        self.first.forward_table(
            &self.params,
            self.table(),
            &workspace.sparse,
            &mut workspace.first,
        );
        let logits = self.finish(&[span], Noise::OFF, workspace).row(0);
        let class = argmax(&logits[..BENIGN]);
        let spread: f32 = logits[..BENIGN].iter().map(|logit| (logit - logits[class]).exp()).sum();
        (CLASSES[class], logits[class] + spread.ln() - logits[BENIGN])
    }

    /// A token's row holds the usual ids too, and every other row only its difference from the usual
    /// one in its place. Most tokens then need one or two rows.
    pub fn table(&self) -> &Matrix {
        self.table.get_or_init(|| {
            let embedding = self.params.get(self.embedding.table());
            let usual = USUAL_IDS.map(usize::from);
            let mut vectors = embedding.clone();
            for (id, vector) in vectors.iter_rows_mut().enumerate() {
                let place = usual.iter().rposition(|&usual| usual <= id).unwrap_or(1);
                let (others, sign) = if id < FIRST_TOKEN {
                    (&usual[place..=place], -1.0)
                } else {
                    (&usual[1..], 1.0)
                };
                for &other in others {
                    vector
                        .iter_mut()
                        .zip(embedding.row(other))
                        .for_each(|(value, other)| *value += sign * other);
                }
            }
            self.first.table(&self.params, &vectors)
        })
    }

    /// The layers after the first convolution.
    fn finish<'w>(&self, spans: &[&Span], noise: Noise, work: &'w mut Workspace) -> &'w Matrix {
        let params = &self.params;
        relu(&mut work.first);
        self.second.forward_sparse(
            params,
            &work.layout,
            &work.first,
            &mut work.sparse,
            &mut work.second,
        );
        work.joined.reshape(spans.len(), POOLED + FACTS);
        work.pool.forward(&work.layout, &work.second, &mut work.joined, 0);
        for (row, span) in work.joined.iter_rows_mut().zip(spans) {
            row[POOLED..].copy_from_slice(&span.facts);
        }
        // Facts are never negative, so this acts on the pooled channels alone.
        relu(&mut work.joined);
        self.hidden.forward(params, &work.joined, &mut work.hidden);
        relu(&mut work.hidden);
        self.dropout.apply(noise, &mut work.hidden);
        self.output.forward(params, &work.hidden, &mut work.logits);
        &work.logits
    }
}

fn layer_name(index: usize, layer: &str) -> String {
    format!("judge{index}.{layer}")
}

/// Gives a member from a version 1 file a weight of zero for each input that was added since, so
/// that it scores exactly as it did.
pub(super) fn add_zero_weights(file: &mut ModelFile, index: usize) -> Result<(), ModelError> {
    let [embedding, hidden] =
        ["embedding.weight", "hidden.weight"].map(|layer| layer_name(index, layer));
    let mut table = file.get::<f32>(&embedding)?;
    let at = table.len().min(ADDED_IDS.start * WIDTH);
    table.splice(at..at, [0.0; WIDTH].repeat(ADDED_IDS.len()));
    let rows = file.get::<f32>(&hidden)?;
    let rows = rows
        .chunks((rows.len() / HIDDEN).max(1))
        .flat_map(|row| [row, &[0.0; ADDED_FACTS]].concat());
    for (name, values) in [(embedding, table), (hidden, rows.collect())] {
        file.put(&name, &[values.len()], &values);
    }
    Ok(())
}

impl Network for SpanClassifier {
    type Sample = Span;
    type Workspace = Workspace;

    fn params(&self) -> &Params {
        &self.params
    }

    fn params_mut(&mut self) -> &mut Params {
        self.table.take();
        &mut self.params
    }

    fn forward<'w>(&self, spans: &[&Span], noise: Noise, work: &'w mut Workspace) -> &'w Matrix {
        let params = &self.params;
        work.layout.set(spans.iter().map(|span| self.cost(span)));
        self.embedding.forward(params, spans.iter().map(|span| &span.ids[..]), &mut work.embedded);
        self.first.forward(params, &work.layout, &work.embedded, &mut work.first);
        self.finish(spans, noise, work)
    }

    fn backward(
        &self,
        spans: &[&Span],
        noise: Noise,
        work: &mut Workspace,
        d_logits: &Matrix,
        into: &mut Gradients,
    ) {
        let (params, [near, far]) = (&self.params, &mut work.gradients);
        self.output.backward(params, &work.hidden, d_logits, into, near);
        self.dropout.apply(noise, near);
        relu_backward(&work.hidden, near);
        self.hidden.backward(params, &work.joined, near, into, far);
        relu_backward(&work.joined, far);
        near.reshape(work.first.rows(), LOCAL);
        near.values_mut().fill(self.activation_penalty);
        self.second.backward_pooled(
            params,
            (&work.layout, &work.first),
            &work.pool,
            far,
            into,
            near,
        );
        relu_backward(&work.first, near);
        self.first.backward_sparse(
            params,
            (&work.layout, &work.embedded),
            (near, &mut work.sparse),
            into,
            far,
        );
        self.embedding.backward(spans.iter().map(|span| &span.ids[..]), far, into);
    }

    fn cost(&self, span: &Span) -> usize {
        span.ids.len() / IDS_PER_TOKEN
    }
}

#[cfg(test)]
mod tests {
    use bartizan_ml::{Example, Rng, check_gradients};

    use super::*;
    use crate::cascade::evidence::{FieldContext, Window};
    use crate::cascade::tokens::Tokens;

    #[test]
    fn the_table_gives_the_layers_own_output() {
        let cascade = crate::cascade::Cascade::embedded();
        let (network, mut tokens) = (&cascade.ensemble.members[0], Tokens::default());
        for text in ["a", "1;id", "<a onload='x'>Select 1 from //127.1/"].map(str::as_bytes) {
            tokens.read(text, &cascade.vocabulary);
            let window = Window { text, tokens: &tokens.list };
            let span = Span::new(window, &FieldContext::default(), &cascade.vocabulary);
            let [mut scored, mut trained] = [(); 2].map(|()| Workspace::default());
            network.classify(&span, &mut scored);
            network.forward(&[&span], Noise::OFF, &mut trained);
            let mut pairs = scored.logits.values().iter().zip(trained.logits.values());
            assert!(pairs.all(|(a, b)| (a - b).abs() < 1e-3));
        }
    }

    #[test]
    fn gradients_match_finite_differences() {
        let mut rng = Rng::with_seed(1);
        let examples: Vec<_> = (2..6)
            .map(|tokens| {
                let ids =
                    (0..tokens * IDS_PER_TOKEN).map(|_| rng.u16(..FIRST_TOKEN as u16)).collect();
                Example::new(Span { ids, facts: [rng.f32(); FACTS] }, tokens)
            })
            .collect();
        let mut network = SpanClassifier::new(0, FIRST_WORD.into(), 1);
        check_gradients(&mut network, &examples).unwrap();
    }
}
