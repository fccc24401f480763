//! Deletes. A message goes when its last holder deletes it, and then with all of its parts.

use super::handle::{Cleanup, Handle};
use super::{Plan, Step, Ticket, Txn};
use super::{edit, handle, lock};
use crate::Outcome;

pub(super) fn reserve(tx: &mut Txn, may_wait: bool) -> Step {
    let ids = &tx.message.targets;
    if may_wait && ids.iter().any(|id| handle::is_moving(tx, id)) {
        return Step::Wait;
    }

    let (mut targets, mut cleanup) = (Vec::new(), Cleanup::default());
    for id in ids {
        match handle::get(tx, id) {
            Some(handle) if handle.deleted => {}
            Some(handle) => targets.extend(release(tx, id, handle, &mut cleanup)),
            None => targets.push(id.clone()),
        }
    }
    let step = if targets.is_empty() && !ids.is_empty() {
        let reason = match cleanup.orphans.is_empty() {
            true => "The only copy still stands for another send, so it was kept.",
            false => "It stood for another bot's message, which is deleted in its place.",
        };
        Step::drop_quietly(ids.first(), reason)
    } else {
        edit::set_busy(tx, &targets, Some(tx.deadline()));
        let targets = targets.iter().flat_map(|id| handle::all_parts(tx, id)).collect();
        Step::go(Plan { targets, ticket: Ticket::Delete, ..tx.plan() }, Vec::new())
    };
    step.with(|decision| decision.cleanup = cleanup)
}

pub(super) fn note_deleted(tx: &mut Txn, plan: &Plan, index: usize) {
    let gone = &plan.targets[index];
    let mut rest = plan.targets[index..].iter();
    let Some((id, mut posted)) = rest.find_map(|id| Some((id, handle::get_posted(tx, id)?))) else {
        return;
    };
    if id == gone {
        handle::erase(tx, id);
    } else if posted.other_parts.contains(gone) {
        posted.other_parts.retain(|part| part != gone);
        lock::forget(tx, posted.owner, &posted.content_key);
        handle::put_posted(tx, id, &posted);
    }
}

pub(super) fn settle(tx: &mut Txn, plan: &Plan, outcome: &Outcome) {
    match outcome {
        Outcome::Rejected | Outcome::NotSent => edit::set_busy(tx, &plan.targets, None),
        // It may be gone, so release its lock. It may still exist, so keep its parts.
        Outcome::Unknown | Outcome::Inconclusive => {
            for message in &plan.targets {
                if let Some(posted) = handle::get_posted(tx, message) {
                    lock::forget(tx, posted.owner, &posted.content_key);
                }
            }
        }
        Outcome::Delivered(_) => {
            plan.targets.iter().for_each(|message| handle::erase(tx, message));
            for id in &tx.message.targets {
                if let Some(handle) = handle::get(tx, id) {
                    handle::put(tx, id, &Handle { deleted: true, ..handle });
                }
            }
        }
    }
}

/// Gives up what `id` holds, and returns the messages that its caller is now to delete.
fn release(tx: &mut Txn, id: &str, handle: Handle, cleanup: &mut Cleanup) -> Vec<String> {
    let mut messages = Vec::new();
    for message in &handle.messages {
        if handle::leave(tx, message, cleanup) {
            continue;
        }
        match message == id || handle::is_author(tx, message) {
            true => messages.push(message.clone()),
            false => handle::orphan(tx, message, cleanup),
        }
    }
    // If the channel refuses the delete, a retry must find only these messages.
    if messages != handle.messages || messages.is_empty() {
        let (messages, deleted) = (messages.clone(), messages.is_empty());
        handle::put(tx, id, &Handle { messages, deleted, ..handle });
    }
    messages
}
