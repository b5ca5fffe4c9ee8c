//! Classifiers that were saved in the first format still open, and score as they did then.

use std::path::Path;

use bartizan_detect::{Detector, Model};

#[test]
fn each_architecture_and_tokeniser_keeps_its_scores() {
    let texts = [
        ("<SCRIPT>onfocus(0x1)</script> é", "xss"),
        ("7' or selected parcels 2=2 -- and a tail that is longer than one window of it", "sqli"),
    ];
    for (name, odds) in [
        ("text-cnn", [3.9315, -1.7568]),
        ("bilstm", [6.6239, 1.0139]),
        ("tiny-bert", [5.6803, 3.0002]),
    ] {
        let path = format!("{}/tests/frozen/{name}-v1.model", env!("CARGO_MANIFEST_DIR"));
        let Model::Classifier(classifier) = Detector::load(Path::new(&path)).unwrap().model else {
            panic!("{name} is no classifier");
        };
        for ((text, class), odds) in texts.into_iter().zip(odds) {
            let found = classifier.classify(text.as_bytes());
            assert!((found.odds - odds).abs() < 1e-3, "{name}: {found:?}");
            assert_eq!(classifier.labels()[found.attack], class);
        }
    }
}
