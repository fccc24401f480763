//! The lock on one content in one conversation, and the search for a live copy of a message.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::handle::Face;
use super::place::Digest;
use super::send::Ticket;
use super::{DAY, Intent, Note};
use crate::Time;
use crate::ledger::{Kind, Ledger, Record, Slot};
use crate::policy::Answer;

/// Every message with this content. There is more than one where each answers something else.
#[derive(Debug, Default, Deserialize, Serialize)]
pub(super) struct Lock(pub(super) Vec<Copy>);

impl Record for Lock {
    const KIND: Kind = Kind::Lock;
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct Copy {
    #[serde(with = "postcard::fixint::le")]
    pub(super) owner: u64,
    pub(super) agent: Digest,
    pub(super) reply_to: Digest,
    /// The person's message that it followed. The next one releases it.
    pub(super) turn: Digest,
    pub(super) at: Time,
    /// The deadline of a request that is posting, editing or deleting it.
    pub(super) busy_until: Option<Time>,
    pub(super) state: State,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) enum State {
    /// In flight while the copy is busy, and unknown after that.
    Unproven { note: Note, idempotency_key: Digest },
    /// `answered` is false until its sender has been given the receipt.
    Delivered { id: Option<String>, answered: bool },
    /// It blocks nothing. It is kept so that an echo, or a retry under its key, can settle it.
    Inconclusive { note: Note, idempotency_key: Digest },
}

impl State {
    /// The note and the idempotency key of a send that is not known to have arrived.
    pub(super) fn doubt(&self) -> Option<(&Note, Digest)> {
        match self {
            Self::Unproven { note, idempotency_key }
            | Self::Inconclusive { note, idempotency_key } => Some((note, *idempotency_key)),
            Self::Delivered { .. } => None,
        }
    }
}

impl Copy {
    pub(super) fn is_busy(&self, now: Time) -> bool {
        self.busy_until.is_some_and(|deadline| deadline > now)
    }

    /// Two different reply targets make two answers. One alone is no difference.
    pub(super) fn answers(&self, reply_to: Digest) -> bool {
        reply_to == self.reply_to || [reply_to, self.reply_to].contains(&Digest::NONE)
    }
}

impl Lock {
    pub(super) fn find(ledger: &Ledger<'_>, slot: Slot<Self>, owner: u64) -> Option<Copy> {
        ledger.get(slot)?.0.into_iter().find(|copy| copy.owner == owner)
    }

    /// Changes one copy, if it is still there.
    pub(super) fn update<T>(
        ledger: &mut Ledger<'_>,
        slot: Slot<Self>,
        owner: u64,
        change: impl FnOnce(&mut Copy) -> T,
    ) -> Option<T> {
        let mut lock = ledger.get(slot)?;
        let changed = change(lock.0.iter_mut().find(|copy| copy.owner == owner)?);
        ledger.update(slot, &lock);
        Some(changed)
    }

    pub(super) fn take(ledger: &mut Ledger<'_>, slot: Slot<Self>, owner: u64) -> Option<Copy> {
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
    /// In bytes of its words, or zero if it shows more than words and so joins with nothing.
    len: usize,
}

/// The messages that a send would repeat: one, or several that it joins.
pub(super) type Originals = Vec<(Slot<Lock>, Copy)>;

impl Intent<'_> {
    pub(super) fn originals(
        &self,
        ticket: &Ticket,
        ledger: &Ledger<'_>,
        may_wait: bool,
    ) -> Originals {
        let (face, reply_to, now) = (&ticket.face, self.reply_digest(ticket), ledger.now());
        let is_rival =
            |copy: &Copy| copy.answers(reply_to) && self.is_live(copy, ticket.turn.id, now);
        let best = |lock: Slot<Lock>| {
            let stands = |copy: &Copy| copy.is_busy(now) || !self.is_superseded(copy, face, ledger);
            // What is certain says more than what is under way, and that more than what is unknown.
            let certainty = |copy: &Copy| match (&copy.state, copy.busy_until) {
                (State::Delivered { .. }, None) => 4,
                (State::Delivered { .. }, Some(_)) => 3,
                (State::Unproven { .. }, Some(_)) => 2,
                (State::Unproven { .. }, None) => 1,
                (State::Inconclusive { .. }, _) => 0,
            };
            let rivals = ledger.get(lock)?.0.into_iter().filter(is_rival).filter(stands);
            let best = rivals.max_by_key(|copy| (certainty(copy), copy.reply_to == reply_to));
            best.map(|copy| (lock, copy))
        };
        // A preview is a copy of its finished text. That is a copy of the preview only if we can
        // finish the preview, or else the chat could end in a cursor.
        let twin = || {
            best(self.twin(face).lock).filter(|(_, copy)| {
                self.print.has_cursor
                    || may_wait && copy.is_busy(now)
                    || self.unfinished(copy, ledger).is_some()
            })
        };
        match best(face.lock).or_else(twin) {
            Some(original) => vec![original],
            None => self.joined(face, is_rival, ledger).unwrap_or_default(),
        }
    }

