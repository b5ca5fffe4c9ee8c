//! The flags that name labelled data.

use std::path::PathBuf;

use bartizan_corpus::Row;

#[derive(clap::Args)]
pub struct DataArgs {
    /// Labelled files (CSV, TSV or JSON Lines; plain, gzip or zstd), or folders of them
    #[arg(value_name = "DATA", required_unless_present_any = ["benign", "attack"])]
    pub data: Vec<PathBuf>,
    /// A file that holds only harmless values or requests; may be repeated
    #[arg(long, value_name = "FILE")]
    pub benign: Vec<PathBuf>,
    /// A file that holds only attacks; may be repeated
    #[arg(long, value_name = "FILE")]
    pub attack: Vec<PathBuf>,
}

impl DataArgs {
    /// Every row, in the order of the files: labelled, then benign, then attack.
    pub fn load(&self) -> anyhow::Result<Vec<Row>> {
        let mut rows = bartizan_corpus::read_labelled(&self.data)?;
        rows.extend(bartizan_corpus::read_unlabelled(&self.benign, false)?);
        rows.extend(bartizan_corpus::read_unlabelled(&self.attack, true)?);
        anyhow::ensure!(!rows.is_empty(), "the data holds no rows");
        Ok(rows)
    }
}
