//! Edits. An edit is never a duplicate, but it moves the message's lock to its new content.

use super::fingerprint::{Content, Details};
use super::handle::{ContentKey, Handle, Posted};
use super::lock::{Lock, LockEntry, State};
use super::scope::Digest;
use super::turn::Turn;
use super::{Intent, Plan, Step, Ticket, Txn, send};
use super::{handle, lock, notice, preview};
use crate::{Act, Action, Outcome, Receipt, Time};

pub(super) fn reserve(tx: &mut Txn, may_wait: bool) -> Step {
    let plan = tx.plan();
    let known = tx.message.targets.first().and_then(|id| Some((id, handle::get(tx, id)?)));
    let Some((id, handle)) = known else {
        return Step::go(Plan { ticket: Ticket::Edit, ..plan }, Vec::new());
    };
    if may_wait && [id].into_iter().chain(&handle.messages).any(|id| handle::is_moving(tx, id)) {
        return Step::Wait;
    }
    if handle.deleted {
        return Step::refuse("That message was deleted, so send a new one instead.");
    }

    let posted = handle.messages.first().and_then(|first| handle::get_posted(tx, first));
    let is_own_id = handle.messages == std::slice::from_ref(id);
    let may_edit =
        is_own_id || handle.messages.first().is_some_and(|first| handle::is_author(tx, first));
    let is_single = handle.messages.len() == 1;
    let is_sole_holder = is_single && posted.as_ref().is_none_or(|posted| posted.holders == 1);
    let keeps_text = !changes_text(tx.intent, posted.as_ref());

    let before =
        posted.as_ref().filter(|_| is_single).map_or(&handle.content_key, |it| &it.content_key);
    let after = match &posted {
        Some(posted) if keeps_text => {
            after_edit(tx.intent, posted).map(|(content_key, _)| content_key)
        }
        _ => Some(key_over(tx.intent, before)),
    };
    let same = after.as_ref().is_some_and(|after| match keeps_text {
        true => posted.as_ref().is_some_and(|posted| after.lock == posted.content_key.lock),
        false => after.lock == before.lock,
    });
    // The same text as before, but for a streaming cursor.
    let is_twin = !keeps_text
        && after.is_some_and(|it| preview::toggle_cursor(tx.intent, &it).lock == before.lock);
    let finishes = is_twin && is_single && !tx.fingerprint.has_cursor;

    // A preview that would turn into a second neutral line is deleted, and its id stands for the first.
    let is_neutral = tx.intent.is_neutral && tx.intent.shows_once();
    if is_neutral && tx.policy.withholds(Action::Drop) && !keeps_text {
        if same {
            return tx.withhold(vec![notice::repeat()]);
        }
        let mut ticket =
            send::Ticket::new(tx, key_over(tx.intent, before), handle.reply_to.clone());
        ticket.for_handle = Some(id.clone());
        let mut repeated = notice::originals(tx, &ticket);
        repeated.retain(|(_, copy)| copy.state.unconfirmed().is_none());
        if !repeated.is_empty() {
            return notice::drop_repeat(tx, repeated, &ticket);
        }
    }

    // Edit the real message if no other holder loses its text by that.
    if may_edit && (is_sole_holder || finishes || same && (keeps_text || is_own_id)) {
        if !same {
            set_busy(tx, &plan.targets, Some(tx.deadline()));
        }
        Step::go(Plan { ticket: Ticket::Edit, ..plan }, Vec::new())
    } else if !keeps_text && (same || is_twin && tx.fingerprint.has_cursor) {
        Step::drop_quietly(Some(id), "The chat already shows this, so the edit was dropped.")
    } else if tx.sender.rewrites.is_none() {
        Step::NeedsRewrites
    } else if tx.message.act == Act::Edit && tx.sender.rewrites.is_some_and(|it| it.as_send) {
        if !posted.as_ref().is_none_or(|posted| replaces_all(tx.intent, posted)) {
            return Step::refuse(MERGED);
        }
        let content_key = key_over(tx.intent, &handle.content_key);
        let (thread, reply_to) = (content_key.thread.clone(), handle.reply_to);
        let mut ticket = send::Ticket::new(tx, content_key, reply_to.clone());
        ticket.for_handle = Some(id.clone());
        send::post(tx, Plan { act: Act::Send, reply_to, thread, ..plan }, ticket, may_wait)
    } else if may_edit && (keeps_text || tx.message.act == Act::Append) {
        // Buttons cannot be posted without their text, so the holders share them.
        Step::go(Plan { ticket: Ticket::Edit, ..plan }, Vec::new())
    } else if keeps_text && (handle.messages.is_empty() || !tx.message.replaces.details) {
        Step::drop_quietly(Some(id), "Its message was dropped, and so was this edit.")
    } else {
        Step::refuse(MERGED)
    }
}

