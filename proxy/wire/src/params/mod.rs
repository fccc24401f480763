//! A request's parameters as one tree, whichever mix of query, form, JSON and multipart held them.
//!
//! The tree is a flat list in document order over one string buffer, so an ordinary request costs a
//! handful of allocations. It keeps what general parsers drop: repeated keys, the spelling of
//! numbers, and where each value stood. A string that holds JSON has that JSON as its only child.

mod field;
mod form;
mod json;
mod multipart;
mod node;
mod patch;
mod rewritten;
mod upload;

use std::io::{self, Read};
use std::ops::Range;

use http::header::CONTENT_TYPE;
use http::request::Parts;

pub(crate) use self::field::Label;
pub(crate) use self::form::{decode as form_decode, encode as form_encode};
pub(crate) use self::node::Node;
pub(crate) use self::patch::Patch;
pub use self::rewritten::{Piece, Rewritten};
pub(crate) use self::upload::Upload;
use self::upload::UploadBuffer;
use crate::json::without_bom;
use crate::limits::{MAX_OTHER_PARAMETER_BYTES, MAX_PARAMETER_BYTES, MAX_VALUES, SNIFFED_BYTES};
use crate::unreadable::{Result, Unreadable};

pub(crate) struct Params {
    /// The root, an object, comes first, and each value is followed by its descendants.
    entries: Vec<Entry>,
    strings: String,
    /// The entries before this one came from the query.
    first_of_body: usize,
    layout: Layout,
    body_length: usize,
    uploads: Vec<Upload>,
    repeats: Repeats,
}

impl Params {
    pub(crate) fn read(head: &Parts, body: &mut dyn Read, repeats: Repeats) -> Result<Self> {
        Self::read_up_to(MAX_PARAMETER_BYTES, head, body, repeats)
    }

    fn read_up_to(cap: usize, head: &Parts, body: &mut dyn Read, repeats: Repeats) -> Result<Self> {
        let mut params = Self::of_query(head, repeats)?;
        let content_type = content_type(head)?;
        let folded = content_type.to_ascii_lowercase();
        if folded.contains(MULTIPART) {
            multipart::parse(&mut params, content_type, body)?;
            return Ok(params);
        }

        let body = read_whole(body, cap)?;
        params.body_length = body.len();
        let content = without_bom(&body).trim_ascii_start();
        let says_form = folded.contains("application/x-www-form-urlencoded");
        let says_json = folded.contains("application/json") && !says_form;
        let is_json = content.starts_with(b"{") || (says_json && !content.is_empty());
        // `curl -d` labels JSON as a form. Some servers believe the label and some the content, so
        // such a body is read both ways.
        if says_form || !is_json {
            form::parse(&mut params, &body)?;
        }
        if is_json {
            let inside = body.len() - content.len() + "{".len();
            params.layout = match repeats {
                Repeats::AllCount if !content.starts_with(b"{") => Layout::Value,
                _ => Layout::Json { first: params.entries.len(), inside },
            };
            json::parse(&mut params, &body)?;
        } else if !content.is_empty() {
            params.layout = Layout::Form;
        }
        Ok(params)
    }

    /// A body that is multipart, or else one file, whatever it is labelled as.
    pub(crate) fn of_upload(head: &Parts, body: &mut dyn Read) -> Result<Self> {
        if content_type(head)?.to_ascii_lowercase().contains(MULTIPART) {
            return Self::read(head, body, Repeats::AllCount);
        }
        let mut params = Self::of_query(head, Repeats::AllCount)?;
        let mut buffer = UploadBuffer::after(&[]);
        let length = io::copy(body, &mut buffer).map_err(|_| Unreadable::Incomplete)?;
        (params.body_length, params.layout) = (length as usize, Layout::File);
        params.uploads.push(buffer.finish(0..params.body_length));
        Ok(params)
    }

    /// For a method that is not known, whose body may be parameters or a file.
    pub(crate) fn of_any(head: &Parts, body: &mut dyn Read) -> Result<Self> {
        let mut start = Vec::new();
        body.take(SNIFFED_BYTES).read_to_end(&mut start).map_err(|_| Unreadable::Incomplete)?;
        let label = content_type(head)?.to_ascii_lowercase();
        let may_be_parameters =
            label.is_empty() || ["json", "form", "text/plain"].iter().any(|it| label.contains(it));
        let body = &mut start.as_slice().chain(body);
        match may_be_parameters && !start.contains(&0) {
            true => Self::read_up_to(MAX_OTHER_PARAMETER_BYTES, head, body, Repeats::AllCount),
            false => Self::of_upload(head, body),
        }
    }

    /// The JSON object that a channel answered with.
    pub(crate) fn of_answer(body: &[u8]) -> Option<Self> {
        let mut params = Self::new(Repeats::FirstWins);
        json::parse(&mut params, body).ok()?;
        Some(params)
    }

