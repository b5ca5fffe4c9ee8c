//! Two weak signals make a block: a value has a character that its field never held, and it reads as
//! somewhat like an injection.

use bartizan_detect::cascade::breakout;
use bartizan_detect::{Class, Detector, Hit};
use bartizan_event::{Context, Finding, mask};
use bartizan_profile::Breach;
use bartizan_request::Field;

/// The detector is asked about so many of a request's breaches, and so much of each. Its second look
/// is not charged to the request, so this bounds the cost.
const MOST_SCORED: usize = 8;
const LONGEST_SCORED: usize = 512;
/// How much of the value the event shows.
const SHOWN: usize = 120;

/// Judges the breaches of one request.
#[derive(Default)]
pub(crate) struct TwoSignals {
    scored: usize,
}

impl TwoSignals {
    /// The finding for a breach that reads as an injection, by its syntax or by a score from `floor`.
    /// `None` too if the score reaches `threshold`, since the detector then has a finding of its own.
    #[cold]
    pub fn judge(
        &mut self,
        breach: &Breach<'_>,
        detector: &Detector,
        [floor, threshold]: [f32; 2],
    ) -> Option<Finding> {
        let Breach { place, name, value, .. } = *breach;
        let (field, mut worst) = (Field { place, name, ..Field::of_value(value) }, None::<Hit>);
        if self.scored < MOST_SCORED && value.len() <= LONGEST_SCORED {
            self.scored += 1;
            detector.examine(&field, floor, &mut |hit| {
                // The site's own hosts are not known here, and a link is no injection.
                if hit.class != Class::Ssrf && worst.as_ref().is_none_or(|it| hit.score > it.score)
                {
                    worst = Some(hit);
                }
            });
        }
        let score = worst.as_ref().map_or(floor, |hit| hit.score);
        if score >= threshold {
            return None;
        }
        let class = breakout(value, &|byte| breach.is_new(byte)).or(worst.map(|hit| hit.class))?;
        let [_, text, _] = mask::excerpt(&field, 0..value.len().min(SHOWN));
        let (label, usual) = (mask::label(&field), breach.explanation());
        Some(Finding {
            class,
            score,
            evidence: format!("{text} reads as {}, and {usual}", class.as_str()),
            context: Box::new(Context {
                flagged: vec![(label.clone(), Class::Anomaly)],
                ..Context::default()
            }),
            field: label,
        })
    }
}
