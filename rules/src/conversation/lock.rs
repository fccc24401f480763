//! Duplicate locks, one for each content in each conversation, and the search for an original.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::handle::ContentKey;
use super::scope::Digest;
use super::send::Ticket;
use super::{DAY, Intent, SendInfo, Txn};
use super::{preview, send, supersede};
use crate::Time;
use crate::ledger::{Kind, Ledger, Record, Slot};
use crate::policy::RefusalStyle;

/// Every message with this content. There are several if each replies to a different message.
#[derive(Debug, Default, Deserialize, Serialize)]
pub(super) struct Lock(pub(super) Vec<LockEntry>);

impl Record for Lock {
    const KIND: Kind = Kind::Lock;
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct LockEntry {
    #[serde(with = "postcard::fixint::le")]
    pub(super) owner: u64,
    pub(super) agent: Digest,
    pub(super) reply_to: Digest,
    /// The turn that it was sent in. The lock is void once a person starts the next.
    pub(super) turn: Digest,
    pub(super) at: Time,
    /// The deadline of a request that is posting, editing or deleting it.
    pub(super) busy_until: Option<Time>,
    pub(super) state: State,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) enum State {
    /// In flight while `busy_until` is set, and of unknown outcome after that.
    Unproven { note: SendInfo, idempotency_key: Digest },
    /// `answered` is false until its sender has been given the receipt.
    Delivered { id: Option<String>, answered: bool },
    /// It blocks nothing. It is kept so that an echo, or a retry under its key, can settle it.
    Inconclusive { note: SendInfo, idempotency_key: Digest },
}

impl State {
    /// The note and the idempotency key of a send that is not known to have arrived.
    pub(super) fn unconfirmed(&self) -> Option<(&SendInfo, Digest)> {
        match self {
            Self::Unproven { note, idempotency_key }
            | Self::Inconclusive { note, idempotency_key } => Some((note, *idempotency_key)),
            Self::Delivered { .. } => None,
        }
    }
}

impl LockEntry {
    pub(super) fn is_busy(&self, now: Time) -> bool {
        self.busy_until.is_some_and(|deadline| deadline > now)
    }

    /// Whether both reply to the same message. One that replies to nothing matches any.
    pub(super) fn answers(&self, reply_to: Digest) -> bool {
        reply_to == self.reply_to || [reply_to, self.reply_to].contains(&Digest::NONE)
    }
}

impl Lock {
    pub(super) fn find(ledger: &Ledger<'_>, slot: Slot<Self>, owner: u64) -> Option<LockEntry> {
        ledger.get(slot)?.0.into_iter().find(|copy| copy.owner == owner)
    }

    /// Changes the entry of `owner`, if it is still there.
    pub(super) fn update<T>(
        ledger: &mut Ledger<'_>,
        slot: Slot<Self>,
        owner: u64,
        change: impl FnOnce(&mut LockEntry) -> T,
    ) -> Option<T> {
        let mut lock = ledger.get(slot)?;
        let changed = change(lock.0.iter_mut().find(|copy| copy.owner == owner)?);
        ledger.update(slot, &lock);
        Some(changed)
    }

