//! One event of a response, whatever framed it.

use bytes::Bytes;
use serde_json::Value;

use crate::json::Json;
use crate::model::answer::{GateError, Result};

/// Every format spells a call with one of these, unless escapes or a wide encoding hide it.
const SIGNS_OF_A_CALL: [&str; 6] = ["tool", "call", "function", "partial", "\\u00", "\0"];

#[derive(Default)]
pub(crate) struct Event {
    /// The type that the framing gives it, if any.
    pub(crate) name: String,
    /// An object, or null where the event is a comment, a delimiter or anything else.
    pub(crate) json: Json,
    /// It is the `[DONE]` that ends a Chat Completions stream.
    pub(crate) is_done: bool,
    /// It has data that could not be read.
    pub(crate) is_garbled: bool,
    /// As it came. Empty for an event of our own.
    pub(crate) raw: Bytes,
}

impl Event {
    pub(crate) fn new(name: &str, json: impl Into<Json>) -> Self {
        Self { name: name.to_owned(), json: json.into(), ..Self::default() }
    }

    /// An event that is named after its `type`.
    pub(crate) fn typed(json: Value) -> Self {
        let json = Json::from(json);
        Self { name: json["type"].text().to_owned(), json, ..Self::default() }
    }

    /// Fails if `data` is no JSON object, and yet some client might find a call in it.
    pub(super) fn read(name: &str, data: &[u8]) -> Result<Self> {
        let text = str::from_utf8(data).map_or_else(|_| String::from_utf8_lossy(data), Into::into);
        let text = text.trim_ascii();
        let mut event = Self::new(name, Json::Null);
        match Json::parse(text) {
            Some(object @ Json::Object(_)) => event.json = object,
            _ if text == "[DONE]" => event.is_done = true,
            _ if could_hold_call(&[name, text].concat()) => return Err(GateError::Unreadable),
            _ => event.is_garbled = !text.is_empty(),
        }
        Ok(event)
    }

    /// The `type` in its data, or else its name. Clients ignore a name that comes with no data.
    pub(crate) fn kind(&self) -> &str {
        if self.json.is_null() {
            ""
        } else {
            self.json["type"].nonempty_text().unwrap_or(&self.name)
        }
    }

    pub(crate) fn is_error(&self) -> bool {
        self.name == "error" || self.kind() == "error" || !self.json["error"].is_blank()
    }
}

pub(super) fn could_hold_call(text: &str) -> bool {
    text.contains('{') && {
        let text = text.to_ascii_lowercase();
        SIGNS_OF_A_CALL.iter().any(|sign| text.contains(sign))
    }
}
