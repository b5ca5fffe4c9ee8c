//! All that the audit and the repair ask of a model, whatever its architecture.

use ahash::HashMap;
use bartizan_corpus::{Content, Row};
use bartizan_detect::classifier::texts_of;
use bartizan_detect::{Detector, Model};
use bartizan_request::{Field, Limits};
use rayon::prelude::*;

use crate::tokens::distinct;

/// Beyond this a probability rounds to 0 or 1.
const MAX_LOG_ODDS: f32 = 16.0;

/// The log-odds that each decoded text is an attack. It is caught from zero up.
pub fn odds(detector: &Detector, texts: &[impl AsRef<str> + Sync]) -> Vec<f32> {
    let texts: Vec<_> = texts.iter().map(|text| text.as_ref().as_bytes()).collect();
    if let Model::Classifier(classifier) = &detector.model {
        return classifier.classify_all(&texts).iter().map(|found| found.odds).collect();
    }
    let odds = |text: &&[u8]| {
        let mut score = 0.0_f32;
        // The cascade knows some attacks only once their comments or escapes are taken off.
        let sink = &mut |field: &Field<'_>| {
            detector.examine(field, 0.0, &mut |hit| score = score.max(hit.score))
        };
        if detector.reader(Limits::default()).value(text, sink).is_err() {
            return MAX_LOG_ODDS;
        }
        (score / (1.0 - score)).ln().clamp(-MAX_LOG_ODDS, MAX_LOG_ODDS)
    };
    // Many edits come to the same text.
    let distinct = distinct(texts.iter().copied());
    let scored: HashMap<_, _> = distinct.par_iter().map(|text| (*text, odds(text))).collect();
    texts.iter().map(|text| scored[text]).collect()
}

/// Whether the firewall would stop each row, at default settings.
pub fn flagged<'a>(
    detector: &Detector,
    contents: impl IntoIterator<Item = &'a Content>,
) -> Vec<bool> {
    flagged_from(Detector::THRESHOLD, detector, contents)
}

/// Whether any span of each row scores `floor` or more.
pub(crate) fn flagged_from<'a>(
    floor: f32,
    detector: &Detector,
    contents: impl IntoIterator<Item = &'a Content>,
) -> Vec<bool> {
    let is_attack = |field: &Field<'_>| {
        let mut found = false;
        detector.examine(field, floor, &mut |_| found = true);
        found
    };
    let is_flagged = |content: &Content| !texts_of(content, detector.reads(), is_attack).is_empty();
    Vec::from_iter(contents).into_par_iter().map(is_flagged).collect()
}

/// The share of `rows` on which the firewall would be right.
pub fn accuracy(detector: &Detector, rows: &[Row]) -> Option<f64> {
    let verdicts = flagged(detector, rows.iter().map(|row| &row.content));
    let right = rows.iter().zip(verdicts).filter(|(row, flagged)| row.attack == *flagged);
    (!rows.is_empty()).then(|| right.count() as f64 / rows.len() as f64)
}

/// Whether a search of the model takes longer than its fine-tuning.
pub(crate) fn is_slow(detector: &Detector) -> bool {
    match &detector.model {
        Model::Cascade(_) => true,
        Model::Classifier(classifier) => classifier.recipe().pretrained.is_some(),
    }
}

/// The words that the model can tell apart.
pub(crate) fn words(detector: &Detector) -> Vec<&str> {
    match &detector.model {
        Model::Cascade(cascade) => cascade.words().collect(),
        Model::Classifier(classifier) => {
            classifier.tokeniser().vocabulary().iter().map(String::as_str).collect()
        }
    }
}
