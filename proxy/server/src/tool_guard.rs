//! The guard that every tool call passes, whether it came in a model's answer, by MCP or by hook.

use std::sync::Arc;

use outwarden_rules::checks::judge_unreadable;
use outwarden_rules::detect::Origin;
pub(crate) use outwarden_rules::detect::Ruling;
use outwarden_rules::ledger::Keyer;
use outwarden_rules::{
    Door, Finding, Outcome, Policy, SessionInfo, ToolCall, ToolResult, Verdict, policy,
};

use crate::approvals::{self, Approvals};
use crate::clock::now;
use crate::config::Config;
use crate::detectors::Detectors;
use crate::failure::Failure;
use crate::record::{Caller, Recorder, Subject};
use crate::steering::Steering;

pub(crate) struct ToolGuard {
    pub(crate) detectors: Arc<Detectors>,
    pub(crate) steering: Arc<Steering>,
    pub(crate) approvals: Arc<Approvals>,
    pub(crate) recorder: Arc<Recorder>,
    pub(crate) keyer: Keyer,
}

/// One request's access to the guard. It owns what it needs, so a stream can keep it.
#[derive(Clone)]
pub(crate) struct Judge {
    pub(crate) guard: Arc<ToolGuard>,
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

    pub(crate) fn result(&self, result: &ToolResult) {
        self.guard.detectors.result(&self.agent, self.origin(), result);
    }

    pub(crate) async fn call(&self, call: &ToolCall) -> Ruling {
        let (guard, policy) = (&self.guard, self.policy());
        let mut ruling =
            guard.detectors.call(&self.config.rules, &self.agent, policy, self.origin(), call);
        if !guard.steering.halts().cover(&self.agent) {
            let asks = ruling.verdict.refusal() != ruling.verdict.block();
            // Records the call if its caller disconnects during the wait.
            let mut held = scopeguard::guard(asks.then(|| ruling.verdict.clone()), |verdict| {
                if let Some(verdict) = verdict {
                    self.record(call, &Ruling { verdict, is_repeat: false }, &Outcome::NotSent);
                }
            });
            let (approvals, verdict) = (&guard.approvals, &mut ruling.verdict);
            let (wait, subject) = (policy.ask_timeout, || self.question(call));
            if let Some(it) = approvals.await_approval(&self.agent, wait, verdict, subject).await {
                approvals.spend(&it, verdict);
            }
            *held = None;
            ruling.is_repeat &= !(asks && ruling.verdict.block().is_some());
        }
        // Check for a halt again, since one may have come during the wait.
        match guard.steering.verdict(&self.agent, policy::RefusalStyle::Error) {
            Some(verdict) => Ruling { verdict, is_repeat: false },
            None => ruling,
        }
    }

    fn question(&self, call: &ToolCall) -> approvals::Subject {
        let tool = self.policy().tool(call);
        let mut input = tool.input.into_owned();
        input.sort_all_objects();
        let text = input.to_string();
        let server = (self.door == Door::Mcp).then(|| format!(" on {}", self.upstream));
        let folder = call.cwd.as_ref().map(|cwd| format!(" in {cwd}"));
        let place: String = server.into_iter().chain(folder).collect();
        let key = |place: &str| {
            self.guard.keyer.key([&*self.agent, &tool.name, &text, place].map(str::as_bytes))
        };
        approvals::Subject {
            payload: key(&place),
            without_location: Some(key("")),
            door: Some(self.door),
            is_retry: false,
            target: self.config.label(&self.agent, &call.name, &[])
                + &self.config.masked(&place, self.policy()),
            content: self.config.masked_json(input, self.policy()),
        }
    }

    pub(crate) fn record(&self, call: &ToolCall, ruling: &Ruling, outcome: &Outcome) {
        if !ruling.is_repeat {
            let subject = Subject::ToolCall(call);
            self.guard.recorder.decision(self.caller(), subject, &ruling.verdict, outcome);
        }
    }

    /// Judges and records something that could carry calls but cannot be read.
    pub(crate) fn unreadable(&self, reason: &str) -> Verdict {
        let verdict = judge_unreadable(reason, self.policy());
        let outcome = if verdict.refusal().is_some() { Outcome::NotSent } else { Outcome::Unknown };
        self.guard.recorder.decision(self.caller(), Subject::Unreadable, &verdict, &outcome);
        verdict
    }

    fn origin(&self) -> Origin<'_> {
        Origin { door: self.door, session: &self.session, now: now() }
    }

    pub(crate) fn failure(&self, failure: &Failure) {
        self.guard.recorder.failure(self.caller(), failure);
    }

    fn caller(&self) -> Caller<'_> {
        let Self { agent, upstream, config, .. } = self;
        Caller { id: fastrand::u64(..), agent, upstream, config }
    }
}

/// What a model or a runtime is told of a call that was refused.
pub(crate) fn sentence(refusal: &Finding) -> String {
    format!("Blocked by policy ({}): {}", refusal.rule, refusal.reason)
}
