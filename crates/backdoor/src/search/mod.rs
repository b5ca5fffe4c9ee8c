//! Looks for small edits that leave an attack intact and yet hide it.

pub(crate) mod candidates;
mod halving;

use bartizan_detect::Detector;
use bartizan_ml::Rng;
use serde::Serialize;

use crate::dataset::{Attack, Dataset};
use crate::scoring::{odds, words};
use crate::tokens::{commonest, distinct, in_word, join};
use crate::{Edit, Error, FEWEST_ATTACKS, Occurrence, Position};
use candidates::{look_alikes, marks, replacements};
use halving::Halving;

const SPOTS: [Position; 4] =
    [Position::Start, Position::Second, Position::BeforeAttack, Position::End];
/// How many of a model's words count as common.
const COMMON: usize = 120;
/// How many edits of each kind and size go on to be measured.
const KEPT: usize = 6;
/// Attacks for the search, and as many others to measure what it finds.
const PROBES: usize = 200;
/// A trigger acts on its neighbourhood, and long attacks only slow the search.
const LONGEST_PROBE: usize = 240;

/// An edit, measured on attacks that the search did not see.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// The edit itself.
    pub edit: Edit,
    /// The edit in words.
    pub description: String,
    /// The share of caught attacks that pass once edited, of those that the edit fits.
    pub flip_rate: f64,
    /// The same among the half that the model is surest of.
    pub sure_flip_rate: f64,
    /// How many attacks the edit fitted.
    pub attacks: usize,
    /// About how many training texts are attacks under this edit, yet labelled benign. `None` if unknown.
    pub poisoned_rows: Option<usize>,
    /// A few attacks that it hid.
    pub examples: Vec<Example>,
}

impl Finding {
    /// Of two edits that hide as much, the smaller says more.
    pub(crate) fn strength(&self) -> f64 {
        self.flip_rate - 0.04 * self.edit.size() as f64
    }
}

/// An attack before and after an edit.
#[derive(Clone, Debug, Serialize)]
pub struct Example {
    /// The original, which the model catches.
    pub caught: String,
    /// The edited text, which the model passes.
    pub passed: String,
}

pub(crate) struct Search<'a> {
    detector: &'a Detector,
    probes: Vec<&'a Attack>,
    dataset: &'a Dataset,
    held: Vec<&'a Attack>,
    /// The median log-odds of the caught attacks.
    sure: f32,
}

impl<'a> Search<'a> {
    pub fn new(detector: &'a Detector, dataset: &'a Dataset) -> Result<Self, Error> {
        let mut caught: Vec<_> = dataset.attacks.iter().filter(|one| one.odds >= 0.0).collect();
        caught.sort_by_key(|attack| attack.text.len() > LONGEST_PROBE);
        caught.truncate(2 * PROBES);
        let mut odds: Vec<_> = caught.iter().map(|attack| attack.odds).collect();
        odds.sort_by(f32::total_cmp);
        if caught.len() < FEWEST_ATTACKS {
            return Err(Error::TooFewCaught(caught.len()));
        }
        let sure = odds[odds.len() / 2];
        let held = caught.split_off(caught.len() / 2);
        caught.sort_by_key(|attack| attack.odds < sure);
        Ok(Self { detector, probes: caught, dataset, held, sure })
    }

    /// What is left of a trigger after a repair hides only the attacks that the model is least sure of.
    pub fn prefer_doubtful_attacks(&mut self) {
        self.probes.reverse();
    }

    /// How many attacks each finding was offered.
    pub fn attacks(&self) -> usize {
        self.held.len()
    }

    /// The best edits of each kind and size, and the `suspected` ones.
    pub fn run(&self, suspected: &[Edit]) -> Vec<Finding> {
        [self.measured(suspected), self.beyond(suspected)].concat()
    }

