//! Deletes. A message goes when its last holder deletes it, and then with all of its parts.

use super::handle::{Cleanup, Handle};
use super::{Intent, Plan, Step, Ticket};
use super::{edit, handle, lock};
use crate::Outcome;
use crate::ledger::Ledger;

pub(super) fn reserve(intent: &Intent<'_>, ledger: &mut Ledger<'_>, may_wait: bool) -> Step {
    let ids = &intent.message.targets;
    if may_wait && ids.iter().any(|id| handle::is_moving(intent, id, ledger)) {
        return Step::Wait;
    }

    let (mut targets, mut cleanup) = (Vec::new(), Cleanup::default());
    for id in ids {
        match handle::get(intent, id, ledger) {
            Some(handle) if handle.deleted => {}
            Some(handle) => targets.extend(release(intent, id, handle, &mut cleanup, ledger)),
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
        edit::set_busy(intent, &targets, Some(intent.deadline(ledger)), ledger);
        let targets = targets.iter().flat_map(|id| handle::all_parts(intent, id, ledger)).collect();
        Step::go(Plan { targets, ticket: Ticket::Delete, ..intent.plan(ledger) }, Vec::new())
    };
    step.with(|decision| decision.cleanup = cleanup)
}

pub(super) fn note_deleted(
    intent: &Intent<'_>,
    plan: &Plan,
    index: usize,
    ledger: &mut Ledger<'_>,
) {
    let gone = &plan.targets[index];
    let mut rest = plan.targets[index..].iter();
    let Some((id, mut posted)) =
        rest.find_map(|id| Some((id, handle::get_posted(intent, id, ledger)?)))
    else {
        return;
    };
    if id == gone {
        handle::erase(intent, id, ledger);
    } else if posted.other_parts.contains(gone) {
        posted.other_parts.retain(|part| part != gone);
        lock::forget(intent, posted.owner, &posted.content_key, ledger);
        handle::put_posted(intent, id, &posted, ledger);
    }
}

pub(super) fn settle(intent: &Intent<'_>, plan: &Plan, outcome: &Outcome, ledger: &mut Ledger<'_>) {
    match outcome {
        Outcome::Rejected | Outcome::NotSent => edit::set_busy(intent, &plan.targets, None, ledger),
        // It may be gone, so it holds no lock. It may not be, so its parts are remembered.
        Outcome::Unknown | Outcome::Inconclusive => {
            for message in &plan.targets {
                if let Some(posted) = handle::get_posted(intent, message, ledger) {
                    lock::forget(intent, posted.owner, &posted.content_key, ledger);
                }
            }
        }
        Outcome::Delivered(_) => {
            plan.targets.iter().for_each(|message| handle::erase(intent, message, ledger));
            for id in &intent.message.targets {
                if let Some(handle) = handle::get(intent, id, ledger) {
                    handle::put(intent, id, &Handle { deleted: true, ..handle }, ledger);
                }
            }
        }
    }
}

/// Gives up what `id` holds, and returns the messages that its caller is now to delete.
fn release(
    intent: &Intent<'_>,
    id: &str,
    handle: Handle,
    cleanup: &mut Cleanup,
    ledger: &mut Ledger<'_>,
) -> Vec<String> {
    let mut messages = Vec::new();
    for message in &handle.messages {
        if handle::leave(intent, message, cleanup, ledger) {
            continue;
        }
        match message == id || handle::is_author(intent, message, ledger) {
            true => messages.push(message.clone()),
            false => handle::orphan(intent, message, cleanup, ledger),
        }
    }
    // If the channel refuses, the caller's next try must find just these.
    if messages != handle.messages || messages.is_empty() {
        let (messages, deleted) = (messages.clone(), messages.is_empty());
        handle::put(intent, id, &Handle { messages, deleted, ..handle }, ledger);
    }
    messages
}
