//! Cuts a body into events, and writes events back in the same way.

mod aws;
mod event;

use bytes::BytesMut;

pub(super) use self::event::Event;
use self::event::could_hold_call;
use super::{GateError, Result};
use crate::json::{BOM, Nesting, without_bom};
use crate::model::Format;
use crate::sse;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Framing {
    /// One JSON object, not streamed.
    Whole,
    Sse,
    /// A JSON object on each line.
    Lines,
    /// A streamed JSON array. Each bracket is an event, as is each object with its comma.
    Array,
    Aws,
}

#[derive(Clone)]
pub(super) struct Framer {
    format: Format,
    framing: Framing,
    is_sniffed: bool,
    search: Search,
    /// The last event measured ran into the end of the body instead of a delimiter.
    is_remainder: bool,
    has_written_json: bool,
}

/// How far the search for the end of an event has come, so that no byte is searched twice.
#[derive(Clone, Default)]
struct Search {
    position: usize,
    sse: sse::Splitter,
    json: Nesting,
}

impl Framer {
    pub(super) fn new(format: Format, content_type: Option<&str>) -> Self {
        let content_type = content_type.unwrap_or_default().to_ascii_lowercase();
        let framing = match content_type.split(';').next().unwrap_or_default().trim() {
            "text/event-stream" => Framing::Sse,
            "application/vnd.amazon.eventstream" => Framing::Aws,
            "application/x-ndjson" | "application/ndjson" | "application/jsonl" => Framing::Lines,
            "application/json" => Framing::Whole,
            _ if matches!(format, Format::Ollama | Format::OpenAiResponses) => Framing::Lines,
            _ => Framing::Whole,
        };
        Self {
            format,
            framing,
            is_sniffed: framing == Framing::Aws,
            search: Search::default(),
            is_remainder: false,
            has_written_json: false,
        }
    }

    /// Settles the framing by the first bytes that matter, and passes on those before them.
    ///
    /// Clients parse the body as what they asked for, whatever its label says.
    pub(super) fn sniff(&mut self, unread: &mut BytesMut, ended: bool, out: &mut Vec<u8>) {
        if self.is_sniffed {
            return;
        }
        let start = without_bom(unread.trim_ascii_start()).trim_ascii_start();
        let padding = unread.len() - start.len();
        if ended || !(BOM.starts_with(start) || start == b"{") {
            self.is_sniffed = true;
            self.framing = match start {
                [] => self.framing,
                [b'{', b'\n' | b'\r', ..] => Framing::Whole,
                [b'{', ..] if self.framing == Framing::Lines => Framing::Lines,
                [b'{', ..] => Framing::Whole,
                [b'[', ..] => Framing::Array,
                [0, ..] => Framing::Aws,
                _ => Framing::Sse,
            };
        }
        out.extend_from_slice(&unread.split_to(padding));
    }

    pub(super) fn is_whole(&self) -> bool {
        self.framing == Framing::Whole
    }

    /// The length of the event that `unread` starts with, once all of it has come.
    pub(super) fn measure(&mut self, unread: &[u8], ended: bool) -> Result<Option<usize>> {
        if !self.is_sniffed || unread.is_empty() {
            return Ok(None);
        }
        let searched = std::mem::replace(&mut self.search.position, unread.len());
        let (new, from_start) = (&unread[searched..], |length| searched + length);
        let length = match self.framing {
            Framing::Whole => None,
            Framing::Sse => self.search.sse.find_end(new).map(from_start),
            Framing::Lines => memchr::memchr(b'\n', new).map(|at| from_start(at + 1)),
            Framing::Array => element_end(new, &mut self.search.json)?.map(from_start),
            Framing::Aws => aws::measure(unread)?,
        };
        self.is_remainder = length.is_none() && ended;
        let length = length.or(ended.then_some(unread.len()));
        if length.is_some() {
            self.search = Search::default();
        }
        Ok(length)
    }

