//! A message that an agent receives, by poll, socket or webhook.

use std::time::Duration;

use crate::{Channel, Chat, Text, Time, User};

/// A new message in a chat, or a button press. Not an edit, a reaction or a service message.
#[derive(Clone, Debug)]
pub struct Inbound {
    pub channel: Channel,
    /// In the same form as in a decoded send to this chat.
    pub chat: Chat,
    /// The account that received it, in the same form as [`Message::account`](crate::Message).
    pub account: String,
    pub thread: Option<String>,
    /// A second thread that it belongs to, which an answer may or may not name: a reply chain.
    pub loose_thread: Option<String>,
    pub id: String,
    /// Whether each account is given another id for it, as in Telegram's basic groups.
    pub id_is_local: bool,
    pub author: String,
    pub by_person: bool,
    /// When it was written, by the channel's clock.
    pub written: Option<Time>,
    /// When the agent received it, also by the channel's clock.
    pub handed: Option<Time>,
    /// Its main text or caption, which may be empty.
    pub text: Text,
    /// An agent reported it, and we did not see it ourselves. It cannot be an operator's order.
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

/// A button press, a form or a slash command. It prompts an answer, but posts no message.
#[derive(Clone, Debug, Default)]
pub struct Press {
    /// The chat of an answer that only this person sees, if that differs from the main chat.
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
