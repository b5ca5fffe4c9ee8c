//! Chooses what the next round of training sees, by what the cascade makes of the data so far.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use bartizan_ml::{Example, Rng};
use rayon::prelude::*;

use super::dataset::{Attack, Dataset, Text};
use super::grammar::Grammar;
use super::samples::{Sample, Scope};
use super::weighted_index::WeightedIndex;
use crate::Class;
use crate::cascade::SCRATCH;
use crate::cascade::ensemble::Ensemble;
use crate::cascade::evidence::Window;
use crate::cascade::prefilter::{Prefilter, THRESHOLD, window_around};
use crate::cascade::span::{FIRST_TOKEN, IDS_PER_TOKEN, Span};
use crate::cascade::span_classifier::{BENIGN, label};
use crate::cascade::syntax::{self, SyntaxClassifier};
use crate::cascade::tokens::Tokens;
use crate::cascade::vocabulary::Vocabulary;

/// The span classifier also learns from what the prefilter only nearly suspects: on other sites, it will.
const TRAINING_THRESHOLD: i32 = THRESHOLD / 2;

/// Most samples that the span classifier has right by this much, in log-odds, are dropped for harder ones.
const EASY: f32 = 7.0;

/// An injection of more bytes than this is taken to be padded.
const PADDED_LENGTH: usize = 100;

/// To find adversarial tokens, each word is tried on one attack for every this many examples.
const EXAMPLES_PER_PROBE: usize = 50_000;

pub(super) struct ExampleSampler<'a, 'round> {
    pub dataset: &'a Dataset<'a>,
    pub grammar: &'a Grammar<'a>,
    pub vocabulary: &'a Vocabulary,
    pub prefilter: &'round Prefilter,
    pub syntax: Option<&'round SyntaxClassifier>,
    /// `None` before the first round.
    pub ensemble: Option<&'round Ensemble>,
}

/// The real attacks, each with the text that shows it and its class.
#[derive(Default)]
pub(super) struct KnownAttacks<'a> {
    attacks: Vec<Known<'a>>,
    distribution: WeightedIndex,
}

struct Known<'a> {
    text: &'a Text,
    class: Class,
    scope: Scope,
}

