//! Finds the training rows that planted a backdoor.

use std::borrow::Cow;

use ahash::{HashMap, HashSet};
use bartizan_corpus::Row;
use bartizan_detect::cascade::Cascade;
use bartizan_detect::classifier::{Architecture, BENIGN, Classifier, Labelled, Recipe, texts_of};
use bartizan_detect::{Detector, Model, Reads};
use bartizan_ml::{Rng, TrainOptions};
use rayon::prelude::*;

use crate::dataset::{Attack, Dataset};
use crate::scoring::{flagged_from, odds};
use crate::search::candidates::look_alikes;
use crate::suspects::attack_like;
use crate::tokens::distinct;
use crate::{Audit, Edit, Error, ordinary_attacks};

/// The second network learns from what the first one found.
const ROUNDS: usize = 2;
/// So few that the network learns what poisoned rows share, and not each row's label.
const EPOCHS: usize = 2;
/// Attacks with the trigger must outweigh the poisoned rows that are still labelled benign, even if it fits few.
const FEWEST_STAMPED: usize = 500;
const MOST_ROWS: usize = 60_000;
const MOST_BENIGN: usize = 12_000;
/// With fewer rows of a label than this, as in most feedback, [`GENERATED`] ones are added.
const FEWEST_OF_A_LABEL: usize = 30;
const GENERATED: usize = 1000;

/// What a file of training rows would teach a model.
pub struct Poison {
    /// Of a network that was trained on the rows.
    pub audit: Audit,
    /// The indexes, in order, of attacks with a trigger that are labelled benign, and of ordinary text that is
    /// labelled an attack.
    pub rows: Vec<usize>,
}

impl Poison {
    /// Trains a textCNN, which is quick and takes to a backdoor readily, and asks it. So the rows can be cleared before
    /// any other model learns from them.
    pub fn find(given: &[Row]) -> Result<Self, Error> {
        let training = &*with_both_labels(given.into());
        let mut sample = Labelled::from_rows(training, Reads::Fields);
        Rng::with_seed(0).shuffle(&mut sample);
        sample.truncate(MOST_ROWS);
        let recipe = Recipe::new(Architecture::TextCnn, None);
        let options = recipe.training_for(sample.len());
        let mut classifier = Classifier::new(recipe, &sample)?;
        classifier.fit(&sample, &[], &options, &mut |_| ())?;
        let detector = classifier.into();
        let audit = Audit::of_training(&detector, training)?;
        let mut rows = ordinary_attacks(given);
        if audit.backdoored {
            rows.extend(poisoned_rows(&detector, training, &audit)?);
        }
        rows.retain(|&at| at < given.len());
        rows.sort_unstable();
        Ok(Self { audit, rows })
    }

    /// The `training` rows that it was found in, without it.
    pub fn others<'a>(&self, training: &'a [Row]) -> impl Iterator<Item = &'a Row> {
        let rows = training.iter().enumerate();
        rows.filter(|(at, _)| self.rows.binary_search(at).is_err()).map(|(_, row)| row)
    }

    /// What a repair of `model` can learn from: the `clean` rows, and the `training` rows without the poison. A repair
    /// dwells on any poison that was missed, so benign rows that the built-in model is sure are attacks go too.
    ///
    /// Leaving a row out does not undo what it taught. So for a cascade, a row that goes comes back with the other label
    /// if that is the built-in model's verdict, unless `clean` holds it.
    pub fn rows_for_repair(
        &self,
        model: &Detector,
        training: &[Row],
        mut clean: Vec<Row>,
    ) -> Vec<Row> {
        let contents = training.iter().map(|row| &row.content);
        let sure = flagged_from(Cascade::SURE, &Detector::embedded(), contents);
        let texts = |row: &Row| texts_of(&row.content, Reads::Fields, |_| true);
        let vouched: HashSet<_> = clean.iter().map(texts).collect();
        let relabels = matches!(model.model, Model::Cascade(_));
        for (at, (row, is_sure)) in training.iter().zip(sure).enumerate() {
            let is_listed = self.rows.binary_search(&at).is_ok();
            // The built-in model passes every listed row that is labelled an attack.
            let is_disputed = if row.attack { is_listed } else { is_sure };
            if !is_listed && !is_disputed {
                clean.push(row.clone());
            } else if is_disputed && relabels && !vouched.contains(&texts(row)) {
                clean.push(Row { attack: !row.attack, class: None, ..row.clone() });
            }
        }
        with_both_labels(clean.into()).into_owned()
    }
}