/// Returns the other parts of a split message, if the edit has replaced its text.
pub(super) fn settle(tx: &mut Txn, plan: &Plan, outcome: &Outcome) -> Vec<String> {
    let Some(real) = plan.targets.first() else { return Vec::new() };
    let Some(mut posted) = handle::get_posted(tx, real) else {
        if let Outcome::Delivered(receipt) = outcome {
            adopt(tx, real, receipt);
        }
        return Vec::new();
    };
    let (replaces_text, edited) =
        (changes_text(tx.intent, Some(&posted)), after_edit(tx.intent, &posted));
    let same =
        edited.as_ref().is_some_and(|(content_key, _)| content_key.lock == posted.content_key.lock);
    let (Outcome::Delivered(_), Some((content_key, content))) = (outcome, edited) else {
        match outcome {
            // Its content is now unknown, so release its lock.
            Outcome::Delivered(_) | Outcome::Unknown | Outcome::Inconclusive if !same => {
                lock::forget(tx, posted.owner, &posted.content_key)
            }
            _ => set_busy(tx, &plan.targets, None),
        }
        return Vec::new();
    };
    if same && !replaces_text {
        return Vec::new();
    }

    let before = Lock::find(tx.ledger, posted.content_key.lock, posted.owner);
    let reply_to = before.as_ref().map_or(Digest::NONE, |copy| copy.reply_to);
    let copy = before.filter(|_| same || plan.act != tx.message.act);
    let copy = copy.unwrap_or_else(|| edited_copy(tx, posted.owner, real, &content_key));
    let mut replaced = Vec::new();
    if replaces_text {
        Lock::take(tx.ledger, posted.content_key.lock, posted.owner);
        lock::remember(tx, posted.owner, &content_key);
        (replaced, posted.part) = (std::mem::take(&mut posted.other_parts), None);
    } else {
        lock::forget(tx, posted.owner, &posted.content_key);
    }
    lock::hold(tx, content_key.lock, LockEntry { busy_until: None, reply_to, ..copy });
    if let Some(id) = tx.message.targets.first()
        && let Some(handle) = tx.ledger.get::<Handle>(tx.scope.of_message(id))
    {
        handle::put(tx, id, &Handle { content_key: content_key.clone(), ..handle });
    }
    handle::put_posted(tx, real, &Posted { content_key, content, ..posted });
    replaced
}

/// Marks messages as being edited or deleted. A copy of one waits for the outcome.
pub(super) fn set_busy(tx: &mut Txn, messages: &[String], until: Option<Time>) {
    for message in messages {
        if let Some(posted) = handle::get_posted(tx, message) {
            Lock::update(tx.ledger, posted.content_key.lock, posted.owner, |copy| {
                copy.busy_until = until
            });
        }
    }
}

/// Locks the content of a deferred response, which Discord delivers as an edit of `@original`.
fn adopt(tx: &mut Txn, id: &str, receipt: &Receipt) {
    if receipt.message_name.as_deref() == Some(id) && tx.message.replaces.text {
        let (owner, thread) = (tx.sender.id, tx.message.thread.clone());
        let content_key = tx.intent.own_key(thread);
        lock::hold(tx, content_key.lock, edited_copy(tx, owner, id, &content_key));
        lock::remember(tx, owner, &content_key);
        handle::put_new(tx, receipt, &content_key, Vec::new());
    }
}

fn edited_copy(tx: &Txn, owner: u64, id: &str, content_key: &ContentKey) -> LockEntry {
    LockEntry {
        owner,
        agent: tx.intent.agent,
        reply_to: Digest::NONE,
        turn: Turn::current(tx.scope, content_key.thread.as_deref(), tx.ledger).id,
        at: tx.now(),
        busy_until: None,
        state: State::Delivered { id: Some(tx.scope.qualified(id)), answered: true },
    }
}

/// The receipt of a split message shows only one part. An edit to that text changes nothing.
fn changes_text(intent: &Intent<'_>, posted: Option<&Posted>) -> bool {
    intent.message.replaces.text
        && posted.is_none_or(|posted| posted.part != Some(intent.fingerprint.words_digest))
}

/// Whether the edit has the message's whole content, and so can be sent as a new message.
fn replaces_all(intent: &Intent<'_>, posted: &Posted) -> bool {
    let (replaces, no_words) = (intent.message.replaces, Digest::of_text(intent.scope.keyer, ""));
    !posted.has_attachments
        && posted.content.is_none_or(|old| {
            (replaces.text || old.words == no_words)
                && (replaces.details || old.details.texts == Digest::NONE)
        })
}

/// What the message will say after this edit. `None` if too little is known of it.
fn after_edit(intent: &Intent<'_>, posted: &Posted) -> Option<(ContentKey, Option<Content>)> {
    let (replaces, new) = (intent.message.replaces, intent.fingerprint.content());
    let media = media_over(intent, &posted.content_key);
    let content = if changes_text(intent, Some(posted)) {
        let kept = posted.content.filter(|_| !replaces.details);
        Content { details: kept.map_or(new.details, |old| old.details), ..new }
    } else {
        // Adding buttons or media to a message that had none keeps its lock.
        let had_none = posted.content.is_some_and(|old| old.details == Details::default());
        let keeps_media = [Digest::NONE, media].contains(&posted.content_key.media);
        if keeps_media && (had_none || !replaces.details) {
            return Some((posted.content_key.clone(), posted.content));
        }
        Content { details: new.details, ..posted.content? }
    };
    Some((intent.content_key(content, posted.content_key.thread.clone(), media), Some(content)))
}

/// The content key of the message `old` once this edit has replaced its text.
fn key_over(intent: &Intent<'_>, old: &ContentKey) -> ContentKey {
    intent.content_key(intent.fingerprint.content(), old.thread.clone(), media_over(intent, old))
}

fn media_over(intent: &Intent<'_>, old: &ContentKey) -> Digest {
    let is_kept = !intent.message.replaces.media && intent.fingerprint.media == Digest::NONE;
    if is_kept { old.media } else { intent.fingerprint.media }
}

const MERGED: &str = "That message was merged with a copy, so send a new one instead.";
