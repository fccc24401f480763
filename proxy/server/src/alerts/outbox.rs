//! The alerts that wait to be posted. They are masked, and outlast a restart.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::task::spawn_blocking;

use super::queue::{Queue, Waiting};
use crate::metrics::Metrics;
use crate::state_dir::{self, StateDir};

pub(crate) struct Outbox {
    pub(super) queue: Queue,
    state_dir: Arc<StateDir>,
    /// Whether the last try to save it failed.
    is_unsaved: Mutex<bool>,
}

impl Outbox {
    /// Loads the alerts that the last process left unsent.
    pub(crate) fn open(
        state_dir: Arc<StateDir>,
        metrics: Arc<Metrics>,
    ) -> Result<Self, state_dir::Error> {
        let queue = Queue::new(metrics);
        state_dir.outbox::<Waiting>()?.into_iter().rev().for_each(|it| queue.put_back(it));
        Ok(Self { queue, state_dir, is_unsaved: Mutex::default() })
    }

    pub(super) async fn save(self: Arc<Self>) {
        let _ = spawn_blocking(move || self.write()).await;
    }

    /// Saves the queue, blocking on the disk. Returns whether that worked.
    pub(super) fn write(&self) -> bool {
        // Held throughout, so that the last to write has the newest list.
        let mut was_failing = self.is_unsaved.lock();
        let saved = self.state_dir.save_outbox(&self.queue.all());
        if let (Err(error), false) = (&saved, *was_failing) {
            tracing::error!("a restart would lose the alerts that wait: {error}");
        }
        *was_failing = saved.is_err();
        saved.is_ok()
    }
}
