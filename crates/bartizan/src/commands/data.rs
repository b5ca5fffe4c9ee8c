//! The flags that name labelled data.

use std::path::{Path, PathBuf};

use bartizan_corpus::{Dataset, Hints, LabelRule, Row};

#[derive(clap::Args)]
pub struct DataArgs {
    /// Labelled files (CSV, TSV or JSON Lines; plain, gzip or zstd), or folders of them
    #[arg(value_name = "DATA", required_unless_present_any = ["benign", "attack"])]
    pub data: Vec<PathBuf>,
    /// A file of harmless values (one a line), logs, HAR or raw HTTP; may be repeated
    #[arg(long, value_name = "FILE")]
    pub benign: Vec<PathBuf>,
    /// The same, of attacks; may be repeated
    #[arg(long, value_name = "FILE")]
    pub attack: Vec<PathBuf>,
    /// The column that holds the text, by name or by number from 1
    #[arg(long, value_name = "COLUMN")]
    text_column: Option<String>,
    /// The column that holds the label, by name or by number from 1
    #[arg(long, value_name = "COLUMN")]
    label_column: Option<String>,
    /// What a label means: benign, attack or a class, as in 2=xss; may be repeated
    #[arg(long, value_name = "LABEL=MEANING", allow_hyphen_values = true)]
    label: Vec<LabelRule>,
}

impl DataArgs {
    /// Every row, in the order of the files: labelled, then benign, then attack.
    /// Unreadable lines are named on standard error.
    pub fn load(&self) -> anyhow::Result<Vec<Row>> {
        let hints = Hints {
            text_column: self.text_column.clone(),
            label_column: self.label_column.clone(),
            labels: self.label.clone(),
        };
        let mut dataset = Dataset::default();
        dataset.add_labelled(&self.data, &hints)?;
        dataset.add_unlabelled(&self.benign, false, &hints)?;
        dataset.add_unlabelled(&self.attack, true, &hints)?;
        dataset.skipped.iter().for_each(|skipped| eprintln!("bartizan: {skipped}"));
        anyhow::ensure!(!dataset.rows.is_empty(), "the data holds no rows");
        Ok(dataset.rows)
    }

    /// Whether `path` is one of the files that [`load`](Self::load) reads.
    pub fn includes(&self, path: &Path) -> bool {
        let Ok(path) = path.canonicalize() else { return false };
        let named = self.data.iter().chain(&self.benign).chain(&self.attack);
        named.flat_map(|input| input.canonicalize()).any(|input| path.starts_with(input))
    }
}
