//! The commands that plant, find and remove backdoors.

use super::Outcome;

#[derive(clap::Subcommand)]
pub enum Command {}

pub fn run(command: Command) -> anyhow::Result<Outcome> {
    match command {}
}
