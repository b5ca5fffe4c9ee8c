//! A CNN that tells defaced pages by their n-grams.

use crate::Settings;
use crate::report::Report;

pub fn run(_settings: &Settings, _announce: &(dyn Fn(&str) + Sync)) -> anyhow::Result<Report> {
    anyhow::bail!("this study is not built")
}
