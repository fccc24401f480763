//! Passes a response's text on, holds its tool calls until they are judged, and releases them.

use std::collections::BTreeSet;

use bytes::BytesMut;
use outwarden_rules::ToolCall;
use serde_json::json;

use super::dialect::{self, Dialect, Summary};
use super::framing::{Event, Framer};
use super::held::Held;
use super::{CallAction, GateError, Result, errors};
use crate::model::Format;

const MAX_HELD: usize = 16 << 20;
const MAX_WHOLE_BODY: usize = 64 << 20;

/// Stands between one successful, decompressed response and its client.
///
/// Look at [`Self::calls`] after every `push`, `end` and `release`.
pub struct Gate {
    format: Format,
    framer: Framer,
    /// What has come and is not yet part of an event.
    unread: BytesMut,
    hold: Option<Hold>,
    /// Some calls have been released or dropped, so no event may add to them.
    settled: bool,
    ended: bool,
    error: Option<GateError>,
}

/// Everything since the first event of a call.
struct Hold {
    dialect: &'static dyn Dialect,
    held: Held,
    /// The choices that have made calls and have not said that they are done.
    unfinished: BTreeSet<u64>,
    calls: Option<Vec<ToolCall>>,
}

impl Gate {
    /// The content type suggests the framing, and the first bytes settle it.
    pub fn new(format: Format, content_type: Option<&str>) -> Self {
        Self {
            format,
            framer: Framer::new(format, content_type),
            unread: BytesMut::new(),
            hold: None,
            settled: false,
            ended: false,
            error: None,
        }
    }

    /// Appends to `out` what may be passed on now: every whole event before the first call.
    pub fn push(&mut self, chunk: &[u8], out: &mut Vec<u8>) -> Result<()> {
        self.unread.extend_from_slice(chunk);
        self.unless_failed(|gate| gate.advance(out))?;
        if self.unread.len() < chunk.len() / 2 {
            // Frees the room that a large chunk took.
            self.unread = self.unread[..].into();
        }
        Ok(())
    }

    /// The upstream's body has ended cleanly. Fails if it ended in the middle of a call.
    pub fn end(&mut self, out: &mut Vec<u8>) -> Result<()> {
        self.ended = true;
        self.unless_failed(|gate| gate.advance(out))
    }

    /// The held calls, once they are complete. Nothing more passes until they are released.
    pub fn calls(&self) -> Option<&[ToolCall]> {
        self.hold.as_ref().filter(|_| self.error.is_none())?.calls.as_deref()
    }

    /// Applies an action to each of [`Self::calls`], and goes on with what was pushed after them.
    ///
    /// If all are allowed, the held bytes go out unchanged.
    pub fn release(&mut self, actions: &[CallAction], out: &mut Vec<u8>) -> Result<()> {
        self.unless_failed(|gate| {
            let is_judged =
                |hold: &mut Hold| hold.calls.as_ref().is_some_and(|all| all.len() == actions.len());
            let hold = gate.hold.take_if(is_judged).ok_or(GateError::Unreadable)?;
            gate.settled = true;
            if actions.iter().all(|action| *action == CallAction::Allow) {
                out.reserve(hold.held.size());
                // Only an array's first element can need a change, so the rest are not parsed.
                let mut frames = hold.held.frames().iter();
                let raw = frames.next().cloned().unwrap_or_default().into();
                gate.framer.pass(&Event { raw, ..Event::new("", json!({})) }, out);
                frames.for_each(|frame| out.extend_from_slice(frame));
            } else {
                let write = &mut |event| gate.framer.write(&event, out);
                hold.dialect.rewrite(&hold.held, actions, write)?;
            }
            gate.advance(out)
        })
    }

    /// Whether calls, or a body that is not streamed, are being kept from the client.
    pub fn is_holding(&self) -> bool {
        self.hold.is_some() || (self.framer.is_whole() && !self.unread.is_empty())
    }

    /// The memory that it holds, in bytes.
    pub fn size(&self) -> usize {
        self.held_size() + self.unread.len()
    }

