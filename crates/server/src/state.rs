use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use arc_swap::ArcSwap;
use bartizan_alerts::Alerter;
use bartizan_policy::{AccessControl, Tracker};
use bartizan_store::{Recorder, Store};

use crate::histories::Histories;
use crate::metrics::Metrics;
use crate::pass::Passes;
use crate::profiles::{DriftMonitor, LiveLearner};
use crate::settings::Settings;

/// The parts that the workers and the main thread both use. None of them knows of the others.
pub struct State {
    pub settings: ArcSwap<Settings>,
    pub metrics: Metrics,
    pub access: AccessControl,
    pub tracker: Tracker,
    pub passes: Passes,
    pub drift: DriftMonitor,
    pub learner: LiveLearner,
    pub histories: Histories,
    pub recorder: Arc<Recorder>,
    pub store: Store,
    pub alerter: Alerter,
    pub is_draining: AtomicBool,
}

impl State {
    pub fn new(settings: Settings, metrics: Metrics, store: Store, alerter: Alerter) -> Self {
        let (settings, (access, tracker, passes, drift, learner, recorder, is_draining)) =
            (ArcSwap::from_pointee(settings), Default::default());
        Self {
            settings,
            metrics,
            access,
            tracker,
            passes,
            drift,
            learner,
            histories: Histories::default(),
            recorder,
            store,
            alerter,
            is_draining,
        }
    }
}
