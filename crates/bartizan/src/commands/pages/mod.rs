//! The commands that judge and watch pages.

use super::Outcome;

#[derive(clap::Subcommand)]
pub enum Command {}

pub fn run(command: Command) -> anyhow::Result<Outcome> {
    match command {}
}

pub const ARCHITECTURES: [&str; 1] = ["page-cnn"];

/// `eval`, if its data is pages.
pub fn eval(_args: &super::eval::Args) -> anyhow::Result<Option<Outcome>> {
    Ok(None)
}

/// `train`, if its architecture is one of [`ARCHITECTURES`].
pub fn train(args: &super::train::Args) -> anyhow::Result<Option<Outcome>> {
    let is_ours = args.arch.as_deref().is_some_and(|name| ARCHITECTURES.contains(&name));
    anyhow::ensure!(!is_ours, "page models are not built");
    Ok(None)
}
