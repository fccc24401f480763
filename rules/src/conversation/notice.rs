//! A runtime's notice shows once in its window.
//!
//! It takes the same lock as any message, but on its gist. So a send that failed does not count,
//! nor does a notice that has been deleted or edited away.

use super::lock::{self, Originals, State};
use super::send::{self, Ticket};
use super::{Disposition, Intent, Step, Txn};
use crate::{Action, Finding, RuleId};

impl Intent<'_> {
    /// Whether `notice`, and not `duplicate`, deals with its repeats.
    pub(super) fn shows_once(&self) -> bool {
        self.is_notice && self.policy.notice.action == Action::Redact
    }

    /// Whether it is news again once a person has asked again. One person who gets no answer should
    /// learn why, but in a group every remark would bring the notice back.
    pub(super) fn follows_questions(&self) -> bool {
        !self.shows_once() || (self.scope.channel.quirks().is_direct)(&self.chat().id)
    }
}

/// The notices that this one repeats. One that may well have arrived counts.
pub(super) fn originals(tx: &Txn, ticket: &Ticket) -> Originals {
    let mut originals = lock::originals(tx, ticket, false);
    originals.retain(|(_, copy)| !matches!(copy.state, State::Inconclusive { .. }));
    originals
}

/// The answer is always quiet, since a runtime would meet an error with one more notice.
pub(super) fn drop_repeat(tx: &mut Txn, originals: Originals, ticket: &Ticket) -> Step {
    match send::stand_in(tx, originals, ticket) {
        Some((id, cleanup)) => Step::decided(Disposition::Answer { id: Some(id) }, vec![repeat()])
            .with(|decision| decision.cleanup = cleanup),
        None => tx.withhold(vec![repeat()]),
    }
}

pub(super) fn repeat() -> Finding {
    let reason = "This chat was just sent such a notice, so the repeat was dropped.";
    Finding::new(RuleId::Notice, Action::Drop, reason)
}
