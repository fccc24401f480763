//! The guard that every tool call passes, whether it came in a model's answer, by MCP or by hook.

mod approval;
mod outflow;

use std::sync::Arc;
use std::time::Duration;

use outwarden_rules::checks::{Outflow, judge_unreadable};
pub(crate) use outwarden_rules::detect::Ruling;
use outwarden_rules::detect::{Origin, PreparedCall};
use outwarden_rules::ledger::Keyer;
use outwarden_rules::policy::RefusalStyle;
use outwarden_rules::{Door, Finding, Outcome, Policy, SessionInfo, ToolCall, ToolResult, Verdict};

use self::outflow::FlaggedSecrets;
use crate::approvals::Approvals;
use crate::clock::now;
use crate::config::Config;
use crate::detectors::Detectors;
use crate::failure::Failure;
use crate::inbound::Listeners;
use crate::placeholders::Placeholders;
use crate::record::{Caller, Recorder, Subject};
use crate::steering::Steering;

pub(crate) struct ToolGuard {
    pub(crate) detectors: Arc<Detectors>,
    pub(crate) steering: Arc<Steering>,
    pub(crate) approvals: Arc<Approvals>,
    pub(crate) recorder: Arc<Recorder>,
    pub(crate) listeners: Arc<Listeners>,
    pub(crate) placeholders: Arc<Placeholders>,
    pub(crate) keyer: Keyer,
    pub(crate) flagged: FlaggedSecrets,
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

    pub(crate) fn is_halted(&self) -> bool {
        self.guard.steering.is_halted(&self.agent)
    }

    /// Whether its agent is restricted or halted.
    pub(crate) fn is_watched(&self) -> bool {
        self.guard.steering.watches(&self.config, &self.agent)
    }

    pub(crate) fn result(&self, result: &ToolResult) {
        self.guard.detectors.result(&self.agent, self.origin(), result);
        self.flag_secrets(result);
    }

    pub(crate) async fn call(&self, call: &ToolCall) -> Ruling {
        self.call_within(call, None).await
    }

    /// The same, for a caller that can wait only so long for the operator.
    pub(crate) async fn call_within(&self, call: &ToolCall, patience: Option<Duration>) -> Ruling {
        if let Some(halted) = self.halt() {
            return halted.into();
        }
        let mut ruling = self.rule(call);
        if ruling.verdict.refusal() != ruling.verdict.block() {
            self.ask(call, &mut ruling, patience).await;
        }
        self.recheck(&mut ruling);
        ruling
    }

    /// Applies a halt that has come since the call was judged.
    pub(crate) fn recheck(&self, ruling: &mut Ruling) {
        if let Some(verdict) = self.halt() {
            (ruling.verdict, ruling.is_repeat) = (verdict, false);
        }
    }

    fn halt(&self) -> Option<Verdict> {
        self.guard.steering.verdict(&self.agent, RefusalStyle::Error)
    }

    fn rule(&self, call: &ToolCall) -> Ruling {
        let (policy, rules) = (self.policy(), &self.config.rules);
        let tool = policy.tool(call);
        let outflows = Outflow::all(&tool, self.session.channel.as_deref());
        let prepared = PreparedCall::new(call, &tool, policy).with(self.judge_outflows(&outflows));
        let mut ruling =
            self.guard.detectors.call(rules, &self.agent, policy, self.origin(), &tool, prepared);
        self.find_duplicate(&tool, &outflows, &mut ruling);
        self.config.hide_lines(&self.agent, call, &mut ruling.verdict);
        ruling
    }

    pub(crate) fn record(&self, call: &ToolCall, ruling: &Ruling, outcome: &Outcome) {
        if let (Some(counted), Outcome::NotSent | Outcome::Rejected) = (ruling.call, outcome) {
            self.guard.detectors.abandon(&self.agent, counted);
        }
        if !ruling.is_repeat {
            let subject = Subject::ToolCall(call);
            self.guard.recorder.decision(self.caller(), subject, &ruling.verdict, outcome);
        }
    }

    /// Judges and records something that could carry calls but cannot be read.
    pub(crate) fn unreadable(&self, reason: &str) -> Verdict {
        let verdict = self.halt().unwrap_or_else(|| judge_unreadable(reason, self.policy()));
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
