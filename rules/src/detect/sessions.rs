//! One agent's live sessions. Each agent has its own, so none can crowd out another's.

use std::collections::HashMap;
use std::time::Duration;

use super::digest::Digest;
use super::prepared::{MessageDigest, PreparedCall};
use super::result::{ResultDigest, ResultKey};
use super::seen_calls::{Pass, SeenCalls};
use super::session::{Lineage, Route, Session};
use crate::{Door, Policy, SessionInfo, Time, Verdict};

#[derive(Default)]
pub struct Sessions {
    live: HashMap<Digest, Session>,
    seen_calls: SeenCalls,
    active: Time,
}

/// Where and when a call or a result was seen.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub door: Door,
    pub session: &'a SessionInfo,
    pub now: Time,
}

pub struct Ruling {
    pub verdict: Verdict,
    /// The call was seen before, and there is nothing to add to its record.
    pub is_repeat: bool,
}

/// The call that a result belongs to.
pub struct MatchedCall {
    session: Digest,
    event: usize,
}

impl Sessions {
    /// How long a session outlives its last call or result.
    pub const IDLE: Duration = Duration::from_secs(30 * 60);
    pub const MOST: usize = 256;

    /// Judges a call and counts it. `extra_checks` may add to the verdict on one that is new.
    pub fn call(
        &mut self,
        prepared: PreparedCall,
        origin: Origin<'_>,
        policy: &Policy,
        extra_checks: impl FnOnce(&mut Verdict),
    ) -> Ruling {
        let (traits, pass) = (prepared.traits, origin.pass(prepared.traits.id));
        if let Some(seen) = self.seen_calls.recognise(traits, pass, origin.now) {
            let demand = |verdict: &Verdict| verdict.objection().map(|finding| finding.action);
            let is_worse = demand(&prepared.verdict) > demand(&seen.verdict);
            seen.verdict.mode = policy.mode;
            if is_worse {
                seen.verdict = prepared.verdict;
                cite(&mut seen.verdict, seen.session, seen.event);
            }
            if let (Some(_), Some(live)) =
                (seen.verdict.refusal(), self.live.get_mut(&seen.session))
            {
                live.refuse(seen.event);
            }
            return Ruling { verdict: seen.verdict.clone(), is_repeat: !is_worse };
        }

        let session = self.enter(pass.session, origin);
        let (event, mut verdict) = session.call(prepared, policy);
        session.drop_repeated_flags(&mut verdict, policy);
        extra_checks(&mut verdict);
        if verdict.refusal().is_some() {
            session.refuse(event);
        }
        cite(&mut verdict, pass.session, event);
        self.seen_calls.add(traits, pass, event, verdict.clone(), origin.now);
        Ruling { verdict, is_repeat: false }
    }

    /// Finds the call that waits for a result. `None` means that the result need not be read.
    pub fn match_result(&mut self, key: &ResultKey, origin: Origin<'_>) -> Option<MatchedCall> {
        let pass = origin.pass(key.id);
        let own = self
            .live
            .get_mut(&pass.session)
            .filter(|live| origin.now.since(live.active) < Self::IDLE);
        let event = own.and_then(|live| {
            (live.active, self.active) = (origin.now, origin.now);
            match origin.door {
                Door::Model => live.match_from_history(key),
                Door::Mcp | Door::Check => live.match_result(key),
            }
        });
        let (session, event) = match event {
            Some(event) => (pass.session, event),
            None => self.seen_calls.counted_elsewhere(pass)?,
        };
        self.seen_calls.finish(session, event);
        Some(MatchedCall { session, event })
    }

    pub fn record_result(&mut self, call: MatchedCall, result: ResultDigest) {
        if let Some(live) = self.live.get_mut(&call.session) {
            live.record_result(call.event, result);
        }
    }

    /// Whether [`Self::message`] would have a session to count a message in.
    pub fn knows_sender(&self, now: Time) -> bool {
        self.sender(now).is_some()
    }

    /// Adds what the detectors find in a message that goes straight to a channel.
    pub fn message(
        &mut self,
        message: &MessageDigest,
        policy: &Policy,
        now: Time,
        verdict: &mut Verdict,
    ) {
        let Some(id) = self.sender(now) else { return };
        let Some(session) = self.live.get_mut(&id) else { return };
        let event = session.advance();
        session.message(event, message, Route::Wire, policy, verdict);
        cite(verdict, id, event);
    }

    /// When any session last made a call or got a result.
    pub fn active(&self) -> Time {
        self.active
    }

    /// A send names no session, so attribute it only if there is just one, and it is active.
    fn sender(&self, now: Time) -> Option<Digest> {
        if now.since(self.active) >= RECENTLY_ACTIVE {
            return None;
        }
        let mut current = self.live.iter().filter(|(_, live)| now.since(live.active) < Self::IDLE);
        let (id, _) = current.next()?;
        current.next().is_none().then_some(*id)
    }

    fn enter(&mut self, id: Digest, Origin { session: info, now, .. }: Origin<'_>) -> &mut Session {
        self.active = now;
        self.live.retain(|_, live| now.since(live.active) < Self::IDLE);
        let parent =
            info.parent.as_deref().filter(|parent| !parent.is_empty() && *parent != info.id);
        let parent = parent.map(|parent| match self.live.get(&Digest::of([parent])) {
            Some(live) => live.lineage.clone(),
            None => Lineage::of(parent, None, None),
        });
        if self.live.len() >= Self::MOST
            && !self.live.contains_key(&id)
            && let Some((&stalest, _)) = self.live.iter().min_by_key(|(_, live)| live.active)
        {
            self.live.remove(&stalest);
        }

        let session = self.live.entry(id).or_default();
        session.active = now;
        session.update(info, parent);
        session
    }
}

impl Origin<'_> {
    fn pass(&self, id: Option<Digest>) -> Pass {
        Pass { door: self.door, session: Digest::of([&self.session.id]), id }
    }
}

/// Adds the session and the latest events to each detection, short enough for a log line.
fn cite(verdict: &mut Verdict, session: Digest, event: usize) {
    for detection in verdict.detections() {
        let events = &detection.events;
        let latest = &events[events.len().saturating_sub(CITED)..];
        detection.events = if latest.is_empty() { vec![event] } else { latest.to_vec() };
        detection.session = Some(session.to_string());
    }
}

const RECENTLY_ACTIVE: Duration = Duration::from_secs(120);
const CITED: usize = 20;
