//! Measures a page model against labelled pages.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, ensure};
use bartizan_corpus::{PageRow, files_under, holds_pages, map_pages};
use bartizan_ml::ModelFile;
use bartizan_ml::metrics::{Confusion, Rates, percent};
use bartizan_pages::{Judgement, MODEL_KIND};
use serde::Serialize;

use super::model::Model;
use super::show::say;
use crate::commands::Outcome;
use crate::commands::data::DataArgs;
use crate::commands::eval::{Args, figures::Detection};

/// `eval`, if its data is pages.
pub fn eval(args: &Args) -> anyhow::Result<Option<Outcome>> {
    let path = args.policy.model.model.as_deref();
    let has_page_model =
        || path.is_some_and(|path| ModelFile::load(path, MODEL_KIND.0, MODEL_KIND.1).is_ok());
    let first = files_under(&[&args.data.data[..], &args.data.attack, &args.data.benign].concat())?;
    if !first.first().is_some_and(|file| is_saved_page(file) || holds_pages(file))
        && !has_page_model()
    {
        return Ok(None);
    }
    let model = Model::load(path)?;
    let judged = read(&args.data, |mut row| {
        let judgement = model.judge(&std::mem::take(&mut row.html));
        (row, judgement)
    })?;
    if let Some(path) = &args.misses {
        ensure!(!args.data.includes(path), "{}: --misses would overwrite the data", path.display());
        write_misses(path, &judged).with_context(|| path.display().to_string())?;
    }
    let figures = Figures::of(judged.iter().map(|(row, judgement)| (row, judgement.defaced)));
    say(if args.json { serde_json::to_string(&figures)? } else { figures.text() })?;
    Ok(Some(Outcome::NothingFound))
}

/// What `each` makes of every labelled row, and of every saved page under `--benign` and `--attack`.
pub fn read<T: Send>(
    data: &DataArgs,
    each: impl Fn(PageRow) -> T + Sync,
) -> anyhow::Result<Vec<T>> {
    let mut rows = Vec::new();
    for file in files_under(&data.data)? {
        ensure!(
            !is_saved_page(&file),
            "{}: name a saved page with --benign or --attack",
            file.display()
        );
        let (found, skipped) = map_pages(&file, &each)?;
        rows.extend(found);
        if skipped.count() > 0 {
            eprintln!("bartizan: {skipped}");
        }
    }
    for (paths, defaced) in [(&data.benign, false), (&data.attack, true)] {
        for file in files_under(paths)?.into_iter().filter(|file| defaced || is_saved_page(file)) {
            let group = file.display().to_string();
            let html =
                bartizan_pages::decode(&std::fs::read(&file).context(group.clone())?, "").into();
            rows.push(each(PageRow { defaced, group, hard: false, html, file, line: 1 }));
        }
    }
    ensure!(!rows.is_empty(), "the data holds no pages");
    Ok(rows)
}

pub fn is_saved_page(file: &Path) -> bool {
    let ending = file.extension().unwrap_or_default();
    ["html", "htm", "xhtml"].iter().any(|known| ending.eq_ignore_ascii_case(known))
}

/// Defaced pages against the rest.
#[derive(Serialize)]
pub struct Figures {
    #[serde(flatten)]
    overall: Detection,
    classes: BTreeMap<String, Rates>,
    /// The same, of the rows that are marked hard.
    #[serde(skip_serializing_if = "Option::is_none")]
    hard: Option<Box<Figures>>,
}

impl Figures {
    /// From each row and whether it was flagged.
    pub fn of<'a>(judged: impl Iterator<Item = (&'a PageRow, bool)>) -> Self {
        let [mut all, mut hard] = [(); 2].map(|()| Confusion::new(["normal", "defaced"]));
        for (row, flagged) in judged {
            all.add(row.defaced.into(), flagged.into());
            if row.hard {
                hard.add(row.defaced.into(), flagged.into());
            }
        }
        Self::new(&all, (hard.total() > 0).then(|| Self::new(&hard, None).into()))
    }

    fn new(counts: &Confusion, hard: Option<Box<Self>>) -> Self {
        Self { overall: Detection::of(counts), classes: counts.summary().classes, hard }
    }

    pub fn text(&self) -> String {
        let all = &self.overall;
        let Detection { rows, attacks: defaced, missed, false_alarms, .. } = all;
        let [accuracy, precision, recall, f1, alarms] =
            [all.accuracy, all.precision, all.recall, all.f1, all.false_positive_rate].map(percent);
        let hard = self.hard.as_ref().map(|hard| format!("\nMarked hard: {}", hard.text()));
        format!(
            "{rows} pages, {defaced} of them defaced: {missed} missed, {false_alarms} falsely flagged\n  \
             accuracy {accuracy}, precision {precision}, recall {recall}, F1 {f1}, false positive rate {alarms}{}",
            hard.unwrap_or_default()
        )
    }
}

fn write_misses(path: &Path, judged: &[(PageRow, Judgement)]) -> anyhow::Result<()> {
    let mut out = std::io::BufWriter::new(std::fs::File::create(path)?);
    for (row, found) in judged.iter().filter(|(row, found)| row.defaced != found.defaced) {
        let miss = serde_json::json!({"file": row.file.to_string_lossy(), "line": row.line, "found": found});
        writeln!(out, "{miss}")?;
    }
    Ok(out.flush()?)
}
