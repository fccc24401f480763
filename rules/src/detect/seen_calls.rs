//! An agent's latest calls, so that one seen at several doors (model, MCP, hook) counts once.

use std::collections::VecDeque;
use std::time::Duration;

use super::digest::Digest;
use super::prepared::CallDigest;
use super::sessions::CountedCall;
use crate::{Door, Time, Verdict};

#[derive(Default)]
pub(super) struct SeenCalls(VecDeque<SeenCall>);

pub(super) struct SeenCall {
    pub(super) call: CountedCall,
    pub(super) verdict: Verdict,
    /// The digest of its name and input at each door, since a hook may rewrite them.
    spellings: Vec<Digest>,
    /// For a script, the calls in it that no hook has seen yet.
    inner: Vec<Digest>,
    at: Time,
    passes: Vec<Pass>,
}

/// A call at one door, with the session and the id that it has there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Pass {
    pub(super) door: Door,
    pub(super) session: Digest,
    pub(super) id: Option<Digest>,
}

impl Pass {
    /// An MCP client numbers its own requests, so an equal id there is a coincidence.
    fn shares_id(self, other: Self) -> bool {
        self.id.is_some() && self.id == other.id && ![self.door, other.door].contains(&Door::Mcp)
    }
}

impl SeenCalls {
    pub(super) fn add(
        &mut self,
        call: CountedCall,
        (whole, inner): (Digest, Vec<Digest>),
        pass: Pass,
        verdict: Verdict,
        at: Time,
    ) {
        if self.0.len() == KEPT {
            self.0.pop_front();
        }
        let (spellings, passes) = (vec![whole], vec![pass]);
        self.0.push_back(SeenCall { call, verdict, spellings, inner, at, passes });
    }

    /// Finds the running script that holds this call, which it then holds once less.
    pub(super) fn script_of(&mut self, gist: Digest, now: Time) -> Option<&SeenCall> {
        let is_running = |it: &SeenCall| now.since(it.at) < SOON && it.verdict.block().is_none();
        let script = self.0.iter_mut().rfind(|it| is_running(it) && it.inner.contains(&gist))?;
        script.inner.remove(script.inner.iter().position(|inner| *inner == gist)?);
        Some(script)
    }

    /// Finds this call if it was seen before. A call passes each door once, so the same door with
    /// another id means another call. A hook may change the input, but keeps the id.
    pub(super) fn recognise(
        &mut self,
        call: CallDigest,
        pass: Pass,
        now: Time,
    ) -> Option<&mut SeenCall> {
        self.0.retain(|seen| now.since(seen.at) < SOON);
        let is_retry = |seen: &SeenCall| pass.id.is_some() && seen.passes.contains(&pass);
        let is_new_here = |seen: &SeenCall| seen.passes.iter().all(|past| past.door != pass.door);
        let is_alike = |seen: &SeenCall| seen.spellings.contains(&call.whole);
        let has_id = |seen: &SeenCall| seen.passes.iter().any(|past| past.shares_id(pass));
        let may_be_it = |seen: &SeenCall| {
            is_alike(seen) && is_retry(seen)
                || is_new_here(seen) && (is_alike(seen) || has_id(seen))
        };
        let seen = self.0.iter_mut().filter(|seen| may_be_it(seen)).min_by_key(|seen| {
            // A refused call seldom gets to another door, so it is the last guess.
            (!is_retry(seen), !has_id(seen), !is_alike(seen), seen.verdict.block().is_some())
        })?;
        if !is_alike(seen) {
            seen.spellings.push(call.whole);
        }
        if !is_retry(seen) {
            seen.passes.push(pass);
        }
        Some(seen)
    }

    /// Where the call that a door knows as `pass` was counted, if that was at another door.
    pub(super) fn counted_elsewhere(&self, pass: Pass) -> Option<CountedCall> {
        pass.id?;
        let seen = self.0.iter().find(|seen| seen.passes[1..].contains(&pass))?;
        Some(seen.call)
    }

    /// Forgets the ids of a finished call, since some clients give every call the same id.
    pub(super) fn finish(&mut self, call: CountedCall) {
        if let Some(seen) = self.0.iter_mut().rfind(|seen| seen.call == call) {
            seen.inner.clear();
            seen.passes.iter_mut().for_each(|pass| pass.id = None);
        }
    }
}

const SOON: Duration = Duration::from_secs(120);
const KEPT: usize = 256;
