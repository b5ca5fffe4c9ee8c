//! The page model: one head reads a whole page, and another each passage of it.

mod features;
mod linear;
pub(crate) mod passages;
mod training;

use std::sync::{Arc, LazyLock};

use bartizan_ml::{ModelError, ModelFile};
use serde::{Deserialize, Serialize};

use crate::html::{Block, Page};
use features::Extractor;
use linear::Linear;
pub use training::{Labelled, Lessons};

/// The kind and format version of every page model's file.
pub const MODEL_KIND: (&str, u32) = ("page model", 1);

/// The least log-odds that the page and its worst passage count for, so that neither head can
/// overrule the other's certainty.
const FLOORS: (f32, f32) = (-6.0, -4.0);
/// The sum of the two from which a page is defaced. Chosen by grouped cross-validation.
const THRESHOLD: f32 = -4.0;

pub struct PageModel {
    page: Linear,
    passage: Linear,
}

/// What content alone says about a page.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Judgement {
    pub defaced: bool,
    /// From 0 to 1. A page is defaced from a half.
    pub score: f32,
    /// The text that reads most like a defacement, worst first.
    pub passages: Vec<Passage>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Passage {
    pub text: String,
    /// From 0 to 1.
    pub score: f32,
}

/// Some neighbouring blocks, and the log-odds that they are a defacer's message.
pub(crate) struct Scored<'a> {
    pub blocks: &'a [Block],
    /// All their text, or a part of one block's.
    pub text: String,
    pub logit: f32,
}

impl PageModel {
    pub const ARCHITECTURE: &str = "page-text";

    pub fn embedded() -> Arc<Self> {
        static MODEL: LazyLock<Arc<PageModel>> = LazyLock::new(|| {
            let bytes = include_bytes!("../../models/pages.safetensors");
            let file = ModelFile::from_bytes(bytes, MODEL_KIND.0, MODEL_KIND.1);
            file.and_then(|file| PageModel::from_file(&file))
                .map(Arc::new)
                .expect("the embedded model is sound")
        });
        Arc::clone(&MODEL)
    }

    pub fn from_file(file: &ModelFile) -> Result<Self, ModelError> {
        Ok(Self { page: Linear::read(file, "page")?, passage: Linear::read(file, "passage")? })
    }

    pub fn to_file(&self) -> ModelFile {
        let mut file = ModelFile::new(MODEL_KIND.0, MODEL_KIND.1, Self::ARCHITECTURE);
        self.page.write(&mut file, "page");
        self.passage.write(&mut file, "passage");
        file
    }

    pub fn judge(&self, page: &Page) -> Judgement {
        let scored = self.score_passages(page.asides.chunks(1).chain([&page.blocks[..]]));
        let whole = self.page.logit(&Extractor::default().page(page)).max(FLOORS.0);
        let worst = scored.iter().map(|one| one.logit).fold(FLOORS.1, f32::max);
        let logit = whole + worst - THRESHOLD;
        Judgement {
            defaced: logit >= 0.0,
            score: probability(logit),
            passages: evidence(scored, -3.0),
        }
    }

    /// Every passage within each run of blocks.
    pub(crate) fn score_passages<'a>(
        &self,
        runs: impl IntoIterator<Item = &'a [Block]>,
    ) -> Vec<Scored<'a>> {
        let mut extractor = Extractor::default();
        let spans = runs.into_iter().flat_map(|run| passages::spans(run).map(|span| &run[span]));
        let texts =
            spans.flat_map(|blocks| passages::readings(blocks).map(move |text| (blocks, text)));
        let score = |(blocks, text): (_, String)| Scored {
            blocks,
            logit: self.passage.logit(&extractor.passage(&text)),
            text,
        };
        texts.map(score).collect()
    }
}

/// The worst few passages from `floor` up that share no text.
pub(crate) fn evidence(mut scored: Vec<Scored<'_>>, floor: f32) -> Vec<Passage> {
    const SHOWN: usize = 3;
    scored.retain(|one| one.logit >= floor);
    scored.sort_by(|a, b| b.logit.total_cmp(&a.logit));
    // Once one passage is damning, doubtful ones add nothing.
    if scored.first().is_some_and(|worst| worst.logit > 0.0) {
        scored.retain(|one| one.logit > 0.0);
    }
    let mut shown: Vec<Passage> = Vec::new();
    for Scored { text, logit, .. } in scored {
        let repeats = |seen: &Passage| seen.text.contains(&text) || text.contains(&seen.text);
        if shown.len() < SHOWN && !shown.iter().any(repeats) {
            shown.push(Passage { text, score: probability(logit) });
        }
    }
    shown
}

fn probability(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}
