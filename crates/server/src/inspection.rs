//! The policy's inspection, as the proxy's buffer drives it.

use std::cell::Cell;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use bartizan_policy::{Conclusion, Inspection, Route, Verdict};
use bartizan_profile::Detail;

use crate::profiles::LiveLearner;

/// How long a client counts as flooding after one of its events was not stored.
const FLOOD_PAUSE: Duration = Duration::from_millis(100);

thread_local! {
    /// The latest such client, and until when.
    static FLOODING: Cell<Option<(IpAddr, Instant)>> = const { Cell::new(None) };
}

/// Notes that a client's events are only being counted. Nobody can make an exclusion of those, so
/// its next attacks are not searched for further classes, which is most of their cost.
pub fn note_flood(client: IpAddr) {
    FLOODING.set(Some((client, Instant::now() + FLOOD_PAUSE)));
}

fn is_flooding(client: IpAddr) -> bool {
    FLOODING.get().is_some_and(|(flooding, until)| flooding == client && Instant::now() < until)
}

pub struct Inspector(pub Inspection);

impl Inspector {
    /// With a `learner`, it observes the request if that has room for it.
    pub fn new(route: &Route<'_>, learner: Option<&LiveLearner>) -> Self {
        let mut inspection = Inspection::new(route);
        let (client, is_well_known) = (route.client.address(), inspection.is_well_known());
        if client.is_some_and(is_flooding) {
            inspection = inspection.for_verdict();
        }
        if learner.is_some_and(|learner| learner.sampler.admits(client, is_well_known)) {
            inspection.observe(route, Detail::Shapes);
        }
        Self(inspection)
    }
}

impl bartizan_proxy::Inspector for Inspector {
    /// `None` for the usual request, of which there is nothing to say.
    type Output = Option<Box<Conclusion>>;

    fn head<'h>(
        &mut self,
        target: &[u8],
        headers: impl Iterator<Item = (&'h str, &'h [u8])> + Clone,
    ) {
        self.0.head(target, headers);
    }

    fn body(&mut self, piece: &[u8]) {
        self.0.body(piece);
    }

    fn is_decided(&self) -> bool {
        self.0.is_decided()
    }

    fn held_bytes(&self) -> usize {
        self.0.held_bytes()
    }

    fn finish(self) -> Self::Output {
        match self.0.conclusion() {
            Conclusion {
                verdict: Verdict::Clean,
                near_miss: None,
                anomaly: None,
                observation: None,
                rules,
                counted: _,
                credentials: None,
                used_exclusions,
            } if rules.is_empty() && used_exclusions.is_empty() => None,
            conclusion => Some(Box::new(conclusion)),
        }
    }
}
