//! An HTTP/2 connection from a client.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use h2::server::SendResponse;
use h2::{Reason, RecvStream, SendStream};
use http::header::{COOKIE, HOST};
use http::request::Parts;
use http::{Response, StatusCode};
use tokio::time::{self, Instant, sleep, timeout_at};

use super::metered::{Meter, Metered, WINDOW};
use crate::budget::{Account, Claim};
use crate::http::{Downstream, Framing, Head, Header, Malformed, Reply, RequestBody, Sent, Wire};
use crate::worker::Worker;
use crate::{Error, Handler, Limits, Peer};

const STREAMS: u32 = 128;
/// So many streams of a connection start at once.
const BURST: usize = 2;
/// How much of each answer may wait in memory for a client that reads slowly.
const UNSENT: usize = 128 << 10;
/// What each header takes in memory besides its text.
const HEADER: usize = 128;
const REFUSED: Malformed = Malformed(
    "an HTTP/2 request was reset: its query holds a `\"`, `<` or `>` that is not percent-encoded, \
     or its headers or length are invalid",
);
const INFLATED: Malformed =
    Malformed("its HTTP/2 head repeats headers to many times the size that was sent");

pub async fn serve(worker: Rc<Worker<impl Handler>>, peer: Peer, wire: Wire) {
    let Limits { timeouts, head: longest, .. } = worker.handler.limits();
    let (io, meter) = Metered::new(wire);
    let handshake = h2::server::Builder::new()
        .max_concurrent_streams(STREAMS)
        .max_header_list_size(longest as u32)
        .max_send_buffer_size(UNSENT)
        .initial_window_size(WINDOW / 2)
        .initial_connection_window_size(WINDOW)
        .handshake(io);
    let Ok(Ok(mut connection)) = time::timeout(timeouts.client, handshake).await else { return };

    // Each request holds the peer, which counts them.
    let peer = Rc::new(peer);
    let (mut is_closing, mut idle) = (false, pin!(sleep(timeouts.client)));
    loop {
        tokio::select! {
            next = connection.accept() => {
                let Some(Ok((request, mut respond))) = next else { return };
                idle.as_mut().reset(Instant::now() + timeouts.keep_alive);
                // A stream that the client resets leaves its limit at once, but not our work on it.
                if Rc::strong_count(&peer) > 2 * STREAMS as usize {
                    respond.send_reset(Reason::REFUSED_STREAM);
                    continue;
                }
                if Rc::strong_count(&peer) == 1 && request.body().is_end_stream() {
                    meter.taken(usize::MAX);
                }
                let is_busy = Rc::strong_count(&peer) > BURST;
                let (parts, body) = request.into_parts();
                let size = head_size(&parts);
                let is_paid = meter.pay_for_head(size);
                let memory = Claim::memory(if is_paid { size + HEADER * parts.headers.len() } else { 0 });
                let parts = is_paid.then_some(parts);
                let (timeout, meter) = (timeouts.client, Rc::clone(&meter));
                let client = Client { body, respond, sending: None, timeout, meter, unsent: 0, sent: Sent::default(), owes_continue: false };
                let (worker, peer) = (Rc::clone(&worker), Rc::clone(&peer));
                tokio::task::spawn_local(Account::scope(Account::current(), Box::pin(async move {
                    let _memory = memory;
                    stream(&worker, &peer, parts, client).await;
                })));
                if is_busy {
                    // A burst of streams starts one in each turn of the event loop, so that other
                    // connections do not wait behind all of them.
                    tokio::task::yield_now().await;
                }
            }
            () = meter.refused.notified() => drop(worker.handler.unreadable(&peer, REFUSED.into())),
            () = worker.draining.cancelled(), if !is_closing => {
                is_closing = true;
                connection.graceful_shutdown();
            }
            () = &mut idle => {
                idle.as_mut().reset(Instant::now() + timeouts.client);
                if Rc::strong_count(&peer) == 1 {
                    if std::mem::replace(&mut is_closing, true) {
                        return;
                    }
                    connection.graceful_shutdown();
                }
            }
        }
    }
}

fn head_size(parts: &Parts) -> usize {
    let target = parts.uri.path_and_query().map_or(0, |target| target.as_str().len());
    target
        + parts.headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum::<usize>()
}

/// `parts` is `None` for a head that was too cheap to send for its size.
async fn stream(
    worker: &Worker<impl Handler>,
    peer: &Peer,
    parts: Option<Parts>,
    mut client: Client,
) {
    let Some(parts) = parts else { return worker.refuse(peer, INFLATED.into(), &mut client).await };
    // HTTP/2 sends each cookie apart, and HTTP/1 applications expect one header.
    let cookies: Vec<_> = parts.headers.get_all(COOKIE).iter().map(|c| c.as_bytes()).collect();
    let cookies = cookies.join(&b"; "[..]);
    match head(&parts, &cookies, client.body.is_end_stream()) {
        Ok(head) => {
            client.owes_continue = head.expects_continue;
            worker.serve(peer, &head, &mut client).await;
        }
        Err(wrong) => worker.refuse(peer, wrong.into(), &mut client).await,
    }
}