    pub(super) fn take(ledger: &mut Ledger<'_>, slot: Slot<Self>, owner: u64) -> Option<LockEntry> {
        let mut lock = ledger.get(slot)?;
        let copy = lock.0.remove(lock.0.iter().position(|copy| copy.owner == owner)?);
        if lock.0.is_empty() {
            ledger.remove(slot)
        } else {
            ledger.update(slot, &lock)
        }
        Some(copy)
    }
}

/// The last few sends to one thread, oldest first.
#[derive(Default, Deserialize, Serialize)]
pub(super) struct Recent(pub(super) Vec<Sent>);

impl Record for Recent {
    const KIND: Kind = Kind::Recent;
}

#[derive(Deserialize, Serialize)]
pub(super) struct Sent {
    #[serde(with = "postcard::fixint::le")]
    pub(super) owner: u64,
    pub(super) side: Digest,
    pub(super) lock: Slot<Lock>,
    pub(super) words: Digest,
    extras: Digest,
    /// The length of its normalised text. Zero if it has more than text, and cannot be joined.
    len: usize,
}

/// The messages that a send repeats: one, or several whose texts it concatenates.
pub(super) type Originals = Vec<(Slot<Lock>, LockEntry)>;

pub(super) fn originals(tx: &Txn, ticket: &Ticket, may_wait: bool) -> Originals {
    let (content_key, reply_to, now) =
        (&ticket.content_key, send::reply_digest(tx.intent, ticket), tx.now());
    let is_candidate =
        |copy: &LockEntry| copy.answers(reply_to) && is_live(tx.intent, copy, ticket.turn.id, now);
    let best = |lock: Slot<Lock>| {
        let stands = |copy: &LockEntry| {
            copy.is_busy(now)
                || tx.intent.shows_once()
                || !supersede::applies_to(tx, copy, content_key)
        };
        // Prefer a delivered original to one in flight, and that to one of unknown outcome.
        let certainty = |copy: &LockEntry| match (&copy.state, copy.busy_until) {
            (State::Delivered { .. }, None) => 4,
            (State::Delivered { .. }, Some(_)) => 3,
            (State::Unproven { .. }, Some(_)) => 2,
            (State::Unproven { .. }, None) => 1,
            (State::Inconclusive { .. }, _) => 0,
        };
        let candidates = tx.ledger.get(lock)?.0.into_iter().filter(is_candidate).filter(stands);
        let best = candidates.max_by_key(|copy| (certainty(copy), copy.reply_to == reply_to));
        best.map(|copy| (lock, copy))
    };
    // A preview duplicates its finished text. The finished text duplicates the preview only if we
    // can edit the preview to match, or else the chat would be left showing a cursor.
    let twin = || {
        best(preview::toggle_cursor(tx.intent, content_key).lock).filter(|(_, copy)| {
            tx.fingerprint.has_cursor
                || may_wait && copy.is_busy(now)
                || preview::unfinished(tx, copy).is_some()
        })
    };
    match best(content_key.lock).or_else(twin) {
        Some(original) => vec![original],
        None => joined(tx, content_key, is_candidate).unwrap_or_default(),
    }
}

/// The most recent sends, if this text is exactly their concatenation.
fn joined(
    tx: &Txn,
    content_key: &ContentKey,
    is_candidate: impl Fn(&LockEntry) -> bool,
) -> Option<Originals> {
    if !tx.fingerprint.is_only_words() {
        return None;
    }
    let recent = tx.ledger.get(recent_slot(tx.intent, content_key))?;
    let (mut rest, mut extras, mut parts) =
        (tx.fingerprint.words.as_bytes(), Digest::NONE, Vec::new());
    for sent in recent.0.iter().rev().filter(|sent| sent.side == tx.scope.side) {
        let (before, part) = rest.split_at(rest.len().checked_sub(sent.len)?);
        if sent.len == 0 || Digest::of(tx.scope.keyer, [part]) != sent.words {
            return None;
        }
        parts.insert(
            0,
            (sent.lock, Lock::find(tx.ledger, sent.lock, sent.owner).filter(&is_candidate)?),
        );
        extras = extras.and(sent.extras);
        // Short parts need a separator: "-" and "5" are not "-5", nor "Now" and "here" "Nowhere".
        let ends_sentence =
            before.last().is_some_and(|byte| b".!?:".contains(byte) || !byte.is_ascii());
        let may_touch = before.len() >= LONG_PART || ends_sentence && !part[0].is_ascii_digit();
        rest = match before {
            [] => {
                let is_whole = parts.len() > 1 && extras == tx.fingerprint.content().extras();
                return is_whole.then_some(parts);
            }
            [rest @ .., b' '] => rest,
            _ if may_touch => before,
            _ => return None,
        };
    }
    None
}

fn is_live(intent: &Intent<'_>, copy: &LockEntry, turn: Digest, now: Time) -> bool {
    // A lock can be in the future if the clock was set back across a restart.
    let age = now.since(copy.at).max(copy.at.since(now));
    let in_time = match (&copy.state, copy.busy_until) {
        (State::Unproven { .. }, Some(deadline)) => now < deadline + intent.window(),
        (State::Unproven { .. }, None) | (State::Inconclusive { .. }, _) => age < intent.window(),
        // An edit or a delete that never reported back may have taken the text away.
        (State::Delivered { .. }, Some(deadline)) if deadline <= now => false,
        (State::Delivered { answered, .. }, _) => {
            // If we cannot see inbound messages, a second "Done." may answer a new question.
            let cannot_see_replies =
                || turn == Digest::NONE && (intent.scope.chat.alias || !intent.sender.sees_inbound);
            let routine = intent.fingerprint.is_only_words()
                && intent.fingerprint.is_short()
                && !intent.shows_once();
            let silent = intent.policy.duplicate.answer == RefusalStyle::Quiet;
            let brief = routine && silent && *answered && copy.agent == intent.agent;
            // In an aliased chat, an edit or delete of an unknown id may have hit this message.
            let may_be_changed = intent.scope.chat.alias
                && intent.sender.last_unknown_change.is_some_and(|at| at > copy.at);
            age < intent.window()
                && !may_be_changed
                && !(brief && age >= BRIEF_LOCK && cannot_see_replies())
        }
    };
    in_time && (copy.turn == turn || !intent.follows_questions())
}

/// Adds an entry to a lock, or replaces the one with the same owner.
pub(super) fn hold(tx: &mut Txn, slot: Slot<Lock>, copy: LockEntry) {
    let (now, window) = (tx.now(), tx.intent.window());
    let mut lock = tx.ledger.get(slot).unwrap_or_default();
    lock.0.retain(|held| {
        held.owner != copy.owner && (held.busy_until.is_some() || now < held.at + window)
    });
    if lock.0.len() >= COPIES {
        lock.0.remove(lock.0.iter().position(|held| held.busy_until.is_none()).unwrap_or(0));
    }
    lock.0.push(copy);
    // Keep a send in flight for a day, so that recovery can audit it even after a slow restart.
    let in_flight = lock.0.iter().any(|held| held.busy_until.is_some());
    tx.ledger.put(slot, &lock, now + if in_flight { window.max(DAY) } else { window });
}

/// Adds the message of `owner` to the thread's recent sends, or updates it there.
pub(super) fn remember(tx: &mut Txn, owner: u64, content_key: &ContentKey) {
    let (fingerprint, slot) = (tx.fingerprint, recent_slot(tx.intent, content_key));
    let can_be_joined = fingerprint.is_only_words() && content_key.media == Digest::NONE;
    let len = if can_be_joined { fingerprint.words.len() } else { 0 };
    let sent = Sent {
        owner,
        side: tx.scope.side,
        lock: content_key.lock,
        words: fingerprint.words_digest,
        extras: fingerprint.content().extras(),
        len,
    };
    let mut recent = tx.ledger.get(slot).unwrap_or_default();
    match recent.0.iter_mut().find(|earlier| earlier.owner == owner) {
        Some(earlier) => *earlier = sent,
        None => recent.0.push(sent),
    }
    recent.0.drain(..recent.0.len().saturating_sub(RECENT));
    tx.ledger.keep(slot, &recent, tx.now() + tx.intent.window());
    supersede::note(tx, owner, content_key);
}

/// Releases the lock of a message that the chat does not show.
pub(super) fn forget(tx: &mut Txn, owner: u64, content_key: &ContentKey) {
    Lock::take(tx.ledger, content_key.lock, owner);
    if let Some(mut recent) = tx.ledger.get(recent_slot(tx.intent, content_key)) {
        recent.0.retain(|sent| sent.owner != owner);
        tx.ledger.update(recent_slot(tx.intent, content_key), &recent);
    }
}

fn recent_slot(intent: &Intent<'_>, content_key: &ContentKey) -> Slot<Recent> {
    intent.scope.slot([intent.scope.thread(content_key.thread.as_deref())])
}

/// A part this long may have been cut at a length limit, inside a word.
const LONG_PART: usize = 200;
const BRIEF_LOCK: Duration = Duration::from_secs(10);
const COPIES: usize = 32;
const RECENT: usize = 8;
