//! What runs beside the workers: writing events, the alerts about them, and learning.

use std::time::Duration;

use bartizan_alerts::{Notice, Severity, digest, until_digest, unusual_blocks};
use bartizan_event::Time;
use bartizan_store::Progress;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use crate::state::State;

/// The least time between two looks at the rate of blocks.
const RATE_CHECKS: Duration = Duration::from_secs(3);
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);

/// Never returns.
pub async fn run(state: &State) {
    let has_blocks = Notify::new();
    let alerts = || {
        Some(state.settings.load()).filter(|it| !it.channels.is_empty()).map(|it| it.alerts.clone())
    };
    let raise = |notice: bartizan_store::Result<Option<Notice>>| {
        notice.into_iter().flatten().for_each(|notice| state.alerter.raise(notice));
    };
    let retention = || state.settings.load().retention;
    let writing = state.recorder.run(&state.store, retention, |progress| {
        if let Progress::Written { has_blocks: true } = progress {
            has_blocks.notify_one();
        }
        report(state, progress);
    });
    let rates = async {
        loop {
            has_blocks.notified().await;
            if let Some(alerts) = alerts() {
                raise(unusual_blocks(&state.store, alerts.least_blocks).await);
            }
            sleep(RATE_CHECKS).await;
        }
    };
    let digests = async {
        loop {
            sleep(until_digest(Time::now())).await;
            if alerts().is_some_and(|alerts| alerts.digest) {
                raise(digest(&state.store).await);
            }
        }
    };
    tokio::join!(
        writing,
        report_replacements(state),
        rates,
        digests,
        state.histories.run(&state.store),
        state.drift.announce(&state.store, &state.alerter, &state.learner),
        state.learner.run(&state.store, || state.settings.load().learns)
    );
}

/// Delivers the last events and alerts, and saves what was learned.
pub async fn finish(state: &State) {
    let (written, ..) = tokio::join!(
        timeout(SHUTDOWN_TIMEOUT, state.recorder.flush(&state.store)),
        timeout(SHUTDOWN_TIMEOUT, state.histories.flush(&state.store)),
        timeout(SHUTDOWN_TIMEOUT, state.alerter.flush()),
        timeout(SHUTDOWN_TIMEOUT, state.learner.flush(&state.store, state.settings.load().learns)),
    );
    if !matches!(written, Ok(Ok(_))) {
        warn!("the latest events could not be stored");
    }
}

/// Says when SQLite's file has been deleted or replaced, since what it held is no longer in force.
async fn report_replacements(state: &State) {
    let (Some(file), mut replacements) = (state.store.file(), state.store.replacements()) else {
        return;
    };
    while replacements.changed().await.is_ok() {
        let title = format!("The database {} was deleted or replaced", file.display());
        let effect = "Its events, exclusions, bans, models and profile no longer apply. New events go \
            to the file that now has its name.";
        state.metrics.count_store_error("replaced");
        warn!("{title}. {effect}");
        state.alerter.raise(Notice::new("store_replaced", Severity::Critical, title).line(effect));
    }
}

/// Says when writing starts to fail, and when it works again.
fn report(state: &State, progress: Progress) {
    let is_failing = matches!(progress, Progress::Failed(_));
    if let Progress::Failed(error) = &progress {
        state.metrics.count_store_error(error.cause());
    }
    match (state.metrics.store_failing.set(is_failing.into()), progress) {
        (0, Progress::Failed(error)) => {
            let title = "Events cannot be stored, and wait in memory; requests are still checked";
            warn!("events cannot be stored for now: {error}");
            let notice = Notice::new("store_failed", Severity::Warning, title);
            let notice = notice.line(error.to_string()).field("cause", error.cause());
            state.alerter.raise(notice.once(error.cause(), Duration::from_hours(1)));
        }
        (1, Progress::Written { .. }) => info!("events are stored again"),
        _ => {}
    }
}
