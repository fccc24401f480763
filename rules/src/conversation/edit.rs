//! Edits. They take no lock, but a message's lock follows what it says.

use super::fingerprint::{Content, Details};
use super::handle::{ContentKey, Handle, Posted};
use super::lock::{Lock, LockEntry, State};
use super::scope::Digest;
use super::turn::Turn;
use super::{Intent, Plan, Step, Ticket, send};
use super::{handle, lock, preview};
use crate::ledger::Ledger;
use crate::{Act, Outcome, Receipt, Time};

pub(super) fn reserve(intent: &Intent<'_>, ledger: &mut Ledger<'_>, may_wait: bool) -> Step {
    let plan = intent.plan(ledger);
    let known =
        intent.message.targets.first().and_then(|id| Some((id, handle::get(intent, id, ledger)?)));
    let Some((id, handle)) = known else {
        return Step::go(Plan { ticket: Ticket::Edit, ..plan }, Vec::new());
    };
    if may_wait
        && [id].into_iter().chain(&handle.messages).any(|id| handle::is_moving(intent, id, ledger))
    {
        return Step::Wait;
    }
    if handle.deleted {
        return Step::refuse("That message was deleted, so send a new one instead.");
    }

    let posted =
        handle.messages.first().and_then(|first| handle::get_posted(intent, first, ledger));
    let is_own_id = handle.messages == std::slice::from_ref(id);
    let may_edit = is_own_id
        || handle.messages.first().is_some_and(|first| handle::is_author(intent, first, ledger));
    let is_single = handle.messages.len() == 1;
    let is_sole_holder = is_single && posted.as_ref().is_none_or(|posted| posted.holders == 1);
    let keeps_text = !changes_text(intent, posted.as_ref());

    let before =
        posted.as_ref().filter(|_| is_single).map_or(&handle.content_key, |it| &it.content_key);
    let after = match &posted {
        Some(posted) if keeps_text => {
            after_edit(intent, posted).map(|(content_key, _)| content_key)
        }
        _ => Some(key_over(intent, before)),
    };
    let same = after.as_ref().is_some_and(|after| match keeps_text {
        true => posted.as_ref().is_some_and(|posted| after.lock == posted.content_key.lock),
        false => after.lock == before.lock,
    });
    let twin = after
        .as_ref()
        .filter(|_| !keeps_text)
        .map(|after| preview::with_cursor_toggled(intent, after).lock);
    let is_twin = twin == Some(before.lock);
    let finishes = is_twin && is_single && !intent.fingerprint.has_cursor;

    // In place, if that takes nothing from another holder.
    if may_edit && (is_sole_holder || finishes || same && (keeps_text || is_own_id)) {
        if !same {
            set_busy(intent, &plan.targets, Some(intent.deadline(ledger)), ledger);
        }
        Step::go(Plan { ticket: Ticket::Edit, ..plan }, Vec::new())
    } else if !keeps_text && (same || is_twin && intent.fingerprint.has_cursor) {
        Step::absorb(Some(id), "The chat already shows this, so the edit was dropped.")
    } else if intent.sender.rewrites.is_none() {
        Step::NeedsRewrites
    } else if intent.message.act == Act::Edit && intent.sender.rewrites.is_some_and(|it| it.as_send)
    {
        if !posted.as_ref().is_none_or(|posted| replaces_all(intent, posted)) {
            return Step::refuse(MERGED);
        }
        let content_key = key_over(intent, &handle.content_key);
        let (thread, reply_to) = (content_key.thread.clone(), handle.reply_to);
        let turn = Turn::current(&intent.scope, thread.as_deref(), ledger);
        let ticket = send::Ticket {
            content_key,
            reply_to: reply_to.clone(),
            turn,
            for_handle: Some(id.clone()),
            idempotency_key: None,
        };
        send::post(
            intent,
            Plan { act: Act::Send, reply_to, thread, ..plan },
            ticket,
            ledger,
            may_wait,
        )
    } else if may_edit && (keeps_text || intent.message.act == Act::Append) {
        // Buttons cannot be posted without their text, so the holders share them.
        Step::go(Plan { ticket: Ticket::Edit, ..plan }, Vec::new())
    } else if keeps_text && (handle.messages.is_empty() || !intent.message.replaces.details) {
        Step::absorb(Some(id), "Its message was dropped, and so was this edit.")
    } else {
        Step::refuse(MERGED)
    }
}

