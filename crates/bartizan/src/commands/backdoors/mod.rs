//! The commands that plant, find and remove backdoors.

mod audit;
pub mod findings;
mod poison;
mod repair;
mod rows_file;

use super::Outcome;
pub use poison::TriggerArgs;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Search a model for backdoors, or training data for poisoned rows
    Audit(audit::Args),
    /// Take a backdoor out of a model
    Repair(repair::Args),
    /// Make a test copy of labelled data that plants a backdoor
    Poison(poison::Args),
}

pub fn run(command: Command) -> anyhow::Result<Outcome> {
    match command {
        Command::Audit(args) => audit::run(&args),
        Command::Repair(args) => repair::run(&args),
        Command::Poison(args) => poison::run(&args),
    }
}
