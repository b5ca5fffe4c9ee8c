//! One thread reads, all cores work, and the results come back in file order.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;

use bartizan_corpus::{Batch, Entry, Error, Skipped, Source, Unreadable};
use indicatif::{ProgressBar, ProgressStyle};

/// What some work makes of the requests in some files.
pub struct Pipeline<T> {
    /// A bounded queue of places in line, which is what keeps memory constant.
    places: Receiver<Receiver<Step<T>>>,
    progress: ProgressBar,
}

/// What became of one file.
pub struct FileRead {
    pub requests: u64,
    pub unreadable: u64,
    pub ending: Result<(), Error>,
}

/// Each file yields its batches and then one `End`.
enum Step<T> {
    Read(Results<T>),
    End(Result<(), Error>),
}

struct Results<T> {
    requests: u64,
    results: Vec<T>,
    unreadable: Vec<Unreadable>,
}

type Work<T> = dyn Fn(&Entry) -> Option<T> + Send + Sync;

impl<T: Send + 'static> Pipeline<T> {
    pub fn start(
        files: &[PathBuf],
        work: impl Fn(&Entry) -> Option<T> + Send + Sync + 'static,
    ) -> anyhow::Result<Self> {
        let (files, progress) = (files.to_vec(), progress_bar(files)?);
        let (queue, places) = sync_channel(2 * rayon::current_num_threads());
        let reader = Reader { queue, work: Arc::new(work), progress: progress.clone() };
        // Never joined: it may be waiting on standard input when the output closes.
        thread::spawn(move || {
            for path in files {
                let ending = reader.read(&path);
                _ = reader.reserve()?.send(Step::End(ending));
            }
            Some(())
        });
        Ok(Self { places, progress })
    }

    /// Hands `take` the results of the next file, which is `path`, and names its unreadable lines.
    pub fn next_file(
        &self,
        path: &Path,
        mut take: impl FnMut(Vec<T>) -> anyhow::Result<()>,
    ) -> anyhow::Result<FileRead> {
        let (mut skipped, mut requests) = (Skipped::new(path), 0);
        let ending = loop {
            match self.places.recv().and_then(|place| place.recv()) {
                Ok(Step::Read(batch)) => {
                    requests += batch.requests;
                    batch.unreadable.into_iter().for_each(|line| skipped.add(line));
                    take(batch.results)?;
                }
                Ok(Step::End(ending)) => break ending,
                Err(_) => anyhow::bail!("{}: reading stopped early", path.display()),
            }
        };
        if requests > 0 && skipped.count() > 0 {
            self.aside(|| writeln!(io::stderr(), "bartizan: {skipped}"))?;
        }
        let ending = ending.and_then(|()| skipped.require_some(requests));
        Ok(FileRead { requests, unreadable: skipped.count(), ending })
    }

    /// Prints with the progress bar out of the way.
    pub fn aside<R>(&self, print: impl FnOnce() -> R) -> R {
        self.progress.suspend(print)
    }
}

impl<T> Drop for Pipeline<T> {
    fn drop(&mut self) {
        self.progress.finish_and_clear();
    }
}

/// Counts bytes as stored, so that compressed files have a known length too.
fn progress_bar(files: &[PathBuf]) -> anyhow::Result<ProgressBar> {
    let size =
        |path: &PathBuf| path.metadata().ok().filter(|file| file.is_file()).map(|file| file.len());
    let (bar, template) = match files.iter().map(size).sum() {
        Some(total) => (ProgressBar::new(total), "{wide_bar} {bytes}/{total_bytes}, {eta} left"),
        None => (ProgressBar::no_length(), "{spinner} {bytes}"),
    };
    Ok(bar.with_style(ProgressStyle::with_template(template)?))
}

struct Reader<T> {
    queue: SyncSender<Receiver<Step<T>>>,
    work: Arc<Work<T>>,
    progress: ProgressBar,
}

impl<T: Send + 'static> Reader<T> {
    fn read(&self, path: &Path) -> Result<(), Error> {
        let progress = self.progress.clone();
        for batch in Source::open_with_progress(path, move |bytes| progress.inc(bytes))? {
            let (batch, work) = (batch?, Arc::clone(&self.work));
            let Some(place) = self.reserve() else { break };
            rayon::spawn(move || _ = place.send(Step::Read(map_batch(&batch, &*work))));
        }
        Ok(())
    }

    /// The next place in line, unless no one is listening any more.
    fn reserve(&self) -> Option<SyncSender<Step<T>>> {
        let (sender, place) = sync_channel(1);
        self.queue.send(place).ok().map(|()| sender)
    }
}

fn map_batch<T>(batch: &Batch, work: &Work<T>) -> Results<T> {
    let mut done = Results { requests: 0, results: Vec::new(), unreadable: Vec::new() };
    batch.for_each(|entry| match entry {
        Ok(entry) => {
            done.requests += 1;
            done.results.extend(work(entry));
        }
        Err(unreadable) => done.unreadable.push(unreadable),
    });
    done
}
