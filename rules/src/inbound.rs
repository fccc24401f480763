//! A message that an agent is handed, whichever way it came.

use std::time::Duration;

use crate::{Channel, Chat, Text, Time, User};

/// A new message in a chat, or a press. Edits, reactions and service messages are neither.
#[derive(Clone, Debug)]
pub struct Inbound {
    pub channel: Channel,
    /// Spelt as a send to this chat would spell it.
    pub chat: Chat,
    /// The account that received it, spelt as that account's sends spell it.
    pub account: String,
    pub thread: Option<String>,
    /// A thread that it is in besides, which a send may or may not name, as in a chain of replies.
    pub loose_thread: Option<String>,
    pub id: String,
    /// Whether each account is given another id for it, as in Telegram's basic groups.
    pub id_is_local: bool,
    pub author: String,
    pub by_person: bool,
    /// By the channel's clock.
    pub written: Option<Time>,
    /// When the agent was handed it, by the channel's clock too.
    pub handed: Option<Time>,
    /// Its main text or caption, which may be empty.
    pub text: Text,
    /// Told by an agent and not read off the wire, so it never carries the operator's authority.
    pub reported: bool,
    pub addressing: Addressing,
    pub press: Option<Press>,
}

impl Inbound {
    /// How long it waited for the agent. Our own clock has no part in that, as it may be wrong.
    pub fn age(&self) -> Option<Duration> {
        Some(self.handed?.since(self.written?))
    }
}

/// A button, a form or a command: a person asks for an answer, and says nothing in the chat.
#[derive(Clone, Debug, Default)]
pub struct Press {
    /// Where an answer goes that this person alone is shown, if that counts as another chat.
    pub ephemeral: Option<Chat>,
}

/// Whom a message is from and for, as far as the channel says so outside its text.
#[derive(Clone, Debug, Default)]
pub struct Addressing {
    pub author_name: Option<String>,
    /// The user id of the bot that received it.
    pub listener_id: Option<String>,
    pub reply_to: Option<String>,
    /// The author of the message that it replies to, and the users that it mentions by id.
    pub addressees: Vec<User>,
}
