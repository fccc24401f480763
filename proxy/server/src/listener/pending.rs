//! Connections that have not named their agent yet, and so count against no share.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use tokio::task::AbortHandle;
use tokio::time::Instant;

use crate::connection::Slot;
use crate::limits;

pub(super) struct Pending {
    /// Oldest first.
    connections: VecDeque<Anonymous>,
    capacity: usize,
}

struct Anonymous {
    slot: Weak<Slot>,
    task: AbortHandle,
    since: Instant,
}

impl Pending {
    pub(super) fn new(capacity: usize) -> Self {
        Self { connections: VecDeque::new(), capacity }
    }

    /// When it is full the oldest make room, so that silent connections keep nobody out.
    pub(super) fn add(&mut self, slot: &Arc<Slot>, task: AbortHandle) {
        if self.connections.len() >= self.capacity {
            self.close_down_to(self.capacity * 7 / 8);
        }
        let slot = Arc::downgrade(slot);
        self.connections.push_back(Anonymous { slot, task, since: Instant::now() });
    }

    pub(super) fn close_expired(&mut self) {
        self.close_down_to(self.capacity);
    }

    fn close_down_to(&mut self, down_to: usize) {
        self.connections.retain(|it| it.slot.upgrade().is_some_and(|slot| !slot.is_taken()));
        let late =
            self.connections.partition_point(|it| it.since.elapsed() >= limits::REQUEST_HEAD);
        let leaving = late.max(self.connections.len().saturating_sub(down_to));
        self.connections.drain(..leaving).for_each(|it| it.task.abort());
    }
}
