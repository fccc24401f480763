//! A request, changed to point elsewhere or to say something else.

use std::ops::Range;

use bytes::Bytes;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, TRANSFER_ENCODING};
use http::request::Parts;
use http::{HeaderValue, Method};
use outwarden_rules::{Act, Message, Text};
use serde_json::Value;

use crate::params::encode_form;

/// What a request should be instead. Every field is the wanted value, not a difference.
#[derive(Clone, Copy, Debug)]
pub struct Amendment<'a> {
    pub act: Act,
    pub target: Option<&'a str>,
    /// Like `thread`, ignored where the act is on a message that already has its place.
    pub reply_to: Option<&'a str>,
    pub thread: Option<&'a str>,
    /// Index for index with the texts that were sent. Those that differ are written.
    pub texts: &'a [Text],
    pub part: Option<Part<'a>>,
    /// Takes the place of the request's own, where its message `takes_key`.
    pub idempotency_key: Option<&'a str>,
}

/// One message of a split.
#[derive(Clone, Copy, Debug)]
pub struct Part<'a> {
    /// The index of the text that is split, which must be one that `continues`.
    pub text: usize,
    /// What stands in for that text.
    pub content: &'a Text,
    /// Counts from 0.
    pub index: usize,
    pub count: usize,
}

impl Part<'_> {
    pub(crate) fn is_first(self) -> bool {
        self.index == 0
    }

    pub(crate) fn is_last(self) -> bool {
        self.index + 1 >= self.count
    }
}

impl<'a> Amendment<'a> {
    /// What it takes to get here from `sent`, if any channel can.
    pub(crate) fn plan(&self, sent: &Message) -> Option<Plan<'a>> {
        match (sent.act, self.act) {
            (Act::Edit, Act::Send) => Some(Plan::Repost),
            (Act::Edit, Act::Delete) => Some(Plan::Delete),
            (Act::Send, Act::Edit) => self.target.map(Plan::Overwrite),
            (from, to) if from != to => None,
            _ if sent.targets.iter().map(String::as_str).eq(self.target) => Some(Plan::Keep),
            _ if sent.targets.is_empty() => None,
            _ => self.target.map(Plan::Retarget),
        }
    }

    /// What this very request answers: of a split, only the first part is a reply.
    pub(crate) fn reply(&self) -> Option<&'a str> {
        self.reply_to.filter(|_| self.part.is_none_or(Part::is_first))
    }

    /// Whether a request with this act can say which thread it is in, and what it answers.
    pub(crate) fn has_place(&self) -> bool {
        matches!(self.act, Act::Send | Act::Open | Act::Draft | Act::Gesture)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Plan<'a> {
    /// The act and its target stay.
    Keep,
    /// The same act, on this message alone.
    Retarget(&'a str),
    /// What an edit says, as a new message.
    Repost,
    /// What a send says, as an edit of this message.
    Overwrite(&'a str),
    /// A delete in place of an edit.
    Delete,
}

/// A request to forward in place of the original.
pub struct Rewritten {
    /// With an origin-form URI, and no header on the body's length or compression.
    pub head: Parts,
    pub body: Vec<Piece>,
}

/// A stretch of a rewritten body.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    New(Bytes),
    /// Bytes of the original, decompressed body, so that an upload is never held.
    Original(Range<u64>),
}

impl Rewritten {
    pub(crate) fn new(head: &Parts, path: &str, query: &str, body: Vec<Piece>) -> Option<Self> {
        let mut head = head.clone();
        let uri = if query.is_empty() { path.parse() } else { format!("{path}?{query}").parse() };
        head.uri = uri.ok()?;
        for stale in [CONTENT_LENGTH, CONTENT_ENCODING, TRANSFER_ENCODING] {
            head.headers.remove(stale);
        }
        Some(Self { head, body })
    }

    /// A POST of those `fields` that have a value, under the credentials in `head`.
    pub(crate) fn form(head: &Parts, path: &str, fields: &[(&str, Option<&str>)]) -> Option<Self> {
        Self::post(head, path, FORM, encode_form(fields))
    }

    /// A POST of `body`, under the credentials in `head`.
    pub(crate) fn json(head: &Parts, path: &str, body: &Value) -> Option<Self> {
        Self::post(head, path, JSON, body.to_string())
    }

    /// A DELETE, under the credentials in `head`.
    pub(crate) fn delete(head: &Parts, path: &str, query: &[(&str, Option<&str>)]) -> Option<Self> {
        let mut request = Self::new(head, path, &encode_form(query), Vec::new())?;
        request.head.headers.remove(CONTENT_TYPE);
        Some(request.with_method(Method::DELETE))
    }

    pub(crate) fn with_method(mut self, method: Method) -> Self {
        self.head.method = method;
        self
    }

    fn post(head: &Parts, path: &str, content_type: HeaderValue, body: String) -> Option<Self> {
        let mut request = Self::new(head, path, "", vec![Piece::New(body.into())])?;
        request.head.headers.insert(CONTENT_TYPE, content_type);
        Some(request.with_method(Method::POST))
    }
}

const JSON: HeaderValue = HeaderValue::from_static("application/json");
const FORM: HeaderValue = HeaderValue::from_static("application/x-www-form-urlencoded");
