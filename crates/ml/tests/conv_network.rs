//! A whole network: summed embeddings, two convolutions, a pool joined with features, and two dense layers.

use bartizan_ml::layers::{Conv1d, Dense, Dropout, Embedding, MaxPool, relu, relu_backward};
use bartizan_ml::*;

const CHANNELS: usize = 64;
const FEATURES: usize = 40;
const IDS_PER_POSITION: usize = 2;

struct Sample {
    ids: Vec<u16>,
    features: [f32; FEATURES],
}

struct Net {
    params: Params,
    embedding: Embedding,
    first: Conv1d,
    second: Conv1d,
    hidden: Dense,
    dropout: Dropout,
    output: Dense,
}

#[derive(Default)]
struct Workspace {
    layout: Layout,
    embedded: Matrix,
    first: Matrix,
    second: Matrix,
    pool: MaxPool,
    joined: Matrix,
    hidden: Matrix,
    logits: Matrix,
    d_a: Matrix,
    d_b: Matrix,
}

impl Net {
    fn new(seed: u64) -> Self {
        let mut params = Params::new(seed);
        Self {
            embedding: Embedding::new(&mut params, "embedding", 20, 32, IDS_PER_POSITION),
            first: Conv1d::new(&mut params, "first", 32, CHANNELS, 3),
            second: Conv1d::new(&mut params, "second", CHANNELS, CHANNELS, 5),
            hidden: Dense::new(&mut params, "hidden", CHANNELS + FEATURES, 64),
            dropout: Dropout::new(0.1, 0),
            output: Dense::new(&mut params, "output", 64, 17),
            params,
        }
    }
}

impl Network for Net {
    type Sample = Sample;
    type Workspace = Workspace;

    fn params(&self) -> &Params {
        &self.params
    }

    fn params_mut(&mut self) -> &mut Params {
        &mut self.params
    }

    fn forward<'w>(&self, samples: &[&Sample], noise: Noise, w: &'w mut Workspace) -> &'w Matrix {
        let params = &self.params;
        w.layout.set(samples.iter().map(|sample| sample.ids.len() / IDS_PER_POSITION));
        self.embedding.forward(
            params,
            samples.iter().map(|sample| &sample.ids[..]),
            &mut w.embedded,
        );
        self.first.forward(params, &w.layout, &w.embedded, &mut w.first);
        relu(&mut w.first);
        self.second.forward(params, &w.layout, &w.first, &mut w.second);
        relu(&mut w.second);
        w.joined.reshape(samples.len(), CHANNELS + FEATURES);
        w.pool.forward(&w.layout, &w.second, &mut w.joined, 0);
        for (row, sample) in w.joined.iter_rows_mut().zip(samples) {
            row[CHANNELS..].copy_from_slice(&sample.features);
        }
        self.hidden.forward(params, &w.joined, &mut w.hidden);
        relu(&mut w.hidden);
        self.dropout.apply(noise, &mut w.hidden);
        self.output.forward(params, &w.hidden, &mut w.logits);
        &w.logits
    }

    fn backward(
        &self,
        samples: &[&Sample],
        noise: Noise,
        w: &mut Workspace,
        d_logits: &Matrix,
        g: &mut Gradients,
    ) {
        let params = &self.params;
        self.output.backward(params, &w.hidden, d_logits, g, &mut w.d_a);
        self.dropout.apply(noise, &mut w.d_a);
        relu_backward(&w.hidden, &mut w.d_a);
        self.hidden.backward(params, &w.joined, &w.d_a, g, &mut w.d_b);
        // The second ReLU, seen through the pool. The features' columns are not read again.
        relu_backward(&w.joined, &mut w.d_b);
        w.d_a.reset(w.first.rows(), CHANNELS);
        self.second.backward_pooled(params, (&w.layout, &w.first), &w.pool, &w.d_b, g, &mut w.d_a);
        relu_backward(&w.first, &mut w.d_a);
        self.first.backward(params, &w.layout, &w.embedded, &w.d_a, g, &mut w.d_b);
        self.embedding.backward(samples.iter().map(|sample| &sample.ids[..]), &w.d_b, g);
    }

    fn cost(&self, sample: &Sample) -> usize {
        sample.ids.len()
    }
}

/// The class says whether id 0 occurs and whether the first feature is high.
fn examples(count: usize, seed: u64) -> Vec<Example<Sample>> {
    let mut rng = Rng::with_seed(seed);
    let example = |index| {
        let ids: Vec<u16> = (0..index % 12 * IDS_PER_POSITION).map(|_| rng.u16(..20)).collect();
        let features = [f32::from(rng.u8(..2)) + 0.1; FEATURES];
        let label = usize::from(ids.contains(&0)) + 2 * usize::from(features[0] > 0.5);
        Example { sample: Sample { ids, features }, label, weight: 0.5 + rng.f32() }
    };
    (0..count).map(example).collect()
}

fn trained(options: &TrainOptions, validation: &[Example<Sample>]) -> (Net, History) {
    let mut net = Net::new(options.seed);
    let history = train(&mut net, &examples(500, 1), validation, options, &mut |_| ());
    (net, history)
}

fn to_file(net: &Net) -> ModelFile {
    let mut file = ModelFile::new("test model", 1, "conv");
    file.put_params(&net.params);
    file
}

#[test]
fn gradients_match_finite_differences() {
    check_gradients(&mut Net::new(1), &examples(7, 1)).unwrap();
}

#[test]
fn it_learns_and_scores_alike_after_loading() {
    let options = TrainOptions {
        learning_rate: 0.01,
        decay: true,
        clip: Some(1.0),
        ..TrainOptions::default()
    };
    let (net, _) = trained(&options, &[]);
    let unseen = examples(200, 2);
    assert!(evaluate(&net, &unseen).accuracy > 0.97);

    let mut loaded = Net::new(9);
    to_file(&net).read_params(&mut loaded.params).unwrap();
    let samples: Vec<_> = unseen.iter().map(|example| &example.sample).collect();
    let mut workspace = Workspace::default();
    for (sample, in_batch) in samples.iter().zip(predict(&net, &samples)) {
        let mut alone = loaded.forward(&[sample], Noise::OFF, &mut workspace).row(0).to_vec();
        softmax(&mut alone);
        assert_eq!(alone, in_batch);
    }
}

#[test]
fn the_seed_decides_the_model_and_threads_do_not() {
    let bytes = |threads, seed| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| {
            to_file(&trained(&TrainOptions { seed, epochs: 2, ..Default::default() }, &[]).0)
                .to_bytes()
        })
    };
    assert!(bytes(1, 5) == bytes(3, 5));
    assert!(bytes(1, 5) != bytes(1, 6));
}

#[test]
fn early_stopping_keeps_the_best_epoch() {
    let mut contrary = examples(100, 2);
    contrary.iter_mut().for_each(|example| example.label ^= 3);
    let options = TrainOptions {
        epochs: 50,
        learning_rate: 0.01,
        patience: Some(2),
        ..TrainOptions::default()
    };
    let (net, history) = trained(&options, &contrary);
    assert_eq!(history.epochs.len(), history.kept_epoch + 2);
    assert_eq!(Some(evaluate(&net, &contrary)), history.epochs[history.kept_epoch - 1].validation);
}

#[test]
fn a_split_holds_out_the_same_share_of_each_class() {
    let (rest, held) = split((0..105).collect(), 0.2, 1, |&item| usize::from(item >= 100));
    assert_eq!(
        (rest.len(), held.len(), held.iter().filter(|&&item| item >= 100).count()),
        (84, 21, 1)
    );
}
