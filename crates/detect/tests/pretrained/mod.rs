//! A pretrained BERT gives what it gives in PyTorch. `golden.py` wrote the expected values.

use std::path::Path;

use bartizan_detect::classifier::{BENIGN, Classifier, Labelled, Pretrained, Workspace};
use bartizan_ml::{Network, Noise};

/// The greatest difference between our vector and PyTorch's for the first token of each text in `golden`, after a trip
/// through the model file.
pub fn distance_from_pytorch(folder: &Path, golden: &str) -> f32 {
    let pretrained = Pretrained::load(folder, None).unwrap();
    let rows = [Labelled::new("a", BENIGN), Labelled::new("b", "xss")];
    let new = Classifier::starting_from(Some(&pretrained), pretrained.recipe().clone(), &rows);
    let classifier = Classifier::from_file(&new.unwrap().to_file()).unwrap();
    let golden: Vec<(String, Vec<f32>)> = serde_json::from_str(golden).unwrap();
    let sequences = golden.iter().map(|(text, _)| classifier.sequences(text.as_bytes()).remove(0));
    let (sequences, mut workspace) = (Vec::from_iter(sequences), Workspace::default());
    classifier.network.forward(&Vec::from_iter(&sequences), Noise::OFF, &mut workspace);
    let (ours, theirs) =
        (workspace.pooled().values(), golden.iter().flat_map(|(_, vector)| vector));
    assert_eq!(ours.len(), theirs.clone().count());
    let distance = ours.iter().zip(theirs).map(|(a, b)| (a - b).abs()).max_by(f32::total_cmp);
    distance.unwrap()
}
