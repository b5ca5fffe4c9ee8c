//! Labelled pages, from rows and from saved files.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use bartizan_corpus::{PageRow, files_under, holds_pages, map_pages};
use rayon::prelude::*;

use crate::commands::data::DataArgs;

/// What `each` makes of every labelled row, of the saved pages in `normal`, and of those under
/// `--attack`.
pub fn read<T: Send>(
    data: &DataArgs,
    normal: &[PathBuf],
    each: impl Fn(PageRow) -> T + Sync,
) -> anyhow::Result<Vec<T>> {
    let mut rows = Vec::new();
    for file in files_under(&data.data)? {
        let name = file.display();
        ensure!(!is_saved_page(&file), "{name}: name a saved page with --benign or --attack");
        let (found, skipped) = map_pages(&file, &each)?;
        rows.extend(found);
        if skipped.count() > 0 {
            eprintln!("bartizan: {skipped}");
        }
    }
    for (paths, defaced) in [(normal, false), (&data.attack, true)] {
        let found = saved_pages(paths)?.into_par_iter().map(|file| {
            let group = file.display().to_string();
            let bytes = std::fs::read(&file).context(group.clone())?;
            let html = bartizan_pages::decode(&bytes, "").into();
            Ok(each(PageRow { defaced, group, hard: false, html, file, line: 1 }))
        });
        rows.extend(found.collect::<anyhow::Result<Vec<_>>>()?);
    }
    ensure!(!rows.is_empty(), "the data holds no pages");
    Ok(rows)
}

pub fn is_saved_page(file: &Path) -> bool {
    let ending = file.extension().unwrap_or_default();
    ["html", "htm", "xhtml"].iter().any(|known| ending.eq_ignore_ascii_case(known))
}

/// A file that is named is a page. A folder also holds its pages' pictures and scripts.
fn saved_pages(paths: &[PathBuf]) -> anyhow::Result<Vec<PathBuf>> {
    for path in paths.iter().filter(|path| !is_saved_page(path)) {
        let name = path.display();
        ensure!(!holds_pages(path), "{name}: give rows of pages without --benign or --attack");
    }
    let mut files = files_under(paths)?;
    let others = files.extract_if(.., |file| !is_saved_page(file) && !paths.contains(file)).count();
    if others > 0 {
        eprintln!("bartizan: files left out for not ending in .html: {others}");
    }
    Ok(files)
}
