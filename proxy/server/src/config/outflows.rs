//! Judges what a tool call carries out, by the rules of the chat that it goes to.

use outwarden_rules::checks::{KnownValues, Outflow};
use outwarden_rules::{Action, Finding, Mode, Policy};

use super::Config;

impl Config {
    /// One for each chat that has rules of its own, and never none.
    pub(crate) fn outflow_policies(&self, agent: &str, outflow: &Outflow<'_>) -> Vec<&Policy> {
        let Some(channel) = outflow.channel else { return vec![self.policy(agent)] };
        let mut policies: Vec<&Policy> = Vec::new();
        for chat in &outflow.chats {
            let policy = self.chat_policy(agent, channel, Some(chat));
            if !policies.iter().any(|known| std::ptr::eq(*known, policy)) {
                policies.push(policy);
            }
        }
        policies
    }

    pub(crate) fn judge_outflow(
        &self,
        agent: &str,
        outflow: &Outflow<'_>,
        placeholders: &[String],
        is_judged_again: bool,
    ) -> Vec<Finding> {
        let known = KnownValues { secrets: &self.secrets, placeholders };
        let judge = |policy: &Policy| {
            let findings = outflow.judge(policy, known, is_judged_again).findings;
            findings.into_iter().map(|it| self.as_observed(agent, policy, it)).collect::<Vec<_>>()
        };
        self.outflow_policies(agent, outflow).into_iter().flat_map(judge).collect()
    }

    /// A call's verdict has its agent's mode, so a chat that is only observed can only flag.
    pub(crate) fn as_observed(&self, agent: &str, chat: &Policy, finding: Finding) -> Finding {
        match (self.policy(agent).mode, chat.mode) {
            (Mode::Enforce, Mode::Observe) => {
                Finding { action: finding.action.min(Action::Flag), ..finding }
            }
            _ => finding,
        }
    }
}
