use std::io::{self, Write};

use super::Outcome;
use super::serve;

/// Takes `serve`'s flags, since they decide what the file must hold.
pub fn run(args: serve::Args) -> anyhow::Result<Outcome> {
    let sites = args.setup()?.check()?;
    writeln!(io::stdout(), "{}\nThe configuration is valid.", sites.join("\n"))?;
    Ok(Outcome::NothingFound)
}
