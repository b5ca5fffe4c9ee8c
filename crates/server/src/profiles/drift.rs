//! Decides on each anomaly, and tells the operator when many clients share one.

use std::net::IpAddr;
use std::time::{Duration, Instant};

use bartizan_alerts::{Alerter, Notice, Severity};
use bartizan_event::printable;
use bartizan_profile::{Anomaly, Drift, DriftDetector, Response};
use bartizan_store::Store;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::sleep;
use tracing::warn;

use super::LiveLearner;

const RETRY: Duration = Duration::from_secs(1);

/// Decides on anomalies for every worker.
#[derive(Default)]
pub struct DriftMonitor {
    pub(super) detector: Mutex<DriftDetector>,
    unannounced: Mutex<Vec<Drift>>,
    proposed: Notify,
}

impl DriftMonitor {
    pub fn respond(&self, anomaly: &mut Anomaly, client: Option<IpAddr>, now: Instant) -> Response {
        let response = self.detector.lock().respond(anomaly, client, now);
        if let Response::Propose(release) = &response {
            self.unannounced.lock().push(release.clone());
            self.proposed.notify_one();
        }
        response
    }

    /// Stores each proposal to relearn. The first replica to make it tells the operator.
    pub async fn announce(&self, store: &Store, alerter: &Alerter, learner: &LiveLearner) {
        loop {
            self.proposed.notified().await;
            // Relearning needs the release's requests in the stored sample.
            learner.hurry();
            let releases = std::mem::take(&mut *self.unannounced.lock());
            for Drift { site, changes, .. } in releases {
                let change = changes.join("; ");
                let is_new = loop {
                    match store.propose_release(&site, &change).await {
                        Ok(is_new) => break is_new,
                        Err(_) => sleep(RETRY).await,
                    }
                };
                if is_new {
                    let name = if site.is_empty() { "The site" } else { &site };
                    let title = format!("{name} seems to have a new release");
                    let advice =
                        "Relearn it in the dashboard, or with `bartizan endpoints relearn`";
                    warn!("{}", printable(&format!("{title}: {change}. {advice}"), 1000));
                    let notice = Notice::new("release", Severity::Warning, title);
                    alerter.raise(notice.field("site", &*site).line(change).line(advice));
                }
            }
        }
    }
}
