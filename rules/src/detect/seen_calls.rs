//! An agent's latest calls, so that one seen at several doors (model, MCP, hook) counts once.

use std::collections::VecDeque;
use std::time::Duration;

use super::digest::Digest;
use super::prepared::CallDigest;
use crate::{Door, Time, Verdict};

#[derive(Default)]
pub(super) struct SeenCalls(VecDeque<SeenCall>);

pub(super) struct SeenCall {
    /// Where the call was counted.
    pub(super) session: Digest,
    pub(super) event: usize,
    pub(super) verdict: Verdict,
    /// The digest of its name and input at each door, since a hook may rewrite them.
    spellings: Vec<Digest>,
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
        call: CallDigest,
        pass: Pass,
        event: usize,
        verdict: Verdict,
        at: Time,
    ) {
        if self.0.len() == KEPT {
            self.0.pop_front();
        }
        let (session, spellings, passes) = (pass.session, vec![call.whole], vec![pass]);
        self.0.push_back(SeenCall { session, event, verdict, spellings, at, passes });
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
            (!is_retry(seen), !has_id(seen), !is_alike(seen), seen.verdict.refusal().is_some())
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
    pub(super) fn counted_elsewhere(&self, pass: Pass) -> Option<(Digest, usize)> {
        pass.id?;
        let seen = self.0.iter().find(|seen| seen.passes[1..].contains(&pass))?;
        Some((seen.session, seen.event))
    }

    /// Forgets the ids of a finished call, since some clients give every call the same id.
    pub(super) fn finish(&mut self, session: Digest, event: usize) {
        if let Some(seen) =
            self.0.iter_mut().rfind(|seen| (seen.session, seen.event) == (session, event))
        {
            seen.passes.iter_mut().for_each(|pass| pass.id = None);
        }
    }
}

const SOON: Duration = Duration::from_secs(120);
const KEPT: usize = 256;
