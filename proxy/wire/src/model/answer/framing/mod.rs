//! Cuts a body into events, and writes events back in the same way.

mod array;
mod aws;
mod event;
mod sse;

use bytes::BytesMut;

pub(super) use self::event::Event;
use super::Broken;
use crate::model::Format;

const BOM: &[u8] = b"\xEF\xBB\xBF";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Framing {
    /// One JSON object, not streamed.
    Whole,
    Sse,
    /// A JSON object on each line.
    Lines,
    /// A JSON array whose elements are streamed.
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
    line_start: usize,
    depth: usize,
    in_string: bool,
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
        let start = unread.trim_ascii_start();
        let start = start.strip_prefix(BOM).unwrap_or(start).trim_ascii_start();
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
    pub(super) fn measure(&mut self, unread: &[u8], ended: bool) -> Result<Option<usize>, Broken> {
        if !self.is_sniffed || unread.is_empty() {
            return Ok(None);
        }
        let length = match self.framing {
            Framing::Whole => None,
            Framing::Sse => sse::measure(unread, &mut self.search),
            Framing::Lines => measure_line(unread, &mut self.search),
            Framing::Array => array::measure(unread, &mut self.search)?,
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
    pub(super) fn read(&self, frame: &[u8], is_holding: bool) -> Result<Event, Broken> {
        let event = match self.framing {
            Framing::Whole => Event::read("", frame),
            Framing::Sse => sse::read(frame),
            // An object that spans lines could hide a call from a reader of single lines.
            Framing::Lines => Event::read("", frame).and_then(|event| {
                let spans_lines = event.is_garbled && frame.contains(&b'{');
                if spans_lines { Err(Broken::Unreadable) } else { Ok(event) }
            }),
            Framing::Array => array::read(frame),
            Framing::Aws => aws::read(frame, self.wraps_chunks()),
        };
        match event {
            Ok(event) if self.is_remainder && is_holding && event.is_garbled => Err(Broken::Cut),
            Err(_) if self.is_remainder && !self.is_whole() => Err(Broken::Cut),
            event => event,
        }
    }

    /// Writes an event as it came.
    pub(super) fn pass(&mut self, event: &Event, out: &mut Vec<u8>) {
        let needs_no_comma = self.framing == Framing::Array && !self.has_written_json;
        let raw = if needs_no_comma { array::without_comma(&event.raw) } else { &event.raw };
        out.extend_from_slice(raw);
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

    pub(super) fn keep_alive(&self) -> Option<&'static [u8]> {
        match self.framing {
            // Google's Python SDK fails on a comment.
            Framing::Sse if self.format == Format::Gemini => Some(b"\n"),
            Framing::Sse => Some(b": keep-alive\n\n"),
            Framing::Array => Some(b"\n"),
            Framing::Whole | Framing::Lines | Framing::Aws => None,
        }
    }

    fn encode(&self, event: &Event) -> Vec<u8> {
        let Event { name, json, .. } = event;
        match self.framing {
            Framing::Array if self.has_written_json => format!(",{json}").into(),
            Framing::Whole | Framing::Array => json.to_string().into(),
            Framing::Sse if name.is_empty() => format!("data: {json}\n\n").into(),
            Framing::Sse => format!("event: {name}\ndata: {json}\n\n").into(),
            Framing::Lines => format!("{json}\n").into(),
            Framing::Aws => aws::encode(event, self.wraps_chunks()),
        }
    }

    fn wraps_chunks(&self) -> bool {
        self.format != Format::BedrockConverse
    }
}

fn measure_line(unread: &[u8], search: &mut Search) -> Option<usize> {
    let from = std::mem::replace(&mut search.position, unread.len());
    memchr::memchr(b'\n', &unread[from..]).map(|offset| from + offset + 1)
}
