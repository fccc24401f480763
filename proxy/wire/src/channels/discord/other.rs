//! Discord's writes that are no message, such as a channel's topic, a command or a modal.

use http::request::Parts;
use outwarden_rules::{Act, Channel, Chat, Markup, Message, Role, Text};
use percent_encoding::percent_decode;

use crate::chat::{Envelope, Reader, Source, reader};
use crate::params::Params;
use crate::path::Path;
use crate::unreadable::Result;

pub(super) fn decode(head: &Parts, path: &Path, params: Params) -> Result<Envelope> {
    let segments = path.segments();
    let channel = segments.windows(2).find(|pair| pair[0] == "channels");
    let chat = channel.map(|pair| Chat::shared(pair[1])).unwrap_or_default();
    let mut message = Message::new(Channel::Discord, Act::Gesture, chat);
    message.is_setup = segments.iter().any(|it| matches!(*it, "commands" | "oauth2"));
    reader::envelope(head, params, message, |reader, _| {
        audit_reason(reader, head);
        Ok(())
    })
}

/// Any write may give a reason, which the server's moderators are shown.
pub(super) fn audit_reason(reader: &mut Reader<'_>, head: &Parts) {
    for reason in head.headers.get_all(AUDIT_REASON) {
        let reason = percent_decode(reason.as_bytes()).decode_utf8_lossy();
        let text = Text::new("reason", Role::Other, reason, Markup::Plain);
        reader.push(text, Source::Header(AUDIT_REASON));
    }
}

const AUDIT_REASON: &str = "x-audit-log-reason";
