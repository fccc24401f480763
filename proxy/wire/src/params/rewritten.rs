//! A request to forward in place of the original.

use std::ops::Range;

use bytes::Bytes;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, TRANSFER_ENCODING};
use http::request::Parts;
use http::{HeaderValue, Method};
use serde_json::Value;

use super::form::encode_form;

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
