//! `rate_limit`: the waits that channels have asked for, and the requests that are queued for them.
//!
//! All of it is one small record, which is absent while nobody is limited. So a send learns that it
//! may go from one look-up, and needs none of its own keys for that.

mod scopes;
#[cfg(test)]
mod tests;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::scopes::{Extent, Scopes};
use crate::Time;
use crate::ledger::{Key, Keyer, Kind, Ledger, Record, Slot};

/// A wait that a channel asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pause {
    pub wait: Duration,
    /// True where the request was the last that its limit allows.
    pub was_taken: bool,
    /// What must wait, if the answer says so.
    pub extent: Option<Extent>,
}

/// One request, as rate limits see it.
pub struct Request {
    id: u64,
    arrived: Time,
    /// By [`Extent`].
    scopes: [Digest; 4],
    usual: Extent,
    wider: Option<Extent>,
}

/// What a request is to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Go,
    /// Ask again after this long, or when the record changes.
    Wait(Duration),
    Refuse(Remaining),
}

/// What is left of a penalty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Remaining {
    pub wait: Duration,
    pub extent: Extent,
}

impl Request {
    /// `server` keeps apart the bots of different services.
    pub fn new(id: u64, arrived: Time, server: &str, scopes: &Scopes, keyer: &Keyer) -> Self {
        let digest = |extent| {
            let [bot, method, chat] = scopes.parts(extent);
            let Key(key) = keyer.key([server, bot, method, chat].map(str::as_bytes));
            (u128::from_le_bytes(key) as u64 ^ extent as u64).to_le_bytes()
        };
        let (usual, wider) = (scopes.usual, scopes.wider);
        Self { id, arrived, scopes: Extent::ALL.map(digest), usual, wider }
    }

    /// The longest penalty that covers it.
    pub fn remaining(&self, ledger: &Ledger<'_>) -> Option<Remaining> {
        self.remaining_in(&Penalties::read(ledger), ledger.now())
    }

    /// Whether [`enter`](Self::enter) has anything to decide.
    pub fn is_affected(&self, ledger: &Ledger<'_>) -> bool {
        let all = Penalties::read(ledger);
        self.remaining_in(&all, ledger.now()).is_some()
            || all.waiters.iter().any(|waiter| waiter.queue == self.queue())
    }

    /// Lets it go if no penalty covers it and no earlier request to its chat is queued. Otherwise
    /// it is queued, if its penalty ends by `give_up`. With no `give_up` it never waits.
    ///
    /// It keeps its place until it [leaves](Self::leave), so the next goes only once it is answered.
    pub fn enter(&self, give_up: Option<Time>, ledger: &mut Ledger<'_>) -> Step {
        let (mut all, now) = (Penalties::read(ledger), ledger.now());
        let remaining = self.remaining_in(&all, now);
        let own = all.waiters.iter().position(|waiter| waiter.id == self.id);
        let place =
            own.unwrap_or_else(|| all.waiters.partition_point(|it| it.arrived <= self.arrived));
        let queued = |of: &[Waiter]| of.iter().filter(|it| it.queue == self.queue()).count();
        let has_room = own.is_some()
            || all.waiters.len() < MOST_WAITERS && queued(&all.waiters) < MOST_IN_A_QUEUE;
        let give_up = give_up.filter(|_| has_room);

        let step = match remaining {
            Some(Remaining { wait, .. }) if give_up.is_some_and(|end| now + wait <= end) => {
                Step::Wait(wait + TICK)
            }
            Some(remaining) => return Step::Refuse(remaining),
            None if queued(&all.waiters[..place]) == 0 && own.is_none() => return Step::Go,
            None if queued(&all.waiters[..place]) == 0 => Step::Go,
            None if give_up.is_some_and(|end| now < end + LEASE) => Step::Wait(LEASE / 8),
            None => return Step::Refuse(Remaining { wait: LEASE / 2, extent: self.usual }),
        };

        let needed = now + remaining.map_or(Duration::ZERO, |it| it.wait) + LEASE / 2;
        let (id, arrived, queue, until) = (self.id, self.arrived, self.queue(), needed + LEASE / 2);
        match own.map(|at| &mut all.waiters[at]) {
            Some(waiter) if waiter.until >= needed => return step,
            Some(waiter) => waiter.until = until,
            None => all.waiters.insert(place, Waiter { id, arrived, queue, until }),
        }
        all.write(ledger);
        step
    }

    pub fn leave(&self, ledger: &mut Ledger<'_>) {
        let mut all = Penalties::read(ledger);
        all.waiters.retain(|waiter| waiter.id != self.id);
        all.write(ledger);
    }

