//! Labelled rows written back to a file that `train` reads.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use bartizan_corpus::{Content, Row};

use crate::commands::data::{check_destination, folder_of};

pub struct RowsFile<'a> {
    path: &'a Path,
    /// `None` for JSON Lines.
    separator: Option<u8>,
}

impl<'a> RowsFile<'a> {
    /// Checks that `path` can be written, and is none of the `inputs`.
    pub fn new(path: &'a Path, inputs: &[PathBuf]) -> anyhow::Result<Self> {
        check_destination(path, inputs)?;
        let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let separator = match ending.as_str() {
            "csv" => Some(b','),
            "tsv" => Some(b'\t'),
            "gz" | "zst" => bail!("--out is written uncompressed; leave .{ending} off its name"),
            _ => None,
        };
        Ok(Self { path, separator })
    }

    /// Replaces the file in one step.
    pub fn write(&self, rows: &[&Row]) -> anyhow::Result<()> {
        let write = || {
            let file = tempfile::Builder::new()
                .make_in(folder_of(self.path), |path| File::create_new(path))?;
            match self.separator {
                Some(separator) => write_table(rows, separator, &file)?,
                None => write_lines(rows, BufWriter::new(&file))?,
            }
            anyhow::Ok(file.persist(self.path)?)
        };
        write().map(drop).with_context(|| format!("cannot write {}", self.path.display()))
    }
}

fn write_lines(rows: &[&Row], mut out: impl Write) -> anyhow::Result<()> {
    for row in rows {
        writeln!(out, "{}", serde_json::to_string(&row.stored())?)?;
    }
    Ok(out.flush()?)
}

/// The texts stay exactly as they are, since a model will learn from them.
fn write_table(rows: &[&Row], separator: u8, out: impl Write) -> anyhow::Result<()> {
    let mut table = csv::WriterBuilder::new().delimiter(separator).from_writer(out);
    table.write_record(["text", "label", "class"])?;
    for row in rows {
        let Content::Value(text) = &row.content else {
            bail!("a table cannot hold whole requests; name a .jsonl file");
        };
        let label = if row.attack { "attack" } else { "benign" };
        table.write_record([text, label, row.class.as_deref().unwrap_or_default()])?;
    }
    Ok(table.flush()?)
}
