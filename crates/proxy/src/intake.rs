//! Reads a request to its verdict without holding up the connections that share its thread.

use std::time::Duration;

use bartizan_policy::{Conclusion, Finding, Inspection, Route};
use bartizan_profile::{Anomaly, Detail, Observation};
use bytes::Bytes;
use tokio::task::spawn_blocking;
use tokio::time::Instant;

use crate::http::{Downstream, Framing, Head};
use crate::objection::Objection;
use crate::spool::{BATCH, Quota, Spool};

/// Text up to this size is inspected on the event loop. A helper thread costs about as much as
/// inspecting this much ordinary text, and the worst text of this size takes a few milliseconds.
const INLINE: usize = 8 << 10;
/// The least rate in bytes a second that a body must keep up on average.
const SLOWEST: f64 = 256.0;

/// A request as far as it had to be read.
pub struct Received {
    pub objection: Option<Objection>,
    pub noted: Option<Box<Noted>>,
    pub body: Spool,
    /// False if the client has more of the body to send.
    pub is_whole: bool,
}

/// What an inspection found besides its verdict.
pub struct Noted {
    pub near_miss: Option<Finding>,
    pub anomaly: Option<Anomaly>,
    pub observation: Option<Observation>,
}

/// `quota` is `None` where the body will not be passed on. An error is the end of the request in
/// any mode.
pub async fn receive(
    head: &Head<'_>,
    route: &Route<'_>,
    quota: Option<&Quota>,
    patience: Duration,
    learns: bool,
    client: &mut impl Downstream,
) -> Result<Received, Objection> {
    let limits = route.site.limits;
    let mut inspection =
        if learns { Inspection::observing(route, Detail::Shapes) } else { Inspection::new(route) };
    if head.size <= INLINE {
        inspection
            .head(&head.target, head.headers.iter().map(|header| (header.name, header.value)));
    } else {
        inspection = inspect_head_aside(inspection, head).await?;
    }

    let most = quota.map_or(limits.body, |quota| limits.body.min(quota.limit.max(BATCH as u64)));
    let (spool, is_whole) = (Spool::default(), !head.has_body());
    let objection = match head.framing {
        _ if inspection.is_decided() => return Ok(Received::judged(inspection, spool, is_whole)),
        _ if head.size as u64 > limits.head => Objection::head_over(limits.head),
        Framing::Length(length) if length > most => Objection::body_over(most),
        _ if is_whole => return Ok(Received::judged(inspection, spool, is_whole)),
        _ => {
            let body = Body { inspection, spool };
            return Box::pin(body.receive(head, most, quota, Pace::new(patience), client)).await;
        }
    };
    Ok(Received { objection: Some(objection), noted: None, body: spool, is_whole })
}

impl Received {
    fn judged(inspection: Inspection, body: Spool, is_whole: bool) -> Self {
        let Conclusion { verdict, near_miss, anomaly, observation } = inspection.conclusion();
        let is_noted = near_miss.is_some() || anomaly.is_some() || observation.is_some();
        Self {
            objection: Objection::of_verdict(verdict),
            noted: is_noted.then(|| Box::new(Noted { near_miss, anomaly, observation })),
            body,
            is_whole,
        }
    }
}

/// Ends a body that stalls or only drips.
pub struct Pace {
    patience: Duration,
    credit: Duration,
}

impl Pace {
    pub fn new(patience: Duration) -> Self {
        Self { patience, credit: patience }
    }

    pub async fn read(&mut self, client: &mut impl Downstream) -> Result<Option<Bytes>, Objection> {
        let start = Instant::now();
        let piece = client.read(start + self.credit).await?;
        let earned = Duration::from_secs_f64(piece.as_ref().map_or(0, Bytes::len) as f64 / SLOWEST);
        self.credit = (self.credit.saturating_sub(start.elapsed()) + earned).min(self.patience);
        Ok(piece)
    }
}

struct Body {
    inspection: Inspection,
    spool: Spool,
}

impl Body {
    async fn receive(
        mut self,
        head: &Head<'_>,
        most: u64,
        quota: Option<&Quota>,
        mut pace: Pace,
        client: &mut impl Downstream,
    ) -> Result<Received, Objection> {
        let mut total = 0;
        while let Some(piece) = pace.read(client).await? {
            total += piece.len() as u64;
            self.spool.memory.extend_from_slice(&piece);
            drop(piece);
            let mut objection = (total > most).then(|| Objection::body_over(most));
            if objection.is_none() && self.spool.memory.len() >= BATCH {
                let quota = quota.cloned();
                (self, objection) = aside(move || self.take_batch(quota.as_ref())).await?;
            }
            if self.inspection.is_decided() {
                return Ok(Received::judged(self.inspection, self.spool, false));
            }
            if objection.is_some() {
                return Ok(Received { objection, noted: None, body: self.spool, is_whole: false });
            }
        }
        if total <= INLINE as u64 && !may_inflate(head, &self.spool.memory) {
            return Ok(self.finish());
        }
        aside(move || self.finish()).await
    }

    fn take_batch(mut self, quota: Option<&Quota>) -> (Self, Option<Objection>) {
        self.inspection.body(&self.spool.memory);
        let mut objection = None;
        match quota {
            _ if self.inspection.is_decided() => {}
            Some(quota) => objection = self.spool.store(quota).err(),
            None => self.spool.memory.clear(),
        }
        (self, objection)
    }

    fn finish(mut self) -> Received {
        self.inspection.body(&self.spool.memory);
        Received::judged(self.inspection, self.spool, true)
    }
}

/// Whether a small body may be much work, because it or one of its parts is compressed.
fn may_inflate(head: &Head<'_>, body: &[u8]) -> bool {
    let names_encoding =
        |at: usize| body[at..].get(..9).is_some_and(|word| word.eq_ignore_ascii_case(b"-encoding"));
    head.headers
        .iter()
        .any(|header| header.is("content-encoding") || header.is("content-transfer-encoding"))
        || memchr::memchr_iter(b'-', body).any(names_encoding)
}

async fn inspect_head_aside(
    mut inspection: Inspection,
    head: &Head<'_>,
) -> Result<Inspection, Objection> {
    let target = head.target.to_vec();
    let headers: Vec<_> =
        head.headers.iter().map(|h| (h.name.to_owned(), h.value.to_vec())).collect();
    aside(move || {
        inspection.head(&target, headers.iter().map(|(name, value)| (&**name, &**value)));
        inspection
    })
    .await
}

async fn aside<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Objection> {
    spawn_blocking(work).await.map_err(Objection::internal)
}
