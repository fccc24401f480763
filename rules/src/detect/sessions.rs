//! One agent's live sessions. Each agent has its own, so none can crowd out another's.

use std::collections::HashMap;
use std::mem;
use std::time::Duration;

use super::answers::Answers;
use super::digest::Digest;
use super::likeness::Likeness;
use super::prepared::{MessageDigest, PreparedCall};
use super::result::{ResultDigest, ResultKey};
use super::seen_calls::{Pass, SeenCalls};
use super::session::{Lineage, Route, Session};
use crate::{Door, Policy, SessionInfo, Time, Verdict};

#[derive(Default)]
pub struct Sessions {
    live: HashMap<Digest, Session>,
    seen_calls: SeenCalls,
    answers: Answers,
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
    /// `None` if it was refused before the detectors saw it.
    pub call: Option<CountedCall>,
}

/// Where a call was counted, whichever doors it passes after that.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct CountedCall {
    pub(super) session: Digest,
    pub(super) turn: Option<u64>,
    event: usize,
}

impl From<Verdict> for Ruling {
    fn from(verdict: Verdict) -> Self {
        Self { verdict, is_repeat: false, call: None }
    }
}

impl Sessions {
    /// How long a session outlives its last call or result.
    pub const IDLE: Duration = Duration::from_secs(30 * 60);
    pub const MOST: usize = 256;

    /// Judges a call and counts it. `extra_checks` may add to the verdict on one that is new.
    pub fn call(
        &mut self,
        mut prepared: PreparedCall,
        origin: Origin<'_>,
        policy: &Policy,
        extra_checks: impl FnOnce(&mut Verdict),
    ) -> Ruling {
        let (traits, pass) = (prepared.traits, origin.pass(prepared.traits.id));
        let demand = |verdict: &Verdict| verdict.objection().map(|finding| finding.action);
        if origin.door != Door::Model
            && let Some(script) = self.seen_calls.script_of(prepared.gist, origin.now)
        {
            let (mut verdict, call) = (prepared.verdict, script.call);
            let is_repeat = demand(&verdict) <= demand(&script.verdict);
            cite(&mut verdict, call.session, call.event);
            return Ruling { verdict, is_repeat, call: Some(call) };
        }
        if let Some(seen) = self.seen_calls.recognise(traits, pass, origin.now) {
            let (call, is_worse) = (seen.call, demand(&prepared.verdict) > demand(&seen.verdict));
            seen.verdict.mode = policy.mode;
            if is_worse {
                seen.verdict = prepared.verdict;
                cite(&mut seen.verdict, call.session, call.event);
            }
            if let (Some(_), Some(live)) =
                (seen.verdict.refusal(), self.live.get_mut(&call.session))
            {
                live.refuse(call.event);
            }
            return Ruling {
                verdict: seen.verdict.clone(),
                is_repeat: !is_worse,
                call: Some(call),
            };
        }

        let (session, inner) = (self.enter(pass.session, origin), mem::take(&mut prepared.inner));
        let (event, mut verdict) = session.call(prepared, policy);
        session.drop_repeated_flags(&mut verdict, policy);
        extra_checks(&mut verdict);
        if verdict.refusal().is_some() {
            session.refuse(event);
        }
        cite(&mut verdict, pass.session, event);
        let call = CountedCall { session: pass.session, turn: session.turn_mark, event };
        self.seen_calls.add(call, (traits.whole, inner), pass, verdict.clone(), origin.now);
        Ruling { verdict, is_repeat: false, call: Some(call) }
    }

    /// Whether the operator approved or denied this call before it came to `door`. With no door, it
    /// is a message on its way to a channel. An approval is used up for that door.
    pub fn take_answer(&mut self, call: &Likeness, door: Option<Door>, now: Time) -> Option<bool> {
        self.answers.take(call, door, now)
    }

    pub fn note_answer(
        &mut self,
        call: CountedCall,
        likeness: Likeness,
        origin: Origin<'_>,
        is_approved: bool,
    ) {
        self.answers.add(call, likeness, origin.door, is_approved, origin.now);
    }

    /// A call that was held goes ahead.
    pub fn approve(&mut self, call: CountedCall) {
        self.live.get_mut(&call.session).into_iter().for_each(|live| live.approve(call.event));
    }

    /// A call will not run, whatever was approved.
    pub fn abandon(&mut self, call: CountedCall) {
        self.answers.finish(call);
    }

    /// Finds the call that waits for a result. `None` means that the result need not be read.
    pub fn match_result(&mut self, key: &ResultKey, origin: Origin<'_>) -> Option<CountedCall> {
        let pass = origin.pass(key.id);
        let own = self
            .live
            .get_mut(&pass.session)
            .filter(|live| origin.now.since(live.active) < Self::IDLE);
        let call = own.and_then(|live| {
            (live.active, self.active) = (origin.now, origin.now);
            let event = match origin.door {
                Door::Model => live.match_from_history(key),
                Door::Mcp | Door::Check => live.match_result(key),
            }?;
            Some(CountedCall { session: pass.session, turn: live.turn_mark, event })
        });
        let call = call.or_else(|| self.seen_calls.counted_elsewhere(pass))?;
        self.seen_calls.finish(call);
        self.answers.finish(call);
        Some(call)
    }

    pub fn record_result(&mut self, call: CountedCall, result: ResultDigest) {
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
        session.update(info, parent, now);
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
