use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use crate::label::Label;
use crate::stored::Stored;
use crate::{Error, Row, files_under, input};

/// Every row of the labelled files and folders in `paths`, in order.
pub fn read_labelled(paths: &[PathBuf]) -> Result<Vec<Row>, Error> {
    read_all(paths, None)
}

/// Every value or request of the files and folders in `paths`, all under one label.
pub fn read_unlabelled(paths: &[PathBuf], attack: bool) -> Result<Vec<Row>, Error> {
    read_all(paths, Some(if attack { Label::Attack(None) } else { Label::Benign }))
}

fn read_all(paths: &[PathBuf], given: Option<Label>) -> Result<Vec<Row>, Error> {
    let mut rows = Vec::new();
    for path in files_under(paths)? {
        read(&path, &given, &mut rows).map_err(|error| Error::new(&path, error))?;
    }
    Ok(rows)
}

fn read(
    path: &Path,
    given: &Option<Label>,
    rows: &mut Vec<Row>,
) -> Result<(), Box<dyn std::error::Error>> {
    let source = input::source_name(path);
    for (text, line) in BufReader::new(input::decode(input::open(path)?)?).split(b'\n').zip(1..) {
        let stored: Stored = serde_json::from_slice(&text?)?;
        let (attack, class) = match given.clone().or(stored.label()).ok_or("a row has no label")? {
            Label::Benign => (false, None),
            Label::Attack(class) => (true, class),
        };
        rows.push(Row { attack, class, content: stored.content()?, source: source.clone(), line });
    }
    Ok(())
}
