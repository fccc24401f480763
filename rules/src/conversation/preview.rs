//! A streamed message whose final text was dropped as a copy of its preview.
//!
//! The preview is edited to that text, so that the chat does not end in a cursor.

use super::copy::{Copy, Lock, State};
use super::handle::Face;
use super::{Intent, Plan, Ticket};
use crate::ledger::Ledger;
use crate::{Act, Outcome};

/// A preview that still shows its cursor.
pub struct Unfinished {
    id: String,
    /// Its sender was never given the id, and so cannot finish it.
    pub is_abandoned: bool,
}

impl Intent<'_> {
    /// The edit that finishes the preview, unless that has been changed meanwhile.
    pub fn reserve_finish(&self, preview: &Unfinished, ledger: &mut Ledger<'_>) -> Option<Plan> {
        let posted = self.posted(&preview.id, ledger)?;
        let copy = Lock::find(ledger, posted.face.lock, posted.owner)?;
        if posted.face.lock != self.twin(&posted.face).lock || copy.is_busy(ledger.now()) {
            return None;
        }
        self.set_moving(&preview.id, Some(self.deadline(ledger)), ledger);
        let (act, targets) = (Act::Edit, vec![preview.id.clone()]);
        Some(Plan {
            act,
            targets,
            thread: posted.face.thread,
            ticket: Ticket::Finish,
            ..self.plan(ledger)
        })
    }

    pub(super) fn settle_finish(&self, plan: &Plan, outcome: &Outcome, ledger: &mut Ledger<'_>) {
        if matches!(outcome, Outcome::Delivered(_)) {
            self.settle_edit(plan, outcome, ledger);
        }
        plan.targets.iter().for_each(|preview| self.set_moving(preview, None, ledger));
    }

    /// This text with its cursor taken off, or with one put on.
    pub(super) fn twin(&self, face: &Face) -> Face {
        self.face(self.print.content_with(!self.print.has_cursor), face.thread.clone(), face.media)
    }

    /// `None` unless this request could be written as an edit of `preview`.
    pub(super) fn unfinished(&self, preview: &Copy, ledger: &Ledger<'_>) -> Option<Unfinished> {
        let State::Delivered { id: Some(id), answered } = &preview.state else { return None };
        let (posted, id) = (self.posted(id, ledger)?, self.local_id(id)?);
        let is_whole = posted.other_parts.is_empty() && self.cut.is_none();
        (is_whole && self.is_author(id, ledger) && self.sender.can_edit(id))
            .then(|| Unfinished { id: id.to_owned(), is_abandoned: !answered })
    }
}