    /// Notes the wait that its answer asked for. No penalty is ever shortened.
    pub fn note(&self, pause: Pause, ledger: &mut Ledger<'_>) {
        let (mut all, until) = (Penalties::read(ledger), ledger.now() + pause.wait.min(LONGEST));
        let wider = self.wider.filter(|_| pause.extent.is_none() && !pause.was_taken);
        let within = wider.map(|extent| self.scope(extent));
        all.add(Penalty { scope: self.scope(pause.extent.unwrap_or(self.usual)), within, until });

        // One limit on all of them would end at the same time for each.
        let is_alike = |it: &&Penalty| {
            it.within == within && it.until.since(until).max(until.since(it.until)) <= SAME_END
        };
        if let Some(scope) = within
            && all.penalties.iter().filter(is_alike).count() >= CHATS_OF_A_WIDER_LIMIT
        {
            all.add(Penalty { scope, within: None, until });
        }
        all.write(ledger);
    }

    fn remaining_in(&self, all: &Penalties, now: Time) -> Option<Remaining> {
        let covering = all.penalties.iter().filter_map(|penalty| {
            let extent = Extent::ALL.into_iter().find(|it| self.scope(*it) == penalty.scope)?;
            Some(Remaining { wait: penalty.until.since(now), extent })
        });
        covering.max_by_key(|remaining| remaining.wait)
    }

    /// Only requests that are limited together queue together, so none waits for another's limit.
    fn queue(&self) -> Digest {
        self.scope(if self.usual == Extent::Chat { Extent::Chat } else { Extent::MethodInChat })
    }

    fn scope(&self, extent: Extent) -> Digest {
        self.scopes[extent as usize]
    }
}

#[derive(Default, Deserialize, Serialize)]
pub struct Penalties {
    penalties: Vec<Penalty>,
    /// In order of arrival.
    waiters: Vec<Waiter>,
}

impl Record for Penalties {
    const KIND: Kind = Kind::Penalties;

    /// The channel will say it again, whereas an error would stop every bot.
    fn if_unreadable() -> Option<Self> {
        Some(Self::default())
    }
}

#[derive(Deserialize, Serialize)]
struct Penalty {
    scope: Digest,
    /// The wider scope that the channel may have meant.
    within: Option<Digest>,
    until: Time,
}

#[derive(Deserialize, Serialize)]
struct Waiter {
    id: u64,
    arrived: Time,
    queue: Digest,
    until: Time,
}

type Digest = [u8; 8];

impl Penalties {
    pub const SCOPE: Key = Key(*b"rate limits.....");

    /// False while no request is limited or queued.
    pub fn exist(ledger: &Ledger<'_>) -> bool {
        ledger.expiry(Slot::<Self>::sole()).is_some()
    }

    fn read(ledger: &Ledger<'_>) -> Self {
        let (mut all, now) = (ledger.get(Slot::<Self>::sole()).unwrap_or_default(), ledger.now());
        all.penalties.retain(|penalty| penalty.until >= now);
        all.waiters.retain(|waiter| waiter.until >= now);
        all
    }

    /// Past the cap, the penalty that has least to run is forgotten.
    fn add(&mut self, new: Penalty) {
        match self.penalties.iter_mut().find(|old| old.scope == new.scope) {
            Some(old) if old.until < new.until => *old = new,
            Some(_) => {}
            None => self.penalties.push(new),
        }
        if self.penalties.len() > MOST_PENALTIES {
            self.penalties.sort_by_key(|penalty| penalty.until);
            self.penalties.remove(0);
        }
    }

    fn write(&self, ledger: &mut Ledger<'_>) {
        let ends = self.penalties.iter().map(|penalty| penalty.until);
        match ends.chain(self.waiters.iter().map(|waiter| waiter.until)).max() {
            Some(last) => ledger.put(Slot::sole(), self, last + TICK),
            None => ledger.remove(Slot::<Self>::sole()),
        }
    }
}

/// A place in a queue lapses this long after it was last renewed, so a dead host or a slow upload
/// holds up the rest no longer. It is also how long they wait for it past their patience.
pub const LEASE: Duration = Duration::from_secs(2);
/// Telegram does ask for half a day.
const LONGEST: Duration = Duration::from_secs(24 * 60 * 60);
/// A penalty lasts through its last millisecond, since times are rounded down.
const TICK: Duration = Duration::from_millis(1);
/// Two chats that get the same posts also reach their own limits together.
const CHATS_OF_A_WIDER_LIMIT: usize = 3;
/// Waits are stated in whole seconds.
const SAME_END: Duration = Duration::from_secs(1);
const MOST_PENALTIES: usize = 1024;
const MOST_WAITERS: usize = 512;
const MOST_IN_A_QUEUE: usize = 64;
