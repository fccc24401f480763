//! What this host has seen of each agent since its last round.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use dashmap::DashMap;
use outwarden_rules::RuleFile;
use outwarden_rules::alert::{Activity, Tally};
use parking_lot::Mutex;

use crate::limits;
use crate::record::Caller;

#[derive(Default)]
pub(crate) struct Pulses {
    on: AtomicBool,
    agents: DashMap<String, Pulse>,
    unlisted: AtomicUsize,
}

#[derive(Default)]
struct Pulse {
    is_active: AtomicBool,
    messages: AtomicU64,
    tool_calls: AtomicU64,
    stopped: AtomicU64,
    failures: Mutex<BTreeMap<String, String>>,
}

impl Pulses {
    pub(super) fn switch(&self, on: bool) {
        self.on.store(on, Relaxed);
    }

    pub(super) fn are_on(&self) -> bool {
        self.on.load(Relaxed)
    }

    /// Notes that an agent made a request. One that only listens, as a hung agent still does, is
    /// not active by that.
    pub(crate) fn beat(&self, agent: &str, rules: &RuleFile, listens: impl FnOnce() -> bool) {
        if !self.are_on() {
            return;
        }
        let mark = |pulse: &Pulse| {
            if !pulse.is_active.load(Relaxed) && !listens() {
                pulse.is_active.store(true, Relaxed);
            }
        };
        if let Some(pulse) = self.agents.get(agent) {
            return mark(&pulse);
        }
        let has_room = || self.unlisted.fetch_add(1, Relaxed) < limits::UNLISTED_AGENT_LABELS;
        if rules.lists_agent(agent) || has_room() {
            mark(&self.agents.entry(agent.to_owned()).or_default());
        }
    }

    pub(super) fn count(&self, caller: Caller<'_>, kind: &str, was_stopped: bool) {
        let Some(pulse) = self.agents.get(caller.agent) else { return };
        let counter = match kind {
            _ if was_stopped => &pulse.stopped,
            "send" => &pulse.messages,
            "tool_call" => &pulse.tool_calls,
            _ => return,
        };
        counter.fetch_add(1, Relaxed);
        pulse.is_active.store(true, Relaxed);
    }

    pub(super) fn fail(&self, agent: &str, upstream: &str, cause: String) {
        if let Some(pulse) = self.agents.get(agent) {
            pulse.failures.lock().insert(upstream.to_owned(), cause);
        }
    }

    pub(super) fn take(&self) -> Vec<Activity> {
        let take = |(agent, pulse): (&String, &Pulse)| {
            let failures = std::mem::take(&mut *pulse.failures.lock());
            let is_active = pulse.is_active.swap(false, Relaxed);
            (is_active || !failures.is_empty()).then(|| {
                let tally = Tally {
                    messages: pulse.messages.swap(0, Relaxed),
                    tool_calls: pulse.tool_calls.swap(0, Relaxed),
                    stopped: pulse.stopped.swap(0, Relaxed),
                };
                Activity { agent: agent.clone(), is_active, tally, failures }
            })
        };
        self.agents.iter().filter_map(|entry| take(entry.pair())).collect()
    }
}
