//! Backdoors planted by poisoned rows, and their repair.

use crate::Settings;
use crate::report::Report;

pub fn run(_settings: &Settings, _announce: &(dyn Fn(&str) + Sync)) -> anyhow::Result<Report> {
    anyhow::bail!("this study is not built")
}
