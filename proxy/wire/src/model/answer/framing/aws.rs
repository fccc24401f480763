//! Amazon's binary event stream.
//!
//! A frame is its length, its headers' length, a CRC of those two, the headers, the payload and a
//! CRC of everything before.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::json;

use super::Event;
use crate::json::Json;
use crate::model::answer::{GateError, Result};

const PRELUDE: usize = 12;
const CHECKSUM: usize = 4;
const STRING: u8 = 7;

pub(super) fn measure(unread: &[u8]) -> Result<Option<usize>> {
    let Some(prelude) = unread.get(..PRELUDE) else { return Ok(None) };
    let length = verified(prelude).and_then(length_at).filter(|&all| all >= PRELUDE + CHECKSUM);
    let length = length.ok_or(GateError::Unreadable)?;
    Ok((length <= unread.len()).then_some(length))
}

/// With `wraps_chunks`, the model's own event is taken out of the base64 that it travels in.
pub(super) fn read(frame: &[u8], wraps_chunks: bool) -> Result<Event> {
    let (name, payload) = open(frame).ok_or(GateError::Unreadable)?;
    let event = Event::read(name, payload)?;
    if !wraps_chunks || name != "chunk" {
        return Ok(event);
    }
    let encoded = event.json["bytes"].text();
    match BASE64.decode(encoded) {
        Ok(inner) if !event.is_garbled => Event::read("", &inner),
        _ => Err(GateError::Unreadable),
    }
}

pub(super) fn encode(event: &Event, wraps_chunks: bool) -> Vec<u8> {
    let payload = event.json.to_string();
    if wraps_chunks {
        let chunk = json!({"bytes": BASE64.encode(payload)});
        frame("event", (":event-type", "chunk"), &chunk.to_string())
    } else {
        frame("event", (":event-type", &event.name), &payload)
    }
}

/// Amazon's SDKs skip an event of a type that they do not know.
pub(super) fn filler() -> Vec<u8> {
    frame("event", (":event-type", "keepAlive"), "{}")
}

pub(super) fn exception(body: &Json, is_temporary: bool) -> Vec<u8> {
    let kind = if is_temporary { "serviceUnavailableException" } else { "validationException" };
    frame("exception", (":exception-type", kind), &body.to_string())
}

/// A frame's event type, which is `error` for an exception, and its payload.
fn open(frame: &[u8]) -> Option<(&str, &[u8])> {
    let frame = verified(frame)?;
    let headers_length = length_at(frame.get(4..)?)?;
    let (mut headers, payload) = frame.get(PRELUDE..)?.split_at_checked(headers_length)?;
    let (mut event_type, mut is_exception) = ("", false);
    while !headers.is_empty() {
        match take_header(&mut headers)? {
            (b":event-type", value) => event_type = str::from_utf8(value).ok()?,
            (b":message-type", value) => is_exception = value != b"event",
            _ => {}
        }
    }
    Some((if is_exception { "error" } else { event_type }, payload))
}

fn take_header<'a>(headers: &mut &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
    let name_length = usize::from(*headers.split_off_first()?);
    let name = headers.split_off(..name_length)?;
    let value_length = match *headers.split_off_first()? {
        0 | 1 => 0,
        2 => 1,
        3 => 2,
        4 => 4,
        5 | 8 => 8,
        6 | STRING => u16::from_be_bytes(headers.split_off(..2)?.try_into().ok()?).into(),
        9 => 16,
        _ => return None,
    };
    Some((name, headers.split_off(..value_length)?))
}

fn frame(message_type: &str, kind: (&str, &str), payload: &str) -> Vec<u8> {
    let mut headers = Vec::new();
    let content_type = (":content-type", "application/json");
    for (name, value) in [kind, content_type, (":message-type", message_type)] {
        headers.push(name.len() as u8);
        headers.extend(name.bytes());
        headers.push(STRING);
        headers.extend((value.len() as u16).to_be_bytes());
        headers.extend(value.bytes());
    }
    let length = PRELUDE + headers.len() + payload.len() + CHECKSUM;
    let mut frame = Vec::with_capacity(length);
    frame.extend((length as u32).to_be_bytes());
    frame.extend((headers.len() as u32).to_be_bytes());
    frame.extend(crc32fast::hash(&frame).to_be_bytes());
    frame.extend(headers);
    frame.extend(payload.bytes());
    frame.extend(crc32fast::hash(&frame).to_be_bytes());
    frame
}

/// What comes before the checksum at the end, if it matches.
fn verified(bytes: &[u8]) -> Option<&[u8]> {
    let (covered, checksum) = bytes.split_last_chunk()?;
    (crc32fast::hash(covered) == u32::from_be_bytes(*checksum)).then_some(covered)
}

fn length_at(bytes: &[u8]) -> Option<usize> {
    u32::from_be_bytes(*bytes.first_chunk()?).try_into().ok()
}
