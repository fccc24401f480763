//! Passes a response's text on, holds its tool calls until they are judged, and releases them.

use std::collections::HashSet;

use bytes::BytesMut;
use outwarden_rules::ToolCall;
use serde_json::json;

use super::dialect::{self, Dialect, Summary};
use super::framing::{Event, Framer};
use super::hold::Hold;
use super::{CallAction, Client, GateError, Result, errors};
use crate::model::Format;

const MAX_HELD: usize = 16 << 20;
const MAX_WHOLE_BODY: usize = 64 << 20;
/// Past this many of the provider's own calls at once, it is taken to be waiting.
const MAX_RUNNING: usize = 256;

/// Stands between one successful, decompressed response and its client.
///
/// Look at [`Self::calls`] after every `push`, `end` and `release`.
pub struct Gate {
    format: Format,
    dialect: &'static dyn Dialect,
    framer: Framer,
    /// What has come and is not yet part of an event.
    unread: BytesMut,
    hold: Option<Hold>,
    response_id: String,
    /// The provider's own calls that have no result yet, by a hash of their ids.
    running: HashSet<blake3::Hash>,
    /// The history would be refused without every call and a result for it.
    needs_every_call: bool,
    /// Some calls have been released or dropped, so no event may add to them.
    settled: bool,
    ended: bool,
    error: Option<GateError>,
}

impl Gate {
    /// The content type suggests the framing, and the first bytes settle it.
    pub fn new(format: Format, content_type: Option<&str>) -> Self {
        Self {
            format,
            dialect: dialect::of(format).0,
            framer: Framer::new(format, content_type),
            unread: BytesMut::new(),
            hold: None,
            response_id: String::new(),
            running: HashSet::new(),
            needs_every_call: false,
            settled: false,
            ended: false,
            error: None,
        }
    }

    /// For a client that, given no call, runs one that the text spells out in JSON.
    pub fn read_calls_in_text(&mut self) {
        if self.format == Format::OpenAiChat {
            self.dialect = &dialect::ChatAndText;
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
        let actions = &self.feasible(actions);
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

    /// Empty until an event has given it.
    pub fn response_id(&self) -> &str {
        &self.response_id
    }

    /// The results, as JSON, that a provider which stored the calls as they came will expect in the
    /// next request, and that the client cannot give once `actions` are applied.
    pub fn owed(&self, actions: &[CallAction]) -> Vec<String> {
        let of = |hold: &Hold| hold.dialect.owed(&hold.held, &self.feasible(actions)).ok();
        self.hold.as_ref().and_then(of).iter().flatten().map(ToString::to_string).collect()
    }

    /// Whether calls, or a body that is not streamed, are being kept from the client.
    pub fn is_holding(&self) -> bool {
        self.hold.is_some() || (self.framer.is_whole() && !self.unread.is_empty())
    }

    /// The memory that it holds, in bytes.
    pub fn size(&self) -> usize {
        self.held_size() + self.unread.len()
    }

    /// What shows `client` that the answer goes on, and changes nothing that it assembles.
    ///
    /// It must be sent, and next, since it may carry the start of what is held.
    pub fn keep_alive(&mut self, client: Client) -> Vec<u8> {
        let hold = self.hold.as_mut().filter(|_| !self.framer.is_whole());
        let Some(event) = hold.and_then(|hold| hold.keep_alive(client, &self.response_id)) else {
            return self.framer.filler(self.hold.is_some());
        };
        let mut out = Vec::new();
        self.framer.write(&event, &mut out);
        out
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

    /// A call that cannot be taken out becomes a stub.
    fn feasible(&self, actions: &[CallAction]) -> Vec<CallAction> {
        let is_waiting = self.needs_every_call || !self.running.is_empty();
        let feasible = |action: &CallAction| match action {
            CallAction::Remove(why) if is_waiting => CallAction::Stub(why.clone()),
            _ => action.clone(),
        };
        actions.iter().map(feasible).collect()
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
        self.note(&mut summary);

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
                .add(event, summary)?;
        } else {
            self.framer.pass(&event, out);
        }
        Ok(())
    }

    fn note(&mut self, summary: &mut Summary) {
        if let Some(id) = summary.response_id.take() {
            self.response_id = id;
        }
        let hash = |id: &String| blake3::hash(id.as_bytes());
        self.running.extend(summary.started.iter().map(hash));
        summary.answered.iter().for_each(|id| _ = self.running.remove(&hash(id)));
        self.needs_every_call |= summary.needs_every_call || self.running.len() > MAX_RUNNING;
        if self.needs_every_call {
            self.running.clear();
        }
    }

    /// Reads an event in the dialect of the calls, where the format allows several.
    fn summarize(&self, event: &Event) -> Result<(&'static dyn Dialect, Summary)> {
        let (_, others) = dialect::of(self.format);
        let mut dialect = self.hold.as_ref().map_or(self.dialect, |hold| hold.dialect);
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
