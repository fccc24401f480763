//! A message that goes out in parts. What has arrived is noted, so that a retry sends the rest.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::fingerprint::Fingerprint;
use super::scope::Digest;
use super::{Intent, Plan, Ticket, Txn, send};
use crate::checks::Split;
use crate::ledger::{Keyer, Kind, Record, Slot};

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub enum PartState {
    #[default]
    Missing,
    /// It was forwarded, and no answer has come.
    Unproven,
    Delivered(Option<String>),
}

#[derive(Deserialize, Serialize)]
struct Progress(Vec<PartState>);

impl Record for Progress {
    const KIND: Kind = Kind::Progress;
}

/// Identifies how a message was split.
#[derive(Clone, Copy)]
pub(super) struct Cut {
    parts: usize,
    digest: Digest,
    /// The words of the part whose id the caller is given.
    pub(super) main: Digest,
}

impl Cut {
    pub(super) fn of(split: &Split, keyer: &Keyer) -> Self {
        let fingerprint = Fingerprint::of(&split.parts, &[], keyer);
        Self {
            parts: split.parts.len(),
            digest: fingerprint.words_digest.and(fingerprint.details.texts),
            main: Fingerprint::of(&split.parts[split.main()..][..1], &[], keyer).words_digest,
        }
    }
}

pub(super) fn note(tx: &mut Txn, plan: &Plan, index: usize, state: &PartState) {
    let Ticket::Send(ticket) = &plan.ticket else { return };
    let mut parts = noted(tx, ticket);
    if let (Some(slot), Some(part)) = (slot_of(tx.intent, ticket), parts.get_mut(index)) {
        *part = state.clone();
        tx.ledger.put(slot, &Progress(parts), tx.now() + tx.intent.window().max(RETRIED_WITHIN));
    }
}

/// The state of each part after earlier tries. Empty for a message that is not split.
pub(super) fn progress(tx: &Txn, ticket: &send::Ticket, may_resend: bool) -> Vec<PartState> {
    let mut parts = noted(tx, ticket);
    let all_tried = !parts.contains(&PartState::Missing);
    for part in &mut parts {
        // If every part was tried, start again: only the duplicate lock may refuse that.
        if may_resend && *part == PartState::Unproven || !may_resend && all_tried {
            *part = PartState::Missing;
        }
    }
    parts
}

/// Resets an earlier try's record to the state that this try starts from.
pub(super) fn start(tx: &mut Txn, ticket: &send::Ticket, parts: &[PartState]) {
    if let Some(slot) = slot_of(tx.intent, ticket) {
        tx.ledger.update(slot, &Progress(parts.to_vec()));
    }
}

/// Removes the record of a fully delivered message, and returns the ids of its parts.
pub(super) fn finish(tx: &mut Txn, ticket: &send::Ticket) -> Vec<String> {
    let parts = noted(tx, ticket);
    slot_of(tx.intent, ticket).into_iter().for_each(|slot| tx.ledger.remove(slot));
    let id = |part| match part {
        PartState::Delivered(id) => id,
        PartState::Missing | PartState::Unproven => None,
    };
    parts.into_iter().filter_map(id).collect()
}

fn noted(tx: &Txn, ticket: &send::Ticket) -> Vec<PartState> {
    let noted = slot_of(tx.intent, ticket).and_then(|slot| tx.ledger.get(slot));
    let untried = || vec![PartState::Missing; tx.intent.cut.map_or(0, |cut| cut.parts)];
    noted.map_or_else(untried, |noted| noted.0)
}

fn slot_of(intent: &Intent<'_>, ticket: &send::Ticket) -> Option<Slot<Progress>> {
    let (cut, scope) = (intent.cut?, &intent.scope);
    Some(scope.slot([
        scope.conversation(ticket.content_key.thread.as_deref()),
        cut.digest,
        intent.fingerprint.content().extras(),
        intent.fingerprint.media,
        ticket.turn.id,
    ]))
}

/// OpenClaw's last replay of a failed delivery comes after about 13 minutes.
const RETRIED_WITHIN: Duration = Duration::from_secs(15 * 60);
