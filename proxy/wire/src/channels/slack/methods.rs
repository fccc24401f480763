//! What each method of Slack's Web API does.

use http::request::Parts;
use outwarden_rules::Act;

use super::shapes::{FILES, MESSAGE, UNFURLS, UPDATE};
use crate::chat::shape::Shape;
use crate::chat::{Interest, other};
use crate::path::Path;

pub(super) struct Method {
    pub(super) name: &'static str,
    pub(super) act: Act,
    /// Absent where the request is no message.
    pub(super) shape: Option<&'static Shape>,
}

impl Method {
    const fn new(name: &'static str, act: Act, shape: Option<&'static Shape>) -> Self {
        Self { name, act, shape }
    }

    /// None for a request that only reads.
    pub(super) fn of(head: &Parts) -> Option<&'static Self> {
        let path = Path::new(head.uri.path());
        let segments = path.segments();
        let name = *segments.last()?;
        let known = METHODS.iter().find(|method| method.name.eq_ignore_ascii_case(name));
        known.or_else(|| {
            // A method takes any verb. The rest of Slack's hosts serve files and sockets.
            let writes = match segments[..] {
                [_] | [.., "api", _] if name.contains('.') => !only_reads(name),
                _ => other::is_write(head),
            };
            writes.then_some(&OTHER)
        })
    }

    pub(super) fn interest(&self) -> Interest {
        let names_only_ids = self.act == Act::Delete
            || self.name.starts_with("reactions.")
            || self.name.starts_with("pins.");
        if names_only_ids { Interest::BestEffort } else { Interest::Message }
    }

    pub(super) fn recipient_keys(&self) -> &'static [&'static str] {
        if self.name.starts_with("files.") {
            &["channel_id", "channels", "channel"]
        } else {
            &["channel", "channel_id"]
        }
    }
}

/// Goes by the first word of the name's last part, as in `chat.getPermalink`.
fn only_reads(name: &str) -> bool {
    let last = name.rsplit('.').next().unwrap_or_default();
    let verb = last.split(|c: char| c.is_ascii_uppercase()).next().unwrap_or_default();
    READING_VERBS.contains(&verb) || READING_FAMILIES.iter().any(|family| name.starts_with(family))
}

#[rustfmt::skip]
const READING_VERBS: &[&str] = &[
    "conversations", "get", "history", "identity", "info", "list", "lookup", "members", "query",
    "replies", "search", "test",
];

/// Searches, and what opens a socket or a session.
const READING_FAMILIES: &[&str] =
    &["search.", "assistant.search.", "apps.connections.", "rtm.", "oauth.", "openid."];

static METHODS: &[Method] = &[
    Method::new("chat.postMessage", Act::Send, Some(&MESSAGE)),
    Method::new(EPHEMERAL, Act::Send, Some(&MESSAGE)),
    Method::new("chat.scheduleMessage", Act::Send, Some(&MESSAGE)),
    Method::new("chat.meMessage", Act::Send, Some(&MESSAGE)),
    Method::new("files.completeUploadExternal", Act::Send, Some(&FILES)),
    Method::new("files.upload", Act::Send, Some(&FILES)),
    Method::new("chat.update", Act::Edit, Some(&UPDATE)),
    Method::new("chat.unfurl", Act::Edit, Some(&UNFURLS)),
    Method::new("chat.startStream", Act::Open, Some(&MESSAGE)),
    Method::new("chat.appendStream", Act::Append, Some(&MESSAGE)),
    Method::new("chat.stopStream", Act::Append, Some(&MESSAGE)),
    Method::new("chat.delete", Act::Delete, None),
    Method::new("chat.deleteScheduledMessage", Act::Delete, None),
    Method::new("reactions.add", Act::Gesture, None),
    Method::new("reactions.remove", Act::Gesture, None),
    Method::new("pins.add", Act::Gesture, None),
    Method::new("pins.remove", Act::Gesture, None),
    // Despite its name, it gives a file the name and the alt text that a chat will show.
    Method::new("files.getUploadURLExternal", Act::Gesture, None),
];

pub(super) static OTHER: Method = Method::new("", Act::Gesture, None);
pub(super) const EPHEMERAL: &str = "chat.postEphemeral";
