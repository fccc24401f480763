//! A queue of alerts for each lane.

use std::collections::VecDeque;
use std::sync::Arc;

use outwarden_rules::Time;
use outwarden_rules::alert::{Alert, Lane};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::clock::now;
use crate::limits;
use crate::metrics::Metrics;

pub(super) struct Queue {
    lanes: Mutex<[VecDeque<Waiting>; Lane::ALL.len()]>,
    filled: Notify,
    closed: CancellationToken,
    metrics: Arc<Metrics>,
}

/// A queued alert. Its JSON is the stored format of the outbox.
#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Waiting {
    #[serde(flatten)]
    pub(super) alert: Alert,
    pub(super) raised: Time,
    /// An earlier try got no sure outcome.
    pub(super) may_have_arrived: bool,
}

impl Queue {
    pub(super) fn new(metrics: Arc<Metrics>) -> Self {
        let closed = CancellationToken::new();
        Self { lanes: Mutex::default(), filled: Notify::new(), closed, metrics }
    }

    pub(super) fn push(&self, mut alert: Alert) {
        let lane = &mut self.lanes.lock()[alert.lane as usize];
        let is_waiting = lane.iter().any(|waiting| waiting.alert.topic == alert.topic);
        if is_waiting || lane.len() >= limits::ALERTS_WAITING {
            return self.metrics.alerted(alert.lane, "suppressed");
        }
        alert.text = alert.text[..alert.text.floor_char_boundary(limits::ALERT_TEXT)].to_owned();
        lane.push_back(Waiting { alert, raised: now(), may_have_arrived: false });
        self.filled.notify_one();
    }

    pub(super) fn put_back(&self, waiting: Waiting) {
        self.lanes.lock()[waiting.alert.lane as usize].push_front(waiting);
    }

    /// Waits for an alert, and takes the most urgent. `None` once the queue is closed and empty.
    pub(super) async fn next(&self) -> Option<Waiting> {
        loop {
            let is_closed = self.closed.is_cancelled();
            let waiting = self.lanes.lock().iter_mut().find_map(VecDeque::pop_front);
            if waiting.is_some() || is_closed {
                return waiting;
            }
            self.closed.run_until_cancelled(self.filled.notified()).await;
        }
    }

    pub(super) fn close(&self) {
        self.closed.cancel();
    }

    pub(super) fn all(&self) -> Vec<Waiting> {
        self.lanes.lock().iter().flatten().cloned().collect()
    }
}
