//! Puts the calls in one answer to the judge, and records what became of each.

use outwarden_rules::policy::OnBlock;
use outwarden_rules::{Finding, Mode, Outcome, Receipt, RuleId, ToolCall};
use outwarden_wire::model::Format;
use outwarden_wire::model::answer::{Broken, Fate, Gate};

use crate::tool_guard::{self, Judge, Ruling};

pub(super) struct Screen {
    pub(super) format: Format,
    pub(super) gate: Gate,
    judge: Judge,
    on_block: OnBlock,
    /// Judged, but not yet handed to the caller.
    pending: Vec<(ToolCall, Ruling)>,
}

impl Screen {
    pub(super) fn new(
        judge: Judge,
        format: Format,
        content_type: Option<&str>,
        on_block: OnBlock,
    ) -> Self {
        Self { format, gate: Gate::new(format, content_type), judge, on_block, pending: Vec::new() }
    }

    pub(super) fn only_observes(&self) -> bool {
        self.judge.policy().mode == Mode::Observe
    }

    /// Takes in a piece of the answer, or else its end, and adds to `out` what needs no ruling.
    pub(super) fn read(&mut self, piece: Option<&[u8]>, out: &mut Vec<u8>) -> Result<(), Broken> {
        match piece {
            Some(piece) => self.gate.push(piece, out),
            None => self.gate.end(out),
        }
    }

    /// Judges every call that is complete, and adds to `out` what may then go on.
    pub(super) async fn rule(&mut self, out: &mut Vec<u8>) -> Result<(), Broken> {
        while let Some(calls) = self.gate.calls() {
            let mut fates = Vec::new();
            for call in calls {
                let ruling = self.judge.call(call).await;
                fates.push(
                    match (ruling.verdict.refusal().map(tool_guard::sentence), self.on_block) {
                        (None, _) => Fate::Allow,
                        (Some(why), OnBlock::Remove) => Fate::Remove(why),
                        // A stub would have a halted agent go on trying.
                        (Some(why), _)
                            if ruling
                                .verdict
                                .block()
                                .is_some_and(|block| block.rule == RuleId::Halt) =>
                        {
                            Fate::Remove(why)
                        }
                        (Some(why), OnBlock::Stub) => Fate::Stub(why),
                    },
                );
                self.pending.push((call.clone(), ruling));
            }
            self.gate.release(&fates, out)?;
        }
        Ok(())
    }

    /// Why the first of the pending calls to be blocked was.
    pub(super) fn refusal(&self) -> Option<&Finding> {
        self.pending.iter().find_map(|(_, ruling)| ruling.verdict.refusal())
    }

    /// Records that the answer could not be read. Gives the reason if it must be withheld.
    pub(super) fn give_up(&self, broken: Broken) -> Option<Finding> {
        let verdict = self.judge.unreadable(match broken {
            Broken::Cut => "The answer ended in the middle of a tool call, so ask again.",
            Broken::TooLarge => "The answer is too large to check, so ask for less at once.",
            Broken::Unreadable => "The answer is in a form that cannot be checked for tool calls.",
        });
        // An answer that is passed on unread would take the blocked calls with it.
        verdict.refusal().or(self.refusal()).cloned()
    }

    /// All that the gate has kept back, as it came.
    pub(super) fn surrender(&mut self) -> Vec<u8> {
        std::mem::replace(&mut self.gate, Gate::new(self.format, None)).surrender()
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

/// However an answer ends early, the calls that it took with it leave a record.
impl Drop for Screen {
    fn drop(&mut self) {
        for (call, ruling) in &self.pending {
            self.judge.record(call, ruling, &Outcome::NotSent);
        }
    }
}
