//! What this host has seen of each agent since the last health check.

use std::mem::take;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use dashmap::DashMap;
use outwarden_rules::RuleFile;
use outwarden_rules::alert::Activity;

use crate::limits;

#[derive(Default)]
pub(crate) struct Counters {
    on: AtomicBool,
    agents: DashMap<String, Activity>,
    unlisted: AtomicUsize,
}

impl Counters {
    pub(super) fn switch(&self, on: bool) {
        self.on.store(on, Relaxed);
    }

    pub(super) fn are_on(&self) -> bool {
        self.on.load(Relaxed)
    }

    /// Marks the agent as active, unless the request only `listens`: a hung agent still polls.
    pub(crate) fn note_request(
        &self,
        agent: &str,
        rules: &RuleFile,
        listens: impl FnOnce() -> bool,
    ) {
        if !self.are_on() {
            return;
        }
        let has_room = || self.unlisted.fetch_add(1, Relaxed) < limits::UNLISTED_AGENT_LABELS;
        let mut seen = match self.agents.get_mut(agent) {
            Some(seen) => seen,
            None if rules.lists_agent(agent) || has_room() => {
                self.agents.entry(agent.to_owned()).or_default()
            }
            None => return,
        };
        seen.is_active = seen.is_active || !listens();
    }

    pub(super) fn count(&self, agent: &str, kind: &str, was_stopped: bool) {
        let Some(mut seen) = self.agents.get_mut(agent) else { return };
        match kind {
            _ if was_stopped => seen.tally.stopped += 1,
            "send" => seen.tally.messages += 1,
            "tool_call" => seen.tally.tool_calls += 1,
            _ => return,
        }
        seen.is_active = true;
    }

    pub(super) fn fail(&self, agent: &str, upstream: &str, cause: String) {
        if let Some(mut seen) = self.agents.get_mut(agent) {
            seen.failures.insert(upstream.to_owned(), cause);
        }
    }

    pub(super) fn take(&self) -> Vec<Activity> {
        let changed = self.agents.iter_mut().filter(|it| it.is_active || !it.failures.is_empty());
        changed.map(|mut it| Activity { agent: it.key().clone(), ..take(&mut *it) }).collect()
    }
}
