//! Alerts that wait for the courier.

use std::collections::VecDeque;
use std::sync::Arc;

use outwarden_rules::alert::{Alert, Lane};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::limits;
use crate::metrics::Metrics;

pub(super) struct Outbox {
    lanes: Mutex<[VecDeque<(Alert, Instant)>; Lane::ALL.len()]>,
    filled: Notify,
    metrics: Arc<Metrics>,
}

impl Outbox {
    pub(super) fn new(metrics: Arc<Metrics>) -> Self {
        Self { lanes: Mutex::default(), filled: Notify::new(), metrics }
    }

    pub(super) fn push(&self, mut alert: Alert) {
        let lane = &mut self.lanes.lock()[alert.lane as usize];
        let is_waiting = lane.iter().any(|(waiting, _)| waiting.topic == alert.topic);
        if is_waiting || lane.len() >= limits::ALERTS_WAITING {
            return self.metrics.alerted(alert.lane, "suppressed");
        }
        alert.text = alert.text[..alert.text.floor_char_boundary(limits::ALERT_TEXT)].to_owned();
        lane.push_back((alert, Instant::now()));
        self.filled.notify_one();
    }

    /// The most urgent, and when it was raised.
    pub(super) fn pop(&self) -> Option<(Alert, Instant)> {
        self.lanes.lock().iter_mut().find_map(VecDeque::pop_front)
    }

    pub(super) async fn filled(&self) {
        self.filled.notified().await;
    }
}
