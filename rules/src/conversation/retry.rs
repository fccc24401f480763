//! The retry of a send that may have arrived.
//!
//! Where the channel takes an idempotency key, every send gets one and its retry gets the same, so
//! the retry is safe. Elsewhere it is left to the operator.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::copy::{Copy, Lock, Originals, State};
use super::place::Digest;
use super::send::Ticket;
use super::{Approval, Intent, Late};
use crate::ledger::{Key, Kind, Ledger, Record, Slot};
use crate::policy::OnUnknown;
use crate::{Outcome, Receipt, Time};

/// A retry that only the operator can let through.
#[derive(Clone, Copy)]
pub struct Retry {
    pub scope: Key,
    /// The same for each of this agent's retries of that message, however it is spelt.
    pub key: Key,
    lock: Slot<Lock>,
    reply_to: Digest,
    first_tried: Time,
}

impl Retry {
    /// Whether an echo or another try has since shown the message to be in the chat.
    pub fn is_needless(&self, ledger: &Ledger<'_>) -> bool {
        ledger.get(self.lock).unwrap_or_default().0.iter().any(|copy| {
            copy.state.doubt().is_none()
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

impl Intent<'_> {
    /// That of an earlier try, or else the caller's own, or else a new one.
    pub(super) fn choose_key(&self, originals: &Originals, ledger: &Ledger<'_>) -> Option<String> {
        let own = self.message.idempotency_key.clone();
        if !self.message.takes_key || !self.policy.stops(self.policy.duplicate.action) {
            return own;
        }
        let earlier = || {
            let [(_, copy)] = &originals[..] else { return None };
            let (_, digest) = copy.state.doubt()?;
            let IdempotencyKey(key) = ledger.get(self.place.slot([digest]))?;
            (self.key_digest(Some(&key)) == digest).then_some(key)
        };
        earlier().or(own).or_else(|| Some(format!("{:016x}", self.sender.id())))
    }

    /// Notes the key for a retry, for as long as the channel would honour it.
    pub(super) fn keep_key(&self, ticket: &Ticket, ledger: &mut Ledger<'_>) {
        let Some(key) = &ticket.idempotency_key else { return };
        let slot = self.place.slot([self.key_digest(Some(key))]);
        let is_callers = self.message.idempotency_key.as_ref() == Some(key);
        let is_unfit = is_callers && (key.len() > KEY_BYTES || self.is_unfit_to_keep(key));
        if !is_unfit && ledger.expiry(slot).is_none() {
            ledger.put(slot, &IdempotencyKey(key.clone()), ledger.now() + KEY_LASTS);
        }
    }

    /// Whether what may have arrived can be sent again.
    pub(super) fn may_resend(&self, ticket: &Ticket, originals: &Originals) -> bool {
        self.approval == Approval::Resend
            || self.policy.duplicate.on_unknown == OnUnknown::Forward
            || matches!(&originals[..], [(_, copy)] if self.has_key_of(ticket, copy))
    }

    pub(super) fn retry(&self, ticket: &Ticket, originals: &Originals, now: Time) -> Retry {
        let (scope, lock, reply_to) = (self.scope(), ticket.face.lock, self.reply_digest(ticket));
        let whose = self.agent.and(reply_to).0.to_le_bytes();
        Retry {
            scope,
            key: self.place.keyer.key([&scope.0[..], &lock.key().0, &whose]),
            lock,
            reply_to,
            first_tried: originals.iter().map(|(_, copy)| copy.at).min().unwrap_or(now),
        }
    }

    /// Ends the doubt that this send's receipt removes: under one key, all tries are one message.
    pub(super) fn settle_earlier_tries(
        &self,
        ticket: &Ticket,
        tries: Vec<Copy>,
        receipt: &Receipt,
        ledger: &mut Ledger<'_>,
    ) -> Vec<Late> {
        if let Some(key) = &ticket.idempotency_key {
            ledger.remove::<IdempotencyKey>(self.place.slot([self.key_digest(Some(key))]));
        }
        let mut late = Vec::new();
        for copy in tries.into_iter().filter(|copy| copy.busy_until.is_none()) {
            let is_same = self.has_key_of(ticket, &copy);
            if is_same || matches!(copy.state, State::Inconclusive { .. }) {
                self.forget(copy.owner, &ticket.face, ledger);
            }
            if let Some((note, _)) = copy.state.doubt().filter(|_| is_same) {
                let outcome = Outcome::Delivered(receipt.clone());
                late.push(Late { id: copy.owner, note: note.clone(), outcome });
            }
        }
        late
    }

    /// A channel honours a key for one author only.
    pub(super) fn key_digest(&self, key: Option<&String>) -> Digest {
        let of =
            |key| Digest::of(self.place.keyer, [&self.message.account, key].map(String::as_bytes));
        key.map_or(Digest::NONE, of)
    }

    /// Whether the channel itself will take only one of `copy` and this send.
    fn has_key_of(&self, ticket: &Ticket, copy: &Copy) -> bool {
        let own = self.key_digest(ticket.idempotency_key.as_ref());
        own != Digest::NONE && copy.state.doubt().is_some_and(|(_, key)| key == own)
    }
}

/// Discord says "a few minutes".
const KEY_LASTS: Duration = Duration::from_secs(2 * 60);
const KEY_BYTES: usize = 64;
