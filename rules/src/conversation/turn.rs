//! What the chat says back. A person's message or press starts a turn, which releases the locks.

use std::borrow::Cow;
use std::slice;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::copy::{Lock, Recent, Sent, State};
use super::handle::{FOLLOW_EDITS, Face, Posted};
use super::place::{Digest, Place};
use super::print::Print;
use super::{DAY, Late, Rulebook};
use crate::ledger::{Key, Keyer, Kind, Ledger, Record, Slot};
use crate::{Inbound, Outcome, Policy, Receipt, Time};

/// A conversation's current turn.
pub(super) struct Turn {
    /// `NONE` where no person has been heard.
    pub(super) id: Digest,
    /// Whether a send now is taken as an answer to it.
    pub(super) is_fresh: bool,
}

impl Turn {
    pub(super) fn current(place: &Place<'_>, thread: Option<&str>, ledger: &Ledger<'_>) -> Self {
        let thread = place.thread(thread);
        // A report that names no account speaks for all of a person's private chats.
        let sides = [Some(Digest::NONE), (place.side != Digest::NONE).then_some(place.side)];
        let spoken =
            sides.into_iter().flatten().filter_map(|side| ledger.get(place.slot([side, thread])));
        spoken.fold(Self { id: Digest::NONE, is_fresh: false }, |turn, spoken: Spoken| Self {
            id: turn.id.and(spoken.id),
            is_fresh: turn.is_fresh || ledger.now() < spoken.at + PROMPTS_FOR,
        })
    }
}

/// An inbound message, about to be taken in.
pub struct Hearing<'a> {
    pub(super) inbound: &'a Inbound,
    pub(super) agent: &'a str,
    pub(super) policy: &'a Policy,
    pub(super) book: Rulebook<'a>,
    pub(super) place: Place<'a>,
    pub(super) thread: Digest,
    pub(super) print: Print,
    since: Time,
}

/// The agent that is handed a message.
#[derive(Clone, Copy)]
pub struct Listener<'a> {
    pub agent: &'a str,
    pub policy: &'a Policy,
    pub book: Rulebook<'a>,
    /// When it last had news. Whatever was written after that is new to it, however long it took
    /// to ask.
    pub since: Time,
}

/// What an inbound message was taken for.
#[derive(Debug, PartialEq, Eq)]
pub enum Heard {
    Person,
    Bot,
    /// Our own text coming back, which proves that a send of unknown outcome arrived.
    Echo(Option<Box<Late>>),
    /// A backlog, or a message that was heard before.
    Old,
}

impl<'a> Hearing<'a> {
    pub fn new(inbound: &'a Inbound, listener: Listener<'a>, keyer: &'a Keyer) -> Self {
        let Listener { agent, policy, book, since } = listener;
        let place =
            Place::new(keyer, inbound.channel, Cow::Borrowed(&inbound.chat), &inbound.account);
        let thread = place.thread(inbound.thread.as_deref());
        let print = Print::of(slice::from_ref(&inbound.text), &[], keyer);
        Self { inbound, agent, policy, book, place, thread, print, since }
    }

    pub fn scope(&self) -> Key {
        self.place.scope
    }

    pub fn hear(&self, ledger: &mut Ledger<'_>) -> Heard {
        let heard = self.start_turn(ledger);
        self.take_in(&heard, ledger);
        heard
    }

    /// When it was written, by our clock. In doubt that is now.
    pub(super) fn written(&self, now: Time) -> Time {
        let age = self.inbound.age().unwrap_or_default();
        Time(now.since(Time::default() + age).as_millis() as u64)
    }

    /// Starts a turn, if this is a person's new message or press.
    fn start_turn(&self, ledger: &mut Ledger<'_>) -> Heard {
        let (inbound, place, now) = (self.inbound, &self.place, ledger.now());
        let by_person = self.is_by_person(ledger);
        let recent_slot: Slot<Recent> = place.slot([self.thread]);
        let mut recent = ledger.get(recent_slot).unwrap_or_default();
        let is_here = |sent: &Sent| place.side == Digest::NONE || sent.side == place.side;
        let sends = recent.0.iter().rev().filter(|sent| is_here(sent));

        // What follows our last send is no backlog, even if it waited for us to come back.
        let last_send = sends.clone().next().and_then(|sent| ledger.get(sent.lock)?.0.pop());
        let since = last_send.map_or(now, |copy| copy.at).min(self.since);
        if self.written(now) + DELIVERY_LAG < since {
            return Heard::Old;
        }
        // A person may well say "Yes" too, so a short text is an echo of the very last send only.
        let reach = if by_person && self.print.is_short() { 1 } else { usize::MAX };
        let is_same =
            |sent: &&Sent| sent.words == self.print.words_digest && !self.print.words.is_empty();
        let own = sends.take(reach).find(is_same);

        if (own.is_some() || by_person) && !self.is_news(ledger) {
            return Heard::Old;
        } else if let Some(sent) = own {
            return Heard::Echo(self.prove(sent, ledger).map(Box::new));
        } else if !by_person {
            return Heard::Bot;
        }

        let slot = place.slot([place.side, self.thread]);
        let before = ledger.get(slot).map_or(Digest(now.0), |spoken: Spoken| spoken.id);
        let id = Digest::of(place.keyer, [&before.0.to_le_bytes()[..]]);
        // It must outlast the locks that it releases.
        let life = DAY.max(self.policy.duplicate.window).max(self.policy.duplicate.long_window);
        let loose = inbound
            .loose_thread
            .as_deref()
            .map(|thread| place.slot([place.side, place.thread(Some(thread))]));
        for slot in [slot].into_iter().chain(loose) {
            ledger.put(slot, &Spoken { id, at: now }, now + life);
        }
        recent.0.retain(|sent| !is_here(sent));
        ledger.update(recent_slot, &recent);
        Heard::Person
    }