    pub(crate) fn root(&self) -> Node<'_> {
        Node::new(self, ROOT)
    }

    pub(crate) fn weight(&self) -> usize {
        self.entries.capacity() * size_of::<Entry>() + self.strings.capacity()
    }

    /// The file parts. They are outside the tree, since a file never stands in for a parameter.
    pub(crate) fn uploads(&self) -> &[Upload] {
        &self.uploads
    }

    /// Refuses form keys such as `text[body]`, which some servers expand into nested fields.
    pub(crate) fn refuse_bracketed_keys(&self) -> Result<()> {
        let is_bracketed = |key: &str| key.ends_with(']') && !key.starts_with('{');
        if self.root().children().any(|param| is_bracketed(param.key())) {
            return Err(Unreadable::BracketedKeys);
        }
        Ok(())
    }

    pub(crate) fn node(&self, NodeId(index): NodeId) -> Node<'_> {
        Node::new(self, index)
    }

    /// Notes that a value, with all that it holds, needs no further reading.
    pub(crate) fn mark_read(&mut self, NodeId(index): NodeId) {
        self.entries[index].is_read = true;
    }

    fn of_query(head: &Parts, repeats: Repeats) -> Result<Self> {
        let mut params = Self::new(repeats);
        form::parse(&mut params, head.uri.query().unwrap_or_default().as_bytes())?;
        params.first_of_body = params.entries.len();
        Ok(params)
    }

    fn new(repeats: Repeats) -> Self {
        let mut entries = Vec::with_capacity(24);
        entries.push(Entry::new(ROOT, 0..0, Kind::Object));
        let strings = String::with_capacity(1024);
        Self {
            entries,
            strings,
            first_of_body: 0,
            layout: Layout::Empty,
            body_length: 0,
            uploads: Vec::new(),
            repeats,
        }
    }

    /// Adds a top-level parameter from a query, a form or a multipart body.
    fn push_field(
        &mut self,
        key: &[u8],
        value: &[u8],
        start: usize,
        span: Range<usize>,
    ) -> Result<()> {
        let key = self.store(&String::from_utf8_lossy(key));
        let (kind, text) = match str::from_utf8(value) {
            Ok(value) => (Kind::String, self.store(value)),
            Err(_) => (Kind::NotUtf8, self.store(&String::from_utf8_lossy(value))),
        };
        let index = self.push(Entry { text, start, span, ..Entry::new(ROOT, key, kind) })?;
        if kind == Kind::String {
            json::embed(self, index, json::Level::default());
        }
        self.close(index);
        Ok(())
    }

    fn push(&mut self, entry: Entry) -> Result<usize> {
        if self.entries.len() >= MAX_VALUES {
            return Err(Unreadable::Oversize);
        }
        self.entries.push(entry);
        Ok(self.entries.len() - 1)
    }

    /// Makes all that was pushed since `index` its descendants.
    fn close(&mut self, index: usize) {
        let end = self.entries.len();
        self.entries[index].end = end;
        self.entries[ROOT].end = end;
    }

    fn store(&mut self, text: &str) -> Range<usize> {
        let start = self.strings.len();
        self.strings.push_str(text);
        start..self.strings.len()
    }
}

/// What a channel does when a key is given twice.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Repeats {
    /// It takes the first, and the query comes before the body.
    FirstWins,
    /// It is not documented, so values that differ are unreadable.
    MustAgree,
    /// They make a list.
    AllCount,
}

/// A [`Node`] that does not borrow its tree.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct NodeId(usize);

/// How the body holds its parameters, and so where another can go.
enum Layout {
    Empty,
    Form,
    /// The body is one upload.
    File,
    /// JSON that is no object, such as Discord's list of commands. It is one parameter with no name.
    Value,
    Json {
        /// The first entry of the object. Those before it are the same body, read as a form.
        first: usize,
        /// The position after the opening brace.
        inside: usize,
    },
    Multipart {
        boundary: String,
        /// The position of the closing delimiter.
        closing: usize,
    },
}

struct Entry {
    kind: Kind,
    is_read: bool,
    parent: usize,
    /// The index after the last descendant.
    end: usize,
    /// In `strings`. Empty outside an object.
    key: Range<usize>,
    /// In `strings`: a string's content, or any other value's JSON.
    text: Range<usize>,
    /// The encoded value, in the query, the body or the string that holds it.
    span: Range<usize>,
    /// Where the whole member starts: at its key, or at its part's delimiter.
    start: usize,
}

impl Entry {
    fn new(parent: usize, key: Range<usize>, kind: Kind) -> Self {
        Self { kind, is_read: false, parent, end: 0, key, text: 0..0, span: 0..0, start: 0 }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Null,
    /// A number or a boolean.
    Literal,
    String,
    /// A string that is an error only if something needs its exact text.
    NotUtf8,
    Array,
    Object,
}

fn content_type(head: &Parts) -> Result<&str> {
    let mut values = head.headers.get_all(CONTENT_TYPE).iter();
    let Some(first) = values.next() else { return Ok("") };
    if values.any(|other| other != first) {
        return Err(Unreadable::Conflict);
    }
    str::from_utf8(first.as_bytes()).map_err(|_| Unreadable::Encoding)
}

fn read_whole(body: &mut dyn Read, cap: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(512);
    let mut capped = body.take(cap as u64 + 1);
    capped.read_to_end(&mut bytes).map_err(|_| Unreadable::Incomplete)?;
    if bytes.len() > cap {
        return Err(Unreadable::Oversize);
    }
    Ok(bytes)
}

const MULTIPART: &str = "multipart/form-data";
const ROOT: usize = 0;
