//! The command line.

mod commands;

use std::io;
use std::process::ExitCode;

use bartizan_event::printable_lines;
use clap::{CommandFactory, Parser, Subcommand};

use commands::Outcome;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const FIRST_STEPS: &str = "To begin:
  bartizan demo
  bartizan serve --upstream http://127.0.0.1:3000 --mode monitor
  bartizan dashboard

Exit status: 0 if nothing was found, 1 if something was, and 2 on an error.";

/// Defends a website with machine learning.
#[derive(Parser)]
#[command(name = "bartizan", version, after_help = FIRST_STEPS)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the firewall before a small built-in site, with requests to try
    Demo(commands::serve::CommonArgs),
    /// Block attacks, as a reverse proxy or for one
    Serve(commands::serve::Args),
    /// Check what `serve` would run with the same flags, without serving
    Check(commands::serve::Args),
    /// Show how a request is decoded and scored, and what `serve` would do with it
    Explain(commands::explain::Args),
    #[command(flatten)]
    Admin(commands::admin::Command),
    /// Find attacks in access logs and captures
    Scan(commands::scan::Args),
    /// Measure a model on labelled data
    Eval(commands::eval::Args),
    /// Train a model on labelled data
    Train(commands::train::Args),
    #[command(flatten)]
    Backdoors(commands::backdoors::Command),
    #[command(flatten)]
    Profiles(commands::profiles::Command),
    #[command(flatten)]
    Pages(commands::pages::Command),
    /// Reproduce a paper's experiments and write a report
    Study(commands::study::Args),
    /// Print a shell's completion script
    Completions(commands::manual::CompletionsArgs),
    /// Print the man page
    Man(commands::manual::ManArgs),
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Demo(args) => commands::demo::run(args),
        Command::Serve(args) => commands::serve::run(args),
        Command::Check(args) => commands::check::run(args),
        Command::Explain(args) => commands::explain::run(args),
        Command::Scan(args) => commands::scan::run(args),
        Command::Eval(args) => commands::eval::run(args),
        Command::Train(args) => commands::train::run(args),
        Command::Backdoors(command) => commands::backdoors::run(command),
        Command::Profiles(command) => commands::profiles::run(command),
        Command::Pages(command) => commands::pages::run(command),
        Command::Admin(command) => commands::admin::run(command),
        Command::Study(args) => commands::study::run(args),
        Command::Completions(args) => commands::manual::completions(args, Cli::command()),
        Command::Man(args) => commands::manual::man(args, Cli::command()),
    };
    match outcome {
        Ok(Outcome::NothingFound) => ExitCode::SUCCESS,
        Ok(Outcome::Found) => ExitCode::from(1),
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            // It may quote a file's name, a line of it, or a client's text.
            eprintln!("bartizan: {}", printable_lines(&format!("{error:#}")));
            ExitCode::from(2)
        }
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    causes.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}
