//! Server-sent events.

use super::event::could_hold_call;
use super::{BOM, Event, Search};
use crate::model::answer::Broken;

/// An event runs to the end of its first blank line.
pub(super) fn measure(unread: &[u8], search: &mut Search) -> Option<usize> {
    loop {
        let end = search.position + line_length(&unread[search.position..]);
        search.position = end;
        let is_blank = end == search.line_start;
        let next = match &unread[end..] {
            [] => return None,
            [b'\r', b'\n', ..] => end + 2,
            // An LF may be on its way, unless the line before has shown that this stream has none.
            [b'\r'] if !(is_blank && unread[..end].ends_with(b"\r")) => return None,
            _ => end + 1,
        };
        if is_blank {
            return Some(next);
        }
        (search.position, search.line_start) = (next, next);
    }
}

pub(super) fn read(mut frame: &[u8]) -> Result<Event, Broken> {
    let mut name: &[u8] = b"";
    let mut data = Vec::new();
    let mut stray = Vec::new();
    while !frame.is_empty() {
        let (line, rest) = frame.split_at(line_length(frame));
        frame = rest.get(1..).unwrap_or_default();
        let line = line.strip_prefix(BOM).unwrap_or(line);
        if let Some(value) = line.strip_prefix(b"data:") {
            data.extend_from_slice(value.strip_prefix(b" ").unwrap_or(value));
            data.push(b'\n');
        } else if let Some(value) = line.strip_prefix(b"event:") {
            name = value.trim_ascii();
        } else if !line.starts_with(b":") {
            stray.extend_from_slice(line);
        }
    }
    // Google sends errors as bare JSON between events, and its SDKs read any such object.
    if data.is_empty() {
        data = stray;
    } else if could_hold_call(&String::from_utf8_lossy(&stray)) {
        return Err(Broken::Unreadable);
    }
    Event::read(&String::from_utf8_lossy(name), &data)
}

fn line_length(bytes: &[u8]) -> usize {
    memchr::memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len())
}
