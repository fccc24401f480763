//! A piece of our own for a streamed message.

use http::request::Parts;
use outwarden_rules::Chat;
use serde_json::json;

use crate::chat::Envelope;
use crate::params::Rewritten;
use crate::path::{self, Path};

pub(super) fn append(
    sent: &Envelope,
    head: &Parts,
    chat: &Chat,
    id: &str,
    text: &str,
) -> Option<Rewritten> {
    if Path::new(head.uri.path()).segments().pop()?.eq_ignore_ascii_case("chat.stopStream") {
        return None;
    }
    // The text goes in the form that the stream's own pieces have.
    let chunks = json!([{"type": "markdown_text", "text": text}]).to_string();
    let piece = match sent.param("markdown_text") {
        Some(_) => ("markdown_text", Some(text)),
        None => ("chunks", Some(chunks.as_str())),
    };
    let fields =
        [("token", sent.param("token")), ("channel", Some(&*chat.id)), ("ts", Some(id)), piece];
    Rewritten::form(head, &path::with_tail(head.uri.path(), 1, &["chat.appendStream"]), &fields)
}
