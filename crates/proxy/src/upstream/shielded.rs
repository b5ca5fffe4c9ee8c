//! Holds back the answer for a shielded page until it has been judged.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use bartizan_watch::{Exchange, Guard};
use tokio::io::AsyncRead;

use super::answer::{Answer, Ending};
use crate::http::{Decoder, Downstream, Framing, Header, Reply, Step};
use crate::page::Page;

impl<R: AsyncRead + Unpin, D: Downstream> Answer<'_, R, D> {
    pub(super) async fn shield(&mut self, guard: &Arc<Guard>, reply: &Reply<'_>) -> Ending {
        let (mut decoder, mut body) = (Decoder::new(reply.framing), Vec::new());
        let is_whole = match self.gather(&mut decoder, guard, &mut body).await {
            Ok(is_whole) => is_whole,
            Err(ending) => return ending,
        };
        if is_whole {
            let head = self.request.head;
            let exchange = Exchange {
                request: &pairs(&head.headers),
                has_query: head.target.contains(&b'?'),
                status: reply.status,
                response: &pairs(&reply.headers),
                body: &body,
            };
            if let Some(copy) = guard.check(exchange).await {
                Page::from(&*copy).send(head.method, self.client).await;
                return self.ending(Some(()), reply.keep_alive);
            }
            decoder = Decoder::new(Framing::Empty);
        }
        let sent = async {
            self.client.begin(reply).ok()?;
            if !body.is_empty() {
                self.client.write(body.into()).await.ok()?;
            }
            self.relay_body(decoder).await
        };
        let sent = sent.await;
        self.ending(sent, reply.keep_alive)
    }

    /// False if the page is too large to judge.
    async fn gather(
        &mut self,
        decoder: &mut Decoder,
        guard: &Guard,
        body: &mut Vec<u8>,
    ) -> Result<bool, Ending> {
        let broken = |why| Ending::Unusable(io::Error::new(ErrorKind::InvalidData, why));
        while body.len() as u64 <= guard.max_size() {
            match decoder.next(self.input).map_err(|malformed| broken(malformed.0))? {
                Step::Piece(piece) => body.extend_from_slice(&piece),
                Step::End => return Ok(true),
                Step::NeedsMore => {
                    let read = self.more(self.request.timeouts.response.0).await;
                    match read.ok_or(Ending::Closed)?.map_err(Ending::Unusable)? {
                        0 if *decoder == Decoder::UntilClose => return Ok(true),
                        0 => return Err(broken("its answer ended early")),
                        _ => {}
                    }
                }
            }
        }
        Ok(false)
    }
}

fn pairs<'a>(headers: &[Header<'a>]) -> Vec<(&'a [u8], &'a [u8])> {
    headers.iter().map(|header| (header.name.as_bytes(), header.value)).collect()
}
