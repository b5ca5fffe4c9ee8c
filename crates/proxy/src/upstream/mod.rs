//! Passes a request to the application, and streams the answer back.

mod answer;
mod backend;
mod outgoing;
mod pool;
mod prompt;
mod shielded;
mod tunnel;

use std::cell::Cell;
use std::io;
use std::pin::pin;
use std::rc::Rc;

use futures_util::FutureExt;

use answer::{Answer, Ending};
pub use backend::Backend;
pub use outgoing::Outgoing;
use pool::Link;
pub use pool::Pool;
use prompt::Prompt;

use crate::http::{Downstream, fill};
use crate::objection::Objection;

/// An error means that the client has been sent nothing yet.
pub async fn forward(
    pool: &Rc<Pool>,
    request: &Outgoing<'_>,
    client: &mut impl Downstream,
) -> Result<(), Objection> {
    let backend = request.backend;
    let failed = |error: io::Error| Objection::upstream(&backend.address, &error);
    let mut pooled = pool.take(backend.key, request.may_repeat()).await;
    loop {
        let mut link = match pooled.take() {
            Some(link) => link,
            None => {
                let connect = Box::pin(backend.connect(request.timeouts.connect.0));
                Link::new(connect.await.map_err(failed)?)
            }
        };
        match attempt(&mut link, request, client).await? {
            Ending::Reusable if request.spends_the_connection() => {}
            Ending::Reusable => pool.put(backend.key, link),
            Ending::Closed => {}
            Ending::Upgraded => {
                if let Some(wire) = client.wire() {
                    Box::pin(tunnel::run(wire, &mut link.wire, request.timeouts.stream.0)).await;
                }
            }
            Ending::Silent(_) if link.was_reused() && request.may_repeat() => continue,
            Ending::Silent(error) => {
                if link.was_reused() && request.is_one_write() && link.was_closed_first().await {
                    continue;
                }
                return Err(failed(error));
            }
            Ending::Unusable(error) => return Err(failed(error)),
        }
        return Ok(());
    }
}

/// Sends and receives at once, since an application may answer before it has read everything.
async fn attempt(
    link: &mut Link,
    request: &Outgoing<'_>,
    client: &mut impl Downstream,
) -> Result<Ending, Objection> {
    let (mut reader, mut writer) = tokio::io::split(Prompt::new(&mut link.wire.io));
    let input = &mut link.wire.input;
    let is_sent = Cell::new(false);
    if !request.is_whole {
        is_sent.set(Box::pin(request.send_as_it_comes(&mut writer, client)).await?);
    }
    let upload = async {
        if request.is_whole {
            is_sent.set(request.send_held(&mut writer).await.is_ok());
        }
    };
    let mut upload = pin!(upload.fuse());
    // The application's time to answer starts once it has the request.
    tokio::select! {
        biased;
        () = &mut upload => {}
        _ = fill(&mut reader, input) => {}
    }
    let mut answer = pin!(Answer { reader, input, client, request }.relay());
    loop {
        tokio::select! {
            biased;
            ending = &mut answer => return Ok(match ending {
                Ending::Reusable if !is_sent.get() => Ending::Closed,
                ending => ending,
            }),
            () = &mut upload => {}
        }
    }
}
