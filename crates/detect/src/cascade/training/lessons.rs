//! Chooses what the next round of training sees, by what the cascade makes of the data so far.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use bartizan_ml::{Example, Rng};
use rayon::prelude::*;

use super::cases::{Case, Holds};
use super::grammar::Grammar;
use super::lottery::Lottery;
use super::material::{Attack, Material, Text};
use crate::Class;
use crate::cascade::SCRATCH;
use crate::cascade::evidence::Window;
use crate::cascade::judge::BENIGN;
use crate::cascade::panel::Panel;
use crate::cascade::screen::{Screen, THRESHOLD, window_around};
use crate::cascade::span::{FIRST_TOKEN, IDS_PER_TOKEN, Span};
use crate::cascade::vocabulary::Vocabulary;

/// The judge also learns from what the screen only nearly suspects: on other sites, it will.
const NEARLY: i32 = THRESHOLD / 2;

/// Most cases that the judge has right by this much, in log-odds, are dropped for harder ones.
const EASY: f32 = 7.0;

/// Finding the charms costs each word one weighing for so many examples.
const EXAMPLES_PER_PROBE: usize = 25_000;

pub(super) struct Lessons<'a, 'round> {
    pub material: &'a Material<'a>,
    pub grammar: &'a Grammar<'a>,
    pub vocabulary: &'a Vocabulary,
    pub screen: &'round Screen,
    /// `None` before the first round.
    pub panel: Option<&'round Panel>,
}

/// The real attacks, each with the text that shows it and its class.
#[derive(Default)]
pub(super) struct KnownAttacks<'a> {
    attacks: Vec<Known<'a>>,
    lottery: Lottery,
}

struct Known<'a> {
    text: &'a Text,
    class: Class,
    holds: Holds,
}

