//! A streamed message whose final text was dropped as a copy of its preview.
//!
//! The preview is edited to that text, so that the chat does not end in a cursor.

use super::handle::ContentKey;
use super::lock::{Lock, LockEntry, State};
use super::{Intent, Plan, Ticket, Txn};
use super::{edit, handle};
use crate::{Act, Outcome};

/// A preview that still shows its cursor.
pub struct Unfinished {
    id: String,
    /// Its sender was never given the id, and so cannot finish it.
    pub is_abandoned: bool,
}

pub(super) fn reserve_finish(tx: &mut Txn, preview: &Unfinished) -> Option<Plan> {
    let posted = handle::get_posted(tx, &preview.id)?;
    let copy = Lock::find(tx.ledger, posted.content_key.lock, posted.owner)?;
    if posted.content_key.lock != toggle_cursor(tx.intent, &posted.content_key).lock
        || copy.is_busy(tx.now())
    {
        return None;
    }
    handle::set_moving(tx, &preview.id, Some(tx.deadline()));
    // A duplicate of the final text waits to learn whether the chat comes to show it.
    edit::set_busy(tx, std::slice::from_ref(&preview.id), Some(tx.deadline()));
    let (act, targets, thread) = (Act::Edit, vec![preview.id.clone()], posted.content_key.thread);
    Some(Plan { act, targets, thread, ticket: Ticket::Finish, ..tx.plan() })
}

pub(super) fn settle_finish(tx: &mut Txn, plan: &Plan, outcome: &Outcome) {
    if matches!(outcome, Outcome::Delivered(_)) {
        edit::settle(tx, plan, outcome);
    }
    edit::set_busy(tx, &plan.targets, None);
    plan.targets.iter().for_each(|preview| handle::set_moving(tx, preview, None));
}

/// The content key of this text with its streaming cursor removed, or with one added.
pub(super) fn toggle_cursor(intent: &Intent<'_>, content_key: &ContentKey) -> ContentKey {
    let content = intent.fingerprint.content_with(!intent.fingerprint.has_cursor);
    intent.content_key(content, content_key.thread.clone(), content_key.media)
}

/// `None` unless this request could be written as an edit of `preview`.
pub(super) fn unfinished(tx: &Txn, preview: &LockEntry) -> Option<Unfinished> {
    let State::Delivered { id: Some(id), answered } = &preview.state else { return None };
    let (posted, id) = (handle::get_posted(tx, id)?, tx.intent.local_id(id)?);
    let is_whole = posted.other_parts.is_empty() && tx.intent.cut.is_none();
    (is_whole && handle::is_author(tx, id) && tx.sender.rewrites.is_some_and(|it| it.as_edit))
        .then(|| Unfinished { id: id.to_owned(), is_abandoned: !answered })
}
