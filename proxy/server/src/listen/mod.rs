//! Listens to what the channels tell agents, without changing or delaying it.

mod channel_clock;
pub(crate) mod links;
pub(crate) mod poll;
pub(crate) mod socket;

use std::collections::HashMap;
use std::sync::Arc;

use http::HeaderMap;
use outwarden_rules::file::Dialect;
use outwarden_rules::{Channel, Time};
use outwarden_wire::inbound::Event;
use parking_lot::Mutex;
use quick_cache::sync::Cache;
use tokio::time::timeout;

use self::channel_clock::ChannelClock;
use crate::config::Config;
use crate::upstream::Upstream;
use crate::{Proxy, limits, now, turns};

/// Which agents' inbound messages can be seen.
pub(crate) struct Ears {
    /// How many sockets and polls are being read. Each has a connection, which bounds them.
    open: Mutex<HashMap<Listener, usize>>,
    /// When the last poll was answered.
    polled: Cache<Listener, Time>,
    /// As of the last answer, for agents whose messages come by webhook.
    clocks: Cache<Listener, ChannelClock>,
    /// The agents that reject our certificate for a socket host, each with that host.
    distrusting: Cache<(String, String), ()>,
}

/// An agent, on one channel.
type Listener = (String, Channel);

impl Default for Ears {
    fn default() -> Self {
        Self {
            open: Mutex::default(),
            polled: Cache::new(limits::LISTENERS),
            clocks: Cache::new(limits::LISTENERS),
            distrusting: Cache::new(limits::LISTENERS),
        }
    }
}

impl Proxy {
    /// Whether a person's message to this agent on this channel would be seen.
    pub(crate) fn hears(&self, config: &Config, agent: &str, channel: Channel) -> bool {
        config.rules.agent(agent).reports_inbound || self.ears.hears(agent, channel)
    }

    /// A report has no `Date` of the channel's, so that of any answer to its agent stands in.
    pub(crate) fn note_date(&self, agent: &str, upstream: &Upstream, answer: &HeaderMap) {
        if self.config.load().rules.agent(agent).reports_inbound
            && let Some(channel) = upstream.dialect.channel()
            && let Some(clock) = ChannelClock::of(answer)
        {
            self.ears.clocks.insert((agent.to_owned(), channel), clock);
        }
    }
}

impl Ears {
    fn hears(&self, agent: &str, channel: Channel) -> bool {
        let listener = (agent.to_owned(), channel);
        let is_open = self.open.lock().contains_key(&listener);
        is_open || self.polled.get(&listener).is_some_and(|at| now().since(at) < limits::POLL_GAP)
    }

    /// When a report is made. Its `time` may be the channel's or the agent's own, so the clock that
    /// makes it newer counts.
    pub(crate) fn time_of_report(&self, agent: &str, channel: Channel) -> Option<Time> {
        Some(self.clocks.get(&(agent.to_owned(), channel))?.now().min(now()))
    }

    pub(crate) fn is_distrusted(&self, agent: &str, host: &str) -> bool {
        self.distrusting.get(&(agent.to_owned(), host.to_owned())).is_some()
    }

    /// True if that is news.
    pub(crate) fn note_distrust(&self, agent: &str, host: &str) -> bool {
        let is_news = !self.is_distrusted(agent, host);
        self.distrusting.insert((agent.to_owned(), host.to_owned()), ());
        is_news
    }
}

/// The channel whose messages a socket to `upstream` would carry.
pub(crate) fn socket_channel(upstream: &Upstream) -> Option<Channel> {
    match upstream.dialect {
        Dialect::Discord | Dialect::Slack => upstream.dialect.channel(),
        _ => listen_only_channel(upstream),
    }
}

/// The same, for an upstream whose own hosts serve nothing but sockets.
pub(crate) fn listen_only_channel(upstream: &Upstream) -> Option<Channel> {
    match upstream.name.as_str() {
        "discord-gateway" => Some(Channel::Discord),
        "slack-socket" => Some(Channel::Slack),
        _ => None,
    }
}

/// One socket or poll. Its agent hears for as long as it lives and makes sense.
pub(crate) struct Ear {
    proxy: Arc<Proxy>,
    listener: Listener,
    clock: Option<ChannelClock>,
    is_open: bool,
    /// Whether it has been counted as unread, and as read.
    counted: [bool; 2],
}

impl Ear {
    pub(crate) fn open(proxy: Arc<Proxy>, agent: &str, channel: Channel) -> Self {
        proxy.saw(agent);
        let listener = (agent.to_owned(), channel);
        let mut ear = Self { proxy, listener, clock: None, is_open: false, counted: [false; 2] };
        ear.set_open(true);
        ear
    }

    /// Takes the channel's time from the head of its answer to the poll or the upgrade.
    pub(crate) fn dated(mut self, answer: &HeaderMap) -> Self {
        self.clock = ChannelClock::of(answer);
        self
    }

    /// To be awaited before the bytes behind `events` go on, so that no answer overtakes them.
    async fn take(&mut self, events: Vec<Event>, since: Time) {
        let mut messages = Vec::new();
        for event in events {
            match event {
                Event::Message(inbound) => messages.push(inbound),
                Event::Readable(readable) => {
                    if !std::mem::replace(&mut self.counted[usize::from(readable)], true) {
                        self.proxy.metrics.listened(self.listener.1, readable);
                    }
                    self.set_open(readable);
                }
            }
        }
        if messages.is_empty() {
            return;
        }
        // In a task of its own, so that neither a slow store nor a hang-up loses an order.
        let (proxy, agent, clock) = (self.proxy.clone(), self.listener.0.clone(), self.clock);
        let hearing = self.proxy.tasks.spawn(async move {
            for mut inbound in messages {
                inbound.handed = clock.map(ChannelClock::now);
                turns::hear(&proxy, &agent, &inbound, since).await;
            }
        });
        if timeout(limits::HEARING, hearing).await.is_err() {
            tracing::warn!("{} is handed a message before the store has noted it", self.listener.0);
        }
    }

    fn set_open(&mut self, is_open: bool) {
        if std::mem::replace(&mut self.is_open, is_open) == is_open {
            return;
        }
        let mut open = self.proxy.ears.open.lock();
        let count = open.entry(self.listener.clone()).or_default();
        *count = if is_open { *count + 1 } else { *count - 1 };
        if *count == 0 {
            open.remove(&self.listener);
        }
    }
}

impl Drop for Ear {
    fn drop(&mut self) {
        self.set_open(false);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_recent_poll_of_that_agent_and_channel_counts_as_hearing() {
        let ears = Ears::default();
        ears.polled.insert(("recent".into(), Channel::Telegram), now());
        ears.polled.insert(("stale".into(), Channel::Telegram), Time::default());

        assert!(ears.hears("recent", Channel::Telegram));
        assert!(!ears.hears("recent", Channel::Slack));
        assert!(!ears.hears("stale", Channel::Telegram));
    }
}
