//! The one judge of tool calls, which every door asks.

use std::sync::Arc;

use dashmap::DashMap;
use outwarden_rules::checks::judge_unreadable;
pub(crate) use outwarden_rules::detect::Ruling;
use outwarden_rules::detect::{Answer, AnswerKey, Attempt, Files, Note, Place, Sessions, Writes};
use outwarden_rules::tool::Tool;
use outwarden_rules::{
    Door, Finding, Message, Outcome, Policy, RuleFile, SessionInfo, Time, ToolCall, ToolResult,
    Verdict, policy,
};
use parking_lot::Mutex;

use crate::config::Config;
use crate::record::{Caller, Subject};
use crate::{Proxy, approvals, now};

/// What the judge remembers. Locks are held for bookkeeping only, and taken in this order.
#[derive(Default)]
pub(crate) struct Memory {
    agents: DashMap<String, Arc<Mutex<Sessions>>>,
    writes: Mutex<Writes>,
}

impl Memory {
    fn of(&self, agent: &str) -> Option<Arc<Mutex<Sessions>>> {
        self.agents.get(agent).map(|sessions| sessions.clone())
    }

    /// Callers can make up names, so a newcomer may displace an agent, but never a listed one.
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

/// One request's access to the judge. It owns what it needs, so a stream can keep it.
#[derive(Clone)]
pub(crate) struct Judge {
    pub(crate) proxy: Arc<Proxy>,
    pub(crate) config: Arc<Config>,
    pub(crate) agent: String,
    pub(crate) upstream: String,
    pub(crate) door: Door,
    pub(crate) session: SessionInfo,
}

impl Judge {
    pub(crate) fn policy(&self) -> &Policy {
        self.config.policy(&self.agent)
    }

    /// Takes note of a result. One that is given twice counts once.
    pub(crate) fn result(&self, result: &ToolResult) {
        let Some(sessions) = self.proxy.sessions.of(&self.agent) else { return };
        let key = AnswerKey::of(result);
        let Some(call) = sessions.lock().claim(&key, self.place()) else { return };
        let answer = Answer::of(result);
        sessions.lock().answer(call, answer);
    }

    pub(crate) async fn call(&self, call: &ToolCall) -> Ruling {
        let (proxy, policy) = (&self.proxy, self.policy());
        let mut ruling = self.rule(call);
        if !proxy.halts().cover(&self.agent) {
            let asks = ruling.verdict.refusal() != ruling.verdict.block();
            let mut held =
                Held { judge: self, call, verdict: asks.then(|| ruling.verdict.clone()) };
            proxy
                .ask(&self.agent, policy.ask_timeout, &mut ruling.verdict, || self.question(call))
                .await;
            held.verdict = None;
            ruling.is_repeat &= !(asks && ruling.verdict.block().is_some());
        }
        // Again, since it may have been halted while it waited.
        match proxy.halt(&self.agent, policy::Answer::Error) {
            Some(verdict) => Ruling { verdict, is_repeat: false },
            None => ruling,
        }
    }

    fn question(&self, call: &ToolCall) -> approvals::Subject {
        let tool = Tool::of(call, self.policy());
        let mut input = tool.input.into_owned();
        input.sort_all_objects();
        let text = input.to_string();
        let server = (self.door == Door::Mcp).then(|| format!(" on {}", self.upstream));
        let folder = call.cwd.as_ref().map(|cwd| format!(" in {cwd}"));
        let place: String = server.into_iter().chain(folder).collect();
        let key = |place: &str| {
            self.proxy.keyer.key([&*self.agent, &tool.name, &text, place].map(str::as_bytes))
        };
        approvals::Subject {
            payload: key(&place),
            unplaced: Some(key("")),
            door: Some(self.door),
            is_retry: false,
            target: self.config.label(&self.agent, &call.name, &[])
                + &self.config.masked(&place, self.policy()),
            content: self.config.masked_json(input, self.policy()),
        }
    }

    fn rule(&self, call: &ToolCall) -> Ruling {
        let (memory, rules, policy) = (&self.proxy.sessions, &self.config.rules, self.policy());
        let tool = Tool::of(call, policy);
        let attempt = Attempt::new(call, &tool, policy);
        let files = Files::of(&tool, rules.agent(&self.agent).workspace.as_deref());

        let place = self.place();
        let sessions =
            memory.of(&self.agent).unwrap_or_else(|| memory.admit(&self.agent, rules, place.now));
        sessions.lock().call(attempt, place, policy, |verdict| {
            if let Some(files) = &files {
                memory.writes.lock().check(&self.agent, files, policy, place.now, verdict);
            }
        })
    }

    pub(crate) fn record(&self, call: &ToolCall, ruling: &Ruling, outcome: &Outcome) {
        if !ruling.is_repeat {
            self.proxy.recorder.decision(
                self.caller(),
                Subject::ToolCall(call),
                &ruling.verdict,
                outcome,
            );
        }
    }

    /// Judges and records something that could carry calls but cannot be read.
    pub(crate) fn unreadable(&self, reason: &str) -> Verdict {
        let verdict = judge_unreadable(reason, self.policy());
        let outcome = if verdict.refusal().is_some() { Outcome::NotSent } else { Outcome::Unknown };
        self.proxy.recorder.decision(self.caller(), Subject::Unreadable, &verdict, &outcome);
        verdict
    }

    fn place(&self) -> Place<'_> {
        Place { door: self.door, session: &self.session, now: now() }
    }

    fn caller(&self) -> Caller<'_> {
        let Self { agent, upstream, config, .. } = self;
        Caller { id: fastrand::u64(..), agent, upstream, config }
    }
}

/// Puts a call on record if its caller leaves while the operator is asked.
struct Held<'a> {
    judge: &'a Judge,
    call: &'a ToolCall,
    verdict: Option<Verdict>,
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        if let Some(verdict) = self.verdict.take() {
            self.judge.record(self.call, &Ruling { verdict, is_repeat: false }, &Outcome::NotSent);
        }
    }
}

/// Adds what the detectors find in a message on its way to a chat.
pub(crate) fn message(
    proxy: &Proxy,
    agent: &str,
    message: &Message,
    policy: &Policy,
    verdict: &mut Verdict,
) {
    let Some(sessions) = proxy.sessions.of(agent) else { return };
    let now = now();
    if !sessions.lock().knows_sender(now) {
        return;
    }
    if let Some(note) = Note::of(message) {
        sessions.lock().message(&note, policy, now, verdict);
    }
}

/// What a model or a runtime is told of a call that was refused.
pub(crate) fn sentence(refusal: &Finding) -> String {
    format!("Blocked by policy ({}): {}", refusal.rule, refusal.reason)
}
