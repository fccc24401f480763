//! One socket or poll that is being read.

use std::sync::Arc;

use http::HeaderMap;
use outwarden_rules::{Channel, Time};
use outwarden_wire::inbound::InboundEvent;
use tokio::time::timeout;

use super::Observer;
use super::channel_clock::ChannelClock;
use super::listeners::Listener;
use crate::limits;

/// Its agent counts as listening for as long as it lives and can be read.
pub(crate) struct Feed {
    pub(super) observer: Arc<Observer>,
    pub(super) listener: Listener,
    clock: Option<ChannelClock>,
    is_open: bool,
    /// Whether it has been counted as unread, and as read.
    counted: [bool; 2],
}

impl Feed {
    pub(crate) fn open(observer: Arc<Observer>, agent: &str, channel: Channel) -> Self {
        observer.agents.saw(agent);
        let listener = (agent.to_owned(), channel);
        let mut feed =
            Self { observer, listener, clock: None, is_open: false, counted: [false; 2] };
        feed.set_open(true);
        feed
    }

    /// Takes the channel's time from the head of its response to the poll or the upgrade.
    pub(crate) fn dated(mut self, answer: &HeaderMap) -> Self {
        self.clock = ChannelClock::of(answer);
        self
    }

    /// To be awaited before the bytes behind `events` go on, so that no answer overtakes them.
    pub(super) async fn take(&mut self, events: Vec<InboundEvent>, since: Time) {
        let mut messages = Vec::new();
        for event in events {
            match event {
                InboundEvent::Message(inbound) => messages.push(*inbound),
                InboundEvent::Readable(readable) => {
                    if !std::mem::replace(&mut self.counted[usize::from(readable)], true) {
                        self.observer.metrics.inbound_stream(self.listener.1, readable);
                    }
                    self.set_open(readable);
                }
            }
        }
        if messages.is_empty() {
            return;
        }
        // In a task of its own, so that neither a slow store nor a hang-up loses an order.
        let (observer, agent, clock) = (self.observer.clone(), self.listener.0.clone(), self.clock);
        let observing = self.observer.shutdown.spawn(async move {
            messages.iter_mut().for_each(|inbound| inbound.handed = clock.map(ChannelClock::now));
            observer.observe(&agent, &messages, since).await;
        });
        if timeout(limits::OBSERVING, observing).await.is_err() {
            tracing::warn!("{} is handed a message before the store has noted it", self.listener.0);
        }
    }

    fn set_open(&mut self, is_open: bool) {
        if std::mem::replace(&mut self.is_open, is_open) == is_open {
            return;
        }
        let mut open = self.observer.listeners.open.lock();
        let count = open.entry(self.listener.clone()).or_default();
        *count = if is_open { *count + 1 } else { *count - 1 };
        if *count == 0 {
            open.remove(&self.listener);
        }
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.set_open(false);
    }
}
