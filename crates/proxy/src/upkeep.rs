//! What runs beside the workers: writing events, the alerts about them, and learning.

use std::time::Duration;

use bartizan_alerts::{Notice, Severity, digest, until_digest, unusual_blocks};
use bartizan_store::{Progress, Time};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use crate::control::Control;
use crate::server::Shared;

/// The least time between two looks at the rate of blocks.
const RATE_CHECKS: Duration = Duration::from_secs(3);
const FAREWELL: Duration = Duration::from_secs(5);

/// Never returns.
pub async fn run(control: &Control) {
    let (shared, has_blocks) = (&*control.shared, Notify::new());
    let alerts = || {
        let is_heard = !shared.settings.load().channels.is_empty();
        is_heard.then(|| control.setup.borrow().config.alerts.clone())
    };
    let raise = |notice: bartizan_store::Result<Option<Notice>>| {
        notice.into_iter().flatten().for_each(|notice| shared.alerter.raise(notice));
    };
    let retention = || shared.settings.load().retention;
    let writing = shared.recorder.run(&shared.store, retention, |progress| {
        if let Progress::Written { has_blocks: true } = progress {
            has_blocks.notify_one();
        }
        report(shared, progress);
    });
    let rates = async {
        loop {
            has_blocks.notified().await;
            if let Some(alerts) = alerts() {
                raise(unusual_blocks(&shared.store, alerts.least_blocks).await);
            }
            sleep(RATE_CHECKS).await;
        }
    };
    let digests = async {
        loop {
            sleep(until_digest(Time::now())).await;
            if alerts().is_some_and(|alerts| alerts.digest) {
                raise(digest(&shared.store).await);
            }
        }
    };
    tokio::join!(
        writing,
        rates,
        digests,
        shared.anomalies.announce(shared),
        shared.lessons.run(shared)
    );
}

/// Delivers the last events and alerts, and saves what was learned.
pub async fn finish(shared: &Shared) {
    let (written, ..) = tokio::join!(
        timeout(FAREWELL, shared.recorder.flush(&shared.store)),
        timeout(FAREWELL, shared.alerter.flush()),
        timeout(FAREWELL, shared.lessons.flush(shared)),
    );
    if !matches!(written, Ok(Ok(_))) {
        shared.journal.warn("the latest events could not be stored");
    }
}

/// Says when writing starts to fail, and when it works again.
fn report(shared: &Shared, progress: Progress) {
    let is_failing = matches!(progress, Progress::Failed(_));
    match (shared.metrics.store_failing.set(is_failing.into()), progress) {
        (0, Progress::Failed(error)) => {
            let title = "Events cannot be stored, and wait in memory; requests are still checked";
            shared.journal.warn(format_args!("events cannot be stored for now: {error}"));
            let notice = Notice::new("store_failed", Severity::Warning, title);
            shared.alerter.raise(notice.line(error.to_string()).once("", Duration::from_hours(1)));
        }
        (1, Progress::Written { .. }) => shared.journal.info("events are stored again"),
        _ => {}
    }
}
