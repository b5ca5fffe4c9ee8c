//! Times HMM training and the grid search on the problem that `bench/profiles_training.py` pipes in.

use std::time::Instant;

use bartizan_ml::hmm::Hmm;
use bartizan_ml::svm::{Kernel, Trial, grid_search};
use serde::Deserialize;

#[derive(Deserialize)]
struct Problem {
    start: Hmm,
    rounds: usize,
    parameters: Vec<Vec<Vec<u8>>>,
    points: Vec<[f32; 6]>,
    positive: Vec<bool>,
    folds: Vec<usize>,
    gammas: Vec<f32>,
    penalties: Vec<f64>,
}

fn main() -> serde_json::Result<()> {
    let Problem { start, rounds, parameters, points, positive, folds, gammas, penalties } =
        serde_json::from_reader(std::io::stdin().lock())?;
    let clock = Instant::now();
    let train =
        |values: &Vec<Vec<u8>>| start.clone().train(values.iter().map(Vec::as_slice), rounds, -1.0);
    let hmms: Vec<_> = parameters.iter().map(train).collect();
    let hmm_seconds = clock.elapsed().as_secs_f64();
    let scores = hmms
        .iter()
        .zip(&parameters)
        .flat_map(|(hmm, values)| values.iter().map(|one| hmm.log_likelihood(one)));

    let (clock, kernels) = (Instant::now(), gammas.iter().map(|&gamma| Kernel::Rbf { gamma }));
    let trials = grid_search(&points, &positive, &folds, &kernels.collect::<Vec<_>>(), &penalties);
    let grid = (clock.elapsed().as_secs_f64(), Trial::best(&trials).map(|best| best.accuracy));
    println!("{}", serde_json::json!({"hmm": (hmm_seconds, scores.sum::<f64>()), "grid": grid}));
    Ok(())
}
