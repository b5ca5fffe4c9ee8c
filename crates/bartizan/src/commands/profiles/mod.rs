//! The commands that learn and show site profiles.

mod learn;
mod show;

use super::Outcome;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Learn what is normal for a site from its logs or captures
    Learn(learn::Args),
    /// Show what a profile has learned, and the exclusions that it proposes
    Profile(show::Args),
}

pub fn run(command: Command) -> anyhow::Result<Outcome> {
    match command {
        Command::Learn(args) => learn::run(args),
        Command::Profile(args) => show::run(args),
    }
}
