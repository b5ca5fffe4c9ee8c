//! One thread reads, all cores work, and the results come back in file order.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;

use bartizan_corpus::{Batch, Entry, Error, Source, Unreadable};
use indicatif::{ProgressBar, ProgressStyle};

/// Each file yields its batches and then one `End`.
pub enum Step<T> {
    Read(Results<T>),
    End(Result<(), Error>),
}

pub struct Results<T> {
    pub requests: u64,
    pub results: Vec<T>,
    pub unreadable: Vec<Unreadable>,
}

type Work<T> = dyn Fn(&Entry) -> Option<T> + Send + Sync;

/// The bounded queue of places in line is what keeps memory constant.
pub fn map<T: Send + 'static>(
    files: Vec<PathBuf>,
    progress: ProgressBar,
    work: impl Fn(&Entry) -> Option<T> + Send + Sync + 'static,
) -> impl Iterator<Item = Step<T>> {
    let (queue, places) = sync_channel(2 * rayon::current_num_threads());
    let reader = Reader { queue, work: Arc::new(work), progress };
    // Never joined: it may be waiting on standard input when the output closes.
    thread::spawn(move || {
        for path in files {
            let ending = reader.read(&path);
            _ = reader.reserve()?.send(Step::End(ending));
        }
        Some(())
    });
    places.into_iter().map_while(|place: Receiver<Step<T>>| place.recv().ok())
}

/// Counts bytes as stored, so that compressed files have a known length too.
pub fn progress_bar(files: &[PathBuf]) -> anyhow::Result<ProgressBar> {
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
