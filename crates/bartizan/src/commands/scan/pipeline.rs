//! One thread reads, all cores judge, and the results come back in file order.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;

use bartizan_corpus::{Batch, Error, Source, Unreadable};
use bartizan_policy::Policy;
use indicatif::ProgressBar;

use super::flagged::Flagged;

/// Each file yields its batches and then one `End`.
pub enum Step {
    Judged(Judged),
    End(Result<(), Error>),
}

#[derive(Default)]
pub struct Judged {
    pub requests: u64,
    pub flagged: Vec<Flagged>,
    pub unreadable: Vec<Unreadable>,
}

/// The bounded queue of places in line is what keeps memory constant.
pub fn judge(
    files: Vec<PathBuf>,
    policy: Arc<Policy>,
    progress: ProgressBar,
) -> impl Iterator<Item = Step> {
    let (queue, places) = sync_channel(2 * rayon::current_num_threads());
    let reader = Reader { queue, policy, progress };
    // Never joined: it may be waiting on standard input when the output closes.
    thread::spawn(move || {
        for path in files {
            let ending = reader.read(&path);
            _ = reader.reserve()?.send(Step::End(ending));
        }
        Some(())
    });
    places.into_iter().map_while(|place: Receiver<Step>| place.recv().ok())
}

struct Reader {
    queue: SyncSender<Receiver<Step>>,
    policy: Arc<Policy>,
    progress: ProgressBar,
}

impl Reader {
    fn read(&self, path: &Path) -> Result<(), Error> {
        let progress = self.progress.clone();
        for batch in Source::open_with_progress(path, move |bytes| progress.inc(bytes))? {
            let (batch, policy) = (batch?, Arc::clone(&self.policy));
            let Some(place) = self.reserve() else { break };
            rayon::spawn(move || _ = place.send(Step::Judged(judge_batch(&batch, &policy))));
        }
        Ok(())
    }

    /// The next place in line, unless no one is listening any more.
    fn reserve(&self) -> Option<SyncSender<Step>> {
        let (sender, place) = sync_channel(1);
        self.queue.send(place).ok().map(|()| sender)
    }
}

fn judge_batch(batch: &Batch, policy: &Policy) -> Judged {
    let mut judged = Judged::default();
    batch.for_each(|entry| match entry {
        Ok(entry) => {
            let verdict = match entry.value() {
                Some(value) => policy.judge_value(value),
                None => {
                    let client = entry.client().and_then(|address| address.parse().ok());
                    policy.judge_from(&entry.request, client)
                }
            };
            judged.requests += 1;
            judged.flagged.extend(Flagged::of(entry, verdict));
        }
        Err(unreadable) => judged.unreadable.push(unreadable),
    });
    judged
}
