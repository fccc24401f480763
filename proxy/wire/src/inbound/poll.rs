//! The answer to a long poll: an object with a list of updates, as in `{"result":[UPDATE,…]}`.

use outwarden_rules::Channel;

use super::{InboundEvent, Lost};
use crate::channels;
use crate::chat::UpdateReader;
use crate::json::Nesting;
use crate::limits::MAX_PAYLOAD_BYTES;
use crate::path::Path;

/// Cuts an answer into updates by its brackets, so each is read as soon as its last byte has come.
pub struct Poll {
    pub channel: Channel,
    /// The JSON that the channel answers with when nothing has happened.
    pub empty: &'static str,
    read: Box<UpdateReader>,
    /// None once the answer has ended.
    nesting: Option<Nesting>,
    update: Vec<u8>,
}

/// Inside the answer's object and its list.
const UPDATES_DEPTH: usize = 2;

impl Poll {
    /// A reader for the answer to a request for `path`, if that is some channel's poll.
    pub fn at(path: &str) -> Option<Self> {
        let path = Path::folded(path);
        let (channel, (read, empty)) =
            channels::ALL.iter().find_map(|it| Some((it.channel, it.poll?(&path)?)))?;
        Some(Self { channel, empty, read, nesting: Some(Nesting::default()), update: Vec::new() })
    }

    /// The last event of an answer is [`InboundEvent::Readable`].
    pub fn receive(&mut self, chunk: &[u8]) -> Vec<InboundEvent> {
        let mut events = Vec::new();
        if chunk.iter().try_for_each(|byte| self.step(*byte, &mut events)).is_err() {
            events.extend(self.end());
        }
        events
    }

    /// Call it when no more bytes will come. An answer that was cut short is unreadable.
    pub fn end(&mut self) -> Option<InboundEvent> {
        self.nesting.take().map(|_| InboundEvent::Readable(false))
    }

    fn step(&mut self, byte: u8, events: &mut Vec<InboundEvent>) -> Result<(), Lost> {
        let Some(nesting) = &mut self.nesting else { return Ok(()) };
        let before = nesting.depth;
        nesting.advance(byte);
        let after = nesting.depth;
        let is_stray = before == 0 && byte != b'{' && !byte.is_ascii_whitespace();
        if before.max(after) > UPDATES_DEPTH {
            self.update.push(byte);
        }
        if is_stray || self.update.len() > MAX_PAYLOAD_BYTES {
            return Err(Lost);
        } else if before > UPDATES_DEPTH && after == UPDATES_DEPTH {
            let update = serde_json::from_slice(&self.update).map_err(|_| Lost)?;
            self.update.clear();
            events.extend((self.read)(&update).map(Box::new).map(InboundEvent::Message));
        } else if before > 0 && after == 0 {
            self.nesting = None;
            events.push(InboundEvent::Readable(true));
        }
        Ok(())
    }
}