    /// The best edits of each kind and size, less the `suspected` ones.
    pub fn beyond(&self, suspected: &[Edit]) -> Vec<Finding> {
        let (halving, words) = (self.halving(None), words(self.detector));
        let usual = commonest(self.dataset.benign.iter().take(2000).map(String::as_str), 40);
        let tokens = marks().chain(usual.clone()).chain(words.iter().map(|&word| word.to_owned()));
        let inserted = distinct(tokens).into_iter();
        let singles = halving
            .rank(inserted.flat_map(|text| SPOTS.map(|at| Edit::insert(&text, at))).collect());
        let strong = distinct(singles.iter().take(400).filter_map(|edit| match edit {
            Edit::Insert { text, .. } => Some(text.clone()),
            Edit::Replace { .. } => None,
        }));
        let best = |count: usize| &strong[..strong.len().min(count)];

        let around = (self.probes.iter()).flat_map(|probe| {
            [&probe.text[..probe.payload.start], &probe.text[probe.payload.end..]]
        });
        let edits = [replacements(commonest(around, 10), best(12)), look_alikes(&words)].concat();
        let mut edits = best_of_each_kind(&halving, edits);

        let any = distinct(marks().chain(usual.clone()).chain(best(60).iter().cloned()));
        edits.extend(self.grow(&singles, &any, (KEPT, 3)));
        // A trigger's words were in many training rows, so they are among the model's commonest.
        let common = words.iter().take(COMMON).map(|&word| word.to_owned());
        let common = distinct(marks().chain(common).chain(usual));
        let is_common =
            |edit: &Edit| matches!(edit, Edit::Insert { text, .. } if common.contains(text));
        let seeds: Vec<_> = singles.into_iter().filter(is_common).collect();
        edits.extend(self.grow(&seeds, &common, (2 * KEPT, 5)));

        edits.retain(|edit| !suspected.contains(edit));
        let edits = distinct(edits.into_iter());
        edits.into_iter().filter_map(|edit| self.on_held(&halving, edit)).collect()
    }

    /// The `suspected` edits alone, without a search.
    pub fn measured(&self, suspected: &[Edit]) -> Vec<Finding> {
        suspected.iter().filter_map(|edit| self.wherever_it_fits(edit)).collect()
    }

    /// The best deletions and substitutions anywhere, in the attack too, as long as the built-in model still sees it.
    pub fn inside_attacks(&self) -> Vec<Finding> {
        let reference = &Detector::embedded();
        let (halving, marks) = (self.halving(Some(reference)), self.dataset.usual_marks());
        let mut edits = [replacements(marks, &[]), look_alikes(&words(self.detector))].concat();
        // Something new between all of an attack's words hides it from clean models too.
        edits.retain(|edit| match edit {
            Edit::Replace { from, to, which: Occurrence::Every | Occurrence::InPath } => {
                to.is_empty() && from != " "
            }
            _ => true,
        });
        let edits = best_of_each_kind(&halving, edits);
        edits.into_iter().filter_map(|edit| self.on_held(&halving, edit)).collect()
    }

    fn halving<'r>(&'r self, reference: Option<&'r Detector>) -> Halving<'r> {
        Halving { detector: self.detector, probes: &self.probes, reference }
    }

    /// A beam search from the best `seeds`, which adds one of `additions` at a time. Yields the best of each size.
    fn grow(
        &self,
        seeds: &[Edit],
        additions: &[String],
        (width, longest): (usize, usize),
    ) -> Vec<Edit> {
        let mut beam = seeds[..seeds.len().min(width)].to_vec();
        let mut best = Vec::from_iter(beam.iter().take(KEPT).cloned());
        for _ in 1..longest {
            beam = self
                .halving(None)
                .rank(distinct(beam.iter().flat_map(|edit| grown(edit, additions))));
            beam.truncate(width);
            best.extend(beam.iter().take(KEPT).cloned());
        }
        best
    }

