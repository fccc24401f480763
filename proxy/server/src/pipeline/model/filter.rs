//! Has each call in one response judged, and records what became of it.

use std::mem;
use std::pin::pin;

use bytes::Bytes;
use outwarden_rules::policy::OnBlock;
use outwarden_rules::{Finding, Mode, Outcome, Receipt, RuleId, ToolCall};
use outwarden_wire::model::Format;
use outwarden_wire::model::answer::{CallAction, Client, Gate, GateError};
use outwarden_wire::model::request::CallContext;
use tokio::time::timeout;

use super::stored::StoredHistory;
use crate::failure::Failure;
use crate::limits;
use crate::shares::{Resource, SharePermit};
use crate::tool_guard::{self, Judge, Ruling};

pub(super) struct CallFilter {
    pub(super) gate: Gate,
    /// What the gate holds, counted against the agent's share.
    pub(super) memory: SharePermit,
    pub(super) terms: Terms,
    /// Judged, but not yet handed to the caller.
    pending: Vec<(ToolCall, Ruling)>,
}

/// What the request settled about its response.
pub(super) struct Terms {
    pub(super) format: Format,
    pub(super) client: Client,
    pub(super) judge: Judge,
    pub(super) on_block: OnBlock,
    pub(super) reads_calls_in_text: bool,
    pub(super) context: CallContext,
    pub(super) context_memory: SharePermit,
    /// Present where the provider keeps the response.
    pub(super) stored: Option<StoredHistory>,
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
    pub(super) fn new(terms: Terms, content_type: &str) -> Self {
        let mut gate = Gate::new(terms.format, Some(content_type));
        if terms.reads_calls_in_text {
            gate.read_calls_in_text();
        }
        let memory = terms.context_memory.account.empty(Resource::Memory);
        Self { gate, memory, terms, pending: Vec::new() }
    }

    /// A halt holds in observe mode too.
    pub(super) fn only_observes(&self) -> bool {
        self.terms.judge.policy().mode == Mode::Observe && !self.terms.judge.is_halted()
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

    /// Judges the calls that are complete, and adds to `out` what may then go on. While that takes
    /// long, it calls `keep_alive` now and then.
    pub(super) async fn rule(
        &mut self,
        out: &mut Vec<u8>,
        mut keep_alive: impl FnMut(&mut Gate),
    ) -> Result<(), GateError> {
        let Self { gate, terms, pending, .. } = self;
        let calls = gate.calls().unwrap_or_default().to_vec();
        let mut deciding = pin!(terms.decide(calls, pending));
        let actions = loop {
            match timeout(limits::KEEP_ALIVE, &mut deciding).await {
                Ok(actions) => break actions,
                Err(_) => keep_alive(gate),
            }
        };
        if let Some(stored) = &terms.stored
            && actions.iter().any(|action| *action != CallAction::Allow)
        {
            stored.owe(gate.response_id(), &gate.owed(&actions)).await;
        }
        gate.release(&actions, out)
    }

    pub(super) async fn rule_on_all(&mut self, out: &mut Vec<u8>) -> Result<(), GateError> {
        while self.gate.calls().is_some() {
            self.rule(out, |_| ()).await?;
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
        let verdict = self.terms.judge.unreadable(match error {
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
        let held = mem::replace(&mut self.gate, Gate::new(self.terms.format, None)).into_unsent();
        self.released(held)
    }

    /// Records why the rest goes unchecked, and frees what is held.
    pub(super) fn abandon(&mut self, why: Unchecked) {
        match why {
            Unchecked::Gate(error) => drop(self.give_up(error)),
            Unchecked::PastShare(failure) => self.terms.judge.failure(&failure),
        }
        self.gate = Gate::new(self.terms.format, None);
        let _ = self.memory.resize(0);
    }

    /// Records the pending calls, now that the caller has been given those that were allowed.
    pub(super) fn delivered(&mut self) {
        for (call, ruling) in self.pending.drain(..) {
            let outcome = match ruling.verdict.refusal() {
                Some(_) => Outcome::NotSent,
                None => Outcome::Delivered(Receipt::default()),
            };
            self.terms.judge.record(&call, &ruling, &outcome);
        }
    }
}

impl Terms {
    async fn decide(
        &self,
        mut calls: Vec<ToolCall>,
        pending: &mut Vec<(ToolCall, Ruling)>,
    ) -> Vec<CallAction> {
        self.context.complete(&mut calls);
        let earlier = pending.len();
        for call in calls {
            let ruling = self.judge.call(&call).await;
            pending.push((call, ruling));
        }
        let actions = pending[earlier..].iter_mut().map(|(_, ruling)| {
            // A halt may have come while a later call waited.
            self.judge.recheck(ruling);
            // A stub would have a halted agent go on trying.
            let is_halt = ruling.verdict.block().is_some_and(|it| it.rule == RuleId::Halt);
            match ruling.verdict.refusal().map(tool_guard::sentence) {
                None => CallAction::Allow,
                Some(why) if is_halt || self.on_block == OnBlock::Remove => CallAction::Remove(why),
                Some(why) => CallAction::Stub(why),
            }
        });
        actions.collect()
    }
}

/// If the response ends early, its pending calls are recorded as not sent.
impl Drop for CallFilter {
    fn drop(&mut self) {
        for (call, ruling) in &self.pending {
            self.terms.judge.record(call, ruling, &Outcome::NotSent);
        }
    }
}
