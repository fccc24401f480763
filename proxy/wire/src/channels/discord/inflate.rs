//! The ways in which Discord compresses a gateway's binary messages.

use std::mem;

use bytes::Bytes;

use crate::compression::{Coding, Decompressor, Undecodable};
use crate::limits::MAX_PAYLOAD_BYTES;

pub(super) enum Inflater {
    /// Each message is zlib of its own.
    Alone,
    /// One context for the connection. A payload may span messages, and ends with these bytes.
    Stream { context: Decompressor, ending: &'static [u8], pending: Vec<u8> },
}

impl Inflater {
    /// For the `compress` of a gateway's URL, if it is one that is known.
    pub(super) fn named(name: Option<&str>) -> Option<Self> {
        let (coding, ending): (_, &[u8]) = match name.unwrap_or_default() {
            "" => return Some(Self::Alone),
            "zlib-stream" => (Coding::Zlib, &[0, 0, 0xff, 0xff]),
            "zstd-stream" => (Coding::Zstd { window: MAX_PAYLOAD_BYTES }, &[]),
            _ => return None,
        };
        Some(Self::Stream { context: decompressor(coding)?, ending, pending: Vec::new() })
    }

    /// The payload that `message` completes, if any.
    pub(super) fn inflate(&mut self, message: Bytes) -> Result<Option<Bytes>, Undecodable> {
        let Self::Stream { context, ending, pending } = self else {
            // No later message depends on this one, so what is not zlib is left to the parser.
            let payload = decompressor(Coding::Zlib).and_then(|mut it| it.decode(&message).ok());
            return Ok(Some(payload.unwrap_or(message)));
        };
        if pending.len() + message.len() > MAX_PAYLOAD_BYTES {
            return Err(Undecodable::TooLarge);
        }
        pending.extend_from_slice(&message);
        if !pending.ends_with(ending) {
            return Ok(None);
        }
        let payload = context.decode(&mem::take(pending).into())?;
        Ok((!payload.is_empty()).then_some(payload))
    }
}

fn decompressor(coding: Coding) -> Option<Decompressor> {
    Decompressor::new(coding, Vec::new(), MAX_PAYLOAD_BYTES)
}
