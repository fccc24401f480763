//! What is kept for each agent: its metric label, its share of resources and its recent activity.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::activity::{Activity, Containment};
use crate::config::LiveConfig;
use crate::limits;
use crate::shares::{Account, Shares};

pub(crate) struct Agents {
    config: Arc<LiveConfig>,
    /// The names that the rule file does not list, and that have a label of their own.
    unlisted: Mutex<HashSet<String>>,
    shares: Shares,
    pub(crate) activity: Activity,
}

impl Agents {
    pub(crate) fn new(config: Arc<LiveConfig>, shares: Shares) -> Self {
        Self { config, unlisted: Mutex::default(), shares, activity: Activity::default() }
    }

    /// The agent's name, or `other` once too many have been made up.
    pub(crate) fn label<'a>(&self, agent: &'a str) -> &'a str {
        if self.config.load().rules.lists_agent(agent) {
            return agent;
        }
        let mut known = self.unlisted.lock();
        let has_label = known.contains(agent)
            || known.len() < limits::UNLISTED_AGENT_LABELS && known.insert(agent.to_owned());
        if has_label { agent } else { "other" }
    }

    pub(crate) fn account(&self, agent: &str) -> Arc<Account> {
        self.shares.of(self.label(agent))
    }

    pub(crate) fn connected(&self, agent: &str, containment: Containment) {
        self.activity.note_containment(self.label(agent), containment);
    }

    /// For a request that may lead to no decision, so that its agent is not taken for absent.
    pub(crate) fn saw(&self, agent: &str) {
        self.activity.saw(self.label(agent));
    }
}
