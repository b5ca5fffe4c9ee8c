//! The commands that read and change what `serve` has stored.

use super::Outcome;

#[derive(clap::Subcommand)]
pub enum Command {}

pub fn run(command: Command) -> anyhow::Result<Outcome> {
    match command {}
}
