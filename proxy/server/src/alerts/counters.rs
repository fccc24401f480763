//! What this host has seen of each agent since the last health check.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use dashmap::DashMap;
use outwarden_rules::RuleFile;
use outwarden_rules::alert::{Activity, Tally};
use parking_lot::Mutex;

use crate::limits;

#[derive(Default)]
pub(crate) struct Counters {
    on: AtomicBool,
    agents: DashMap<String, AgentCounters>,
    unlisted: AtomicUsize,
}

#[derive(Default)]
struct AgentCounters {
    is_active: AtomicBool,
    messages: AtomicU64,
    tool_calls: AtomicU64,
    stopped: AtomicU64,
    failures: Mutex<BTreeMap<String, String>>,
}

impl Counters {
    pub(super) fn switch(&self, on: bool) {
        self.on.store(on, Relaxed);
    }

    pub(super) fn are_on(&self) -> bool {
        self.on.load(Relaxed)
    }

    /// Notes that an agent made a request. One that only listens, as a hung agent still does, is
    /// not active by that.
    pub(crate) fn note_request(
        &self,
        agent: &str,
        rules: &RuleFile,
        listens: impl FnOnce() -> bool,
    ) {
        if !self.are_on() {
            return;
        }
        let mark = |counters: &AgentCounters| {
            if !counters.is_active.load(Relaxed) && !listens() {
                counters.is_active.store(true, Relaxed);
            }
        };
        if let Some(counters) = self.agents.get(agent) {
            return mark(&counters);
        }
        let has_room = || self.unlisted.fetch_add(1, Relaxed) < limits::UNLISTED_AGENT_LABELS;
        if rules.lists_agent(agent) || has_room() {
            mark(&self.agents.entry(agent.to_owned()).or_default());
        }
    }

    pub(super) fn count(&self, agent: &str, kind: &str, was_stopped: bool) {
        let Some(counters) = self.agents.get(agent) else { return };
        let counter = match kind {
            _ if was_stopped => &counters.stopped,
            "send" => &counters.messages,
            "tool_call" => &counters.tool_calls,
            _ => return,
        };
        counter.fetch_add(1, Relaxed);
        counters.is_active.store(true, Relaxed);
    }

    pub(super) fn fail(&self, agent: &str, upstream: &str, cause: String) {
        if let Some(counters) = self.agents.get(agent) {
            counters.failures.lock().insert(upstream.to_owned(), cause);
        }
    }

    pub(super) fn take(&self) -> Vec<Activity> {
        let take = |(agent, counters): (&String, &AgentCounters)| {
            let failures = std::mem::take(&mut *counters.failures.lock());
            let is_active = counters.is_active.swap(false, Relaxed);
            (is_active || !failures.is_empty()).then(|| {
                let tally = Tally {
                    messages: counters.messages.swap(0, Relaxed),
                    tool_calls: counters.tool_calls.swap(0, Relaxed),
                    stopped: counters.stopped.swap(0, Relaxed),
                };
                Activity { agent: agent.clone(), is_active, tally, failures }
            })
        };
        self.agents.iter().filter_map(|entry| take(entry.pair())).collect()
    }
}
