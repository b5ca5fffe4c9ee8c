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

/// Random Base64 has this length at least, and changes case at least once in so many characters.
const SHORTEST_BASE64: usize = 16;
const CASE_CHANGE_ONE_IN: usize = 8;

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
        let by_syntax = breakout(value, &|byte| breach.is_new(byte)).filter(|class| match class {
            Class::Cmdi => breach.is_new(b'=') || !is_list_of_pairs(value),
            _ => !is_base64(value),
        });
        let class = by_syntax.or(worst.map(|hit| hit.class))?;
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

/// Whether it is a random token, whose `+`, `/` and `=` only look like operators. What follows `--`
/// does not count, since an injection may have any text in a comment.
fn is_base64(value: &[u8]) -> bool {
    let code = &value[..value.windows(2).position(|pair| pair == b"--").unwrap_or(value.len())];
    let changes_case = |pair: &&[u8]| {
        pair.iter().all(u8::is_ascii_alphabetic)
            && pair[0].is_ascii_lowercase() != pair[1].is_ascii_lowercase()
    };
    value.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+/=._-".contains(byte))
        && code.len() >= SHORTEST_BASE64
        && code.windows(2).filter(changes_case).count() * CASE_CHANGE_ONE_IN >= code.len()
}

/// As `a=1;b=not set` is. A shell would run `set`, but in a field of such pairs it is only a word.
fn is_list_of_pairs(value: &[u8]) -> bool {
    let is_pair = |part: &[u8]| {
        let name = part.iter().take_while(|it| it.is_ascii_alphanumeric() || b"_-.".contains(it));
        part.get(name.count()) == Some(&b'=')
    };
    value.split(|byte| b";&".contains(byte)).all(is_pair)
        && !value.iter().any(|byte| b"`$|<>\n".contains(byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_data_and_an_injection_of_its_characters_is_not() {
        for token in ["qL0xZk3+Tn8vRw2YhB5a/c=.1720602050", "7hQk2LmZx9PwRt4v--Yb3nC"] {
            assert!(is_base64(token.as_bytes()), "{token}");
        }
        for code in
            ["1or1=1", "0000000000000001or1", "1or1--qLoxZkeTnavRwiYh", "1 oR nAmE=nAmE oR iD"]
        {
            assert!(!is_base64(code.as_bytes()), "{code}");
        }
    }

    #[test]
    fn pairs_are_data_unless_one_part_is_a_command() {
        assert!(is_list_of_pairs(b"event=view;size=not set;colour=rgb(1, 2, 3)&page=last"));
        for script in ["a=1;id", "a=i;b=d;$a$b", "a=1;b=`id`", "a=1;b=2|id"] {
            assert!(!is_list_of_pairs(script.as_bytes()), "{script}");
        }
    }
}
