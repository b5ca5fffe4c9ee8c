//! The wrongly judged rows, in a form that `eval` and `train` read again.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use bartizan_corpus::{Row, StoredRow};
use bartizan_policy::Verdict;
use serde::Serialize;

use crate::commands::scan::Flag;

#[derive(Serialize)]
struct Miss<'a> {
    source: &'a str,
    line: u64,
    /// Null for a missed attack.
    found: Option<Flag>,
    #[serde(flatten)]
    row: StoredRow<'a>,
}

pub fn write(path: &Path, rows: &[Row], verdicts: &[Verdict]) -> anyhow::Result<()> {
    let mut out = BufWriter::new(File::create(path)?);
    for (row, verdict) in rows.iter().zip(verdicts) {
        let found = Flag::of(verdict.clone());
        if row.attack != found.is_some() {
            let miss = Miss { source: &row.source, line: row.line, found, row: row.stored() };
            writeln!(out, "{}", serde_json::to_string(&miss)?)?;
        }
    }
    Ok(out.flush()?)
}