    /// Reads the event that was last measured.
    pub(super) fn read(&self, frame: &[u8], is_holding: bool) -> Result<Event> {
        let event = match self.framing {
            Framing::Whole => Event::read("", frame),
            Framing::Sse => read_sse(frame),
            // An object that spans lines could hide a call from a reader of single lines.
            Framing::Lines => Event::read("", frame).and_then(|event| {
                let spans_lines = event.is_garbled && frame.contains(&b'{');
                if spans_lines { Err(GateError::Unreadable) } else { Ok(event) }
            }),
            Framing::Array => {
                Event::read("", &frame[memchr::memchr(b'{', frame).unwrap_or(frame.len())..])
            }
            Framing::Aws => aws::read(frame, self.wraps_chunks()),
        };
        match event {
            Ok(event) if self.is_remainder && is_holding && event.is_garbled => Err(GateError::Cut),
            Err(_) if self.is_remainder && !self.is_whole() => Err(GateError::Cut),
            event => event,
        }
    }

    /// Writes an event as it came.
    pub(super) fn pass(&mut self, event: &Event, out: &mut Vec<u8>) {
        let raw = event.raw.trim_ascii_start();
        match (self.framing, self.has_written_json, raw) {
            // An element becomes the first when those before it are dropped.
            (Framing::Array, false, [b',', rest @ ..]) => out.extend_from_slice(rest),
            // And a keep-alive may have taken the first one's place.
            (Framing::Array, true, [b'{', ..]) => out.extend([b",", raw].concat()),
            _ => out.extend_from_slice(&event.raw),
        }
        self.has_written_json |= !event.json.is_null();
    }

    /// Writes an event as it now stands.
    pub(super) fn write(&mut self, event: &Event, out: &mut Vec<u8>) {
        if event.json.is_null() {
            return self.pass(event, out);
        }
        out.extend_from_slice(&self.encode(event));
        self.has_written_json = true;
    }

    /// The bytes that end the body with an error.
    pub(super) fn failure(&self, error: &Event, is_temporary: bool) -> Vec<u8> {
        match self.framing {
            Framing::Aws => aws::exception(&error.json, is_temporary),
            Framing::Array => [self.encode(error), b"]".to_vec()].concat(),
            _ => self.encode(error),
        }
    }

    /// Bytes that clients skip. A body that has shown no event may be of another kind, and gets none.
    pub(super) fn filler(&self, is_holding: bool) -> Vec<u8> {
        match self.framing {
            Framing::Whole if self.is_sniffed => b" ".into(),
            _ if !(is_holding || self.has_written_json) => Vec::new(),
            // Google's Python SDK fails on a comment.
            Framing::Sse if self.format == Format::Gemini => b"\n".into(),
            Framing::Sse => b": keep-alive\n\n".into(),
            Framing::Array => b"\n".into(),
            Framing::Aws => aws::filler(),
            Framing::Whole | Framing::Lines => Vec::new(),
        }
    }

    pub(super) fn encode(&self, event: &Event) -> Vec<u8> {
        let Event { name, json, .. } = event;
        match self.framing {
            Framing::Array if self.has_written_json => format!(",{json}").into(),
            Framing::Whole | Framing::Array => json.to_string().into(),
            Framing::Sse => sse::SseEvent::encode(name, json.to_string().as_bytes()).into(),
            Framing::Lines => format!("{json}\n").into(),
            Framing::Aws => aws::encode(event, self.wraps_chunks()),
        }
    }

    fn wraps_chunks(&self) -> bool {
        self.format != Format::BedrockConverse
    }
}

/// How many of `bytes` belong to the present event of a streamed array, if it ends in them.
fn element_end(bytes: &[u8], element: &mut Nesting) -> Result<Option<usize>> {
    for (length, &byte) in (1..).zip(bytes) {
        match (element.depth, byte) {
            (0, b'[' | b']') => return Ok(Some(length)),
            (0, b',' | b' ' | b'\t' | b'\n' | b'\r') => continue,
            (0, b'{') | (1.., _) => element.advance(byte),
            (0, _) => return Err(GateError::Unreadable),
        }
        if element.depth == 0 {
            return Ok(Some(length));
        }
    }
    Ok(None)
}

fn read_sse(frame: &[u8]) -> Result<Event> {
    let (name, data, others) = sse::SseEvent::fields(frame);
    if data.is_some() && could_hold_call(&String::from_utf8_lossy(&others)) {
        return Err(GateError::Unreadable);
    }
    // Google sends errors as bare JSON between events, and its SDKs read any such object.
    Event::read(&String::from_utf8_lossy(name), &data.unwrap_or(others))
}
