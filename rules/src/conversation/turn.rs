//! Inbound messages. A person's message or button press starts a turn, which voids the locks.

use std::borrow::Cow;
use std::slice;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::fingerprint::Fingerprint;
use super::handle::{ContentKey, FOLLOW_EDITS, Posted};
use super::lock::{Lock, Recent, Sent, State};
use super::scope::{ChatScope, Digest};
use super::{DAY, LateOutcome, Rulebook};
use crate::ledger::{Key, Keyer, Kind, Ledger, Record, Slot};
use crate::{Inbound, Outcome, Policy, Receipt, Time};

/// A conversation's current turn.
pub(super) struct Turn {
    /// `NONE` if no person has written yet.
    pub(super) id: Digest,
    /// Whether it began recently enough for a send to count as a reply.
    pub(super) is_fresh: bool,
}

impl Turn {
    pub(super) fn current(
        scope: &ChatScope<'_>,
        thread: Option<&str>,
        ledger: &Ledger<'_>,
    ) -> Self {
        let thread = scope.thread(thread);
        // A reported message that names no account starts a turn in all of the person's chats.
        let sides = [Some(Digest::NONE), (scope.side != Digest::NONE).then_some(scope.side)];
        let spoken =
            sides.into_iter().flatten().filter_map(|side| ledger.get(scope.slot([side, thread])));
        spoken.fold(Self { id: Digest::NONE, is_fresh: false }, |turn, spoken: Spoken| Self {
            id: turn.id.and(spoken.id),
            is_fresh: turn.is_fresh || ledger.now() < spoken.at + PROMPTS_FOR,
        })
    }
}

/// An inbound message, with what is needed to apply it to its chat's ledger.
pub struct Observation<'a> {
    pub(super) inbound: &'a Inbound,
    pub(super) agent: &'a str,
    pub(super) policy: &'a Policy,
    pub(super) book: Rulebook<'a>,
    pub(super) scope: ChatScope<'a>,
    pub(super) thread: Digest,
    pub(super) fingerprint: Fingerprint,
    since: Time,
}

/// The agent that receives a message.
#[derive(Clone, Copy)]
pub struct Recipient<'a> {
    pub agent: &'a str,
    pub policy: &'a Policy,
    pub book: Rulebook<'a>,
    /// When it last received messages. Anything written later is not a backlog.
    pub since: Time,
}

/// What an inbound message was taken for.
#[derive(Debug, PartialEq, Eq)]
pub enum InboundKind {
    Person,
    Bot,
    /// Our own text coming back, which proves that a send of unknown outcome arrived.
    Echo(Option<Box<LateOutcome>>),
    /// Part of a backlog, or a message that was seen before.
    Old,
}

impl<'a> Observation<'a> {
    pub fn new(inbound: &'a Inbound, recipient: Recipient<'a>, keyer: &'a Keyer) -> Self {
        let Recipient { agent, policy, book, since } = recipient;
        let scope =
            ChatScope::new(keyer, inbound.channel, Cow::Borrowed(&inbound.chat), &inbound.account);
        let thread = scope.thread(inbound.thread.as_deref());
        let fingerprint = Fingerprint::of(slice::from_ref(&inbound.text), &[], keyer);
        Self { inbound, agent, policy, book, scope, thread, fingerprint, since }
    }

    pub fn scope(&self) -> Key {
        self.scope.key
    }

    pub fn observe(&self, ledger: &mut Ledger<'_>) -> InboundKind {
        let kind = self.start_turn(ledger);
        self.update_fleet_state(&kind, ledger);
        kind
    }

    /// When it was written, by our clock. If that is not known, now.
    pub(super) fn written(&self, now: Time) -> Time {
        let age = self.inbound.age().unwrap_or_default();
        Time(now.since(Time::default() + age).as_millis() as u64)
    }

    /// Starts a turn, if this is a person's new message or press.
    fn start_turn(&self, ledger: &mut Ledger<'_>) -> InboundKind {
        let (inbound, scope, now) = (self.inbound, &self.scope, ledger.now());
        let by_person = self.is_by_person(ledger);
        let recent_slot: Slot<Recent> = scope.slot([self.thread]);
        let mut recent = ledger.get(recent_slot).unwrap_or_default();
        let is_here = |sent: &Sent| scope.side == Digest::NONE || sent.side == scope.side;
        let sends = recent.0.iter().rev().filter(|sent| is_here(sent));

        // A message written after our last send is not a backlog, however late it is fetched.
        let last_send = sends.clone().next().and_then(|sent| ledger.get(sent.lock)?.0.pop());
        let since = last_send.map_or(now, |copy| copy.at).min(self.since);
        if self.written(now) + DELIVERY_LAG < since {
            return InboundKind::Old;
        }
        // A person may well say "Yes" too, so a short text is an echo of the very last send only.
        let reach = if by_person && self.fingerprint.is_short() { 1 } else { usize::MAX };
        let is_same = |sent: &&Sent| {
            sent.words == self.fingerprint.words_digest && !self.fingerprint.words.is_empty()
        };
        let own = sends.take(reach).find(is_same);

        if (own.is_some() || by_person) && !self.is_new(ledger) {
            return InboundKind::Old;
        } else if let Some(sent) = own {
            return InboundKind::Echo(self.confirm_send(sent, ledger).map(Box::new));
        } else if !by_person {
            return InboundKind::Bot;
        }

        let slot = scope.slot([scope.side, self.thread]);
        let before = ledger.get(slot).map_or(Digest(now.0), |spoken: Spoken| spoken.id);
        let id = Digest::of(scope.keyer, [&before.0.to_le_bytes()[..]]);
        // It must outlast the locks that it releases.
        let life = DAY.max(self.policy.duplicate.window).max(self.policy.duplicate.long_window);
        let loose = inbound.loose_thread.as_deref().map(|thread| scope.thread(Some(thread)));
        for thread in [self.thread].into_iter().chain(loose) {
            ledger.put(scope.slot([scope.side, thread]), &Spoken { id, at: now }, now + life);
        }
        recent.0.retain(|sent| !is_here(sent));
        ledger.update(recent_slot, &recent);
        InboundKind::Person
    }