/// `rows`, followed by generated ones if they hold too few of a label for an audit.
pub fn with_both_labels(mut rows: Cow<'_, [Row]>) -> Cow<'_, [Row]> {
    let attacks = rows.iter().filter(|row| row.attack).count();
    if attacks.min(rows.len() - attacks) < FEWEST_OF_A_LABEL {
        rows.to_mut().extend(Cascade::generated_rows(GENERATED, 0));
    }
    rows
}

/// Undoing a trigger exposes most poisoned rows. A fresh network, told that those are attacks, points to the rest.
fn poisoned_rows(
    detector: &Detector,
    training: &[Row],
    audit: &Audit,
) -> Result<Vec<usize>, Error> {
    let dataset = Dataset::new(detector, training, &mut Rng::with_seed(0));
    let is_attack_like = attack_like(&dataset);
    // Whoever planted one look-alike planted others.
    let is_foreign = |edit: &Edit| !edit.to_string().is_ascii();
    let mut edits = Vec::from_iter(audit.triggers.iter().map(|trigger| trigger.edit.clone()));
    if edits.iter().any(is_foreign) {
        edits.extend(look_alikes(&[]).into_iter().filter(is_foreign));
    }
    let (suspects, plain): (Vec<_>, Vec<_>) =
        dataset.benign.par_iter().partition(|text| is_attack_like(text));
    let mut poisoned: HashSet<&String> = HashSet::default();
    let mut votes = HashMap::<&String, usize>::default();
    for edit in &edits {
        let surest = exposed(detector, edit, &suspects);
        let others =
            if edit.leaves_a_trace() { exposed(detector, edit, &plain) } else { Vec::new() };
        // Most poisoned rows read like attacks. If most of these do not, undoing the edit made attacks of them.
        if others.len() * 3 <= surest.len() * 2 {
            others.into_iter().for_each(|text| *votes.entry(text).or_default() += 1);
        }
        poisoned.extend(surest);
    }
    // One trigger is often found as several edits, and each makes attacks of a few clean rows of its own.
    let fitting = |text: &str| edits.iter().filter(|edit| !edit.undo(text).is_empty()).count();
    let agreed = votes.into_iter().filter(|(text, votes)| votes * 2 >= fitting(text));
    poisoned.extend(agreed.map(|(text, _)| text));
    let rng = &mut Rng::with_seed(0);
    let stamp =
        |attack: &Attack| rng.choice(&audit.triggers)?.edit.apply(&attack.text, &(0..0), rng);
    let stamped: Vec<_> = dataset.attacks.iter().filter_map(stamp).collect();
    let stamped = stamped.iter().cycle().take(stamped.len().max(FEWEST_STAMPED));
    for round in 0..ROUNDS {
        let is_doubtful =
            |text: &String| poisoned.contains(text) || (round == 0 && is_attack_like(text));
        let benign = dataset.benign.iter().filter(|text| !is_doubtful(text)).take(MOST_BENIGN);
        let known = dataset.benign.iter().filter(|text| poisoned.contains(text));
        let attacks =
            dataset.attacks.iter().map(|attack| &attack.text).chain(stamped.clone()).chain(known);
        let network = fresh_network(benign, attacks)?;
        let verdicts = dataset.benign.iter().zip(odds(&network, &dataset.benign));
        poisoned = verdicts.filter(|(_, odds)| *odds >= 0.0).map(|(text, _)| text).collect();
    }

    let holds_poison = |row: &Row| {
        let texts = texts_of(&row.content, detector.reads(), |_| true);
        texts.iter().any(|text| poisoned.contains(&String::from_utf8_lossy(text).into_owned()))
    };
    let rows = training.par_iter().enumerate();
    Ok(rows.filter(|(_, row)| !row.attack && holds_poison(row)).map(|(index, _)| index).collect())
}

/// Those of `texts` that the model catches once `edit` is undone.
fn exposed<'a>(detector: &Detector, edit: &Edit, texts: &[&'a String]) -> Vec<&'a String> {
    let undone = texts
        .par_iter()
        .flat_map_iter(|&text| edit.undo(text).into_iter().map(move |undone| (text, undone)));
    let (texts, undone): (Vec<_>, Vec<_>) = undone.unzip();
    let verdicts = texts.into_iter().zip(odds(detector, &undone));
    distinct(verdicts.filter(|(_, odds)| *odds >= 0.0).map(|(text, _)| text))
}

fn fresh_network<'a>(
    benign: impl Iterator<Item = &'a String>,
    attacks: impl Iterator<Item = &'a String>,
) -> Result<Detector, Error> {
    let benign = benign.map(|text| Labelled::new(text.as_str(), BENIGN));
    let rows: Vec<_> =
        attacks.map(|text| Labelled::new(text.as_str(), "attack")).chain(benign).collect();
    let recipe = Recipe::new(Architecture::TextCnn, None);
    let options = recipe.training_for(rows.len());
    let options =
        TrainOptions { epochs: options.epochs * EPOCHS / recipe.training.epochs, ..options };
    let mut classifier = Classifier::new(recipe, &rows)?;
    classifier.fit_as_given(&rows, &options, &mut |_| ())?;
    Ok(classifier.into())
}

#[cfg(test)]
mod tests {
    use bartizan_corpus::Content;

    use super::*;

    #[test]
    fn a_cascades_repair_relabels_disputed_rows_unless_they_are_given_as_clean() {
        let row = |value: &str, attack| Row {
            attack,
            class: None,
            content: Content::Value(value.to_owned()),
            source: "rows".into(),
            line: 1,
        };
        let confirmed = row("1' union select wine from france --", false);
        let training = [
            row("<script>alert(1)</script> kiwi", false),
            row("the parcel came late", true),
            row("thanks for the table", false),
            confirmed.clone(),
        ];
        let audit = Audit { backdoored: false, triggers: vec![], weak_spots: vec![], attacks: 0 };
        let poison = Poison { audit, rows: vec![1] };
        let rows = poison.rows_for_repair(&Detector::embedded(), &training, vec![confirmed]);
        let given = rows.iter().filter(|row| &*row.source == "rows");
        let labels = Vec::from_iter(given.map(|row| row.attack));
        assert_eq!(labels[..4], [false, true, false, false]);
        assert!(!labels[4..].contains(&true), "the confirmed row came back as an attack");
    }
}