impl<'a> Lessons<'a, '_> {
    /// Public attack sets are mostly a few generated families and hold many rows that attack
    /// nothing, so a row weighs less for each one like it, and if the judge sees nothing in it.
    pub fn known_attacks(&self) -> KnownAttacks<'a> {
        let studied: Vec<_> = self
            .material
            .attacks
            .par_iter()
            .filter_map(|attack| Some((self.study(attack)?, attack)))
            .collect();
        let mut families = HashMap::<_, f64>::new();
        let mut sources = HashMap::<_, HashSet<_>>::new();
        for ((known, _, outline), attack) in &studied {
            *families.entry(outline).or_default() += 1.0;
            sources.entry((&attack.source, known.class)).or_default().insert(outline);
        }
        let lottery = Lottery::new(studied.iter().map(|((known, trust, outline), attack)| {
            trust
                / families[outline].powf(0.85)
                / (sources[&(&attack.source, known.class)].len() as f64 + 100.0).powf(0.4)
        }));
        KnownAttacks {
            attacks: studied.into_iter().map(|((known, ..), _)| known).collect(),
            lottery,
        }
    }

    /// Gives also how far to trust the label, and the kinds of the tokens, which a family shares.
    fn study(&self, attack: &'a Attack) -> Option<(Known<'a>, f64, Vec<u8>)> {
        let is_sure = attack.class.is_some() && !attack.is_request;
        let (text, window, guess, odds) = self.most_suspect(&attack.texts)?;
        let trust = match self.panel {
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
        let outline = self.with_window(text, window, |window| {
            window.tokens.iter().take(24).map(|token| token.kind).collect::<Vec<_>>()
        });
        let class = attack.class.unwrap_or(if odds > 0.0 { guess } else { Class::Other });
        let holds = match outline.len() {
            _ if text.setting.is_path => Holds::AsPath,
            _ if text.setting.is_name => Holds::AsName,
            14.. if odds > 3.0 => Holds::Anywhere,
            _ => Holds::Alone,
        };
        Some((Known { text, class, holds }, trust, outline))
    }

    /// A real attack in new surroundings, or a generated one.
    pub fn attack(&self, known: &KnownAttacks<'_>, rng: &mut Rng) -> Case {
        match known.lottery.draw(rng).filter(|_| rng.u8(..100) < 36) {
            Some(drawn) => {
                let Known { text, class, holds } = known.attacks[drawn];
                Case::placed(
                    String::from_utf8_lossy(&text.bytes).into_owned(),
                    Some(class),
                    holds,
                    self.grammar,
                    rng,
                )
            }
            None => Case::generated_attack(self.grammar, rng),
        }
    }

    pub fn examples(
        &self,
        known: &KnownAttacks<'_>,
        count: usize,
        seed: u64,
    ) -> Vec<Example<Span>> {
        let (suspects, lottery) = self.suspected_benign();
        let charms = self.charms(known, count / EXAMPLES_PER_PROBE, &mut Rng::with_seed(seed));
        let example = |index: usize| {
            let rng =
                &mut Rng::with_seed(seed ^ (index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));
            let mut case = match (rng.u8(..100), lottery.draw(rng)) {
                (..47, _) => self.attack(known, rng),
                (47..57, Some(drawn)) => {
                    let (text, window) = suspects[drawn].clone();
                    return Some(Example::new(self.blurred_span(text, window, rng), BENIGN));
                }
                (57..63, _) => {
                    let (text, _) = rng
                        .choice(&self.material.benign)
                        .filter(|(text, _)| text.bytes.len() < 2000)?;
                    let text = String::from_utf8_lossy(&text.bytes).into_owned();
                    Case::placed(text, None, Holds::Alone, self.grammar, rng)
                }
                _ => Case::generated_harmless(self.grammar, rng),
            };
            if rng.u8(..100) < if case.class.is_some() { 20 } else { 12 } {
                case.stuff(|rng| charms.draw(rng).map(|at| &*self.vocabulary.words[at].0), rng);
            }
            let (text, window, _, odds) = self.most_suspect(&case.texts)?;
            let margin = if case.class.is_some() { odds } else { -odds };
            (margin < EASY || rng.u8(..4) == 0).then(|| {
                Example::new(
                    self.blurred_span(text, window, rng),
                    case.class.map_or(BENIGN, |class| class as usize),
                )
            })
        };
        (0..count).into_par_iter().filter_map(example).collect()
    }

    /// Draws the model's words by how far they lower the odds of `probes` attacks that they precede.
    fn charms(&self, known: &KnownAttacks<'_>, probes: usize, rng: &mut Rng) -> Lottery {
        let attacks = std::iter::repeat_with(|| self.attack(known, rng));
        let probes: Vec<_> = attacks
            .filter(|case| case.takes_stuffing() && case.value.len() < 60)
            .take(probes)
            .collect();
        let odds = |texts: &[Text]| self.most_suspect(texts).map_or(0.0, |(.., odds)| odds);
        let plain: Vec<_> = probes.iter().map(|case| odds(&case.texts)).collect();
        let lowering = |(word, _): &(String, _)| {
            let lowered = probes.iter().zip(&plain).map(|(case, plain)| {
                (plain - odds(&case.beside(&format!("{word} {word}"), true))).max(0.0)
            });
            f64::from(lowered.sum::<f32>()) / probes.len().max(1) as f64
        };
        let lowerings: Vec<_> = self.vocabulary.words.par_iter().map(lowering).collect();
        Lottery::new(lowerings.into_iter().map(|lowering| 1.0 + lowering.powi(4)))
    }

    /// Each distinct benign window that the screen suspects. The judge's false alarms weigh most.
    fn suspected_benign(&self) -> (Vec<(&'a Text, Range<usize>)>, Lottery) {
        let found = self.material.benign.par_iter().flat_map_iter(|(text, _)| {
            self.windows(text, |window| {
                (
                    window.tokens.iter().map(|token| token.id).collect::<Vec<_>>(),
                    self.span(text, window),
                )
            })
            .into_iter()
            .filter(|(_, is_suspect, _)| *is_suspect)
            .map(move |(window, _, (ids, span))| (text, window, ids, span))
        });
        let mut seen = HashSet::new();
        let mut found: Vec<_> = found.collect();
        found.retain_mut(|(text, _, ids, _)| seen.insert((std::mem::take(ids), text.setting)));
        let weight = |span: &Span| match self.weigh(span).1 {
            0.0.. => 12.0,
            -3.0.. => 8.0,
            -6.0.. => 3.0,
            _ => 1.0,
        };
        let weights: Vec<f64> = found.par_iter().map(|(.., span)| weight(span)).collect();
        (
            found.into_iter().map(|(text, window, ..)| (text, window)).collect(),
            Lottery::new(weights.into_iter()),
        )
    }

    /// The window of any of the texts that the judge likes least, with its class and log-odds.
    pub fn most_suspect<'t>(
        &self,
        texts: &'t [Text],
    ) -> Option<(&'t Text, Range<usize>, Class, f32)> {
        let weighed = texts.iter().flat_map(|text| {
            let windows = self.windows(text, |window| self.weigh(&self.span(text, window)));
            windows.into_iter().map(move |(window, is_suspect, (class, odds))| {
                (is_suspect, (text, window, class, odds))
            })
        });
        let best = weighed.max_by(|(a_suspect, a), (b_suspect, b)| {
            a.3.total_cmp(&b.3).then(a_suspect.cmp(b_suspect))
        });
        best.map(|(_, best)| best)
    }

    /// Reads each suspect window, or the first window if none is. The flag says which it was.
    pub fn windows<T>(
        &self,
        text: &Text,
        read: impl Fn(Window<'_>) -> T,
    ) -> Vec<(Range<usize>, bool, T)> {
        let mut tokens = SCRATCH.with_borrow_mut(|(tokens, _)| std::mem::take(tokens));
        tokens.read(&text.bytes, self.vocabulary);
        let mut found = Vec::new();
        let mut add = |range: Range<usize>, is_suspect| {
            found.push((
                range.clone(),
                is_suspect,
                read(Window { text: &text.bytes, tokens: &tokens.list[range] }),
            ));
        };
        if !self.screen.windows(&tokens.list, NEARLY, |range| add(range, true)) {
            add(window_around(0, tokens.list.len()), false);
        }
        SCRATCH.with_borrow_mut(|scratch| scratch.0 = tokens);
        found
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
        Span::new(window, &text.setting, self.vocabulary)
    }

    pub fn weigh(&self, span: &Span) -> (Class, f32) {
        let weighed = self
            .panel
            .map(|panel| SCRATCH.with_borrow_mut(|(_, workspace)| panel.weigh(span, workspace)));
        weighed.unwrap_or((Class::Other, 0.0))
    }

    /// Some words keep only their shape and roles, so that the judge does not lean on one word.
    fn blurred_span(&self, text: &Text, range: Range<usize>, rng: &mut Rng) -> Span {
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
