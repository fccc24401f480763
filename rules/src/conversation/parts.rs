//! A message that goes out in parts. What has arrived is noted, so that a retry sends the rest.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::fingerprint::Fingerprint;
use super::scope::Digest;
use super::{Intent, Plan, Ticket, send};
use crate::checks::Split;
use crate::ledger::{Keyer, Kind, Ledger, Record, Slot};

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

/// How a message is cut.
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

pub(super) fn note(
    intent: &Intent<'_>,
    plan: &Plan,
    index: usize,
    state: &PartState,
    ledger: &mut Ledger<'_>,
) {
    let Ticket::Send(ticket) = &plan.ticket else { return };
    let mut parts = noted(intent, ticket, ledger);
    if let (Some(slot), Some(part)) = (slot_of(intent, ticket), parts.get_mut(index)) {
        *part = state.clone();
        ledger.put(slot, &Progress(parts), ledger.now() + intent.window().max(RETRIED_WITHIN));
    }
}

/// Where an earlier try got to. It is empty for a message that is not split.
pub(super) fn progress(
    intent: &Intent<'_>,
    ticket: &send::Ticket,
    may_resend: bool,
    ledger: &Ledger<'_>,
) -> Vec<PartState> {
    let mut parts = noted(intent, ticket, ledger);
    let all_tried = !parts.contains(&PartState::Missing);
    for part in &mut parts {
        // With nothing missing it is the lock that refuses a copy, and only while that lasts.
        if may_resend && *part == PartState::Unproven || !may_resend && all_tried {
            *part = PartState::Missing;
        }
    }
    parts
}

/// Notes what this try starts from, in place of an earlier one's record.
pub(super) fn start(
    intent: &Intent<'_>,
    ticket: &send::Ticket,
    parts: &[PartState],
    ledger: &mut Ledger<'_>,
) {
    if let Some(slot) = slot_of(intent, ticket) {
        ledger.update(slot, &Progress(parts.to_vec()));
    }
}

/// Ends the record of a message that is whole, and returns the ids of its parts.
pub(super) fn finish(
    intent: &Intent<'_>,
    ticket: &send::Ticket,
    ledger: &mut Ledger<'_>,
) -> Vec<String> {
    let parts = noted(intent, ticket, ledger);
    slot_of(intent, ticket).into_iter().for_each(|slot| ledger.remove(slot));
    let id = |part| match part {
        PartState::Delivered(id) => id,
        PartState::Missing | PartState::Unproven => None,
    };
    parts.into_iter().filter_map(id).collect()
}

fn noted(intent: &Intent<'_>, ticket: &send::Ticket, ledger: &Ledger<'_>) -> Vec<PartState> {
    let noted = slot_of(intent, ticket).and_then(|slot| ledger.get(slot));
    noted.map_or_else(
        || vec![PartState::Missing; intent.cut.map_or(0, |cut| cut.parts)],
        |noted| noted.0,
    )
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
