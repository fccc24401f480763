//! A streamed message whose final text was dropped as a copy of its preview.
//!
//! The preview is edited to that text, so that the chat does not end in a cursor.

use super::handle::ContentKey;
use super::lock::{Lock, LockEntry, State};
use super::{Intent, Plan, Ticket};
use super::{edit, handle};
use crate::ledger::Ledger;
use crate::{Act, Outcome};

/// A preview that still shows its cursor.
pub struct Unfinished {
    id: String,
    /// Its sender was never given the id, and so cannot finish it.
    pub is_abandoned: bool,
}

pub(super) fn reserve_finish(
    intent: &Intent<'_>,
    preview: &Unfinished,
    ledger: &mut Ledger<'_>,
) -> Option<Plan> {
    let posted = handle::get_posted(intent, &preview.id, ledger)?;
    let copy = Lock::find(ledger, posted.content_key.lock, posted.owner)?;
    if posted.content_key.lock != with_cursor_toggled(intent, &posted.content_key).lock
        || copy.is_busy(ledger.now())
    {
        return None;
    }
    handle::set_moving(intent, &preview.id, Some(intent.deadline(ledger)), ledger);
    let (act, targets) = (Act::Edit, vec![preview.id.clone()]);
    Some(Plan {
        act,
        targets,
        thread: posted.content_key.thread,
        ticket: Ticket::Finish,
        ..intent.plan(ledger)
    })
}

pub(super) fn settle_finish(
    intent: &Intent<'_>,
    plan: &Plan,
    outcome: &Outcome,
    ledger: &mut Ledger<'_>,
) {
    if matches!(outcome, Outcome::Delivered(_)) {
        edit::settle(intent, plan, outcome, ledger);
    }
    plan.targets.iter().for_each(|preview| handle::set_moving(intent, preview, None, ledger));
}

/// This text with its cursor taken off, or with one put on.
pub(super) fn with_cursor_toggled(intent: &Intent<'_>, content_key: &ContentKey) -> ContentKey {
    intent.content_key(
        intent.fingerprint.content_with(!intent.fingerprint.has_cursor),
        content_key.thread.clone(),
        content_key.media,
    )
}

/// `None` unless this request could be written as an edit of `preview`.
pub(super) fn unfinished(
    intent: &Intent<'_>,
    preview: &LockEntry,
    ledger: &Ledger<'_>,
) -> Option<Unfinished> {
    let State::Delivered { id: Some(id), answered } = &preview.state else { return None };
    let (posted, id) = (handle::get_posted(intent, id, ledger)?, intent.local_id(id)?);
    let is_whole = posted.other_parts.is_empty() && intent.cut.is_none();
    (is_whole
        && handle::is_author(intent, id, ledger)
        && intent.sender.rewrites.is_some_and(|it| it.as_edit))
    .then(|| Unfinished { id: id.to_owned(), is_abandoned: !answered })
}
