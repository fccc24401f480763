//! Replacing a field of a body in such a way that no server can take the new value for content.

use http::request::Parts;
use serde_json::Value;

use super::{Layout, MULTIPART, Params, Piece, ROOT, content_type, form};

/// A `Content-Type` that every server reads alike.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Label {
    Form,
    Json,
    Multipart,
}

impl Label {
    pub(crate) fn of(head: &Parts) -> Option<Self> {
        let written = content_type(head).ok()?.to_ascii_lowercase();
        let mut parts = written.split(';').map(str::trim).filter(|part| !part.is_empty());
        let label = match parts.next()? {
            "application/x-www-form-urlencoded" => Self::Form,
            "application/json" => Self::Json,
            MULTIPART => Self::Multipart,
            _ => return None,
        };
        let is_plain = |attribute: &str| {
            let (name, value) = attribute.split_once('=').unwrap_or_default();
            let value =
                value.strip_prefix('"').and_then(|it| it.strip_suffix('"')).unwrap_or(value);
            match name {
                "charset" => matches!(value, "utf-8" | "utf8" | "us-ascii" | "iso-8859-1"),
                "boundary" if label == Self::Multipart => value
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"-_.+".contains(&byte)),
                _ => false,
            }
        };
        parts.all(is_plain).then_some(label)
    }
}

impl Params {
    /// The body with what `replace` makes of each top-level field called `key`. `None` if that
    /// changes nothing, or if the body is not what its label says.
    pub(crate) fn replacing<E>(
        &self,
        label: Label,
        key: &str,
        replace: impl Fn(&str) -> Result<Option<String>, E>,
    ) -> Result<Option<Vec<Piece>>, E> {
        let (mut pieces, mut copied) = (Vec::new(), 0);
        let fields = self.entries[self.first_of_body..].iter().filter(|it| it.parent == ROOT);
        for field in fields.filter(|field| self.strings[field.key.clone()] == *key) {
            let Some(value) = replace(&self.strings[field.text.clone()])? else { continue };
            let (start, written) = match (&self.layout, label) {
                (Layout::Form, Label::Form) => (field.span.start, form::encode(&value)),
                (Layout::Json { .. }, Label::Json) => {
                    (field.span.start, Value::String(value).to_string())
                }
                // With a head of our own, since servers find different names in an odd one.
                (Layout::Multipart { boundary, .. }, Label::Multipart) => {
                    let head = format!("Content-Disposition: form-data; name=\"{key}\"");
                    (field.start, format!("--{boundary}\r\n{head}\r\n\r\n{value}"))
                }
                _ => return Ok(None),
            };
            pieces.extend([Piece::Original(copied..start as u64), Piece::New(written.into())]);
            copied = field.span.end as u64;
        }
        let rest = Piece::Original(copied..self.body_length as u64);
        Ok((!pieces.is_empty()).then(|| [pieces, vec![rest]].concat()))
    }
}
