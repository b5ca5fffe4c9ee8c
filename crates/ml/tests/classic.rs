use bartizan_ml::forest::{Forest, ForestOptions};
use bartizan_ml::svm::{FeatureSet, Kernel, Svm};
use bartizan_ml::{Example, Rng, argmax};

#[test]
fn a_linear_svm_finds_the_widest_margin() {
    let points = [vec![0.0], vec![1.0], vec![3.0], vec![7.0]];
    let svm = Svm::fit(&points, &[false, false, true, true], Kernel::Linear, 100.0);
    for (x, expected) in [(1.0, -1.0), (2.0, 0.0), (3.0, 1.0)] {
        assert!((svm.decision(&vec![x]) - expected).abs() < 1e-3);
    }
}

#[test]
fn each_kernel_learns_a_shape_that_suits_it() {
    let mut rng = Rng::with_seed(1);
    let points: Vec<_> =
        (0..600).map(|_| vec![rng.f32() * 2.0 - 1.0, rng.f32() * 2.0 - 1.0]).collect();
    let disc: Vec<_> = points.iter().map(|p| p[0].hypot(p[1]) < 0.7).collect();
    let half: Vec<_> = points.iter().map(|p| p[0] + p[1] > 0.2).collect();
    for (kernel, labels) in [
        (Kernel::Rbf { gamma: 2.0 }, &disc),
        (Kernel::Polynomial { gamma: 1.0, offset: 1.0, degree: 2 }, &disc),
        (Kernel::Sigmoid { gamma: 0.2, offset: 0.0 }, &half),
    ] {
        let svm = Svm::fit(&points[..400], &labels[..400], kernel, 10.0);
        let right = (400..600)
            .filter(|&index| (svm.decision(&points[index]) > 0.0) == labels[index])
            .count();
        assert!(right >= 190, "{kernel:?}: {right}");
    }
}

#[test]
fn an_svm_that_saw_one_class_answers_with_it() {
    for label in [false, true] {
        let svm = Svm::fit(&[vec![0.0], vec![1.0]], &[label; 2], Kernel::Linear, 1.0);
        assert_eq!(svm.decision(&vec![5.0]) > 0.0, label);
    }
}

#[test]
fn a_forest_learns_an_exclusive_or_among_noise() {
    let mut rng = Rng::with_seed(1);
    let mut example = || {
        let features: Vec<u16> = (0..8).filter(|_| rng.bool()).collect();
        let label = usize::from(features.contains(&0) != features.contains(&1));
        Example::new(FeatureSet::new(features), label)
    };
    let seen: Vec<_> = (0..1000).map(|_| example()).collect();
    let options = ForestOptions { trees: 20, max_depth: 20, min_leaf: 1, tried_features: 3 };
    let forest = Forest::fit(&seen.iter().collect::<Vec<_>>(), 2, options, 1);
    let unseen = (0..200).map(|_| example());
    assert!(
        unseen.filter(|row| argmax(&forest.probabilities(&row.sample)) == row.label).count() >= 195
    );
}

#[test]
fn a_perceptrons_gradients_match_finite_differences() {
    let examples = [(vec![], 0), (vec![1, 3], 1), (vec![0, 1], 2)]
        .map(|(set, label)| Example::new(FeatureSet::new(set), label));
    for hidden in [None, Some(6)] {
        bartizan_ml::check_gradients(
            &mut bartizan_ml::perceptron::Perceptron::new(4, hidden, 3, 1),
            &examples,
        )
        .unwrap();
    }
}
