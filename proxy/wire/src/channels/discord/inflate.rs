//! The ways in which Discord compresses a gateway's binary messages.

use std::io::Read;
use std::mem;

use bytes::Bytes;
use flate2::Compression;
use flate2::read::ZlibEncoder;

use crate::compression::{Coding, Decompressor, Undecodable};
use crate::limits::MAX_PAYLOAD_BYTES;

pub(super) enum Inflater {
    /// Each message is zlib of its own.
    Alone,
    /// One context for the connection. A payload may span messages, and ends with these bytes.
    Stream { context: Decompressor, ending: &'static [u8], pending: Vec<u8>, has_deflated: bool },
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
        Some(Self::Stream {
            context: decompressor(coding)?,
            ending,
            pending: Vec::new(),
            has_deflated: false,
        })
    }

    /// The payload that `message` completes, if any.
    pub(super) fn inflate(&mut self, message: Bytes) -> Result<Option<Bytes>, Undecodable> {
        let Self::Stream { context, ending, pending, .. } = self else {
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

    /// The next message of a new stream of the same kind. Its blocks are stored, not compressed,
    /// which needs no context and little time.
    pub(super) fn deflate(&mut self, payload: &[u8]) -> Vec<u8> {
        const ZLIB_HEADER: &[u8] = &[0x78, 0x01];
        /// With a window of 128 KiB, and no checksum.
        const ZSTD_HEADER: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd, 0x00, 0x38];

        let mut message = Vec::new();
        let Self::Stream { ending, has_deflated, .. } = self else {
            // Reading from memory cannot fail.
            let _ = ZlibEncoder::new(payload, Compression::none()).read_to_end(&mut message);
            return message;
        };
        let is_zlib = !ending.is_empty();
        if !mem::replace(has_deflated, true) {
            message.extend(if is_zlib { ZLIB_HEADER } else { ZSTD_HEADER });
        }
        // In zlib an empty block gives the ending.
        for block in payload.chunks(u16::MAX.into()).chain(is_zlib.then_some(&[][..])) {
            let [low, high] = (block.len() as u16).to_le_bytes();
            match is_zlib {
                true => message.extend([0, low, high, !low, !high]),
                false => message.extend(&((block.len() as u32) << 3).to_le_bytes()[..3]),
            }
            message.extend(block);
        }
        message
    }
}

fn decompressor(coding: Coding) -> Option<Decompressor> {
    Decompressor::new(coding, Vec::new(), MAX_PAYLOAD_BYTES)
}
