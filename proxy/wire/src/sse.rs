//! Server-sent events, as models and MCP servers stream them.

use std::mem;

use bytes::Bytes;
use memchr::memchr2;

use crate::json::without_bom;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct SseEvent {
    pub name: Vec<u8>,
    pub data: Vec<u8>,
}

impl SseEvent {
    pub fn encode(name: &str, data: &[u8]) -> Bytes {
        let mut event =
            if name.is_empty() { Vec::new() } else { format!("event: {name}\n").into() };
        for line in lines(data) {
            event.extend([b"data: ", line, b"\n"].concat());
        }
        event.push(b'\n');
        event.into()
    }

    /// The event's name, its data if it has any, and those lines that are neither nor a comment.
    pub(crate) fn fields(frame: &[u8]) -> (&[u8], Option<Vec<u8>>, Vec<u8>) {
        let (mut name, mut data, mut others) = (&b""[..], Vec::new(), Vec::new());
        for line in lines(frame).map(without_bom) {
            if let Some(value) = line.strip_prefix(b"data:") {
                data.push(value.strip_prefix(b" ").unwrap_or(value));
            } else if let Some(value) = line.strip_prefix(b"event:") {
                name = value.trim_ascii();
            } else if !line.starts_with(b":") {
                others.extend_from_slice(line);
            }
        }
        (name, (!data.is_empty()).then(|| data.join(&b'\n')), others)
    }
}

/// Reads the events of a stream that is passed on as it comes.
pub struct SseReader {
    largest: usize,
    splitter: Splitter,
    /// The event so far. None once it has outgrown `largest`.
    frame: Option<Vec<u8>>,
}

impl SseReader {
    /// An event of more than `largest` bytes is skipped.
    pub fn new(largest: usize) -> Self {
        Self { largest, splitter: Splitter::default(), frame: Some(Vec::new()) }
    }

    /// Reads no further than the end of one event. Gives how many bytes that took, and the event.
    pub fn read(&mut self, bytes: &[u8]) -> (usize, Option<SseEvent>) {
        let end = self.splitter.find_end(bytes);
        let taken = &bytes[..end.unwrap_or(bytes.len())];
        self.frame.take_if(|frame| frame.len() + taken.len() > self.largest);
        self.frame.iter_mut().for_each(|frame| frame.extend_from_slice(taken));
        let event = end.and_then(|_| self.frame.replace(Vec::new())).and_then(|frame| {
            let (name, data, _) = SseEvent::fields(&frame);
            Some(SseEvent { name: name.to_vec(), data: data? })
        });
        (taken.len(), event)
    }

    /// The memory that the event so far takes, in bytes.
    pub fn size(&self) -> usize {
        self.frame.as_ref().map_or(0, Vec::capacity)
    }

    /// Skips the event that has begun.
    pub fn skip(&mut self) {
        self.frame = None;
    }

    /// Whether another event could be put in here.
    pub fn is_between_events(&self) -> bool {
        self.frame.as_ref().is_some_and(Vec::is_empty)
    }
}

/// Finds the blank line that ends an event, in a stream that comes in pieces of any size.
#[derive(Clone, Default)]
pub(crate) enum Splitter {
    #[default]
    LineStart,
    InLine,
    AfterCr,
    /// A blank line has ended with a CR, and an LF may still belong to it.
    AfterBlankCr,
}

impl Splitter {
    /// How many of `bytes` belong to the present event, if it ends in them.
    pub(crate) fn find_end(&mut self, bytes: &[u8]) -> Option<usize> {
        let mut at = 0;
        while let Some(byte) = bytes.get(at) {
            at += 1;
            *self = match (mem::take(self), byte) {
                // Two CRs in a row show that this stream has no LF to wait for.
                (Self::LineStart | Self::AfterBlankCr, b'\n') | (Self::AfterCr, b'\r') => {
                    return Some(at);
                }
                (Self::AfterBlankCr, _) => return Some(at - 1),
                (Self::LineStart, b'\r') => Self::AfterBlankCr,
                (_, b'\r') => Self::AfterCr,
                (_, b'\n') => Self::LineStart,
                _ => {
                    at += line_length(&bytes[at..]);
                    Self::InLine
                }
            };
        }
        None
    }
}

fn lines(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let line = (!bytes.is_empty()).then(|| &bytes[..line_length(bytes)])?;
        bytes = bytes.get(line.len() + 1..).unwrap_or_default();
        Some(line)
    })
}

fn line_length(bytes: &[u8]) -> usize {
    memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len())
}
