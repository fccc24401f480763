//! Claims: locks that agents take on a piece of work.
//!
//! A topic is one record, with its holder and a queue. A waiter is never granted the topic in its
//! absence: it takes it by polling once it is first in line. Its place expires unless it keeps
//! polling, so a process that dies blocks nobody for long.

#[cfg(test)]
mod tests;

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Time;
use crate::ledger::{Key, Keyer, Kind, Ledger, Record, Slot};

/// The longest queue for one topic.
pub const QUEUE: usize = 256;
const POLL_INTERVAL: Duration = Duration::from_secs(1);
const QUEUE_TTL: Duration = Duration::from_secs(5);

/// A piece of work, known by the keyed hash of its name.
#[derive(Clone, Copy, Debug)]
pub struct Topic(Key);

/// One claim by an agent. The token tells it apart from the same agent's other claims.
#[derive(Clone, Copy, Debug)]
pub struct Claimant<'a> {
    pub agent: &'a str,
    pub token: u64,
}

#[derive(Debug, PartialEq, Eq)]
pub enum ClaimStatus {
    /// `previous` is set only for a claimant that waited.
    Granted {
        previous: Option<Previous>,
    },
    Refused {
        holder: String,
    },
    /// Ask again by `ask_by`, or when the topic's scope changes.
    Queued {
        ask_by: Time,
    },
    QueueFull,
}

/// How the previous holder's claim ended.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Previous {
    pub holder: String,
    pub outcome: Ending,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Ending {
    Finished,
    Failed,
    Expired,
}

/// The caller does not hold the topic. This is the agent that does, if any.
#[derive(Debug, PartialEq, Eq)]
pub struct NotHolder(pub Option<String>);

impl Topic {
    pub fn new(keyer: &Keyer, name: &str) -> Self {
        Self(keyer.key([b"claim", name.as_bytes()]))
    }

    /// Whether the record at `key` is a claim.
    pub fn is_at(key: Key) -> bool {
        Slot::<Claim>::at(key).is_some()
    }

    /// The holder of the claim at `key`, the end of its lease, and how many wait.
    pub fn standing(key: Key, ledger: &Ledger<'_>) -> Option<(String, Time, usize)> {
        let claim: Claim = ledger.get(Slot::at(key)?)?;
        let holder = claim.holder.filter(|holder| holder.expires > ledger.now())?;
        Some((holder.agent, holder.expires, claim.queue.len()))
    }

    /// The scope whose ledger the other methods take.
    pub fn scope(self) -> Key {
        self.0
    }

    /// Takes the topic for `ttl` if it is free and nobody is ahead. Otherwise a claimant that
    /// `waits` joins the queue or keeps its place, and any other leaves it.
    pub fn claim(
        self,
        ledger: &mut Ledger<'_>,
        claimant: Claimant<'_>,
        ttl: Duration,
        waits: bool,
    ) -> ClaimStatus {
        let now = ledger.now();
        self.update(ledger, |claim| {
            let place = claim.queue.iter().position(|waiter| waiter.token == claimant.token);
            let first_waiter = claim.queue.first().filter(|_| place != Some(0));
            let Some(ahead) = claim.holder.as_ref().or(first_waiter) else {
                claim.leave_queue(claimant.token);
                claim.holder = Some(Lease::new(claimant, now + ttl));
                return ClaimStatus::Granted { previous: place.and(claim.previous.clone()) };
            };

            let (holder, ask_by) = (ahead.agent.clone(), ahead.expires.min(now + POLL_INTERVAL));
            if !waits {
                claim.leave_queue(claimant.token);
                return ClaimStatus::Refused { holder };
            }
            match place.map(|place| &mut claim.queue[place]) {
                // Refresh only near expiry, since each write wakes all the other waiters.
                Some(waiter) if waiter.expires > now + (QUEUE_TTL - POLL_INTERVAL) => {}
                Some(waiter) => waiter.expires = now + QUEUE_TTL,
                None => {
                    if claim.queue.len() >= QUEUE {
                        return ClaimStatus::QueueFull;
                    }
                    claim.queue.push(Lease::new(claimant, now + QUEUE_TTL));
                }
            }
            ClaimStatus::Queued { ask_by }
        })
    }

    /// Extends the lease to `ttl` from now.
    pub fn renew(
        self,
        ledger: &mut Ledger<'_>,
        claimant: Claimant<'_>,
        ttl: Duration,
    ) -> Result<(), NotHolder> {
        let expires = ledger.now() + ttl;
        self.update(ledger, |claim| {
            claim.held_by(claimant.agent, Some(claimant.token))?.expires = expires;
            Ok(())
        })
    }

    /// With no `token`, it releases any claim of this agent's. With no `outcome` the holder did no
    /// work, so the next waiter is told of the holder before.
    pub fn release(
        self,
        ledger: &mut Ledger<'_>,
        agent: &str,
        token: Option<u64>,
        outcome: Option<Ending>,
    ) -> Result<(), NotHolder> {
        self.update(ledger, |claim| {
            claim.held_by(agent, token)?;
            claim.end_hold(outcome);
            Ok(())
        })
    }

    /// Undoes a claim, granted or queued, whose caller has disconnected.
    pub fn abandon(self, ledger: &mut Ledger<'_>, token: u64) {
        self.update(ledger, |claim| {
            claim.leave_queue(token);
            claim.holder.take_if(|holder| holder.token == token);
        });
    }

    /// Runs `decide` on the claim without its expired leases, and stores it only if it changed.
    fn update<T>(self, ledger: &mut Ledger<'_>, decide: impl FnOnce(&mut Claim) -> T) -> T {
        let slot = Slot::<Claim>::from(self.0);
        let mut claim = ledger.get(slot).unwrap_or_default();
        claim.lapse(ledger.now());
        let before = claim.clone();
        let decision = decide(&mut claim);
        if claim != before {
            match claim.holder.iter().chain(&claim.queue).map(|lease| lease.expires).max() {
                Some(expires) => ledger.put(slot, &claim, expires),
                None => ledger.remove(slot),
            }
        }
        decision
    }
}

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
struct Claim {
    holder: Option<Lease>,
    queue: Vec<Lease>,
    previous: Option<Previous>,
}

impl Record for Claim {
    const KIND: Kind = Kind::Claim;
}

impl Claim {
    fn lapse(&mut self, now: Time) {
        self.queue.retain(|waiter| waiter.expires > now);
        if self.holder.as_ref().is_some_and(|holder| holder.expires <= now) {
            self.end_hold(Some(Ending::Expired));
        }
    }

    fn held_by(&mut self, agent: &str, token: Option<u64>) -> Result<&mut Lease, NotHolder> {
        let holder = self.holder.as_mut().ok_or(NotHolder(None))?;
        if holder.agent != agent || token.is_some_and(|token| token != holder.token) {
            return Err(NotHolder(Some(holder.agent.clone())));
        }
        Ok(holder)
    }

    fn end_hold(&mut self, outcome: Option<Ending>) {
        if let (Some(holder), Some(outcome)) = (self.holder.take(), outcome) {
            self.previous = Some(Previous { holder: holder.agent, outcome });
        }
    }

    fn leave_queue(&mut self, token: u64) {
        self.queue.retain(|waiter| waiter.token != token);
    }
}

/// A hold on the topic, or on a place in its queue.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
struct Lease {
    agent: String,
    token: u64,
    expires: Time,
}

impl Lease {
    fn new(claimant: Claimant<'_>, expires: Time) -> Self {
        Self { agent: claimant.agent.to_owned(), token: claimant.token, expires }
    }
}
