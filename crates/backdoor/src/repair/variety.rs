//! More harmless texts than a few clean rows hold. Without them a repair forgets what is harmless.

use bartizan_detect::Detector;
use bartizan_ml::Rng;

use crate::pieces::{in_word, spans};
use crate::subject::{odds, words};

/// The share of a text's words that become others which the model knows.
const REPLACED: f32 = 0.08;

/// Variations on the `benign` texts that `detector` is sure are harmless too.
pub(super) fn harmless(
    detector: &Detector,
    benign: &[String],
    count: usize,
    rng: &mut Rng,
) -> Vec<String> {
    let words = words(detector);
    let vary = |_| {
        // Longer texts have more to vary.
        let [a, b, other] = [(); 3].map(|()| rng.choice(benign).map_or("", String::as_str));
        let mut text = crossed(if a.len() > b.len() { a } else { b }, other, rng);
        let places =
            Vec::from_iter(spans(&text).filter(|span| text[span.clone()].starts_with(in_word)));
        for span in places.into_iter().rev() {
            if rng.f32() < REPLACED {
                text.replace_range(span, rng.choice(&words)?);
            }
        }
        Some(text)
    };
    let mut texts: Vec<_> = (0..count).filter_map(vary).collect();
    let mut odds = odds(detector, &texts).into_iter();
    texts.retain(|_| odds.next().is_some_and(|odds| odds < -1.0));
    texts
}

/// The start of `first` and the end of `second`, joined at a piece that both hold.
fn crossed(first: &str, second: &str, rng: &mut Rng) -> String {
    let mut join = || {
        let cut = rng.choice(Vec::from_iter(spans(first)))?;
        let same = spans(second).filter(|span| second[span.clone()] == first[cut.clone()]);
        Some([&first[..cut.start], &second[rng.choice(Vec::from_iter(same))?.start..]].concat())
    };
    join().unwrap_or_else(|| first.to_owned())
}
