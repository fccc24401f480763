//! A streamed message whose final text was dropped as a copy of its preview.
//!
//! The preview is edited to that text, so that the chat does not end in a cursor. A message whose
//! end went out crossed out is finished in the same way.

use super::handle::{ContentKey, Posted};
use super::lock::{Lock, LockEntry, State};
use super::{Intent, Plan, Ticket, Txn};
use super::{edit, handle};
use crate::{Act, Outcome};

/// A message that does not show its final text yet.
pub struct Unfinished {
    id: String,
    /// Its sender was never given the id, and so cannot finish it.
    pub is_abandoned: bool,
    /// It is this request's own message, and not another's that differs by a cursor.
    is_own: bool,
}

impl Unfinished {
    /// The message that this request wrote, with its end crossed out.
    pub fn crossed_out(id: &str) -> Self {
        Self { id: id.to_owned(), is_abandoned: true, is_own: true }
    }
}

pub(super) fn reserve_finish(tx: &mut Txn, preview: &Unfinished) -> Option<Plan> {
    let posted = handle::get_posted(tx, &preview.id);
    let copy = posted.as_ref().and_then(|it| Lock::find(tx.ledger, it.content_key.lock, it.owner));
    let is_unchanged = match &posted {
        Some(posted) if preview.is_own => posted.content.is_none_or(|shown| {
            let own = tx.fingerprint.content();
            (shown.words, shown.formatting) == (own.words, own.formatting)
        }),
        Some(Posted { content_key, .. }) => {
            copy.is_some() && content_key.lock == toggle_cursor(tx.intent, content_key).lock
        }
        None => preview.is_own,
    };
    if !is_unchanged || copy.is_some_and(|copy| copy.is_busy(tx.now())) {
        return None;
    }
    handle::set_moving(tx, &preview.id, Some(tx.deadline()));
    // A duplicate of the final text waits to learn whether the chat comes to show it.
    edit::set_busy(tx, std::slice::from_ref(&preview.id), Some(tx.deadline()));
    let plan = tx.plan();
    let thread = posted.map_or_else(|| plan.thread.clone(), |posted| posted.content_key.thread);
    let (act, targets) = (Act::Edit, vec![preview.id.clone()]);
    Some(Plan { act, targets, thread, ticket: Ticket::Finish, ..plan })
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
        .then(|| Unfinished { id: id.to_owned(), is_abandoned: !answered, is_own: false })
}
