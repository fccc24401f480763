//! Writes that are no message: a topic, a form, an upload, or a method that no table knows.

use http::Method;
use http::request::Parts;
use outwarden_rules::{Act, Channel, Chat, Message};

use super::{Envelope, reader};
use crate::params::Params;
use crate::unreadable::Result;

/// Decodes a gesture that names no chat, so that its strings and its files are scanned.
pub(crate) fn decode(channel: Channel, head: &Parts, params: Params) -> Result<Envelope> {
    let message = Message::new(channel, Act::Gesture, Chat::default());
    reader::envelope(head, params, message, |_, _| Ok(()))
}

/// For an API whose verbs mean what HTTP says.
pub(crate) fn is_write(head: &Parts) -> bool {
    !matches!(head.method, Method::GET | Method::HEAD | Method::OPTIONS)
}
