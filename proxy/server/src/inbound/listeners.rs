//! Which agents' inbound messages can be seen.

use std::collections::HashMap;

use http::HeaderMap;
use outwarden_rules::{Channel, Time};
use parking_lot::Mutex;
use quick_cache::sync::Cache;

use super::channel_clock::ChannelClock;
use crate::clock::now;
use crate::config::Config;
use crate::limits;
use crate::upstream::Upstream;

pub(crate) struct Listeners {
    /// How many sockets and polls are being read. Each has a connection, which bounds them.
    pub(super) open: Mutex<HashMap<Listener, usize>>,
    /// When the last poll was answered.
    pub(super) polled: Cache<Listener, Time>,
    /// As of the last response, for agents whose messages come by webhook.
    clocks: Cache<Listener, ChannelClock>,
    /// The agents that reject our certificate for a socket host, each with that host.
    distrusting: Cache<(String, String), ()>,
}

/// An agent, on one channel.
pub(super) type Listener = (String, Channel);

impl Default for Listeners {
    fn default() -> Self {
        Self {
            open: Mutex::default(),
            polled: Cache::new(limits::LISTENERS),
            clocks: Cache::new(limits::LISTENERS),
            distrusting: Cache::new(limits::LISTENERS),
        }
    }
}

impl Listeners {
    /// Whether a person's message to this agent on this channel would be seen.
    pub(crate) fn sees(&self, config: &Config, agent: &str, channel: Channel) -> bool {
        config.rules.agent(agent).reports_inbound || self.is_listening(agent, channel)
    }

    /// A report has no `Date` of the channel's, so that of any response to its agent is used.
    pub(crate) fn note_date(
        &self,
        config: &Config,
        agent: &str,
        upstream: &Upstream,
        answer: &HeaderMap,
    ) {
        if config.rules.agent(agent).reports_inbound
            && let Some(channel) = upstream.channel()
            && let Some(clock) = ChannelClock::of(answer)
        {
            self.clocks.insert((agent.to_owned(), channel), clock);
        }
    }

    pub(crate) fn is_listening(&self, agent: &str, channel: Channel) -> bool {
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

    /// True if that was not known yet.
    pub(crate) fn note_distrust(&self, agent: &str, host: &str) -> bool {
        let is_new = !self.is_distrusted(agent, host);
        self.distrusting.insert((agent.to_owned(), host.to_owned()), ());
        is_new
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_recent_poll_of_that_agent_and_channel_counts_as_listening() {
        let listeners = Listeners::default();
        listeners.polled.insert(("recent".into(), Channel::Telegram), now());
        listeners.polled.insert(("stale".into(), Channel::Telegram), Time::default());

        assert!(listeners.is_listening("recent", Channel::Telegram));
        assert!(!listeners.is_listening("recent", Channel::Slack));
        assert!(!listeners.is_listening("stale", Channel::Telegram));
    }
}
