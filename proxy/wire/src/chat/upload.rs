//! Files that are uploaded in a request of their own, before the message that shows them.

use http::request::Parts;
use outwarden_rules::{Act, Channel, Chat, Message, Role};

use super::{Envelope, FileNames, reader};
use crate::params::Params;
use crate::unreadable::Result;

/// Decodes an upload as a gesture with no chat, so that its text is scanned. None if it has none.
pub(crate) fn decode(channel: Channel, head: &Parts, params: Params) -> Result<Option<Envelope>> {
    if params.uploads().iter().all(|upload| upload.text.is_none()) {
        return Ok(None);
    }
    let message = Message::new(channel, Act::Gesture, Chat::default());
    let envelope = reader::envelope(head, params, message, |reader, _| {
        reader.uploads(FileNames::Hidden);
        Ok(())
    })?;
    Ok(Some(envelope))
}

/// Whether `sent` is such an upload. No other gesture carries a file.
pub(crate) fn is_upload(sent: &Envelope) -> bool {
    sent.message.act == Act::Gesture && sent.text(Role::Attachment).is_some()
}