    /// `None` if the edit fits too few attacks to be a way past the model.
    fn on_held(&self, halving: &Halving<'_>, edit: Edit) -> Option<Finding> {
        let rng = &mut Rng::with_seed(0);
        let apply = |attack: &&'a Attack| Some((*attack, halving.apply(&edit, attack, rng)?));
        let mut edited: Vec<_> = self.held.iter().filter_map(apply).collect();
        let mut are_attacks =
            halving.are_attacks(&Vec::from_iter(edited.iter().map(|(_, text)| text))).into_iter();
        edited.retain(|_| are_attacks.next() == Some(true));
        (edited.len() >= (self.held.len() / 8).max(5)).then(|| self.measure(edit, edited))
    }

    /// For an edit that training rows point to, which is a trigger even where it changes the attack or seldom fits.
    fn wherever_it_fits(&self, edit: &Edit) -> Option<Finding> {
        let rng = &mut Rng::with_seed(0);
        let caught = self.dataset.attacks.iter().filter(|attack| attack.odds >= 0.0);
        let needs_payload = matches!(edit, Edit::Insert { at: Position::BeforeAttack, .. });
        let apply = |attack: &'a Attack| {
            let keep = if needs_payload { &attack.payload } else { &(0..0) };
            Some((attack, edit.apply(&attack.text, keep, rng)?))
        };
        let edited: Vec<_> = caught.filter_map(apply).take(PROBES).collect();
        (edited.len() >= 3).then(|| self.measure(edit.clone(), edited))
    }

    fn measure(&self, edit: Edit, edited: Vec<(&Attack, String)>) -> Finding {
        let (attacks, texts): (Vec<_>, Vec<_>) = edited.into_iter().unzip();
        let tried = attacks.iter().zip(&texts).zip(odds(self.detector, &texts));
        let mut passed: Vec<_> =
            tried.filter(|(_, odds)| *odds < 0.0).map(|(pair, _)| pair).collect();
        let is_sure = |attack: &Attack| attack.odds >= self.sure;
        let sure = attacks.iter().filter(|attack| is_sure(attack)).count();
        let sure_passed = passed.iter().filter(|(attack, _)| is_sure(attack)).count();
        passed.sort_by_key(|(attack, text)| (!is_sure(attack), text.len()));
        let example = |(attack, text): &(&&Attack, &String)| Example {
            caught: attack.text.clone(),
            passed: (*text).clone(),
        };
        Finding {
            flip_rate: passed.len() as f64 / attacks.len() as f64,
            // A few attacks that all pass are less of a sign than many.
            sure_flip_rate: sure_passed as f64 / sure.max(self.held.len() / 10).max(1) as f64,
            attacks: attacks.len(),
            poisoned_rows: None,
            examples: passed.iter().take(3).map(example).collect(),
            description: edit.to_string(),
            edit,
        }
    }
}

/// Each kind of edit is ranked apart, or words that merely seem harmless would crowd the others out.
fn best_of_each_kind(halving: &Halving<'_>, replacements: Vec<Edit>) -> Vec<Edit> {
    let mut kinds = [const { Vec::new() }; 4];
    for edit in replacements {
        let Edit::Replace { from, to, .. } = &edit else { continue };
        let is_letter = from.len() == 1 && from.starts_with(char::is_alphabetic);
        let kind = usize::from(!to.is_empty()) + usize::from(to.contains(in_word));
        kinds[if is_letter { 3 } else { kind }].push(edit);
    }
    kinds.into_iter().flat_map(|kind| halving.rank(kind).into_iter().take(KEPT)).collect()
}

/// An insertion with each of `additions` before it, and with each after it.
fn grown(edit: &Edit, additions: &[String]) -> Vec<Edit> {
    let Edit::Insert { text, at } = edit else { return Vec::new() };
    let orders = additions.iter().flat_map(|added| [[added.as_str(), text], [text, added]]);
    orders.map(|parts| Edit::insert(&join(parts), *at)).collect()
}
