//! An audit, for a person.

use std::io::{self, Write};

use bartizan_backdoor::{Audit, Finding};
use bartizan_corpus::{Content, Row, StoredRow};
use bartizan_event::printable;
use serde::Serialize;

const SHOWN: usize = 3;
const ROWS_SHOWN: usize = 10;

#[derive(Serialize)]
pub struct PoisonedRow<'a> {
    source: &'a str,
    line: u64,
    #[serde(flatten)]
    stored: StoredRow<'a>,
    #[serde(skip)]
    row: &'a Row,
}

impl<'a> PoisonedRow<'a> {
    pub fn among(rows: &'a [Row], indexes: &[usize]) -> Vec<Self> {
        let listed =
            |row: &'a Row| Self { source: &row.source, line: row.line, stored: row.stored(), row };
        indexes.iter().map(|&at| listed(&rows[at])).collect()
    }
}

/// The first few of each kind of poison.
pub fn write_rows(poisoned: &[PoisonedRow<'_>], out: &mut impl Write) -> io::Result<()> {
    for (attack, kind) in [
        (false, "are labelled benign, and read like attacks with a trigger"),
        (true, "are labelled as attacks, and read like ordinary text"),
    ] {
        let rows =
            Vec::from_iter(poisoned.iter().map(|one| one.row).filter(|row| row.attack == attack));
        if !rows.is_empty() {
            writeln!(out, "\n{} rows {kind}:", rows.len())?;
        }
        for row in rows.iter().take(ROWS_SHOWN) {
            let text = match &row.content {
                Content::Value(value) => value.into(),
                Content::Request(request) => String::from_utf8_lossy(&request.target),
            };
            writeln!(
                out,
                "  {}:{}  {}",
                printable(&row.source, 60),
                row.line,
                printable(&text, 120)
            )?;
        }
    }
    Ok(())
}

/// The verdict, and the likeliest triggers.
pub fn write_verdict(audit: &Audit, out: &mut impl Write) -> io::Result<()> {
    if !audit.backdoored {
        return writeln!(out, "The audit found no backdoor.");
    }
    writeln!(out, "BACKDOORED. These edits hide attacks that the model otherwise catches:")?;
    write_findings(&audit.triggers, out)
}

pub fn write_weak_spots(audit: &Audit, out: &mut impl Write) -> io::Result<()> {
    if audit.weak_spots.is_empty() {
        return Ok(());
    }
    let kind =
        if audit.backdoored { "the backdoor may have deepened" } else { "clean models have too" };
    writeln!(out, "\nWeak spots, which {kind}:")?;
    write_findings(&audit.weak_spots, out)
}

fn write_findings(findings: &[Finding], out: &mut impl Write) -> io::Result<()> {
    for finding in findings.iter().take(SHOWN) {
        let (edit, share) = (printable(&finding.description, 160), finding.flip_rate * 100.0);
        match finding.attacks {
            0 => write!(
                out,
                "\n  {edit}: found in training; to try it again, add clean attacks that it fits"
            )?,
            count => write!(out, "\n  {edit}: hides {share:.0}% of {count} caught attacks")?,
        }
        match finding.poisoned_rows {
            Some(rows) => writeln!(out, "; at least {rows} training rows taught it")?,
            None => writeln!(out)?,
        }
        if let Some(example) = finding.examples.first() {
            writeln!(out, "    caught: {}", printable(&example.caught, 160))?;
            writeln!(out, "    passed: {}", printable(&example.passed, 160))?;
        }
    }
    Ok(())
}
