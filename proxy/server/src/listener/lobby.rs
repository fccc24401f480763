//! Connections that have yet to say whose they are, and so count against no agent.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use tokio::task::AbortHandle;
use tokio::time::Instant;

use super::Place;
use crate::limits;

pub(super) struct Lobby {
    /// Oldest first.
    strangers: VecDeque<Stranger>,
    capacity: usize,
}

struct Stranger {
    place: Weak<Place>,
    task: AbortHandle,
    since: Instant,
}

impl Lobby {
    pub(super) fn new(capacity: usize) -> Self {
        Self { strangers: VecDeque::new(), capacity }
    }

    /// When it is full the oldest make room, so that silent connections keep nobody out.
    pub(super) fn enter(&mut self, place: &Arc<Place>, task: AbortHandle) {
        if self.strangers.len() >= self.capacity {
            self.show_out(self.capacity * 7 / 8);
        }
        let place = Arc::downgrade(place);
        self.strangers.push_back(Stranger { place, task, since: Instant::now() });
    }

    pub(super) fn show_out_the_late(&mut self) {
        self.show_out(self.capacity);
    }

    fn show_out(&mut self, down_to: usize) {
        self.strangers.retain(|it| it.place.upgrade().is_some_and(|place| !place.is_taken()));
        let late = self.strangers.partition_point(|it| it.since.elapsed() >= limits::REQUEST_HEAD);
        let leaving = late.max(self.strangers.len().saturating_sub(down_to));
        self.strangers.drain(..leaving).for_each(|stranger| stranger.task.abort());
    }
}
