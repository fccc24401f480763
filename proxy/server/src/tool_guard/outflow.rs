//! What a call sends to a chat or to the network, and what its result takes to the model.

use outwarden_rules::checks::{KnownValues, Outflow};
use outwarden_rules::detect::{Sender, ToolSend};
use outwarden_rules::ledger::Key;
use outwarden_rules::tool::Tool;
use outwarden_rules::{Action, Door, Finding, Outcome, RuleId, ToolResult, Verdict};
use quick_cache::sync::Cache;

use super::{Judge, Ruling};
use crate::clock::now;
use crate::record::Subject;
use crate::upstream::AGENT_API;

/// Keyed hashes of the secrets that results have held, each with the door that first saw it.
pub(crate) struct FlaggedSecrets(Cache<Key, Door>);

impl Default for FlaggedSecrets {
    fn default() -> Self {
        Self(Cache::new(FLAGGED_SECRETS))
    }
}

impl Judge {
    pub(super) fn judge_outflows(&self, outflows: &[Outflow<'_>]) -> Vec<Finding> {
        let judge = |outflow: &Outflow<'_>| {
            let (own, is_judged_again) = (self.placeholders(), self.is_judged_again(outflow));
            self.config.judge_outflow(&self.agent, outflow, &own, is_judged_again)
        };
        outflows.iter().flat_map(judge).collect()
    }

    pub(super) fn find_duplicate(
        &self,
        tool: &Tool<'_>,
        outflows: &[Outflow<'_>],
        ruling: &mut Ruling,
    ) {
        // Each stdio server has a wrapper, and so a session, of its own.
        let server = if self.upstream == AGENT_API { &self.session.id } else { &self.upstream };
        let server = (self.door == Door::Mcp).then_some(server.as_str());
        let (Some(send), Some(call)) = (ToolSend::of(tool, server), ruling.call) else { return };
        let Some(outflow) = outflows.first().filter(|it| !self.is_judged_again(it)) else { return };
        let policy = self.config.outflow_policies(&self.agent, outflow)[0];
        if ruling.verdict.block().is_some() || policy.duplicate.action == Action::Off {
            return;
        }
        let (sent, sender) = (&self.guard.detectors.sent, Sender::new(&self.agent, call));
        if let Some(copy) = sent.lock().check(send, sender, self.door, &policy.duplicate, now()) {
            ruling.verdict.extend([self.config.as_observed(&self.agent, policy, copy)]);
            ruling.is_repeat &= ruling.verdict.block().is_none();
        }
    }

    /// Whether the runtime will send this message itself, on a connection that is known to pass us.
    fn is_judged_again(&self, outflow: &Outflow<'_>) -> bool {
        outflow.relayed_on().filter(|_| self.door != Door::Mcp).is_some_and(|channel| {
            self.guard.listeners.is_listening(&self.agent, channel)
                || self.guard.recorder.agents.activity.has_sent(&self.agent, channel)
        })
    }

    /// The tool has run, and its result is in the agent's history, so a refusal would only end the
    /// session. A result that is sent again, or seen at a second door, is flagged once.
    pub(super) fn flag_secrets(&self, result: &ToolResult) {
        let (policy, flagged) = (self.policy(), &self.guard.flagged.0);
        let known =
            KnownValues { secrets: &self.config.secrets, placeholders: &self.placeholders() };
        let key = |parts: [&str; 4]| self.guard.keyer.key(parts.map(str::as_bytes));
        let mut is_new = false;
        for secret in known.secrets_in(result, &policy.pii) {
            let id = result.id.as_deref().unwrap_or_default();
            let anywhere = key([&self.agent, &secret, "", "any"]);
            let here = key([&self.agent, &secret, &self.session.id, id]);
            if flagged.get(&anywhere).is_none_or(|door| door == self.door) {
                is_new |= flagged.get(&here).is_none();
                [anywhere, here].into_iter().for_each(|key| flagged.insert(key, self.door));
            }
        }
        if is_new {
            let mut verdict = Verdict::new(policy.mode);
            verdict.add(RuleId::Secret, Action::Flag, SECRET_IN_RESULT);
            let subject = Subject::ToolResult(result);
            self.guard.recorder.decision(self.caller(), subject, &verdict, &Outcome::Unknown);
        }
    }

    fn placeholders(&self) -> Vec<String> {
        self.guard.placeholders.held_by(&self.config, &self.agent)
    }
}

const SECRET_IN_RESULT: &str = "A tool's result holds a secret, which the model's provider gets to see, so consider replacing it.";
const FLAGGED_SECRETS: usize = 8192;
