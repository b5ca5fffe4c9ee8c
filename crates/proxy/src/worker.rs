//! What one thread does with each request, in either version of HTTP.

use std::future::poll_fn;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Poll;

use tokio_util::sync::CancellationToken;

use crate::budget::{Busy, Claim};
use crate::http::{Downstream, Head};
use crate::upstream::{self, Outgoing, Pool};
use crate::{Buffered, Decision, Error, Forward, Handler, Peer, ResponseFilter};

/// The memory of a request's task and inspection, besides its text.
const REQUEST: usize = 8 << 10;

pub struct Worker<H> {
    pub handler: Arc<H>,
    pub pool: Rc<Pool>,
    /// This thread's own, so that waiting on it takes no shared lock.
    pub draining: CancellationToken,
}

impl<H: Handler> Worker<H> {
    pub async fn serve(&self, peer: &Peer, head: &Head<'_>, client: &mut impl Downstream) {
        let _busy = Busy::begin();
        // The head is kept as it came, as it is inspected, and as it is passed on.
        let _memory = Claim::memory(REQUEST + 3 * head.size + size_of_val(&head.headers[..]));
        let decision = self.handler.request_filter(peer, head, client).await;
        // With all inspections first and then all writes, the caches stay warm and the application
        // is woken once for many requests. That saves an eighth of the processor time under load.
        after_ready_tasks().await;
        let page = match decision {
            Decision::Respond(page) => Some(page),
            Decision::Forward(Forward {
                destination,
                body: Buffered { spool, is_whole, upload },
                filter,
            }) => {
                let outgoing =
                    Outgoing::new(head, peer, &destination, spool, is_whole, upload.is_some());
                let forwarded = match upload {
                    None => upstream::forward(&self.pool, &outgoing, &filter, client).await,
                    Some(upload) => Box::pin(upload.finish(&outgoing, &filter, client)).await,
                };
                forwarded.err().map(|error| filter.fail(error))
            }
        };
        if let Some(page) = page {
            Box::pin(page.send(head.method, client)).await;
        }
        self.handler.on_finished(peer, head, client.sent());
    }

    pub async fn refuse(&self, peer: &Peer, error: Error, client: &mut impl Downstream) {
        self.handler.unreadable(peer, error).send("", client).await;
    }
}

/// Lets the tasks that are ready run first. Tokio's `yield_now` would also poll the sockets, which
/// takes a system call.
async fn after_ready_tasks() {
    let mut has_waited = false;
    poll_fn(|context| {
        if std::mem::replace(&mut has_waited, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
