//! The SVM and the HMM agree with their peers, and profiles keep their measured figures.

use std::process::Command;

use bartizan_ml::Rng;
use bartizan_ml::hmm::Hmm;
use bartizan_ml::svm::{Kernel, Svm, grid_search};
use serde_json::{Value, json};

fn reference(problems: &[Value]) -> Vec<Vec<f64>> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, json!(problems).to_string()).unwrap();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/profiles_peers/reference.py");
    let output = Command::new("python").arg(script).arg(file.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn assert_close(ours: impl Iterator<Item = f64>, theirs: &[f64], tolerance: f64) {
    let gaps: Vec<f64> = ours.zip(theirs).map(|(ours, theirs)| (ours - theirs).abs()).collect();
    let widest = gaps.iter().copied().fold(0.0, f64::max);
    assert!(gaps.len() == theirs.len() && gaps.iter().all(|gap| *gap <= tolerance), "{widest}");
}

#[test]
#[ignore = "outside suite: needs scikit-learn and hmmlearn"]
fn the_svm_and_its_grid_search_agree_with_scikit_learn() {
    let mut rng = Rng::with_seed(1);
    let mut points: Vec<[f32; 3]> =
        (0..400).map(|_| [(); 3].map(|()| rng.f32() * 2.0 - 1.0)).collect();
    points.extend_from_within(..100);
    let positive: Vec<bool> =
        points.iter().map(|[x, y, z]| x + y * z + rng.f32() * 0.4 > 0.3).collect();
    let kernels = [
        (Kernel::Rbf { gamma: 2.0 }, json!({"C": 4, "gamma": 2.0})),
        (
            Kernel::Polynomial { gamma: 0.5, offset: 1.0, degree: 3 },
            json!({"C": 4, "kernel": "poly", "gamma": 0.5, "coef0": 1}),
        ),
        (
            Kernel::Sigmoid { gamma: 0.125, offset: 0.0 },
            json!({"C": 4, "kernel": "sigmoid", "gamma": 0.125}),
        ),
    ];
    let (gammas, penalties) = ([0.25, 4.0], [0.5, 8.0, 128.0]);
    let folds: Vec<usize> = points.iter().map(|_| rng.usize(..5)).collect();
    let problem = |task, settings: &Value| {
        json!({"task": task, "settings": settings, "points": points, "positive": positive,
            "folds": folds, "gammas": gammas, "penalties": penalties})
    };
    let svms = kernels.iter().map(|(_, settings)| problem("svm", settings));
    let theirs = reference(&svms.chain([problem("grid", &Value::Null)]).collect::<Vec<_>>());
    for ((kernel, _), theirs) in kernels.iter().zip(&theirs) {
        let svm = Svm::fit(&points, &positive, *kernel, 4.0);
        assert_close(points.iter().map(|point| svm.decision(point)), theirs, 0.01);
    }
    let trials = grid_search(
        &points,
        &positive,
        &folds,
        &gammas.map(|gamma| Kernel::Rbf { gamma }),
        &penalties,
    );
    assert_close(trials.iter().map(|trial| trial.accuracy), &theirs[3], 0.0021);
}

#[test]
#[ignore = "outside suite: needs scikit-learn and hmmlearn"]
fn the_hmm_agrees_with_hmmlearn() {
    let mut rng = Rng::with_seed(2);
    let mut sequence = |longest: usize| {
        (0..rng.usize(1..longest)).map(|at| (at as u8 / 3 + rng.u8(..2)) % 5).collect()
    };
    let sequences: Vec<Vec<u8>> =
        (0..300).map(|at| sequence(if at < 3 { 900 } else { 16 })).collect();
    let start = Hmm::random(5, &mut rng);
    let theirs =
        reference(&[json!({"task": "hmm", "start": start, "sequences": sequences, "rounds": 20})]);
    let trained = start.train(sequences.iter().map(Vec::as_slice), 20, -1.0);
    assert_close(sequences.iter().map(|one| trained.log_likelihood(one)), &theirs[0], 1e-6);
}

#[test]
#[ignore = "outside suite: needs the data folder"]
fn the_study_keeps_its_figures() {
    let data = std::env::var_os("BARTIZAN_DATA").expect("BARTIZAN_DATA names the data folder");
    let out = tempfile::tempdir().unwrap();
    let mut study = Command::new(env!("CARGO_BIN_EXE_bartizan"));
    study.args(["study", "profiles", "--quick", "--data"]).arg(data).arg("--out").arg(out.path());
    assert!(study.output().unwrap().status.success());
    let figures: Value =
        serde_json::from_slice(&std::fs::read(out.path().join("profiles.json")).unwrap()).unwrap();
    let rate = |share: &Value| share["rate"].as_f64().unwrap();

    let (paper, csic) = (&figures["paper"], &figures["one_class"]);
    assert!(rate(&paper["detected"]) >= 0.88 && rate(&paper["false_alarms"]) <= 0.04);
    assert!(rate(&csic["detected"]) >= 0.99 && rate(&csic["false_alarms"]) <= 0.001);
    assert!(
        rate(&csic["detected_on_the_same_rows"]) - rate(&csic["detected_when_poisoned"]) < 0.01
    );
    assert!(rate(&csic["false_alarms_when_poisoned"]) <= 0.003);
    let [.., hosts, all] = &figures["sites"].as_array().unwrap()[..] else { panic!("no sites") };
    assert!(rate(&all["anomalies"]) <= 0.005 && rate(&hosts["on_ready_endpoints"]) >= 0.8);
    assert!(rate(&hosts["anomalies"]) <= 0.005);
    assert!(rate(&hosts["blocked"]) <= 0.0001 && rate(&hosts["blocked_while_learning"]) <= 0.0001);
    let caught = |site: &Value| {
        let sum = |field| (0..3).map(|kind| site["caught"][kind][field].as_f64().unwrap()).sum();
        let [count, of]: [f64; 2] = ["count", "of"].map(sum);
        count / of
    };
    assert!(caught(hosts) >= 0.9 && caught(&hosts["with_tampering_alone"]) >= 0.84);
    assert!(caught(&figures["sites"][0]["with_tampering"]) >= 0.6);
    for poison in ["with_tampering", "with_payloads"] {
        assert!(caught(hosts) - caught(&hosts[poison]) < 0.01, "{poison}");
    }
}
