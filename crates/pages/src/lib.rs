//! The page classifier and page baselines.
//!
//! A [`Page`] is HTML, read once. A [`PageModel`] judges it by its content, and a [`Baseline`] by
//! what the same page was like before.

#![forbid(unsafe_code)]

mod baseline;
mod cnn;
mod groups;
mod hash;
mod html;
mod lists;
mod model;

pub use baseline::{Baseline, BaselineError, Cause, State, Verdict};
pub use cnn::{PageCnn, Vectoriser};
pub use groups::{fold_of, is_held_out};
pub use hash::digest;
pub use html::{Page, decode};
pub use model::{Judgement, Labelled, Lessons, MODEL_KIND, PageModel, Passage};