    /// Notes the message, and says whether it is the first time that any agent has been handed it.
    fn is_news(&self, ledger: &mut Ledger<'_>) -> bool {
        let (inbound, place) = (self.inbound, &self.place);
        let digest = |text: &str| Digest::of_id(place.keyer, Some(text));
        let (id, listener) = (digest(&inbound.id), digest(&inbound.account));
        if inbound.id.is_empty() {
            return true;
        }
        // Where each listener gets its own id, a message is known by author, second and words. A
        // person can repeat those, so it is new when one listener has had more than any before.
        let slot = match inbound.id_is_local {
            true => {
                let written = Digest(inbound.written.unwrap_or_default().0);
                place.slot([digest(&inbound.author), self.thread, written, self.print.words_digest])
            }
            false => place.slot([place.side, self.thread, id]),
        };
        let mut seen: Seen = ledger.get(slot).unwrap_or_default();
        let count = |listener| seen.0.iter().filter(|(by, _)| *by == listener).count();
        if seen.0.contains(&(listener, id)) || !inbound.id_is_local && !seen.0.is_empty() {
            return false;
        }
        let is_news = seen.0.iter().all(|(other, _)| count(*other) <= count(listener));
        seen.0.push((listener, id));
        seen.0.truncate(SIGHTINGS);
        // A press has no date to tell a backlog by, and Telegram offers one again for a day.
        let life = if inbound.press.is_some() { DAY } else { REMEMBER_FOR };
        ledger.put(slot, &seen, ledger.now() + life);
        is_news
    }

    /// Marks an echoed send as delivered. One that is still in flight learns so when it settles.
    fn prove(&self, sent: &Sent, ledger: &mut Ledger<'_>) -> Option<Late> {
        let inbound = self.inbound;
        // A person may really have typed the same, and a report is only an agent's word.
        if inbound.by_person || inbound.reported {
            return None;
        }
        let id = Some(inbound.id.clone());
        let note = Lock::update(ledger, sent.lock, sent.owner, |copy| {
            let note = copy.state.doubt()?.0.clone();
            copy.state = State::Delivered { id: id.clone(), answered: false };
            copy.busy_until.is_none().then_some(note)
        })??;

        let thread =
            inbound.thread.clone().filter(|id| self.book.mask(id, &[], self.policy) == *id);
        let face = Face { lock: sent.lock, thread, media: Digest::NONE };
        let account = Digest::of_id(
            self.place.keyer,
            Some(&*inbound.account).filter(|known| !known.is_empty()),
        );
        let life =
            FOLLOW_EDITS.max(self.policy.duplicate.window).max(self.policy.duplicate.long_window);
        let posted = Posted {
            owner: sent.owner,
            account,
            face,
            holders: 1,
            other_parts: Vec::new(),
            content: None,
            part: None,
            is_named: false,
            has_attachments: false,
        };
        ledger.put(self.place.of_message(&inbound.id), &posted, ledger.now() + life);
        Some(Late { id: sent.owner, note, outcome: Outcome::Delivered(Receipt::of(id)) })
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

/// Who has been handed a message, and under which id.
#[derive(Default, Deserialize, Serialize)]
struct Seen(Vec<(Digest, Digest)>);

impl Record for Seen {
    const KIND: Kind = Kind::Seen;
}

/// Allows for the channel's delay.
const DELIVERY_LAG: Duration = Duration::from_secs(30);
/// How late a second agent may be handed a message without its being taken for a new one.
const REMEMBER_FOR: Duration = Duration::from_secs(60 * 60);
const PROMPTS_FOR: Duration = Duration::from_secs(5 * 60);
const SIGHTINGS: usize = 64;