    /// The last sends, if this text is those and nothing else.
    fn joined(
        &self,
        face: &Face,
        is_rival: impl Fn(&Copy) -> bool,
        ledger: &Ledger<'_>,
    ) -> Option<Originals> {
        let recent = ledger.get(self.recent(face)).filter(|_| self.print.is_only_words())?;
        let (mut rest, mut extras, mut parts) =
            (self.print.words.as_bytes(), Digest::NONE, Vec::new());
        for sent in recent.0.iter().rev().filter(|sent| sent.side == self.place.side) {
            let (before, part) = rest.split_at(rest.len().checked_sub(sent.len)?);
            if sent.len == 0 || Digest::of(self.place.keyer, [part]) != sent.words {
                return None;
            }
            parts.insert(
                0,
                (sent.lock, Lock::find(ledger, sent.lock, sent.owner).filter(&is_rival)?),
            );
            extras = extras.and(sent.extras);
            // "-" and "5" do not make "-5", nor "Now" and "here" "Nowhere".
            let ends_sentence =
                before.last().is_some_and(|byte| b".!?:".contains(byte) || !byte.is_ascii());
            let may_touch = before.len() >= LONG_PART || ends_sentence && !part[0].is_ascii_digit();
            rest = match before {
                [] => {
                    let is_whole = parts.len() > 1 && extras == self.print.content().extras();
                    return is_whole.then_some(parts);
                }
                [rest @ .., b' '] => rest,
                _ if may_touch => before,
                _ => return None,
            };
        }
        None
    }

    fn is_live(&self, copy: &Copy, turn: Digest, now: Time) -> bool {
        // A lock from the future was taken before a restart, by a clock that has been set back since.
        let age = now.since(copy.at).max(copy.at.since(now));
        let in_time = match (&copy.state, copy.busy_until) {
            (State::Unproven { .. }, Some(deadline)) => now < deadline + self.window(),
            (State::Unproven { .. }, None) | (State::Inconclusive { .. }, _) => age < self.window(),
            // An edit or a delete that never reported back may have taken the text away.
            (State::Delivered { .. }, Some(deadline)) if deadline <= now => false,
            (State::Delivered { answered, .. }, _) => {
                // A silent drop of "Done." could swallow the answer to a question that we cannot see.
                let deaf =
                    || turn == Digest::NONE && (self.place.chat.alias || !self.sender.hears());
                let routine = self.print.is_only_words() && self.print.is_short();
                let silent = self.policy.duplicate.answer == Answer::Quiet;
                let brief = routine && silent && *answered && copy.agent == self.agent;
                // In a chat that we know by a name alone, that may have been this very message.
                let may_be_changed = self.place.chat.alias
                    && self.sender.last_unknown_change().is_some_and(|at| at > copy.at);
                age < self.window() && !may_be_changed && !(brief && age >= BRIEF_LOCK && deaf())
            }
        };
        in_time && copy.turn == turn
    }

    pub(super) fn window(&self) -> Duration {
        let rule = &self.policy.duplicate;
        match rule.long_window > rule.window && !self.print.has_fewer_chars_than(rule.long_text) {
            true => rule.long_window,
            false => rule.window,
        }
    }

    /// Adds a copy to a lock, or replaces the one with its owner.
    pub(super) fn hold(&self, slot: Slot<Lock>, copy: Copy, ledger: &mut Ledger<'_>) {
        let (now, window) = (ledger.now(), self.window());
        let mut lock = ledger.get(slot).unwrap_or_default();
        lock.0.retain(|held| {
            held.owner != copy.owner && (held.busy_until.is_some() || now < held.at + window)
        });
        if lock.0.len() >= COPIES {
            lock.0.remove(lock.0.iter().position(|held| held.busy_until.is_none()).unwrap_or(0));
        }
        lock.0.push(copy);
        // A send in flight is kept for long, so that it gets on record even after a slow restart.
        let in_flight = lock.0.iter().any(|held| held.busy_until.is_some());
        ledger.put(slot, &lock, now + if in_flight { window.max(DAY) } else { window });
    }

    /// Notes what the message of `owner` now says, in its old place if it has one.
    pub(super) fn remember(&self, owner: u64, face: &Face, ledger: &mut Ledger<'_>) {
        let (print, slot) = (&self.print, self.recent(face));
        let len =
            if print.is_only_words() && face.media == Digest::NONE { print.words.len() } else { 0 };
        let sent = Sent {
            owner,
            side: self.place.side,
            lock: face.lock,
            words: print.words_digest,
            extras: print.content().extras(),
            len,
        };
        let mut recent = ledger.get(slot).unwrap_or_default();
        match recent.0.iter_mut().find(|earlier| earlier.owner == owner) {
            Some(earlier) => *earlier = sent,
            None => recent.0.push(sent),
        }
        recent.0.drain(..recent.0.len().saturating_sub(RECENT));
        ledger.keep(slot, &recent, ledger.now() + self.window());
        self.note_short_text(owner, face, ledger);
    }

    /// Releases the lock of a message that the chat does not show.
    pub(super) fn forget(&self, owner: u64, face: &Face, ledger: &mut Ledger<'_>) {
        Lock::take(ledger, face.lock, owner);
        if let Some(mut recent) = ledger.get(self.recent(face)) {
            recent.0.retain(|sent| sent.owner != owner);
            ledger.update(self.recent(face), &recent);
        }
    }

    fn recent(&self, face: &Face) -> Slot<Recent> {
        self.place.slot([self.place.thread(face.thread.as_deref())])
    }
}

/// A part this long was cut at a length limit, and so perhaps inside a word.
const LONG_PART: usize = 200;
const BRIEF_LOCK: Duration = Duration::from_secs(10);
const COPIES: usize = 32;
const RECENT: usize = 8;