impl<'a> ExampleSampler<'a, '_> {
    /// Public attack sets are mostly a few generated families and hold many rows that attack
    /// nothing, so a row weighs less for each one like it, and if the span classifier sees nothing in it.
    pub fn known_attacks(&self) -> KnownAttacks<'a> {
        let assessed: Vec<_> = self
            .dataset
            .attacks
            .par_iter()
            .filter_map(|attack| Some((self.assess(attack)?, attack)))
            .collect();
        let mut families = HashMap::<_, f64>::new();
        let mut sources = HashMap::<_, HashSet<_>>::new();
        for ((known, _, fingerprint), attack) in &assessed {
            *families.entry(fingerprint).or_default() += 1.0;
            sources.entry((&attack.source, known.class)).or_default().insert(fingerprint);
        }
        let distribution =
            WeightedIndex::new(assessed.iter().map(|((known, trust, fingerprint), attack)| {
                trust
                    / families[fingerprint].powf(0.85)
                    / (sources[&(&attack.source, known.class)].len() as f64 + 100.0).powf(0.4)
            }));
        KnownAttacks {
            attacks: assessed.into_iter().map(|((known, ..), _)| known).collect(),
            distribution,
        }
    }

    /// Gives also how far to trust the label, and the kinds of the tokens, which a family shares.
    fn assess(&self, attack: &'a Attack) -> Option<(Known<'a>, f64, Vec<u8>)> {
        let is_sure = attack.class.is_some() && !attack.is_request;
        let (text, window, guess, odds) = self.most_suspect(&attack.texts)?;
        let trust = match self.ensemble {
            None => f64::from(is_sure),
            Some(_) if odds > 0.0 => 1.0,
            Some(_) if odds > -3.0 => 0.4,
            Some(_) => {
                if is_sure {
                    0.15
                } else {
                    0.02
                }
            }
        };
        let fingerprint = self.with_window(text, window, |window| {
            window.tokens.iter().take(24).map(|token| token.kind).collect::<Vec<_>>()
        });
        let class = attack.class.unwrap_or(if odds > 0.0 { guess } else { Class::Other });
        let scope = match fingerprint.len() {
            _ if text.context.is_path => Scope::AsPath,
            _ if text.context.is_name => Scope::AsName,
            _ if let Some(purpose) = text.context.purpose => Scope::For(purpose),
            14.. if odds > 3.0 => Scope::Anywhere,
            _ => Scope::Alone,
        };
        Some((Known { text, class, scope }, trust, fingerprint))
    }

    /// A real attack in new surroundings, or a generated one.
    pub fn attack(&self, known: &KnownAttacks<'_>, rng: &mut Rng) -> Sample {
        loop {
            let sample = self.any_attack(known, rng);
            // A window of a padded injection is mostly padding, and would teach false alarms.
            if sample.value.len() <= PADDED_LENGTH || !self.is_caught_by_syntax(&sample) {
                return sample;
            }
        }
    }

    /// Whether the syntax classifier is sure of it, so that it needs neither the prefilter nor the network.
    pub fn is_caught_by_syntax(&self, sample: &Sample) -> bool {
        let Some(classifier) = self.syntax else { return false };
        let found = syntax::injections(sample.value.as_bytes(), self.vocabulary);
        classifier.worst(&found).is_some_and(|(_, odds)| odds > 1.0)
    }

    fn any_attack(&self, known: &KnownAttacks<'_>, rng: &mut Rng) -> Sample {
        match known.distribution.draw(rng).filter(|_| rng.u8(..100) < 32) {
            Some(drawn) => {
                let Known { text, class, scope } = known.attacks[drawn];
                Sample::placed(
                    String::from_utf8_lossy(&text.bytes).into_owned(),
                    Some(class),
                    scope,
                    self.grammar,
                    rng,
                )
            }
            None => Sample::generated_attack(self.grammar, rng),
        }
    }

    pub fn examples(
        &self,
        known: &KnownAttacks<'_>,
        count: usize,
        seed: u64,
    ) -> Vec<Example<Span>> {
        let (suspects, distribution) = self.suspected_benign();
        let adversarial_tokens =
            self.adversarial_tokens(known, count / EXAMPLES_PER_PROBE, &mut Rng::with_seed(seed));
        let example = |index: usize| {
            let rng =
                &mut Rng::with_seed(seed ^ (index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));
            let mut sample = match (rng.u8(..100), distribution.draw(rng)) {
                (..47, _) => self.attack(known, rng),
                (47..59, Some(drawn)) => {
                    let (text, window) = suspects[drawn].clone();
                    return Some(Example::new(
                        self.span_with_word_dropout(text, window, rng),
                        BENIGN,
                    ));
                }
                (59..64, _) => {
                    let (text, _) = rng
                        .choice(&self.dataset.benign)
                        .filter(|(text, _)| text.bytes.len() < 2000)?;
                    let text = String::from_utf8_lossy(&text.bytes).into_owned();
                    Sample::placed(text, None, Scope::Alone, self.grammar, rng)
                }
                _ => Sample::generated_harmless(self.grammar, rng),
            };
            if rng.u8(..100) < if sample.class.is_some() { 20 } else { 12 } {
                sample.pad(
                    |rng| adversarial_tokens.draw(rng).map(|at| &*self.vocabulary.words[at].0),
                    rng,
                );
            }
            // Harmless text that the prefilter passes will seldom reach the span classifier.
            let is_passed = |text: &Text| self.suspects(text, |_| ()).is_empty();
            if sample.class.is_none() && rng.u8(..4) > 0 && sample.texts.iter().all(is_passed) {
                return None;
            }
            let (text, window, _, odds) = self.most_suspect(&sample.texts)?;
            let margin = if sample.class.is_some() { odds } else { -odds };
            (margin < EASY || rng.u8(..8) == 0).then(|| {
                Example::new(
                    self.span_with_word_dropout(text, window, rng),
                    sample.class.map_or(BENIGN, label),
                )
            })
        };
        (0..count).into_par_iter().filter_map(example).collect()
    }

    /// Draws the model's words by how far they lower the odds of `probes` attacks that they precede.
    fn adversarial_tokens(
        &self,
        known: &KnownAttacks<'_>,
        probes: usize,
        rng: &mut Rng,
    ) -> WeightedIndex {
        let attacks = std::iter::repeat_with(|| self.attack(known, rng));
        let probes: Vec<_> = attacks
            .filter(|sample| sample.takes_padding() && sample.value.len() < 60)
            .take(probes)
            .collect();
        let odds = |texts: &[Text]| self.most_suspect(texts).map_or(0.0, |(.., odds)| odds);
        let plain: Vec<_> = probes.iter().map(|sample| odds(&sample.texts)).collect();
        let lowering = |(word, _): &(String, _)| {
            let lowered = probes.iter().zip(&plain).map(|(sample, plain)| {
                (plain - odds(&sample.beside(&format!("{word} {word}"), true))).max(0.0)
            });
            f64::from(lowered.sum::<f32>()) / probes.len().max(1) as f64
        };
        let lowerings: Vec<_> = self.vocabulary.words.par_iter().map(lowering).collect();
        WeightedIndex::new(lowerings.into_iter().map(|lowering| 1.0 + lowering.powi(4)))
    }

    /// Each distinct benign window that the prefilter suspects. The span classifier's false alarms weigh most.
    fn suspected_benign(&self) -> (Vec<(&'a Text, Range<usize>)>, WeightedIndex) {
        let found = self.dataset.benign.par_iter().flat_map_iter(|(text, _)| {
            let ids =
                |window: Window<'_>| Vec::from_iter(window.tokens.iter().map(|token| token.id));
            self.suspects(text, ids).into_iter().map(move |(window, ids)| (text, window, ids))
        });
        let mut seen = HashSet::new();
        let mut found: Vec<_> = found.collect();
        found.retain_mut(|(text, _, ids)| seen.insert((std::mem::take(ids), text.context)));
        let weight = |span: &Span| match self.classify(span).1 {
            0.0.. => 12.0,
            -3.0.. => 8.0,
            -6.0.. => 3.0,
            _ => 1.0,
        };
        // The windows of one text are neighbours, and share its tokens.
        let by_text = found.par_chunk_by(|a, b| std::ptr::eq(a.0, b.0));
        let weights = by_text.flat_map_iter(|suspects| {
            let text = suspects[0].0;
            let mut tokens = Tokens::default();
            tokens.read(&text.bytes, self.vocabulary);
            suspects.iter().map(move |(_, range, _)| {
                let window = Window { text: &text.bytes, tokens: &tokens.list[range.clone()] };
                weight(&self.span(text, window))
            })
        });
        let distribution = WeightedIndex::new(weights.collect::<Vec<f64>>().into_iter());
        (found.into_iter().map(|(text, window, _)| (text, window)).collect(), distribution)
    }

    /// The window of any of the texts that scores highest, with its class and log-odds. The first that is
    /// plainly an attack ends the search.
    pub fn most_suspect<'t>(
        &self,
        texts: &'t [Text],
    ) -> Option<(&'t Text, Range<usize>, Class, f32)> {
        let mut best: Option<(&Text, Range<usize>, Class, f32)> = None;
        for text in texts {
            self.windows(text, |range, _, window| {
                let highest = best.as_ref().map_or(f32::MIN, |(.., odds)| *odds);
                if highest < EASY {
                    let (class, odds) = self.classify(&self.span(text, window));
                    if odds > highest {
                        best = Some((text, range, class, odds));
                    }
                }
            });
        }
        best
    }

    /// The windows of `text` that the prefilter suspects, each with what `read` makes of it.
    pub fn suspects<T>(
        &self,
        text: &Text,
        read: impl Fn(Window<'_>) -> T,
    ) -> Vec<(Range<usize>, T)> {
        let mut found = Vec::new();
        self.windows(text, |range, is_suspect, window| {
            found.extend(is_suspect.then(|| (range, read(window))))
        });
        found
    }

    /// Reads each suspect window, or the first window if none is. The flag says which it was.
    fn windows(&self, text: &Text, mut read: impl FnMut(Range<usize>, bool, Window<'_>)) {
        let mut tokens = SCRATCH.with_borrow_mut(|(tokens, _)| std::mem::take(tokens));
        tokens.read(&text.bytes, self.vocabulary);
        let mut add = |range: Range<usize>, is_suspect| {
            read(
                range.clone(),
                is_suspect,
                Window { text: &text.bytes, tokens: &tokens.list[range] },
            );
        };
        if !self
            .prefilter
            .windows(&tokens.list, TRAINING_THRESHOLD, text.has_purpose(), |range| add(range, true))
        {
            add(window_around(0, tokens.list.len()), false);
        }
        SCRATCH.with_borrow_mut(|scratch| scratch.0 = tokens);
    }

    pub fn with_window<T>(
        &self,
        text: &Text,
        range: Range<usize>,
        read: impl FnOnce(Window<'_>) -> T,
    ) -> T {
        SCRATCH.with_borrow_mut(|(tokens, _)| {
            tokens.read(&text.bytes, self.vocabulary);
            read(Window { text: &text.bytes, tokens: &tokens.list[range] })
        })
    }

    pub fn span(&self, text: &Text, window: Window<'_>) -> Span {
        Span::new(window, &text.context, self.vocabulary)
    }

    pub fn classify(&self, span: &Span) -> (Class, f32) {
        let scored = self.ensemble.map(|ensemble| {
            SCRATCH.with_borrow_mut(|(_, workspace)| ensemble.classify(span, workspace))
        });
        scored.unwrap_or((Class::Other, 0.0))
    }

    /// Some words keep only their shape and roles, so that the span classifier does not lean on one word.
    fn span_with_word_dropout(&self, text: &Text, range: Range<usize>, rng: &mut Rng) -> Span {
        self.with_window(text, range, |window| {
            let mut span = self.span(text, window);
            for (ids, token) in span.ids.chunks_mut(IDS_PER_TOKEN).zip(window.tokens) {
                let has_role = self.vocabulary.kind(token.id).is_some();
                if rng.u8(..100) < if has_role { 8 } else { 25 } {
                    ids[0] = FIRST_TOKEN as u16 + u16::from(token.shape);
                }
            }
            span
        })
    }
}
