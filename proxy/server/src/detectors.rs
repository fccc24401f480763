//! What the detectors remember of each agent's sessions. The detectors are in `outwarden_rules::detect`.

use std::sync::Arc;

use dashmap::DashMap;
use outwarden_rules::detect::{
    CountedCall, Files, Likeness, MessageDigest, Origin, PreparedCall, ResultDigest, ResultKey,
    Ruling, Sender, Sent, Sessions, Writes,
};
use outwarden_rules::tool::Tool;
use outwarden_rules::{Door, Message, Policy, RuleFile, Time, ToolResult, Verdict};
use parking_lot::Mutex;

use crate::clock::now;

/// The mutexes are held only briefly. Lock an agent's sessions before `writes`.
#[derive(Default)]
pub(crate) struct Detectors {
    agents: DashMap<String, Arc<Mutex<Sessions>>>,
    writes: Mutex<Writes>,
    pub(crate) sent: Mutex<Sent>,
}

impl Detectors {
    /// Judges a tool call by the rules, and by what its session did before.
    pub(crate) fn call(
        &self,
        rules: &RuleFile,
        agent: &str,
        policy: &Policy,
        origin: Origin<'_>,
        tool: &Tool<'_>,
        prepared: PreparedCall,
    ) -> Ruling {
        let files = Files::of(tool, rules.agent(agent).workspace.as_deref());
        let sessions = self.of(agent).unwrap_or_else(|| self.admit(agent, rules, origin.now));
        sessions.lock().call(prepared, origin, policy, |verdict| {
            if let Some(files) = &files {
                self.writes.lock().check(agent, files, policy, origin.now, verdict);
            }
        })
    }

    /// Takes note of a result. One that is given twice counts once.
    pub(crate) fn result(&self, agent: &str, origin: Origin<'_>, result: &ToolResult) {
        let Some(sessions) = self.of(agent) else { return };
        let key = ResultKey::of(result);
        let Some(call) = sessions.lock().match_result(&key, origin) else { return };
        let answer = ResultDigest::of(result);
        sessions.lock().record_result(call, answer);
        self.sent.lock().settle(Sender::new(agent, call), result, origin.now);
    }

    /// Whether the operator approved or denied this on its way to `door`, or to its channel.
    pub(crate) fn take_answer(
        &self,
        agent: &str,
        it: &Likeness,
        door: Option<Door>,
    ) -> Option<bool> {
        self.of(agent)?.lock().take_answer(it, door, now())
    }

    /// Changes what is remembered of an agent that has made a call.
    pub(crate) fn update(&self, agent: &str, change: impl FnOnce(&mut Sessions)) {
        if let Some(sessions) = self.of(agent) {
            change(&mut sessions.lock());
        }
    }

    /// The call did not run, so it holds no approval and has sent nothing.
    pub(crate) fn abandon(&self, agent: &str, call: CountedCall) {
        self.update(agent, |sessions| sessions.abandon(call));
        self.sent.lock().release(Sender::new(agent, call));
    }

    /// Adds what the detectors find in a message on its way to a chat.
    pub(crate) fn message(
        &self,
        agent: &str,
        message: &Message,
        policy: &Policy,
        verdict: &mut Verdict,
    ) {
        let Some(sessions) = self.of(agent) else { return };
        let now = now();
        if !sessions.lock().knows_sender(now) {
            return;
        }
        if let Some(digest) = MessageDigest::of(message) {
            sessions.lock().message(&digest, policy, now, verdict);
        }
    }

    fn of(&self, agent: &str) -> Option<Arc<Mutex<Sessions>>> {
        self.agents.get(agent).map(|sessions| sessions.clone())
    }

    /// Adds an agent. Callers can make up names, so the least active unlisted ones are evicted.
    fn admit(&self, agent: &str, rules: &RuleFile, now: Time) -> Arc<Mutex<Sessions>> {
        let mut unlisted = Vec::new();
        self.agents.retain(|name, sessions| {
            let active = sessions.lock().active();
            let is_in_use = Arc::strong_count(sessions) > 1;
            let is_kept = is_in_use || now.since(active) < Sessions::IDLE;
            if is_kept && !rules.lists_agent(name) {
                unlisted.push((if is_in_use { now } else { active }, name.clone()));
            }
            is_kept
        });
        unlisted.sort_unstable();
        for (_, name) in unlisted.iter().rev().skip(UNLISTED_AGENTS - 1) {
            self.agents.remove(name);
        }
        self.agents.entry(agent.to_owned()).or_default().clone()
    }
}

const UNLISTED_AGENTS: usize = 256;
