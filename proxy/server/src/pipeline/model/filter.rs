//! Has each call in one response judged, and records what became of it.

use std::mem;
use std::sync::Arc;

use bytes::Bytes;
use outwarden_rules::policy::OnBlock;
use outwarden_rules::{Finding, Mode, Outcome, Receipt, RuleId, ToolCall};
use outwarden_wire::model::Format;
use outwarden_wire::model::answer::{CallAction, Gate, GateError};

use crate::failure::Failure;
use crate::shares::{Account, Resource, SharePermit};
use crate::tool_guard::{self, Judge, Ruling};

pub(super) struct CallFilter {
    pub(super) format: Format,
    pub(super) gate: Gate,
    /// What the gate holds, counted against the agent's share.
    pub(super) memory: SharePermit,
    judge: Judge,
    on_block: OnBlock,
    /// Judged, but not yet handed to the caller.
    pending: Vec<(ToolCall, Ruling)>,
}

/// Why the rest of a response cannot be checked.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unchecked {
    #[error(transparent)]
    Gate(#[from] GateError),
    #[error(transparent)]
    PastShare(#[from] Failure),
}

impl CallFilter {
    pub(super) fn new(
        judge: Judge,
        account: &Arc<Account>,
        format: Format,
        content_type: Option<&str>,
        on_block: OnBlock,
    ) -> Self {
        let (gate, memory) = (Gate::new(format, content_type), account.empty(Resource::Memory));
        Self { format, gate, memory, judge, on_block, pending: Vec::new() }
    }

    pub(super) fn only_observes(&self) -> bool {
        self.judge.policy().mode == Mode::Observe
    }

    /// Reads the next piece, or with `None` the end, and adds to `out` what needs no ruling.
    pub(super) fn read(
        &mut self,
        piece: Option<&[u8]>,
        out: &mut Vec<u8>,
    ) -> Result<(), Unchecked> {
        match piece {
            Some(piece) => self.gate.push(piece, out)?,
            None => self.gate.end(out)?,
        }
        Ok(self.memory.resize(self.gate.size() as u64)?)
    }

    /// Judges every call that is complete, and adds to `out` what may then go on.
    pub(super) async fn rule(&mut self, out: &mut Vec<u8>) -> Result<(), GateError> {
        while let Some(calls) = self.gate.calls() {
            let mut actions = Vec::new();
            for call in calls {
                let ruling = self.judge.call(call).await;
                // A stub would have a halted agent go on trying.
                let is_halt = ruling.verdict.block().is_some_and(|it| it.rule == RuleId::Halt);
                actions.push(match ruling.verdict.refusal().map(tool_guard::sentence) {
                    None => CallAction::Allow,
                    Some(why) if is_halt || self.on_block == OnBlock::Remove => {
                        CallAction::Remove(why)
                    }
                    Some(why) => CallAction::Stub(why),
                });
                self.pending.push((call.clone(), ruling));
            }
            self.gate.release(&actions, out)?;
        }
        Ok(())
    }

    /// What the gate has released stays counted until the caller has read it.
    pub(super) fn released(&mut self, bytes: Vec<u8>) -> Bytes {
        if bytes.is_empty() {
            return Bytes::new();
        }
        let empty = self.memory.account.empty(Resource::Memory);
        mem::replace(&mut self.memory, empty).attach(bytes)
    }

    /// The reason for the first pending call that was blocked.
    pub(super) fn refusal(&self) -> Option<&Finding> {
        self.pending.iter().find_map(|(_, ruling)| ruling.verdict.refusal())
    }

    /// Records that the response could not be read. Gives the reason if it must be withheld.
    pub(super) fn give_up(&self, error: GateError) -> Option<Finding> {
        let verdict = self.judge.unreadable(match error {
            GateError::Cut => "The answer ended in the middle of a tool call, so ask again.",
            GateError::TooLarge => "The answer is too large to check, so ask for less at once.",
            GateError::Unreadable => {
                "The answer is in a form that cannot be checked for tool calls."
            }
        });
        // Passing it on unread would also pass the calls that were blocked.
        verdict.refusal().or(self.refusal()).cloned()
    }

    /// All that the gate has kept back, as it came.
    pub(super) fn take_unsent(&mut self) -> Bytes {
        let held = mem::replace(&mut self.gate, Gate::new(self.format, None)).into_unsent();
        self.released(held)
    }

    /// Records why the rest goes unchecked, and frees what is held.
    pub(super) fn abandon(&mut self, why: Unchecked) {
        match why {
            Unchecked::Gate(error) => drop(self.give_up(error)),
            Unchecked::PastShare(failure) => self.judge.failure(&failure),
        }
        self.gate = Gate::new(self.format, None);
        let _ = self.memory.resize(0);
    }

    /// Records the pending calls, now that the caller has been given those that were allowed.
    pub(super) fn delivered(&mut self) {
        for (call, ruling) in self.pending.drain(..) {
            let outcome = match ruling.verdict.refusal() {
                Some(_) => Outcome::NotSent,
                None => Outcome::Delivered(Receipt::default()),
            };
            self.judge.record(&call, &ruling, &outcome);
        }
    }
}

/// If the response ends early, its pending calls are recorded as not sent.
impl Drop for CallFilter {
    fn drop(&mut self) {
        for (call, ruling) in &self.pending {
            self.judge.record(call, ruling, &Outcome::NotSent);
        }
    }
}