/// Returns the other parts of a split message, if the edit has replaced its text.
pub(super) fn settle(
    intent: &Intent<'_>,
    plan: &Plan,
    outcome: &Outcome,
    ledger: &mut Ledger<'_>,
) -> Vec<String> {
    let Some(real) = plan.targets.first() else { return Vec::new() };
    let Some(mut posted) = handle::get_posted(intent, real, ledger) else {
        if let Outcome::Delivered(receipt) = outcome {
            adopt(intent, real, receipt, ledger);
        }
        return Vec::new();
    };
    let (replaces_text, edited) =
        (changes_text(intent, Some(&posted)), after_edit(intent, &posted));
    let same =
        edited.as_ref().is_some_and(|(content_key, _)| content_key.lock == posted.content_key.lock);
    let (Outcome::Delivered(_), Some((content_key, content))) = (outcome, edited) else {
        match outcome {
            // It is not known what it says now, so it holds no lock.
            Outcome::Delivered(_) | Outcome::Unknown | Outcome::Inconclusive if !same => {
                lock::forget(intent, posted.owner, &posted.content_key, ledger)
            }
            _ => set_busy(intent, &plan.targets, None, ledger),
        }
        return Vec::new();
    };
    if same && !replaces_text {
        return Vec::new();
    }

    let before = Lock::find(ledger, posted.content_key.lock, posted.owner);
    let reply_to = before.as_ref().map_or(Digest::NONE, |copy| copy.reply_to);
    let copy = before.filter(|_| same || plan.act != intent.message.act);
    let copy =
        copy.unwrap_or_else(|| edited_copy(intent, posted.owner, real, &content_key, ledger));
    let mut replaced = Vec::new();
    if replaces_text {
        Lock::take(ledger, posted.content_key.lock, posted.owner);
        lock::remember(intent, posted.owner, &content_key, ledger);
        (replaced, posted.part) = (std::mem::take(&mut posted.other_parts), None);
    } else {
        lock::forget(intent, posted.owner, &posted.content_key, ledger);
    }
    lock::hold(intent, content_key.lock, LockEntry { busy_until: None, reply_to, ..copy }, ledger);
    if let Some(id) = intent.message.targets.first()
        && let Some(handle) = ledger.get::<Handle>(intent.scope.of_message(id))
    {
        handle::put(intent, id, &Handle { content_key: content_key.clone(), ..handle }, ledger);
    }
    handle::put_posted(intent, real, &Posted { content_key, content, ..posted }, ledger);
    replaced
}

/// While a message is busy, a copy of what it says waits to learn whether it still will.
pub(super) fn set_busy(
    intent: &Intent<'_>,
    messages: &[String],
    until: Option<Time>,
    ledger: &mut Ledger<'_>,
) {
    for message in messages {
        if let Some(posted) = handle::get_posted(intent, message, ledger) {
            Lock::update(ledger, posted.content_key.lock, posted.owner, |copy| {
                copy.busy_until = until
            });
        }
    }
}

/// Locks an answer that was promised first, and then given by an edit.
fn adopt(intent: &Intent<'_>, id: &str, receipt: &Receipt, ledger: &mut Ledger<'_>) {
    if receipt.message_name.as_deref() == Some(id) && intent.message.replaces.text {
        let (owner, thread) = (intent.sender.id, intent.message.thread.clone());
        let content_key =
            intent.content_key(intent.fingerprint.content(), thread, intent.fingerprint.media);
        lock::hold(
            intent,
            content_key.lock,
            edited_copy(intent, owner, id, &content_key, ledger),
            ledger,
        );
        lock::remember(intent, owner, &content_key, ledger);
        handle::put_new(intent, receipt, &content_key, Vec::new(), ledger);
    }
}

fn edited_copy(
    intent: &Intent<'_>,
    owner: u64,
    id: &str,
    content_key: &ContentKey,
    ledger: &Ledger<'_>,
) -> LockEntry {
    LockEntry {
        owner,
        agent: intent.agent,
        reply_to: Digest::NONE,
        turn: Turn::current(&intent.scope, content_key.thread.as_deref(), ledger).id,
        at: ledger.now(),
        busy_until: None,
        state: State::Delivered { id: Some(intent.scope.qualified(id)), answered: true },
    }
}

/// A caller that writes back the text of its receipt, which is one part's, means to keep it.
fn changes_text(intent: &Intent<'_>, posted: Option<&Posted>) -> bool {
    intent.message.replaces.text
        && posted.is_none_or(|posted| posted.part != Some(intent.fingerprint.words_digest))
}

/// Whether the edit, posted by itself, would show all that the edited message should.
fn replaces_all(intent: &Intent<'_>, posted: &Posted) -> bool {
    let (replaces, no_words) =
        (intent.message.replaces, Digest::of(intent.scope.keyer, [&b""[..]]));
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
        // It keeps its lock for as long as it shows all that it was sent with.
        let had_none = posted.content.is_some_and(|old| old.details == Details::default());
        let keeps_media = [Digest::NONE, media].contains(&posted.content_key.media);
        if keeps_media && (had_none || !replaces.details) {
            return Some((posted.content_key.clone(), posted.content));
        }
        Content { details: new.details, ..posted.content? }
    };
    Some((intent.content_key(content, posted.content_key.thread.clone(), media), Some(content)))
}

/// What this request says, in the place of `old`.
fn key_over(intent: &Intent<'_>, old: &ContentKey) -> ContentKey {
    intent.content_key(intent.fingerprint.content(), old.thread.clone(), media_over(intent, old))
}

fn media_over(intent: &Intent<'_>, old: &ContentKey) -> Digest {
    let is_kept = !intent.message.replaces.media && intent.fingerprint.media == Digest::NONE;
    if is_kept { old.media } else { intent.fingerprint.media }
}

const MERGED: &str = "That message was merged with a copy, so send a new one instead.";
