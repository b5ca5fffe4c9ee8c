//! Passes a request to the application, and streams the answer back.

mod address;
mod answer;
mod attempt;
mod backend;
mod group;
mod held;
mod outgoing;
mod pool;
mod quick_ack;
mod tunnel;
mod upload;

use std::io::{self, ErrorKind};
use std::rc::Rc;

pub use address::{InvalidUpstream, Upstream};
use answer::Outcome;
use attempt::attempt;
pub use backend::Backend;
pub use group::{GroupSettings, HealthCheck, UpstreamGroup};
pub use outgoing::{Destination, Outgoing};
use pool::Connection;
pub use pool::Pool;
pub use upload::Upload;

use crate::http::Downstream;
use crate::{Error, ResponseFilter};

/// Why one instance gave no answer.
struct Failure {
    cause: io::Error,
    may_try_another: bool,
}

/// Tries each instance in turn, for as long as that is safe. An error means that the client has been
/// sent nothing yet.
pub async fn forward(
    pool: &Rc<Pool>,
    request: &Outgoing<'_>,
    filter: &impl ResponseFilter,
    client: &mut impl Downstream,
) -> Result<(), Error> {
    let (Destination { group, client: from, .. }, mut last) = (request.to, Ok(()));
    for backend in group.candidates(*from) {
        let Some(failure) = forward_to(backend, pool, request, filter, client).await? else {
            group.note_answer(backend);
            return Ok(());
        };
        last = Err(Error::Upstream(backend.address.to_string(), failure.cause));
        if !failure.may_try_another {
            break;
        }
    }
    last
}

async fn forward_to(
    backend: &Backend,
    pool: &Rc<Pool>,
    request: &Outgoing<'_>,
    filter: &impl ResponseFilter,
    client: &mut impl Downstream,
) -> Result<Option<Failure>, Error> {
    let down = |cause, may_try_another| {
        backend.mark_down(&cause);
        Ok(Some(Failure { cause, may_try_another }))
    };
    let mut pooled = pool.take(backend.key, request.may_repeat()).await;
    loop {
        let mut connection = match pooled.take() {
            Some(connection) => connection,
            None => match Box::pin(backend.connect(request.to.timeouts.connect)).await {
                Ok(io) => Connection::new(io),
                Err(cause) => return down(cause, true),
            },
        };
        match attempt(&mut connection, request, filter, client).await? {
            Outcome::Reusable if !request.spends_the_connection() => {
                pool.put(backend.key, connection)
            }
            Outcome::Reusable | Outcome::Closed | Outcome::Upgraded => {}
            Outcome::Silent(cause) if !connection.was_reused => {
                return down(cause, request.may_repeat());
            }
            Outcome::Silent(_) if request.may_repeat() => continue,
            Outcome::Silent(_) if request.is_one_write() && connection.was_closed_first().await => {
                continue;
            }
            Outcome::Silent(cause) | Outcome::Unusable(cause) => {
                // A client that has waited for one timeout would not wait for a second.
                let may_try_another = request.may_repeat() && cause.kind() != ErrorKind::TimedOut;
                return Ok(Some(Failure { cause, may_try_another }));
            }
        }
        return Ok(None);
    }
}
