//! Deletes. A message goes when its last holder deletes it, and then with all of its parts.

use super::handle::{Cleanup, Handle};
use super::{Intent, Plan, Step, Ticket};
use crate::Outcome;
use crate::ledger::Ledger;

impl Intent<'_> {
    pub(super) fn reserve_delete(&self, ledger: &mut Ledger<'_>, may_wait: bool) -> Step {
        let ids = &self.message.targets;
        if may_wait && ids.iter().any(|id| self.is_moving(id, ledger)) {
            return Step::Wait;
        }

        let (mut targets, mut cleanup) = (Vec::new(), Cleanup::default());
        for id in ids {
            match self.handle(id, ledger) {
                Some(handle) if handle.deleted => {}
                Some(handle) => targets.extend(self.let_go(id, handle, &mut cleanup, ledger)),
                None => targets.push(id.clone()),
            }
        }
        let step = if targets.is_empty() && !ids.is_empty() {
            let reason = match cleanup.orphans.is_empty() {
                true => "The only copy still stands for another send, so it was kept.",
                false => "It stood for another bot's message, which is deleted in its place.",
            };
            Step::absorb(ids.first(), reason)
        } else {
            self.set_busy(&targets, Some(self.deadline(ledger)), ledger);
            let targets = targets.iter().flat_map(|id| self.all_parts(id, ledger)).collect();
            Step::go(Plan { targets, ticket: Ticket::Delete, ..self.plan(ledger) }, Vec::new())
        };
        step.with(|decision| decision.cleanup = cleanup)
    }

    /// Notes that one of a plan's targets is gone, so that a retry deletes just the rest.
    pub fn note_deleted(&self, plan: &Plan, index: usize, ledger: &mut Ledger<'_>) {
        let gone = &plan.targets[index];
        let mut rest = plan.targets[index..].iter();
        let Some((id, mut posted)) = rest.find_map(|id| Some((id, self.posted(id, ledger)?)))
        else {
            return;
        };
        if id == gone {
            self.erase(id, ledger);
        } else if posted.other_parts.contains(gone) {
            posted.other_parts.retain(|part| part != gone);
            self.forget(posted.owner, &posted.face, ledger);
            self.put_posted(id, &posted, ledger);
        }
    }

    pub(super) fn settle_delete(&self, plan: &Plan, outcome: &Outcome, ledger: &mut Ledger<'_>) {
        match outcome {
            Outcome::Rejected | Outcome::NotSent => self.set_busy(&plan.targets, None, ledger),
            // It may be gone, so it holds no lock. It may not be, so its parts are remembered.
            Outcome::Unknown | Outcome::Inconclusive => {
                for message in &plan.targets {
                    if let Some(posted) = self.posted(message, ledger) {
                        self.forget(posted.owner, &posted.face, ledger);
                    }
                }
            }
            Outcome::Delivered(_) => {
                plan.targets.iter().for_each(|message| self.erase(message, ledger));
                for id in &self.message.targets {
                    if let Some(handle) = self.handle(id, ledger) {
                        self.put_handle(id, &Handle { deleted: true, ..handle }, ledger);
                    }
                }
            }
        }
    }

    /// Gives up what `id` holds, and returns the messages that its caller is now to delete.
    fn let_go(
        &self,
        id: &str,
        handle: Handle,
        cleanup: &mut Cleanup,
        ledger: &mut Ledger<'_>,
    ) -> Vec<String> {
        let mut messages = Vec::new();
        for message in &handle.messages {
            if self.leave(message, cleanup, ledger) {
                continue;
            }
            match message == id || self.is_author(message, ledger) {
                true => messages.push(message.clone()),
                false => self.orphan(message, cleanup, ledger),
            }
        }
        // If the channel refuses, the caller's next try must find just these.
        if messages != handle.messages || messages.is_empty() {
            let (messages, deleted) = (messages.clone(), messages.is_empty());
            self.put_handle(id, &Handle { messages, deleted, ..handle }, ledger);
        }
        messages
    }
}
