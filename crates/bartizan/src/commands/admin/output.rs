//! Printing that keeps a client's text from steering the terminal.

use std::io::{self, BufWriter, Write};

use bartizan_event::{printable, printable_json};
use bartizan_store::Usage;
use serde::Serialize;

/// The flag of a command that lists things.
#[derive(clap::Args)]
pub struct Listing {
    /// Write each as a line of JSON
    #[arg(long)]
    pub json: bool,
}

impl Listing {
    pub fn print<T: Serialize>(
        &self,
        items: &[T],
        line: impl Fn(&T) -> String,
        if_none: &str,
    ) -> anyhow::Result<()> {
        if items.is_empty() && !self.json {
            eprintln!("{if_none}");
        }
        let mut out = BufWriter::new(io::stdout().lock());
        for item in items {
            match self.json {
                true => write_json(&mut out, item)?,
                false => writeln!(out, "{}", printable(&line(item), usize::MAX))?,
            }
        }
        Ok(out.flush()?)
    }
}

/// A reader that has left, as `head` does, is no error here: the command's change must still be made.
pub fn say(line: impl AsRef<str>) -> anyhow::Result<()> {
    match writeln!(io::stdout(), "{}", printable(line.as_ref(), usize::MAX)) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

pub fn write_json(out: &mut impl Write, value: &impl Serialize) -> anyhow::Result<()> {
    Ok(writeln!(out, "{}", printable_json(serde_json::to_string(value)?))?)
}

pub fn hits(usage: &Usage) -> String {
    usage
        .last_hit
        .map_or("no hits".into(), |last| format!("hits: {}, the last at {last}", usage.hits))
}
