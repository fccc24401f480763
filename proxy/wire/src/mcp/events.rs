//! Server-sent events, read as they pass.

use std::mem;

use bytes::Bytes;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Event {
    pub name: Vec<u8>,
    pub data: Vec<u8>,
}

impl Event {
    pub fn encode(name: &str, data: &[u8]) -> Bytes {
        let mut event = format!("event: {name}\n").into_bytes();
        for line in data.split(|byte| matches!(byte, b'\r' | b'\n')) {
            event.extend([b"data: ", line, b"\n"].concat());
        }
        event.push(b'\n');
        event.into()
    }

    fn parse(lines: &[u8]) -> Option<Self> {
        let (mut name, mut data) = (&b""[..], Vec::new());
        for line in crate::params::without_bom(lines).split(|byte| *byte == b'\n') {
            let field = |name| Some(line.strip_prefix(name)?.trim_ascii_start());
            name = field(&b"event:"[..]).unwrap_or(name);
            data.extend(field(b"data:"));
        }
        (!data.is_empty()).then(|| Self { name: name.to_vec(), data: data.join(&b'\n') })
    }
}

/// Finds the events in a stream that comes in pieces of any size.
pub struct Events {
    largest: usize,
    /// Of the event so far, with every line ending as `\n`. None once it has outgrown `largest`.
    lines: Option<Vec<u8>>,
    is_mid_line: bool,
    is_after_cr: bool,
}

impl Events {
    /// An event of more than `largest` bytes is skipped.
    pub fn new(largest: usize) -> Self {
        Self { largest, lines: Some(Vec::new()), is_mid_line: false, is_after_cr: false }
    }

    /// Reads no further than the end of one event. Gives how many bytes that took, and the event.
    pub fn read(&mut self, bytes: &[u8]) -> (usize, Option<Event>) {
        let mut at = 0;
        while at < bytes.len() {
            if mem::take(&mut self.is_after_cr) && bytes[at] == b'\n' {
                at += 1;
                continue;
            }
            let rest = &bytes[at..];
            let line = &rest[..memchr::memchr2(b'\r', b'\n', rest).unwrap_or(rest.len())];
            self.keep(line);
            self.is_mid_line |= !line.is_empty();
            let ending = match rest[line.len()..] {
                [] => break,
                [b'\r', b'\n', ..] => 2,
                _ => 1,
            };
            at += line.len() + ending;
            self.is_after_cr = bytes[at - 1] == b'\r';
            if !mem::take(&mut self.is_mid_line) {
                return (at, self.lines.replace(Vec::new()).and_then(|lines| Event::parse(&lines)));
            }
            self.keep(b"\n");
        }
        (bytes.len(), None)
    }

    /// Whether another event could be put in here.
    pub fn is_between_events(&self) -> bool {
        self.lines.as_ref().is_some_and(Vec::is_empty)
    }

    /// The memory that the event so far takes, in bytes.
    pub fn size(&self) -> usize {
        self.lines.as_ref().map_or(0, Vec::capacity)
    }

    /// Skips the event that has begun.
    pub fn skip(&mut self) {
        self.lines = None;
    }

    fn keep(&mut self, bytes: &[u8]) {
        self.lines.take_if(|lines| lines.len() + bytes.len() > self.largest);
        if let Some(lines) = &mut self.lines {
            lines.extend_from_slice(bytes);
        }
    }
}
