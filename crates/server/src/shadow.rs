//! Judges copies of requests with a candidate model, on a thread of its own. Both models read the
//! same copy, so a difference is always theirs.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::{io, thread};

use bartizan_policy::{Policy, Verdict};
use bartizan_proxy::Spool;
use bartizan_proxy::http::Head;
use bartizan_request::Request;
use bartizan_store::{Change, Difference, Recorder};

const QUEUE: usize = 128;
const LARGEST: u64 = 64 << 10;

pub struct Shadow {
    model: String,
    queue: SyncSender<(Request, Option<IpAddr>)>,
    recorder: Arc<Recorder>,
}

impl Shadow {
    /// The thread ends when this is dropped.
    pub fn start(
        model: &str,
        [active, candidate]: [Policy; 2],
        recorder: &Arc<Recorder>,
    ) -> io::Result<Self> {
        let (queue, copies) = sync_channel(QUEUE);
        let this = Self { model: model.to_owned(), queue, recorder: Arc::clone(recorder) };
        let (model, recorder) = (this.model.clone(), Arc::clone(recorder));
        thread::Builder::new().name("shadow".into()).spawn(move || {
            for (request, client) in copies {
                let verdicts = [&active, &candidate].map(|it| it.judge_from(&request, client));
                let has_passed = verdicts[0] == Verdict::Clean;
                recorder.compared(&model, has_passed, difference(verdicts, &request));
            }
        })?;
        Ok(this)
    }

    pub fn offer(&self, head: &Head<'_>, body: &Spool, client: Option<IpAddr>) {
        let copy = || Request {
            method: head.method.to_owned(),
            target: head.target.to_vec(),
            headers: head.headers.iter().map(|h| (h.name.to_owned(), h.value.to_vec())).collect(),
            body: body.memory.clone(),
        };
        let fits = head.size as u64 + body.len() <= LARGEST;
        if !fits || self.queue.try_send((copy(), client)).is_err() {
            self.recorder.skipped(&self.model);
        }
    }
}

/// How a candidate's verdict, the second, differs from that of the model in force.
pub fn difference(verdicts: [Verdict; 2], request: &Request) -> Option<Difference> {
    let (change, finding) = match verdicts {
        [Verdict::Attack(finding), Verdict::Clean] => (Change::WouldPass, finding),
        [Verdict::Clean, Verdict::Attack(finding)] => (Change::WouldBlock, finding),
        _ => return None,
    };
    Some(Difference::new(change, finding, &request.method, &request.target))
}
