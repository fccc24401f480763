//! Sessions keep only digests, so their size is bounded and they hold no user's text.

use std::collections::BTreeSet;
use std::fmt;

use blake3::Hasher;
use serde_json::Value;

use crate::tool::catalogue::letters;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Digest(u64);

impl Digest {
    pub(super) fn of<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> Self {
        let mut hasher = Hasher::new();
        parts.into_iter().for_each(|part| delimited(&mut hasher, part.as_ref()));
        Self::from(&hasher)
    }

    /// The digest of a name, ignoring case and punctuation.
    pub(super) fn of_letters(name: &str) -> Self {
        Self::of([letters(name)])
    }

    /// The digest of a call's id, ignoring punctuation: OpenClaw turns `call_17_1` into `call171`.
    pub(super) fn of_id(id: Option<&str>) -> Option<Self> {
        let id = id.filter(|id| !id.is_empty())?;
        Some(Self::of([id.replace(|c: char| !c.is_alphanumeric(), "")]))
    }

    /// The digest of a name and its input, ignoring key order. No input equals an empty one.
    pub(super) fn of_call(name: &str, input: &Value) -> Self {
        let mut hasher = Hasher::new();
        delimited(&mut hasher, name.as_bytes());
        if !input.is_null() && !input.as_object().is_some_and(|fields| fields.is_empty()) {
            canonical(&mut hasher, input);
        }
        Self::from(&hasher)
    }

    /// The digest of a name, its input's keys and the types of their values.
    pub(super) fn of_shape(name: &str, input: &Value) -> Self {
        let fields = input.as_object().into_iter().flatten();
        let fields: BTreeSet<_> = fields.map(|(key, value)| [key.as_str(), kind(value)]).collect();
        Self::of([name, kind(input)].into_iter().chain(fields.into_iter().flatten()))
    }
}

impl From<&Hasher> for Digest {
    fn from(hasher: &Hasher) -> Self {
        let mut bytes = [0; 8];
        hasher.finalize_xof().fill(&mut bytes);
        Self(u64::from_be_bytes(bytes))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

fn canonical(hasher: &mut Hasher, value: &Value) {
    hasher.update(kind(value).as_bytes());
    match value {
        Value::String(text) => delimited(hasher, text.as_bytes()),
        Value::Array(items) => {
            hasher.update(&items.len().to_le_bytes());
            items.iter().for_each(|item| canonical(hasher, item));
        }
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_unstable_by_key(|(key, _)| *key);
            hasher.update(&fields.len().to_le_bytes());
            for (key, value) in fields {
                delimited(hasher, key.as_bytes());
                canonical(hasher, value);
            }
        }
        // A runtime written in JavaScript passes `1.0` on as `1`.
        scalar => delimited(hasher, scalar.to_string().trim_end_matches(".0").as_bytes()),
    }
}

fn delimited(hasher: &mut Hasher, bytes: &[u8]) {
    hasher.update(&bytes.len().to_le_bytes()).update(bytes);
}

fn kind(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