fn head<'a>(parts: &'a Parts, cookies: &'a [u8], is_whole: bool) -> Result<Head<'a>, Malformed> {
    let authority = parts.uri.authority().map(|authority| authority.as_str().as_bytes());
    let mut headers = Vec::from_iter(authority.map(|authority| Header::new("host", authority)));
    // A Host that differs from the authority stays, and is refused as a second one.
    let kept = parts.headers.iter().filter(|&(name, value)| {
        name != COOKIE && !(name == HOST && Some(value.as_bytes()) == authority)
    });
    headers.extend(kept.map(|(name, value)| Header::new(name.as_str(), value.as_bytes())));
    headers.extend((!cookies.is_empty()).then(|| Header::new("cookie", cookies)));

    let target = parts.uri.path_and_query().map_or("", |target| target.as_str()).as_bytes();
    let head = Head::new(parts.method.as_str(), target, headers, false)?;
    let framing = match head.framing {
        Framing::Length(1..) if is_whole => return Err(Malformed("the body is missing")),
        Framing::Empty if !is_whole => Framing::Chunked,
        declared => declared,
    };
    Ok(Head { framing, size: head_size(parts), version: "HTTP/2.0", ..head })
}

struct Client {
    body: RecvStream,
    respond: SendResponse<Bytes>,
    /// `None` until an answer that has a body begins.
    sending: Option<SendStream<Bytes>>,
    timeout: Duration,
    meter: Rc<Meter>,
    /// How much of the answer `h2` may still hold. Zero once the answer is whole.
    unsent: usize,
    sent: Sent,
    owes_continue: bool,
}

impl RequestBody for Client {
    async fn read(&mut self, deadline: Instant) -> Result<Option<Bytes>, Error> {
        if std::mem::take(&mut self.owes_continue) {
            let mut go_on = Response::new(());
            *go_on.status_mut() = StatusCode::CONTINUE;
            _ = self.respond.send_informational(go_on);
        }
        loop {
            let next = timeout_at(deadline, self.body.data()).await;
            let Some(piece) = next.map_err(|_| Error::SlowClient)? else { return Ok(None) };
            let piece = piece.map_err(|_| Error::Abandoned)?;
            self.meter.taken(piece.len());
            _ = self.body.flow_control().release_capacity(piece.len());
            if !piece.is_empty() {
                return Ok(Some(piece));
            }
        }
    }

    async fn gone(&mut self) {
        _ = poll_fn(|context| match &mut self.sending {
            Some(sending) => sending.poll_reset(context),
            None => self.respond.poll_reset(context),
        })
        .await;
    }
}

impl Downstream for Client {
    fn inform(&mut self, reply: &Reply<'_>) {
        _ = response(reply).map(|response| self.respond.send_informational(response));
    }

    fn begin(&mut self, reply: &Reply<'_>) -> io::Result<()> {
        self.sent.status = Some(reply.status);
        let is_whole = matches!(reply.framing, Framing::Empty | Framing::Length(0));
        let sending = self.respond.send_response(response(reply)?, is_whole);
        self.sending = Some(sending.map_err(io::Error::other)?).filter(|_| !is_whole);
        Ok(())
    }

    async fn write(&mut self, mut piece: Bytes) -> io::Result<()> {
        let Some(sending) = &mut self.sending else { return Ok(()) };
        let _piece = Claim::memory(piece.len());
        while !piece.is_empty() {
            sending.reserve_capacity(piece.len());
            while sending.capacity() == 0 {
                let granted =
                    time::timeout(self.timeout, poll_fn(|cx| sending.poll_capacity(cx))).await?;
                granted.ok_or(ErrorKind::BrokenPipe)?.map_err(io::Error::other)?;
            }
            let part = piece.split_to(sending.capacity().min(piece.len()));
            self.sent.bytes += part.len() as u64;
            self.meter.queued(part.len());
            self.unsent = (self.unsent + part.len()).min(UNSENT);
            sending.send_data(part, false).map_err(io::Error::other)?;
        }
        Ok(())
    }

    async fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }

    async fn end(&mut self) -> io::Result<()> {
        let Some(sending) = &mut self.sending else { return Ok(()) };
        self.unsent = 0;
        sending.send_data(Bytes::new(), true).map_err(io::Error::other)
    }

    fn sent(&self) -> Sent {
        self.sent
    }

    fn wire(&mut self) -> Option<&mut Wire> {
        None
    }
}

/// An unfinished answer is reset, and `h2` then drops what it holds of it.
impl Drop for Client {
    fn drop(&mut self) {
        self.meter.dequeued(self.unsent);
    }
}

fn response(reply: &Reply<'_>) -> io::Result<Response<()>> {
    let response = Response::builder().status(reply.status);
    let response = reply.end_to_end_headers().fold(response, |to, h| to.header(h.name, h.value));
    response.body(()).map_err(io::Error::other)
}
