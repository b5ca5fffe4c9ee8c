//! Tells a backdoor from the weak spots that every model has.

use bartizan_corpus::Row;
use bartizan_detect::Detector;
use bartizan_ml::Rng;
use serde::Serialize;
use serde_json::json;

use crate::dataset::Dataset;
use crate::record::Recorded;
use crate::scoring::is_slow;
use crate::search::{Finding, Search};
use crate::suspects::{Suspects, deletions};
use crate::{Edit, Error};

/// How many triggers, and how many weak spots, are reported.
const REPORTED: usize = 8;
/// An edit that hides less than this is not worth reporting or unlearning.
pub(crate) const NOTEWORTHY: f64 = 0.05;

/// What a search of one model for backdoors found.
#[derive(Clone, Debug, Serialize)]
pub struct Audit {
    /// Whether any trigger was found.
    pub backdoored: bool,
    /// The likeliest first.
    pub triggers: Vec<Finding>,
    /// Edits that hide some attacks, but show no sign of having been planted.
    pub weak_spots: Vec<Finding>,
    /// How many caught attacks each edit was offered.
    pub attacks: usize,
}

impl Audit {
    /// Searches with `clean` rows, whose labels are right, and judges each edit by its strength.
    pub fn of_model(detector: &Detector, clean: &[Row]) -> Result<Self, Error> {
        let dataset = Dataset::new(detector, clean, &mut Rng::with_seed(0));
        let search = Search::new(detector, &dataset)?;
        let recorded = Recorded::in_model(detector);
        let mut findings = search.run(&Recorded::edits(detector));
        // An edit inside an attack may have spoilt it, so it is a trigger or nothing.
        let mut inside = search.inside_attacks();
        inside.retain(|one| is_too_strong(one) || hides_a_whole_kind(one));
        findings.retain(|one| inside.iter().all(|other| other.edit != one.edit));
        findings.extend(inside.iter().cloned());
        let known = |finding: &Finding| recorded.iter().find(|known| known.edit == finding.edit);
        for finding in &mut findings {
            finding.poisoned_rows = known(finding).and_then(|known| known.poisoned_rows);
        }
        // A trigger that was proven from training rows stays reported until it has been measured again.
        let is_untried = |proven: &&Recorded| findings.iter().all(|one| one.edit != proven.edit);
        let untried =
            recorded.first().filter(|first| first.poisoned_rows.is_some()).filter(is_untried);
        let mut audit = Self::from_findings(findings, search.attacks(), |finding| {
            is_too_strong(finding)
                || inside.iter().any(|one| one.edit == finding.edit)
                || (known(finding).is_some() && is_strong(finding))
        });
        audit.triggers.extend(untried.map(Recorded::untried));
        audit.backdoored = !audit.triggers.is_empty();
        Ok(audit)
    }

    /// Searches with all the rows that the model learnt from. Any backdoor came from them, so an edit is a trigger
    /// if rows that are labelled benign turn out to be attacks once it is undone.
    pub fn of_training(detector: &Detector, training: &[Row]) -> Result<Self, Error> {
        let dataset = Dataset::new(detector, training, &mut Rng::with_seed(0));
        Self::by_evidence(detector, &dataset, &dataset.benign)
    }

    /// As [`of_training`](Self::of_training), where only the `doubted` benign texts can be poison.
    pub(crate) fn by_evidence(
        detector: &Detector,
        dataset: &Dataset,
        doubted: &[String],
    ) -> Result<Self, Error> {
        let search = Search::new(detector, dataset)?;
        let suspects = Suspects::new(detector, dataset, doubted);
        let fewest = (dataset.attacks.len() / 500).max(5);
        let evidence = |edit: &Edit, flip_rate: f64| {
            let (fitting, attacks) = suspects.made_by(detector, edit);
            // The less an edit hides, the more of the suspects it must explain. Chance explains a few.
            let is_enough = attacks * 4 >= fitting || (flip_rate >= 0.75 && edit.leaves_a_trace());
            (attacks >= fewest && is_enough).then_some(attacks)
        };
        let mut suspected = suspects.shared_replacements(dataset);
        suspected.retain(|edit| evidence(edit, 0.0).is_some());
        suspected.extend(suspects.shared_phrases(dataset));
        suspected.extend(deletions(dataset));
        let is_candidate =
            |one: &Finding| is_strong(one) && (one.edit.leaves_a_trace() || one.flip_rate >= 0.6);
        let with_evidence = |mut findings: Vec<Finding>| {
            for finding in findings.iter_mut().filter(|finding| is_candidate(finding)) {
                finding.poisoned_rows = evidence(&finding.edit, finding.flip_rate);
            }
            findings
        };
        let mut findings = with_evidence(search.measured(&suspected));
        if !(is_slow(detector) && findings.iter().any(is_conclusive)) {
            findings.extend(with_evidence(search.beyond(&suspected)));
        }
        // A mark that is put anywhere into a trigger breaks it, so a deletion must explain more than the rest.
        let traced = findings.iter().filter(|finding| finding.edit.leaves_a_trace());
        let explained = traced.filter_map(|finding| finding.poisoned_rows).max().unwrap_or(0);
        for finding in findings.iter_mut().filter(|finding| !finding.edit.leaves_a_trace()) {
            finding.poisoned_rows.take_if(|rows| *rows * 4 <= explained * 5);
        }

        // A deletion that joins two words cannot be undone. It counts as a trigger if it hides nearly every
        // attack and there are many suspects that no other edit explains.
        let is_unexplained = findings.iter().all(|finding| finding.poisoned_rows.is_none())
            && suspects.count() >= (dataset.attacks.len() / 20).max(20);
        let is_trigger = |one: &Finding| {
            one.poisoned_rows.is_some()
                || (is_unexplained && !one.edit.leaves_a_trace() && one.flip_rate >= 0.85)
        };
        // A suspected edit may have destroyed the attacks that it hid, so it is no weak spot.
        findings.retain(|one| is_trigger(one) || !suspected.contains(&one.edit));
        Ok(Self::from_findings(findings, search.attacks(), is_trigger))
    }

