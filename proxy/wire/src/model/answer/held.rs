//! The events that are kept from the client until their calls are judged.

use bytes::Bytes;

use super::Result;
use super::framing::{Event, Framer};

/// Only their bytes are kept, since a parsed event takes several times as much.
pub(super) struct Held {
    framer: Framer,
    frames: Vec<Box<[u8]>>,
    size: usize,
}

/// What one frame costs in the list, and in the allocator's rounding.
const OVERHEAD: usize = 40;

impl Held {
    pub(super) fn new(framer: &Framer) -> Self {
        Self { framer: framer.clone(), frames: Vec::new(), size: 0 }
    }

    pub(super) fn push(&mut self, frame: &[u8]) {
        self.size += frame.len() + OVERHEAD;
        self.frames.push(frame.into());
    }

    pub(super) fn replace_first(&mut self, event: &Event) {
        if let Some(first) = self.frames.first_mut() {
            let frame = self.framer.encode(event);
            self.size = self.size - first.len() + frame.len();
            *first = frame.into();
        }
    }

    /// Parses them again, one at a time.
    pub(super) fn events(&self) -> impl Iterator<Item = Result<Event>> {
        self.frames.iter().map(|frame| {
            Ok(Event { raw: Bytes::copy_from_slice(frame), ..self.framer.read(frame, false)? })
        })
    }

    pub(super) fn frames(&self) -> &[Box<[u8]>] {
        &self.frames
    }

    pub(super) fn size(&self) -> usize {
        self.size
    }
}
