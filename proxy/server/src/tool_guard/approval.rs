//! Asks the operator about a call, once, however many doors it passes.

use std::time::Duration;

use outwarden_rules::detect::Likeness;
use outwarden_rules::{Action, Door, Outcome, ToolCall, Verdict};
use tokio::time::timeout;

use super::{Judge, Ruling};
use crate::approvals::{APPROVED, DENIED, Subject, UNANSWERED};

impl Judge {
    /// Replaces the verdict's `ask` with an approval or a refusal.
    pub(super) async fn ask(
        &self,
        call: &ToolCall,
        ruling: &mut Ruling,
        patience: Option<Duration>,
    ) {
        let (detectors, agent) = (&self.guard.detectors, &*self.agent);
        let likeness = Likeness::of(call, &self.policy().tool(call));
        match detectors.take_answer(agent, &likeness, Some(self.door)) {
            Some(true) => ruling.verdict.answer(Action::Approve, APPROVED),
            Some(false) => ruling.verdict.answer(Action::Block, DENIED),
            None => {
                // Records the call if its caller disconnects during the wait.
                let asked = Ruling { verdict: ruling.verdict.clone(), is_repeat: false, ..*ruling };
                let held = scopeguard::guard(asked, |it| self.record(call, &it, &Outcome::NotSent));
                self.await_answer(call, &mut ruling.verdict, patience).await;
                scopeguard::ScopeGuard::into_inner(held);
                ruling.is_repeat = false;

                let refusal = ruling.verdict.block();
                if let Some(counted) = ruling.call
                    && refusal.is_none_or(|finding| finding.reason == DENIED)
                {
                    let (origin, is_approved) = (self.origin(), refusal.is_none());
                    detectors
                        .update(agent, |it| it.note_answer(counted, likeness, origin, is_approved));
                }
            }
        }
        if let (Some(counted), None) = (ruling.call, ruling.verdict.block()) {
            detectors.update(agent, |sessions| sessions.approve(counted));
        }
    }

    async fn await_answer(
        &self,
        call: &ToolCall,
        verdict: &mut Verdict,
        patience: Option<Duration>,
    ) {
        let (approvals, wait) = (&self.guard.approvals, self.policy().ask_timeout);
        let answer = approvals.await_approval(&self.agent, wait, verdict, || self.question(call));
        match timeout(patience.unwrap_or(Duration::MAX), answer).await {
            Ok(Some(approval)) => approvals.spend(&approval, verdict),
            Ok(None) => {}
            Err(_) => verdict.answer(Action::Block, UNANSWERED),
        }
    }

    fn question(&self, call: &ToolCall) -> Subject {
        let tool = self.policy().tool(call);
        let mut input = tool.input.into_owned();
        input.sort_all_objects();
        let server = (self.door == Door::Mcp).then(|| format!(" on {}", self.upstream));
        let folder = call.cwd.as_ref().map(|cwd| format!(" in {cwd}"));
        let place: String = server.into_iter().chain(folder).collect();
        let parts = [&*self.agent, &call.name, &tool.name, &input.to_string(), &place];
        Subject {
            payload: self.guard.keyer.key(parts.map(str::as_bytes)),
            kind: "tool_call",
            is_retry: false,
            target: self.config.label(&self.agent, &call.name, &[])
                + &self.config.masked(&place, self.policy()),
            content: self.config.masked_json(input, self.policy()),
        }
    }
}
