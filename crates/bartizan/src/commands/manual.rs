//! Shell completions and man pages, from the same definitions as the help.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Context;
use clap::Command;
use clap_complete::Shell;

use super::Outcome;

#[derive(clap::Args)]
pub struct CompletionsArgs {
    shell: Shell,
}

#[derive(clap::Args)]
pub struct ManArgs {
    /// Write a page for every command into this folder, in place of printing the main one
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn completions(args: CompletionsArgs, mut cli: Command) -> anyhow::Result<Outcome> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut cli, "bartizan", &mut script);
    io::stdout().write_all(&script)?;
    Ok(Outcome::NothingFound)
}

pub fn man(args: ManArgs, cli: Command) -> anyhow::Result<Outcome> {
    match args.out {
        Some(folder) => std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(cli, &folder))
            .with_context(|| format!("cannot write to {}", folder.display()))?,
        None => clap_mangen::Man::new(cli).render(&mut io::stdout())?,
    }
    Ok(Outcome::NothingFound)
}
