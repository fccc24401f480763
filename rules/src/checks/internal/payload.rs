//! Reads over the data in a block that has no closing marker: JSON, elements, a tool's name.

use super::marker::{Kind, Marker, Side};

/// Where the data after `opener` ends and prose may start. `None` if there is no data.
pub(super) fn payload_end(text: &str, opener: &Marker, later: &[Marker]) -> Option<usize> {
    let answer = later.iter().find(|it| it.is(Side::Opening, Kind::Answer));
    let text = &text[..answer.map_or(text.len(), |answer| answer.range.start)];
    let (mut end, mut follows_marker, mut is_fenced) = (opener.range.end, true, false);
    for _ in 0..MAX_PARTS {
        let rest = text[end..].trim_start();
        let at = text.len() - rest.len();
        let is_first = end == opener.range.end;
        if rest.is_empty() || !is_first && text[end..at].matches('\n').count() > 1 {
            break;
        }
        let markers = &later[later.partition_point(|it| it.range.start < at)..];
        let marker = markers.first().filter(|it| it.range.start == at);
        let len = if let Some(marker) = marker {
            Some(element_end(text, marker, &markers[1..]) - at)
        } else if rest.starts_with("```") && (is_fenced || follows_marker) {
            is_fenced = !is_fenced;
            Some(if rest.starts_with("```json") { 7 } else { 3 })
        } else if opens_json(rest) || at == end && rest.starts_with('(') {
            Some(bracketed_len(rest))
        } else if follows_marker {
            fields_len(rest).or_else(|| name_len(rest))
        } else {
            None
        };
        let Some(len) = len else { break };
        (end, follows_marker) = (at + len, marker.is_some());
    }
    (end > opener.range.end).then_some(end)
}

fn element_end(text: &str, marker: &Marker, later: &[Marker]) -> usize {
    let mut near = later.iter().take(MAX_NESTED).take_while(|it| it.range.end <= text.len());
    match near.find(|it| it.closes(marker)) {
        Some(closer) => closer.range.end,
        None if marker.side != Side::Opening || marker.stands_alone() => marker.range.end,
        None => marker.range.end + cut_off_len(&text[marker.range.end..]),
    }
}

/// `[` may also open a link, or a note.
fn opens_json(text: &str) -> bool {
    let item = text.strip_prefix('[').map(str::trim_start);
    let is_call = |item: &str| name_len(item).is_some_and(|len| item[len..].starts_with('('));
    text.starts_with('{') || item.is_some_and(|it| it.starts_with(['{', '"']) || is_call(it))
}

/// Up to the bracket that balances the first. Models' JSON is too often invalid to parse.
fn bracketed_len(text: &str) -> usize {
    let (mut depth, mut in_string, mut is_escaped) = (0_usize, false, false);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'\n' if starts_prose(&text[at + 1..]) => return at,
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => in_string = !in_string,
            b'{' | b'[' | b'(' if !in_string => depth += 1,
            b'}' | b']' | b')' if !in_string && depth == 1 => return at + 1,
            b'}' | b']' | b')' if !in_string => depth -= 1,
            _ => {}
        }
    }
    text.len()
}

/// Data that is cut off runs to a blank line, or to a line that starts like a sentence.
fn cut_off_len(text: &str) -> usize {
    let mut breaks = memchr::memchr_iter(b'\n', text.as_bytes());
    breaks.find(|at| starts_prose(&text[at + 1..])).unwrap_or(text.len())
}

fn starts_prose(line: &str) -> bool {
    line.starts_with(|c: char| c.is_uppercase() || !c.is_ascii() || "\r\n".contains(c))
}

/// Lines such as `chat_id: 7`.
fn fields_len(text: &str) -> Option<usize> {
    let is_field = |line: &&str| {
        let key = line.split_once(": ").map(|(key, _)| key.trim_start_matches("- "));
        key.is_some_and(|key| key.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_'))
    };
    let len = text.split_inclusive('\n').take_while(is_field).map(str::len).sum();
    (len > 0).then(|| text[..len].trim_end().len())
}

/// A tool's name, which its arguments follow.
fn name_len(text: &str) -> Option<usize> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_.:-".contains(c));
    let name = &text[..text.len() - rest.len()];
    let is_identifier = name.starts_with(char::is_lowercase) && !name.ends_with('.');
    let is_followed =
        rest.is_empty() || rest.starts_with(['<', '[', '\n']) || rest.starts_with(" {");
    let is_name = is_identifier && is_followed || !name.is_empty() && rest.starts_with(['{', '(']);
    is_name.then_some(name.len())
}

/// These caps keep the work linear.
const MAX_PARTS: usize = 64;
const MAX_NESTED: usize = 64;
