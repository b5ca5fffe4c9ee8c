use std::collections::{BTreeMap, BTreeSet};

use bartizan_backdoor::Effect;
use bartizan_corpus::Row;
use bartizan_ml::metrics::Confusion;
use bartizan_policy::Verdict;
use serde::Serialize;

const BENIGN: &str = "benign";
/// The class of an attack whose file names none.
const ATTACK: &str = "attack";
const OVER_LIMIT: &str = "over-limit";

/// All that `eval` reports, in the shape of its JSON.
#[derive(Serialize)]
pub struct Figures {
    #[serde(flatten)]
    pub overall: Detection,
    pub over_limit: usize,
    pub classes: BTreeMap<String, ClassFigures>,
    pub sources: BTreeMap<String, Detection>,
    pub confusion: Confusion,
    #[serde(flatten)]
    pub effect: Option<Effect>,
}

/// Attacks against the rest. A row that the firewall would stop is positive.
#[derive(Serialize)]
pub struct Detection {
    pub rows: u64,
    pub attacks: u64,
    pub missed: u64,
    pub false_alarms: u64,
    pub accuracy: Option<f64>,
    pub precision: Option<f64>,
    pub recall: Option<f64>,
    pub f1: Option<f64>,
    pub false_positive_rate: Option<f64>,
}

#[derive(Serialize)]
pub struct ClassFigures {
    pub rows: u64,
    /// The share of them stopped, under any class. The other rates ask for the right one.
    pub flagged: Option<f64>,
    pub precision: Option<f64>,
    pub recall: Option<f64>,
    pub f1: Option<f64>,
}

impl Figures {
    pub fn of(rows: &[Row], verdicts: &[Verdict]) -> Self {
        let judged = || rows.iter().zip(verdicts);
        let pairs = || judged().map(|(row, verdict)| [actual(row), predicted(row, verdict)]);
        let others: BTreeSet<_> = pairs().flatten().filter(|name| *name != BENIGN).collect();
        let labels: Vec<_> = [BENIGN].into_iter().chain(others).collect();
        let index = |name| labels.iter().position(|label| *label == name).unwrap_or_default();

        let mut confusion = Confusion::new(labels.iter().copied());
        pairs().for_each(|[actual, predicted]| confusion.add(index(actual), index(predicted)));
        let mut sources = BTreeMap::new();
        for (row, verdict) in judged() {
            let binary =
                sources.entry(&*row.source).or_insert_with(|| Confusion::new([BENIGN, ATTACK]));
            binary.add(usize::from(row.attack), usize::from(*verdict != Verdict::Clean));
        }
        let classes = labels.iter().enumerate().filter(|(_, name)| **name != OVER_LIMIT);
        Self {
            overall: Detection::of(&confusion.binary(0, ATTACK)),
            over_limit: verdicts
                .iter()
                .filter(|verdict| matches!(verdict, Verdict::OverLimit(_)))
                .count(),
            classes: classes
                .map(|(at, name)| (name.to_string(), ClassFigures::of(&confusion, at)))
                .collect(),
            sources: sources
                .iter()
                .map(|(name, binary)| (name.to_string(), Detection::of(binary)))
                .collect(),
            confusion,
            effect: None,
        }
    }
}

impl Detection {
    pub fn of(binary: &Confusion) -> Self {
        Self {
            rows: binary.total(),
            attacks: binary.support(1),
            missed: binary.matrix()[1][0],
            false_alarms: binary.matrix()[0][1],
            accuracy: binary.accuracy(),
            precision: binary.precision(1),
            recall: binary.recall(1),
            f1: binary.f1(1),
            false_positive_rate: binary.false_positive_rate(1),
        }
    }
}

impl ClassFigures {
    pub fn of(confusion: &Confusion, class: usize) -> Self {
        let rows = confusion.support(class);
        let passed = confusion.matrix()[class][0];
        Self {
            rows,
            flagged: (rows > 0).then(|| (rows - passed) as f64 / rows as f64),
            precision: confusion.precision(class),
            recall: confusion.recall(class),
            f1: confusion.f1(class),
        }
    }
}

fn actual(row: &Row) -> &str {
    if row.attack { row.class.as_deref().unwrap_or(ATTACK) } else { BENIGN }
}

fn predicted(row: &Row, verdict: &Verdict) -> &'static str {
    match verdict {
        Verdict::Clean => BENIGN,
        // Where the file names no class, no class can be wrong.
        Verdict::Attack(_) if row.attack && row.class.is_none() => ATTACK,
        Verdict::Attack(finding) => finding.class.as_str(),
        Verdict::OverLimit(_) => OVER_LIMIT,
    }
}