    /// Bytes that this format's clients skip, to send while holding, if there are any.
    pub fn keep_alive(&self) -> Option<&'static [u8]> {
        self.framer.keep_alive()
    }

    /// An error to follow what has been passed on, after which the stream ends.
    pub fn error_event(&self, sentence: &str) -> Vec<u8> {
        self.framer.failure(&errors::event(self.format, sentence, false), false)
    }

    /// The same, for a failure that the client should retry.
    pub fn overload_event(&self, sentence: &str) -> Vec<u8> {
        self.framer.failure(&errors::event(self.format, sentence, true), true)
    }

    /// Everything that has been pushed and not passed on, unchanged.
    pub fn into_unsent(self) -> Vec<u8> {
        let held = self.hold.iter().flat_map(|hold| hold.held.frames()).map(|frame| &frame[..]);
        held.chain([&self.unread[..]]).collect::<Vec<_>>().concat()
    }

    fn unless_failed(&mut self, step: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if self.error.is_none() {
            self.error = step(self).err();
        }
        self.error.map_or(Ok(()), Err)
    }

    fn advance(&mut self, out: &mut Vec<u8>) -> Result<()> {
        self.framer.sniff(&mut self.unread, self.ended, out);
        while self.calls().is_none() {
            let Some(length) = self.framer.measure(&self.unread, self.ended)? else {
                self.check_size(self.unread.len())?;
                return self.hold.as_mut().filter(|_| self.ended).map_or(Ok(()), Hold::end);
            };
            self.check_size(length)?;
            self.admit(length, out)?;
        }
        if self.unread.len() > MAX_WHOLE_BODY { Err(GateError::TooLarge) } else { Ok(()) }
    }

    fn check_size(&self, wanted: usize) -> Result<()> {
        let limit = if self.framer.is_whole() { MAX_WHOLE_BODY } else { MAX_HELD };
        if self.held_size() + wanted > limit { Err(GateError::TooLarge) } else { Ok(()) }
    }

    fn held_size(&self) -> usize {
        self.hold.as_ref().map_or(0, |hold| hold.held.size())
    }

    /// Passes or holds the event in the first `length` unread bytes.
    fn admit(&mut self, length: usize, out: &mut Vec<u8>) -> Result<()> {
        let mut event = self.framer.read(&self.unread[..length], self.hold.is_some())?;
        let (dialect, mut summary) = self.summarize(&event)?;
        if self.framer.is_whole() {
            (summary.is_last, summary.is_failure) = (true, false);
        }
        // Only now do the bytes leave `unread`, so that a gate that fails still has them.
        event.raw = self.unread.split_to(length).freeze();

        if summary.is_failure {
            let dropped_calls = self.hold.take().is_some();
            self.settled |= dropped_calls;
            if summary.has_calls() {
                dialect.strip_calls(&mut event.json);
                self.framer.write(&event, out);
            } else {
                self.framer.pass(&event, out);
            }
        } else if self.hold.is_some() || summary.has_calls() {
            self.hold
                .get_or_insert_with(|| Hold::new(dialect, &self.framer))
                .add(event, &summary)?;
        } else {
            self.framer.pass(&event, out);
        }
        Ok(())
    }

    /// Reads an event in the dialect of the calls, where the format allows several.
    fn summarize(&self, event: &Event) -> Result<(&'static dyn Dialect, Summary)> {
        let (usual, others) = dialect::of(self.format);
        let mut dialect = self.hold.as_ref().map_or(usual, |hold| hold.dialect);
        let mut summary = dialect.summarize(event)?;
        for &other in others {
            if summary.has_calls() {
                break;
            }
            let second = other.summarize(event)?;
            if second.has_calls() {
                if self.hold.is_some() {
                    return Err(GateError::Unreadable);
                }
                (dialect, summary) = (other, second);
            }
        }
        if summary.adds_to_call && self.settled && self.hold.is_none() {
            return Err(GateError::Unreadable);
        }
        summary.is_failure |= event.is_error();
        Ok((dialect, summary))
    }
}

impl Hold {
    fn new(dialect: &'static dyn Dialect, framer: &Framer) -> Self {
        Self { dialect, held: Held::new(framer), unfinished: BTreeSet::new(), calls: None }
    }

    fn add(&mut self, event: Event, summary: &Summary) -> Result<()> {
        self.held.push(&event.raw);
        drop(event);
        self.unfinished.extend(&summary.calling);
        for choice in &summary.finished {
            self.unfinished.remove(choice);
        }
        if summary.is_last || (self.unfinished.is_empty() && !self.dialect.has_last_event()) {
            self.assemble()?;
        }
        Ok(())
    }

    /// Some servers leave out the last event, so a stop reason and a clean end will do.
    fn end(&mut self) -> Result<()> {
        if self.unfinished.is_empty() { self.assemble() } else { Err(GateError::Cut) }
    }

    fn assemble(&mut self) -> Result<()> {
        let calls = self.dialect.calls(&self.held)?;
        let is_anonymous = |call: &ToolCall| call.name.is_empty() && call.id.is_none();
        if calls.is_empty() || calls.iter().any(is_anonymous) {
            return Err(GateError::Unreadable);
        }
        self.calls = Some(calls);
        Ok(())
    }
}
