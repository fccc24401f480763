//! A JSON array that is streamed. Each bracket is an event, as is each object with its comma.

use super::{Event, Search};
use crate::model::answer::Broken;

pub(super) fn measure(unread: &[u8], search: &mut Search) -> Result<Option<usize>, Broken> {
    while let Some(&byte) = unread.get(search.position) {
        search.position += 1;
        match byte {
            b'\\' if search.in_string => search.position += 1,
            b'"' if search.depth > 0 => search.in_string = !search.in_string,
            _ if search.in_string => {}
            b'{' => search.depth += 1,
            b'}' if search.depth > 1 => search.depth -= 1,
            b'}' if search.depth == 1 => return Ok(Some(search.position)),
            _ if search.depth > 0 => {}
            b'[' | b']' => return Ok(Some(search.position)),
            b',' | b' ' | b'\t' | b'\n' | b'\r' => {}
            _ => return Err(Broken::Unreadable),
        }
    }
    Ok(None)
}

pub(super) fn read(frame: &[u8]) -> Result<Event, Broken> {
    let start = memchr::memchr(b'{', frame).unwrap_or(frame.len());
    Event::read("", &frame[start..])
}

/// For an element that has become the first, because those before it were dropped.
pub(super) fn without_comma(frame: &[u8]) -> &[u8] {
    frame.trim_ascii_start().strip_prefix(b",").unwrap_or(frame)
}