    /// Records the message, and returns whether no agent had received it before.
    fn is_new(&self, ledger: &mut Ledger<'_>) -> bool {
        let (inbound, scope) = (self.inbound, &self.scope);
        let digest = |text: &str| Digest::of_text(scope.keyer, text);
        let (id, recipient) = (digest(&inbound.id), digest(&inbound.account));
        if inbound.id.is_empty() {
            return true;
        }
        // If each agent gets a different id, identify the message by author, time and text. A
        // person can repeat those, so it is new if this agent has now had more of them than any
        // other.
        let slot = match inbound.id_is_local {
            true => {
                let written = Digest(inbound.written.unwrap_or_default().0);
                let (author, words) = (digest(&inbound.author), self.fingerprint.words_digest);
                scope.slot([author, self.thread, written, words])
            }
            false => scope.slot([scope.side, self.thread, id]),
        };
        let mut seen: Seen = ledger.get(slot).unwrap_or_default();
        let count = |recipient| seen.0.iter().filter(|(by, _)| *by == recipient).count();
        if seen.0.contains(&(recipient, id)) || !inbound.id_is_local && !seen.0.is_empty() {
            return false;
        }
        let is_new = seen.0.iter().all(|(other, _)| count(*other) <= count(recipient));
        seen.0.push((recipient, id));
        seen.0.truncate(SIGHTINGS);
        // A press has no timestamp, and Telegram redelivers one for up to a day.
        let life = if inbound.press.is_some() { DAY } else { REMEMBER_FOR };
        ledger.put(slot, &seen, ledger.now() + life);
        is_new
    }

    /// Marks an echoed send as delivered. Returns a late outcome unless it is still in flight.
    fn confirm_send(&self, sent: &Sent, ledger: &mut Ledger<'_>) -> Option<LateOutcome> {
        let inbound = self.inbound;
        // A person may have typed the same text, and an agent's own report proves nothing.
        if inbound.by_person || inbound.reported {
            return None;
        }
        let id = Some(inbound.id.clone());
        let note = Lock::update(ledger, sent.lock, sent.owner, |copy| {
            let note = copy.state.unconfirmed()?.0.clone();
            copy.state = State::Delivered { id: id.clone(), answered: false };
            copy.busy_until.is_none().then_some(note)
        })??;

        let thread =
            inbound.thread.clone().filter(|id| self.book.mask(id, &[], self.policy) == *id);
        let content_key = ContentKey { lock: sent.lock, thread, media: Digest::NONE };
        let account = Some(&*inbound.account).filter(|known| !known.is_empty());
        let account = Digest::of_id(self.scope.keyer, account);
        let life =
            FOLLOW_EDITS.max(self.policy.duplicate.window).max(self.policy.duplicate.long_window);
        let posted = Posted {
            owner: sent.owner,
            account,
            content_key,
            holders: 1,
            other_parts: Vec::new(),
            content: None,
            part: None,
            is_named: false,
            has_attachments: false,
        };
        ledger.put(self.scope.of_message(&inbound.id), &posted, ledger.now() + life);
        Some(LateOutcome { id: sent.owner, note, outcome: Outcome::Delivered(Receipt::of(id)) })
    }
}

/// A person's last message.
#[derive(Deserialize, Serialize)]
struct Spoken {
    id: Digest,
    at: Time,
}

impl Record for Spoken {
    const KIND: Kind = Kind::Spoken;
}

/// Which accounts have received a message, and under which id.
#[derive(Default, Deserialize, Serialize)]
struct Seen(Vec<(Digest, Digest)>);

impl Record for Seen {
    const KIND: Kind = Kind::Seen;
}

/// Allows for the channel's delay.
const DELIVERY_LAG: Duration = Duration::from_secs(30);
/// For how long a second agent's copy of a message is recognised as the same message.
const REMEMBER_FOR: Duration = Duration::from_secs(60 * 60);
const PROMPTS_FOR: Duration = Duration::from_secs(5 * 60);
const SIGHTINGS: usize = 64;
