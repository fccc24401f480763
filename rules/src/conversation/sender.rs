//! What the rules are told of a request besides its message. All of it is plain data.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Rulebook;
use crate::{Channel, Time};

#[derive(Clone)]
pub struct Sender<'a> {
    /// Unique to this request. It owns the locks that the request takes.
    pub id: u64,
    pub note: SendInfo,
    pub book: Rulebook<'a>,
    /// The longest that the outcome can take.
    pub timeout: Duration,
    /// Whether a person's message to this agent would be seen.
    pub sees_inbound: bool,
    /// When this agent last edited or deleted a message on this channel by an id unknown to us.
    pub last_unknown_change: Option<Time>,
    /// Whether the caller is still there to get the answer.
    pub is_waiting: bool,
    /// Made-up message ids. The second is used if the chat already has the first.
    pub stand_ins: [String; 2],
    /// Costly to work out and seldom needed, so it is `None` until `Step::NeedsRewrites`.
    pub rewrites: Option<Rewrites>,
}

/// The other forms that the channel could take this request in.
#[derive(Clone, Copy, Default)]
pub struct Rewrites {
    /// An edit says enough to be posted as a message of its own.
    pub as_send: bool,
    /// It could be written as an edit of another message.
    pub as_edit: bool,
}

/// What the audit log needs if a send's outcome is learnt late. It holds no message text.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct SendInfo {
    pub agent: String,
    pub upstream: String,
    pub channel: Channel,
    /// As the audit log names it.
    pub chat: String,
}