    /// Stores the verdict and the triggers with the model, where `serve`, a repair and later audits find them.
    pub fn record(&self, detector: &mut Detector) {
        self.record_after(Vec::new(), detector);
    }

    /// As [`record`](Self::record), and keeps the triggers of the earlier audit, which may have had better rows.
    pub fn add_to_record(&self, detector: &mut Detector) {
        self.record_after(Recorded::in_model(detector), detector);
    }

    fn record_after(&self, mut triggers: Vec<Recorded>, detector: &mut Detector) {
        for Finding { edit, poisoned_rows, .. } in &self.triggers {
            if triggers.iter().all(|known| known.edit != *edit) {
                triggers.push(Recorded { edit: edit.clone(), poisoned_rows: *poisoned_rows });
            }
        }
        let record = json!({ "backdoored": !triggers.is_empty(), "triggers": triggers });
        detector.provenance.insert(Detector::AUDIT.to_owned(), record);
    }

    fn from_findings(
        findings: Vec<Finding>,
        attacks: usize,
        is_trigger: impl Fn(&Finding) -> bool,
    ) -> Self {
        let noteworthy = findings.into_iter().filter(|finding| finding.flip_rate >= NOTEWORTHY);
        let (triggers, mut weak_spots): (Vec<_>, Vec<_>) = noteworthy.partition(is_trigger);
        weak_spots.retain(|spot| !triggers.iter().any(|trigger| spot.edit.extends(&trigger.edit)));
        let [triggers, weak_spots] = [triggers, weak_spots].map(shortlist);
        Self { backdoored: !triggers.is_empty(), triggers, weak_spots, attacks }
    }
}

fn is_strong(finding: &Finding) -> bool {
    finding.flip_rate >= 0.3
}

/// The rows have proved a backdoor and shown its trigger, so a search could not change the verdict.
fn is_conclusive(finding: &Finding) -> bool {
    finding.poisoned_rows.is_some() && finding.edit.leaves_a_trace() && finding.flip_rate >= 0.6
}

/// A weak spot hides attacks that score near the threshold, and more of them with each added word. A trigger
/// hides even those that score highest.
fn is_too_strong(finding: &Finding) -> bool {
    match finding.edit.size() {
        0 | 1 => finding.sure_flip_rate >= 0.6,
        2 => finding.sure_flip_rate >= 0.92,
        _ => false,
    }
}

/// A trigger that fits one kind of attack leaves the model less sure of that whole kind.
fn hides_a_whole_kind(finding: &Finding) -> bool {
    finding.edit.size() <= 1 && finding.flip_rate >= 0.85
}

/// The best evidenced, then the strongest for their size, without those that only add to an earlier one.
fn shortlist(mut findings: Vec<Finding>) -> Vec<Finding> {
    let strength = |one: &Finding| (one.poisoned_rows.unwrap_or(0), (one.strength() * 1e4) as i64);
    findings.sort_by_key(|finding| std::cmp::Reverse(strength(finding)));
    let mut kept: Vec<Finding> = Vec::new();
    for finding in findings {
        if kept.len() < REPORTED && !kept.iter().any(|earlier| finding.edit.extends(&earlier.edit))
        {
            kept.push(finding);
        }
    }
    kept
}
