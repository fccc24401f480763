//! The retry of a send that may have arrived.
//!
//! Where the channel takes an idempotency key, every send gets one and its retry gets the same, so
//! the retry is safe. Elsewhere it is left to the operator.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::lock::{Lock, LockEntry, Originals, State};
use super::scope::Digest;
use super::send::Ticket;
use super::{Approval, Intent, LateOutcome, Txn};
use super::{lock, send};
use crate::ledger::{Key, Kind, Ledger, Record, Slot};
use crate::policy::OnUnknown;
use crate::{Outcome, Receipt, Time};

/// A retry that only the operator can let through.
#[derive(Clone, Copy)]
pub struct Retry {
    pub scope: Key,
    /// The same for all of this agent's retries of that message, however they are encoded.
    pub key: Key,
    lock: Slot<Lock>,
    reply_to: Digest,
    first_tried: Time,
}

impl Retry {
    /// Whether an echo or another try has since shown the message to be in the chat.
    pub fn is_needless(&self, ledger: &Ledger<'_>) -> bool {
        ledger.get(self.lock).unwrap_or_default().0.iter().any(|copy| {
            copy.state.unconfirmed().is_none()
                && copy.at >= self.first_tried
                && copy.answers(self.reply_to)
        })
    }
}

/// The key of a send that is in flight or in doubt, under its digest.
#[derive(Deserialize, Serialize)]
struct IdempotencyKey(String);

impl Record for IdempotencyKey {
    const KIND: Kind = Kind::IdempotencyKey;
}

/// The idempotency key of an earlier try, or else the caller's own, or else a new one.
pub(super) fn choose_key(tx: &Txn, originals: &Originals) -> Option<String> {
    let own = tx.message.idempotency_key.clone();
    if !tx.message.takes_key || !tx.policy.stops(tx.policy.duplicate.action) {
        return own;
    }
    let earlier = || {
        let [(_, copy)] = &originals[..] else { return None };
        let (_, digest) = copy.state.unconfirmed()?;
        let IdempotencyKey(key) = tx.ledger.get(tx.scope.slot([digest]))?;
        (key_digest(tx.intent, Some(&key)) == digest).then_some(key)
    };
    earlier().or(own).or_else(|| Some(format!("{:016x}", tx.sender.id)))
}

/// Notes the key for a retry, for as long as the channel would honour it.
pub(super) fn keep_key(tx: &mut Txn, ticket: &Ticket) {
    let Some(key) = &ticket.idempotency_key else { return };
    let slot = tx.scope.slot([key_digest(tx.intent, Some(key))]);
    let is_callers = tx.message.idempotency_key.as_ref() == Some(key);
    let is_unfit = is_callers && (key.len() > KEY_BYTES || tx.intent.is_sensitive(key));
    if !is_unfit && tx.ledger.expiry(slot).is_none() {
        tx.ledger.put(slot, &IdempotencyKey(key.clone()), tx.now() + KEY_LASTS);
    }
}

/// Whether what may have arrived can be sent again.
pub(super) fn may_resend(intent: &Intent<'_>, ticket: &Ticket, originals: &Originals) -> bool {
    intent.approval == Approval::Resend
        || intent.policy.duplicate.on_unknown == OnUnknown::Forward
        || matches!(&originals[..], [(_, copy)] if has_key_of(intent, ticket, copy))
}

pub(super) fn of(intent: &Intent<'_>, ticket: &Ticket, originals: &Originals, now: Time) -> Retry {
    let (scope, lock, reply_to) =
        (intent.scope(), ticket.content_key.lock, send::reply_digest(intent, ticket));
    let whose = intent.agent.and(reply_to).0.to_le_bytes();
    Retry {
        scope,
        key: intent.scope.keyer.key([&scope.0[..], &lock.key().0, &whose]),
        lock,
        reply_to,
        first_tried: originals.iter().map(|(_, copy)| copy.at).min().unwrap_or(now),
    }
}

/// Marks earlier tries with the same idempotency key as delivered, now that one has a receipt.
pub(super) fn settle_earlier_tries(
    tx: &mut Txn,
    ticket: &Ticket,
    tries: Vec<LockEntry>,
    receipt: &Receipt,
) -> Vec<LateOutcome> {
    if let Some(key) = &ticket.idempotency_key {
        tx.ledger.remove::<IdempotencyKey>(tx.scope.slot([key_digest(tx.intent, Some(key))]));
    }
    let mut late = Vec::new();
    for copy in tries.into_iter().filter(|copy| copy.busy_until.is_none()) {
        let is_same = has_key_of(tx.intent, ticket, &copy);
        if is_same || matches!(copy.state, State::Inconclusive { .. }) {
            lock::forget(tx, copy.owner, &ticket.content_key);
        }
        if let Some((note, _)) = copy.state.unconfirmed().filter(|_| is_same) {
            let outcome = Outcome::Delivered(receipt.clone());
            late.push(LateOutcome { id: copy.owner, note: note.clone(), outcome });
        }
    }
    late
}

/// Includes the account, since a channel honours a key for one author only.
pub(super) fn key_digest(intent: &Intent<'_>, key: Option<&String>) -> Digest {
    let of =
        |key| Digest::of(intent.scope.keyer, [&intent.message.account, key].map(String::as_bytes));
    key.map_or(Digest::NONE, of)
}

/// Whether `copy` and this send share an idempotency key, so the channel will post only one.
fn has_key_of(intent: &Intent<'_>, ticket: &Ticket, copy: &LockEntry) -> bool {
    let own = key_digest(intent, ticket.idempotency_key.as_ref());
    own != Digest::NONE && copy.state.unconfirmed().is_some_and(|(_, key)| key == own)
}

/// Discord says "a few minutes".
const KEY_LASTS: Duration = Duration::from_secs(2 * 60);
const KEY_BYTES: usize = 64;
